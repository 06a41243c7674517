"""The launchers, templates and starter files that ship with isdlc."""

from collections.abc import Iterator
from importlib import resources
from pathlib import Path, PurePosixPath

from isdlc_cache.frameworks.isdlc import defaults
from isdlc_cache.frameworks.isdlc import locations as isdlc_layout
from isdlc_cache.project import launchers, paths
from isdlc_installer.plan import MARKDOWN_BLOCK

COMMANDS = ("isdlc.md", "discover.md")
STARTER_MARK = b"isdlc starter"

# Packaging tools skip hidden folders, so the package has them under plain names.
_STARTER_FOLDERS = {
    "claude": ".claude",
    "config": ".isdlc/config",
    "docs": "docs/isdlc",
    "personas": isdlc_layout.PERSONA_FOLDER,
}


def launcher(runtime: str) -> bytes:
    name = PurePosixPath(launchers.SCRIPTS[runtime]).name
    return (resources.files("isdlc_hooks") / name).read_text("utf-8").encode()


def other_runtime(runtime: str) -> str:
    return next(name for name in launchers.SCRIPTS if name != runtime)


class Templates:
    """Fills in the placeholders of the packaged files for one project."""

    def __init__(self, root: Path, cli: str) -> None:
        self._root = root
        self.cli = cli

    def render(self, name: str) -> str:
        return self._fill(Path(__file__).parent / "templates" / name)

    def starter(self) -> Iterator[tuple[str, bytes]]:
        """Yield each file of the starter framework, with its path in a project."""
        for name, folder in _STARTER_FOLDERS.items():
            top = Path(__file__).parent / "starter" / name
            if name == "config":
                top = Path(defaults.CONFIG_FOLDER)
            for resource in sorted(filter(Path.is_file, top.rglob("*"))):
                path = f"{folder}/{resource.relative_to(top).as_posix()}"
                data = self._fill(resource).encode()
                if resource.name in COMMANDS:
                    data = MARKDOWN_BLOCK.put(data, self.render(resource.name), path)
                yield path, data

    def _fill(self, resource: Path) -> str:
        text = resource.read_text("utf-8").replace("{{cli}}", self.cli)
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
            "CONSTITUTION": f"`{self._first_existing(paths.SHARED_FOLDERS, '/constitution.md')}`",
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
