"""Where an iSDLC project keeps each source, in each layout and in a monorepo."""

import os

from isdlc_cache.errors import IsdlcError, suggest

# In every tuple, an earlier place wins over a later one.
CONFIG_FOLDERS = (
    ".isdlc/config",
    ".claude/hooks/config",
    "src/isdlc/config",
    "src/claude/hooks/config",
)
SKILL_FOLDERS = (".claude/skills", "src/claude/skills")
AGENT_FOLDERS = (".claude/agents", "src/claude/agents")
PERSONA_FOLDER = ".isdlc/personas"
TOPICS = "analysis-topics"
CONFIG_FILES = {
    "WORKFLOW_CONFIG": "workflows.json",
    "ITERATION_REQUIREMENTS": "iteration-requirements.json",
    "ARTIFACT_PATHS": "artifact-paths.json",
}
SKILLS_MANIFEST = "skills-manifest.json"
EXTERNAL_MANIFEST = "external-skills-manifest.json"
MONOREPO = ".isdlc/monorepo.json"
CACHE = ".isdlc/session-cache.md"


class Layout:
    """The paths, from `root`, of one project: the only one, or a member of a monorepo."""

    def __init__(
        self, root: str, member: str = "", code_folder: str = "", problem: IsdlcError | None = None
    ) -> None:
        self.root = root
        self.code_folder = code_folder or root
        self.member = member
        # Why no member could be selected; the shared sources then stand in.
        self.problem = problem
        shared = ("docs/isdlc", ".isdlc")
        own = (f"docs/isdlc/projects/{member}", f".isdlc/projects/{member}") if member else shared
        self.manifest_folders = own
        self.constitution_folders = tuple(dict.fromkeys(own + shared))
        self.state = f"{own[1]}/state.json"
        self.external_folder = f"{own[1]}/skills/external" if member else ".claude/skills/external"


def select(root: str, cwd: str = ".", member: str = "") -> Layout:
    """Choose by `member`, then ISDLC_PROJECT, then the working folder, then the default."""
    path = os.path.join(root, MONOREPO)
    if not os.path.exists(path):
        return Layout(root)
    try:
        return _choose(root, path, cwd, member or os.environ.get("ISDLC_PROJECT"))
    except IsdlcError as problem:
        return Layout(root, problem=problem)


def _choose(root: str, path: str, cwd: str, named: str | None) -> Layout:
    from isdlc_cache import files, jsonfile

    monorepo = jsonfile.parse_object(files.read_text(path), MONOREPO)
    members = monorepo.get("projects", {})
    if not isinstance(members, dict) or not all(isinstance(m, dict) for m in members.values()):
        raise IsdlcError("`projects` is not a map of objects", path=MONOREPO, remedy="Correct it.")
    folders = {
        name: os.path.normpath(os.path.join(root, str(entry["path"]).replace("\\", "/")))
        for name, entry in members.items()
        if entry.get("path")
    }
    around = [name for name, folder in folders.items() if files.is_inside(cwd, folder)]
    nearest = max(around, key=lambda name: len(folders[name]), default="")
    chosen = str(named or nearest or monorepo.get("default_project") or "")
    if chosen and chosen not in members:
        raise IsdlcError(f"no project '{chosen}'", path=MONOREPO, remedy=suggest(chosen, members))
    if chosen == ".." or "/" in chosen or "\\" in chosen:
        raise IsdlcError(f"'{chosen}' cannot name a folder", path=MONOREPO, remedy="Rename it.")
    return Layout(root, chosen, folders.get(chosen, ""))
