"""The launchers, templates and starter files that ship with isdlc."""

import json
import re
from collections.abc import Iterator
from functools import cached_property
from importlib import resources
from pathlib import Path, PurePosixPath

from isdlc_cache.base import files, launchers, paths
from isdlc_cache.base import paths as docs_site
from isdlc_cache.sources.frameworks import isdlc_files
from isdlc_cache.sources.frameworks import isdlc_files as isdlc_layout

COMMANDS = ("isdlc.md", "discover.md")
STARTER_MARK = b"isdlc starter"

# Packaging tools skip hidden folders, so the package has them under plain names.
_STARTER_FOLDERS = {
    "claude": ".claude",
    "personas": isdlc_layout.PERSONA_FOLDER,
}
_USUAL_CONTEXT = (
    *("docs/isdlc/constitution.md", ".isdlc/constitution.md", "CONSTITUTION.md"),
    *("docs/constitution.md", ".specify/memory/constitution.md", ".kiro/steering", "memory-bank"),
    *("agent-os/standards", ".planning/PROJECT.md", "session-context/CLAUDE-soul-purpose.md"),
)
_PRECEDENCE = (
    "These rules replace any step below that reads a static file, pastes one into a prompt,\n"
    "manages skills or rebuilds the cache. "
)


def launcher(runtime: str) -> bytes:
    name = PurePosixPath(launchers.SCRIPTS[runtime]).name
    return (resources.files("isdlc_hooks") / name).read_text("utf-8").encode()


def not_installed(*, for_copilot: bool) -> bytes:
    """Return what a conversation's first hook prints for a teammate who has no isdlc."""
    for_user = (
        "isdlc is not installed, so this project's context is not sent. Get its source folder from"
        f" whoever set up the project, run `{launchers.INSTALL}`, then `isdlc-cache update` here."
    )
    for_model = (
        "# isdlc notice\nThis project's static context was not sent. Before you work, read any file"
        " that .isdlc/isdlc.toml or your instructions name, and those of these that exist in its"
        f" root: {', '.join(_USUAL_CONTEXT)}."
    )
    context = {"hookEventName": "SessionStart", "additionalContext": for_model}
    outputs: list[object] = [{"systemMessage": for_user, "hookSpecificOutput": context}]
    if for_copilot:
        outputs = [{"type": "progress", "message": for_user}, {"additionalContext": for_model}]
    return "".join(f"{json.dumps(output)}\n" for output in outputs).encode()


def other_runtime(runtime: str) -> str:
    return next(name for name in launchers.SCRIPTS if name != runtime)


class Templates:
    """Fills in the placeholders of the packaged files for one project."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def render(self, name: str) -> str:
        return self._fill(Path(__file__).parent / "templates" / name)

    def command(self, name: str, *, with_starter: bool) -> str:
        """Return our own /isdlc or /discover. The starter's /isdlc can do more."""
        text = self.render(f"commands/{name}")
        if with_starter and name == "isdlc.md":
            text = text.replace("{{verbs}}\n", self.render("starter-verbs.md"))
            text += "\n" + self.render("starter-context.md")
        return text.replace("{{verbs}}\n", "")

    def block(self, name: str, *, with_starter: bool) -> str:
        """Return our block for iSDLC's command, or for an edited one from an older starter."""
        text = self.render(name).replace("{{precedence}}", "" if with_starter else _PRECEDENCE)
        if with_starter and name == "isdlc.md":
            text += self.render("starter-news.md")
        return text

    def starter(self) -> Iterator[tuple[str, bytes]]:
        """Yield each file of the starter framework, with its path in a project."""
        packaged = Path(__file__).parent / "starter"
        yield self.constitution, (packaged / "docs/constitution.md").read_text("utf-8").encode()
        for name in isdlc_layout.CONFIG_FILES.values():
            text = Path(isdlc_files.CONFIG_FOLDER, name).read_text("utf-8")
            text = text.replace(isdlc_files.DOCS_HOME, self._home)
            yield f"{isdlc_layout.CONFIG_FOLDERS[0]}/{name}", text.encode()
        for name in COMMANDS:
            text = self.command(name, with_starter=True)
            yield f"{isdlc_layout.COMMAND_FOLDERS[0]}/{name}", text.encode()
        for name, folder in _STARTER_FOLDERS.items():
            for resource in sorted(filter(Path.is_file, (packaged / name).rglob("*"))):
                path = f"{folder}/{resource.relative_to(packaged / name).as_posix()}"
                yield path, self._fill(resource).encode()

    @cached_property
    def constitution(self) -> str:
        """Return the path of the starter's constitution. A new one stays out of a docs site."""
        in_docs, outside = (f"{folder}/constitution.md" for folder in paths.SHARED_FOLDERS)
        usual = outside if docs_site.is_published(self._exists) else in_docs
        path = next(filter(self._exists, (in_docs, outside)), usual)
        return files.name_as_saved(self._root, path)

    @cached_property
    def _home(self) -> str:
        return isdlc_files.home_for_new_runs(isdlc_files.DOCS_HOME, "", self._exists)

    def _exists(self, path: str) -> bool:
        return (self._root / files.name_as_saved(self._root, path)).exists()

    def _fill(self, resource: Path) -> str:
        text = resource.read_text("utf-8")
        if "{{suggestions}}" in text:
            text = text.replace("{{suggestions}}", self.render("suggestions.md").strip())
        text = re.sub(r"{{phase (\S+)}}", lambda match: isdlc_files.instructions(match[1]), text)
        text = text.replace("{{home}}", self._home).replace("{{constitution}}", self.constitution)
        text = text.replace("{{agents}}", self._first_existing(isdlc_layout.AGENT_FOLDERS))
        return text.replace("{{files}}", self._file_table()) if "{{files}}" in text else text

    def _file_table(self) -> str:
        """Make a Markdown table of where each section's files are in this project."""
        places = paths.Layout(str(self._root))
        skills, agents = (
            self._first_existing(paths.SKILL_FOLDERS),
            self._first_existing(isdlc_layout.AGENT_FOLDERS),
        )
        manifest = self._first_existing(places.manifest_folders, f"/{paths.EXTERNAL_MANIFEST}")
        personas = [f"`{isdlc_layout.PERSONA_FOLDER}/*.md`", f"`{agents}/persona-*.md`"]
        # List the likelier place first. iSDLC keeps its personas among its agents.
        if (self._root / ".isdlc/installed-files.json").exists():
            personas.reverse()
        rows = {
            "CONSTITUTION": f"`{self.constitution}`",
            **{
                section: f"`{self._first_existing(isdlc_layout.CONFIG_FOLDERS, f'/{name}')}`"
                for section, name in isdlc_layout.CONFIG_FILES.items()
            },
            "SKILL_INDEX": f"`{skills}/*/*/SKILL.md`, each naming its owner",
            "EXTERNAL_SKILLS": f"`{manifest}` if it exists, and `{places.external_folder}/`",
            "ROUNDTABLE_CONTEXT": ", ".join(
                [*personas, f"`{skills}/{isdlc_layout.TOPICS}/*/*.md`"]
            ),
        }
        if (self._root / paths.MONOREPO).exists():
            rows["One project's own"] = "`docs/isdlc/projects/ID/`, `.isdlc/projects/ID/skills/`"
        lines = ["| Section | Files |", "|---|---|", *(f"| {k} | {v} |" for k, v in rows.items())]
        return "\n".join(f"  {line}" for line in lines)

    def _first_existing(self, folders: tuple[str, ...], ending: str = "") -> str:
        paths = [folder + ending for folder in folders]
        return next((path for path in paths if (self._root / path).exists()), paths[0])
