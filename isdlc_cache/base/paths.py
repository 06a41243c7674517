"""Find a project's root, and say where it and Claude Code keep their documents and settings."""

import contextlib
import os
import sys
from collections.abc import Callable
from typing import NamedTuple

from isdlc_cache.base import files, git, jsonfile, launchers
from isdlc_cache.base.errors import IsdlcError, suggest

SHARED_FOLDERS = ("docs/isdlc", ".isdlc")
SKILL_FOLDERS = (".claude/skills", "src/claude/skills")
EXTERNAL_MANIFEST = "external-skills-manifest.json"
MONOREPO = ".isdlc/monorepo.json"
RECEIPT = ".isdlc/receipt.json"
CACHE = ".isdlc/session-cache.md"
# The commands that we install, as command files or as skills.
OWN_COMMANDS = frozenset({"isdlc", "discover", "start"})
# This marks the skills that we install for the main conversation. No agent owns them.
OWN_SKILL_MARK = "<!-- isdlc:skill -->"
# Where an administrator puts the settings that users cannot override.
CLAUDE_MANAGED_FOLDER = {
    "darwin": "/Library/Application Support/ClaudeCode",
    "win32": "C:/Program Files/ClaudeCode",
}.get(sys.platform, "/etc/claude-code")
CLAUDE_DROP_INS = "managed-settings.d"

_LOOSE_MARKERS = (".git", "session-context", ".ai/cache/stages")
_SITE_SIGNS = (
    # Nearly every generator, and GitHub Pages, starts from an index.
    *("docs/index.md", "docs/index.mdx", "docs/index.rst", "docs/index.html", "docs/CNAME"),
    # Sphinx
    *("docs/conf.py", "docs/source/conf.py", ".readthedocs.yaml", ".readthedocs.yml"),
    # MkDocs and Zensical
    *("mkdocs.yml", "mkdocs.yaml", "docs/mkdocs.yml", "zensical.toml"),
    # Docusaurus
    *("docusaurus.config.js", "docusaurus.config.ts", "docusaurus.config.mjs"),
    *("website/docusaurus.config.js", "website/docusaurus.config.ts"),
    *("docs/docusaurus.config.js", "docs/docusaurus.config.ts"),
    # Jekyll, Jupyter Book and Quarto
    *("_config.yml", "docs/_config.yml", "docs/.nojekyll", "_quarto.yml", "docs/_quarto.yml"),
    # VitePress, VuePress, and any other site with a package of its own
    *("docs/.vitepress", "docs/.vuepress", "docs/package.json"),
    # mdBook, GitBook, Hugo, Mintlify, Antora, DocFX and Documenter
    *("book.toml", "docs/book.toml", "docs/SUMMARY.md", ".gitbook.yaml", "docs/hugo.toml"),
    *("docs/hugo.yaml", "docs/config.toml", "docs/docs.json", "docs/mint.json"),
    *("docs/antora.yml", "docs/docfx.json", "docs/make.jl"),
)


class Layout(NamedTuple):
    """The paths, from `root`, of one project: the only one, or a member of a monorepo."""

    root: str
    member: str = ""
    member_folder: str = ""
    # Why no member could be selected. The shared sources are used instead.
    problem: IsdlcError | None = None

    @property
    def code_folder(self) -> str:
        return self.member_folder or self.root

    @property
    def manifest_folders(self) -> tuple[str, str]:
        """Return the folders of the project's own documents. The first one wins."""
        if self.member:
            return f"docs/isdlc/projects/{self.member}", f".isdlc/projects/{self.member}"
        return SHARED_FOLDERS

    @property
    def state(self) -> str:
        return f"{self.manifest_folders[1]}/state.json"

    @property
    def external_folder(self) -> str:
        if self.member:
            return f"{self.manifest_folders[1]}/skills/external"
        return ".claude/skills/external"


def select(root: str, cwd: str = ".", member: str = "") -> Layout:
    """Choose by `member`, then ISDLC_PROJECT, then the working folder, then the default."""
    if not os.path.exists(os.path.join(root, MONOREPO)):
        return Layout(root)
    try:
        return _choose(root, cwd, member or os.environ.get("ISDLC_PROJECT"))
    except IsdlcError as problem:
        return Layout(root, problem=problem)


def members(root: str) -> list[str]:
    """List a monorepo's projects. The list is empty for a plain project or a damaged file."""
    try:
        monorepo = jsonfile.read_object(os.path.join(root, MONOREPO))
    except IsdlcError:
        return []
    return list(jsonfile.members(monorepo, "projects"))


def _choose(root: str, cwd: str, named: str | None) -> Layout:
    monorepo = jsonfile.parse_object(files.read_text(os.path.join(root, MONOREPO)), MONOREPO)
    projects = monorepo.get("projects", {})
    if not isinstance(projects, dict) or not all(isinstance(m, dict) for m in projects.values()):
        raise IsdlcError("`projects` is not a map of objects", path=MONOREPO, remedy="Correct it.")
    folders = {}
    for name, entry in projects.items():
        if folder := str(entry.get("path") or "").replace("\\", "/"):
            folders[name] = os.path.normpath(os.path.join(root, folder))
    around = [name for name, folder in folders.items() if files.is_inside(cwd, folder)]
    nearest = max(around, key=lambda name: len(folders[name]), default="")
    chosen = str(named or nearest or monorepo.get("default_project") or "")
    if chosen and chosen not in projects:
        raise IsdlcError(f"no project '{chosen}'", path=MONOREPO, remedy=suggest(chosen, projects))
    if chosen == ".." or "/" in chosen or "\\" in chosen:
        raise IsdlcError(f"'{chosen}' cannot name a folder", path=MONOREPO, remedy="Rename it.")
    return Layout(root, chosen, folders.get(chosen, ""))


def is_published(exists: Callable[[str], object]) -> bool:
    """Look for a site generator's files. `exists` gets each path from the project's root."""
    return any(exists(path) for path in _SITE_SIGNS)


def find_project(start: files.StrPath = ".") -> str:
    """Return the nearest folder at or above `start` that has `.isdlc/`."""
    for folder in files.folders_upwards(start):
        if _is_project(folder):
            return folder
    remedy = "Run `isdlc init`, or name the project with -C DIR."
    raise IsdlcError("no .isdlc folder here or above", path=os.path.abspath(start), remedy=remedy)


def find_workspace(start: files.StrPath = ".") -> str:
    """Return the nearest project or repository, or else `start`. No install is needed."""
    folders = files.folders_upwards(start)
    for folder in folders:
        marked = any(os.path.exists(os.path.join(folder, name)) for name in _LOOSE_MARKERS)
        # Dotfiles kept in git must not make one project of everything under the home folder.
        if _is_project(folder) or (marked and folder != _home()):
            return folder
    return folders[0]


def checkout_of(root: str, cwd: str) -> str:
    """Return the project's folder in the worktree that `cwd` is in, or else `root`."""
    own, other = git.top_of_checkout(root), git.top_of_checkout(cwd)
    if own and other not in ("", own) and git.common_folder_of(own) == git.common_folder_of(other):
        moved = os.path.normpath(os.path.join(other, os.path.relpath(root, own)))
        if os.path.isdir(moved):
            return moved
    return root


def local_dir(root: files.StrPath, *names: str) -> str:
    """Create and return a folder under `.isdlc/local/`, which git ignores."""
    folder = os.path.join(root, ".isdlc")
    files.require_inside(folder, root)
    for name in ("local", *names):
        folder = os.path.join(folder, name)
        # We make no links here, so this one came with a clone.
        if os.path.islink(folder):
            files.remove(folder)
    os.makedirs(folder, exist_ok=True)
    ignore = os.path.join(root, ".isdlc", "local", ".gitignore")
    if not os.path.isfile(ignore):
        files.write_atomic(ignore, b"*\n", inside=root, follow_link=False)
    return folder


def _is_project(folder: str) -> bool:
    # iSDLC keeps user data in ~/.isdlc, which does not make the home folder a project.
    if folder == _home():
        return os.path.isfile(os.path.join(folder, ".isdlc", "isdlc.toml"))
    return os.path.isdir(os.path.join(folder, ".isdlc"))


def claude_folder() -> str:
    """Return the folder with the user's own settings, agents and transcripts."""
    folder = os.environ.get("CLAUDE_CONFIG_DIR")
    return os.path.abspath(folder or os.path.expanduser("~/.claude"))


def main_checkout(folder: str) -> str:
    """Return the main checkout whose local settings Claude Code obeys in `folder`, or ""."""
    top = git.top_of_checkout(folder)
    if top and os.path.basename(common := git.common_folder_of(top)) == ".git":
        top = os.path.dirname(common)
    # Dotfiles kept in git do not make the home folder a project's root.
    return "" if top == _home() else top


def claude_settings_files(scope: str) -> list[str]:
    """Return where a scope's files are or would be. A project's paths are relative to its root."""
    if scope in ("project", "local"):
        return [launchers.SETTINGS_FILES[scope]]
    if scope == "user":
        return [os.path.join(claude_folder(), "settings.json")]
    found = [os.path.join(CLAUDE_MANAGED_FOLDER, "managed-settings.json")]
    drop_ins = os.path.join(CLAUDE_MANAGED_FOLDER, CLAUDE_DROP_INS)
    with contextlib.suppress(OSError):
        for name in sorted(os.listdir(drop_ins)):
            if name.endswith(".json") and not name.startswith("."):
                found.append(os.path.join(drop_ins, name))
    return found


def _home() -> str:
    return os.path.realpath(os.path.expanduser("~"))
