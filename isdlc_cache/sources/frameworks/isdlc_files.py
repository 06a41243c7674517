"""Where iSDLC and the starter keep their files, and the built-in workflows that we ship."""

import json
import os
from collections.abc import Callable
from typing import Any

from isdlc_cache.base import files
from isdlc_cache.base.config import ARTIFACT_PATHS, ITERATION_REQUIREMENTS, WORKFLOW_CONFIG
from isdlc_cache.base.jsonfile import lookup, members, strings
from isdlc_cache.base.paths import is_published

# If a file is in several of these folders, the first one wins.
CONFIG_FOLDERS = (
    ".isdlc/config",
    ".claude/hooks/config",
    "src/isdlc/config",
    "src/claude/hooks/config",
)
AGENT_FOLDERS = (".claude/agents", "src/claude/agents")
COMMAND_FOLDERS = (".claude/commands", "src/claude/commands")
PERSONA_FOLDER = ".isdlc/personas"
TOPICS = "analysis-topics"
CONFIG_FILES = {
    WORKFLOW_CONFIG: "workflows.json",
    ITERATION_REQUIREMENTS: "iteration-requirements.json",
    ARTIFACT_PATHS: "artifact-paths.json",
}
SKILLS_MANIFEST = "skills-manifest.json"

# The `origin` in the starter's configs.
ORIGIN = "isdlc starter"
USUAL_TYPE = "change"
PLACEHOLDER = "{artifact_folder}"
CONFIG_FOLDER = os.path.join(os.path.dirname(__file__), "builtin", "config")
# A run's artifact folder is one of these, followed by its name.
DOCS_HOME = "docs/requirements/"
WORK_HOME = ".isdlc/work/"
# The key under which each config lists phases.
PHASE_TABLES = {
    WORKFLOW_CONFIG: "phase_agents",
    ITERATION_REQUIREMENTS: "phase_requirements",
    ARTIFACT_PATHS: "phases",
}

_INSTRUCTIONS = os.path.join(os.path.dirname(__file__), "builtin", "phases")
_SAME_WORK = {"06-implementation": "build", "08-code-review": "review"}


def configs() -> dict[str, Any]:
    """Return the content of the three configs that the starter copies, by section."""
    loaded = {}
    for section, name in CONFIG_FILES.items():
        loaded[section] = json.loads(files.read_text(os.path.join(CONFIG_FOLDER, name)))
    return loaded


def built_in_configs() -> dict[str, Any]:
    """Return the configs of a project that has none. The starter's `quick` and `fix` are longer."""
    loaded = configs()
    loaded[WORKFLOW_CONFIG]["workflows"]["quick"] = {"phases": ["build"]}
    loaded[WORKFLOW_CONFIG]["workflows"]["fix"] = {"phases": ["reproduce", "build", "review"]}
    gates = loaded[ITERATION_REQUIREMENTS]
    gates["phase_requirements"]["reproduce"] = {"reproduction": True}
    tests_kept = {"criteria": ["No test or check was weakened"]}
    cause_fixed = {"criteria": ["The change removes the bug's cause, and does no more"]}
    gates["workflow_overrides"]["quick"]["build"] = tests_kept
    gates["workflow_overrides"]["fix"] |= {"build": tests_kept, "review": cause_fixed}
    return loaded


def instructions(phase: str) -> str:
    """Return how to do a built-in phase, or "" for any other."""
    name = f"{_SAME_WORK.get(phase, phase)}.md"
    if name not in os.listdir(_INSTRUCTIONS):
        return ""
    return files.read_text(os.path.join(_INSTRUCTIONS, name)).strip()


def written_home(artifact_paths: Any) -> str:
    """Return what comes before a run's name in the first path of artifact-paths.json."""
    for phase, entry in members(artifact_paths, "phases").items():
        for path in strings(lookup(entry, "paths")):
            home, found, _ = path.replace("\\", "/").partition(f"{PLACEHOLDER}/")
            if found and not phase.startswith("_"):
                return home
    return DOCS_HOME


def move_artifacts(artifact_paths: Any, home: str) -> None:
    """Rewrite the paths of artifact-paths.json so that each run's folder is in `home`."""
    old, new = f"{written_home(artifact_paths)}{PLACEHOLDER}/", f"{home}{PLACEHOLDER}/"
    for entry in members(artifact_paths, "phases").values():
        if paths := lookup(entry, "paths"):
            entry["paths"] = [path.replace(old, new, 1) for path in strings(paths)]


def home_for_new_runs(written: str, setting: str, exists: Callable[[str], object]) -> str:
    """Choose by `workflow.folder`, else keep the `written` home unless it would be published."""
    if setting:
        return f"{setting}/"
    if written == DOCS_HOME and is_published(exists):
        return WORK_HOME
    return written
