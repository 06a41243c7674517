"""Where a project keeps its documents and state, also as a member of a monorepo."""

import os
from collections.abc import Callable
from typing import NamedTuple

from isdlc_cache.base import files, jsonfile
from isdlc_cache.base.errors import IsdlcError, suggest

SHARED_FOLDERS = ("docs/isdlc", ".isdlc")
SKILL_FOLDERS = (".claude/skills", "src/claude/skills")
EXTERNAL_MANIFEST = "external-skills-manifest.json"
MONOREPO = ".isdlc/monorepo.json"
RECEIPT = ".isdlc/receipt.json"
CACHE = ".isdlc/session-cache.md"
# This marks the skills that we install for the main conversation. No agent owns them.
OWN_SKILL_MARK = "<!-- isdlc:skill -->"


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
    path = os.path.join(root, MONOREPO)
    if not os.path.exists(path):
        return Layout(root)
    try:
        return _choose(root, path, cwd, member or os.environ.get("ISDLC_PROJECT"))
    except IsdlcError as problem:
        return Layout(root, problem=problem)


def members(root: str) -> list[str]:
    """List a monorepo's projects. The list is empty for a plain project or a damaged file."""
    try:
        return list(
            jsonfile.members(jsonfile.read_object(os.path.join(root, MONOREPO)), "projects")
        )
    except IsdlcError:
        return []


def _choose(root: str, path: str, cwd: str, named: str | None) -> Layout:
    monorepo = jsonfile.parse_object(files.read_text(path), MONOREPO)
    projects = monorepo.get("projects", {})
    if not isinstance(projects, dict) or not all(isinstance(m, dict) for m in projects.values()):
        raise IsdlcError("`projects` is not a map of objects", path=MONOREPO, remedy="Correct it.")
    folders = {
        name: os.path.normpath(os.path.join(root, str(entry["path"]).replace("\\", "/")))
        for name, entry in projects.items()
        if entry.get("path")
    }
    around = [name for name, folder in folders.items() if files.is_inside(cwd, folder)]
    nearest = max(around, key=lambda name: len(folders[name]), default="")
    chosen = str(named or nearest or monorepo.get("default_project") or "")
    if chosen and chosen not in projects:
        raise IsdlcError(f"no project '{chosen}'", path=MONOREPO, remedy=suggest(chosen, projects))
    if chosen == ".." or "/" in chosen or "\\" in chosen:
        raise IsdlcError(f"'{chosen}' cannot name a folder", path=MONOREPO, remedy="Rename it.")
    return Layout(root, chosen, folders.get(chosen, ""))


_SIGNS = (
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


def is_published(exists: Callable[[str], object]) -> bool:
    """Look for a site generator's files. `exists` gets each path from the project's root."""
    return any(exists(path) for path in _SIGNS)
