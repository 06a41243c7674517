"""Reads `state.json`, so that hooks can skip importing the engine unless a workflow is running."""

import os
from typing import Any, NamedTuple

from isdlc_cache.errors import IsdlcError
from isdlc_cache.formats import jsonfile
from isdlc_cache.project.paths import Layout
from isdlc_cache.system import files, git

STATE_FORMAT = 3
STATE_FORMATS = (1, 2, STATE_FORMAT)
STATE_REMEDY = (
    "Correct it, or move it away and take the work up from its gate record with"
    " `isdlc workflow start TYPE TEXT --name NAME`."
)
ALLOW, WARN, DENY = "allow", "warn", "deny"

# The state keeps its history, so it may outgrow an ordinary source.
_MAX_BYTES = 20_000_000


class Ruling(NamedTuple):
    """Says whether an agent may start. A denial's message goes to the model, others to the user."""

    action: str
    message: str = ""


def may_be_in_progress(layout: Layout) -> bool:
    """Check cheaply whether a workflow may be running on this branch.

    A damaged or newer state counts too, so that the engine says what is wrong with it.
    """
    try:
        state = read_state(layout)
    except IsdlcError:
        return True
    if version_of(state) not in STATE_FORMATS:
        return True
    if not state.get("active_workflow"):
        return False
    others, branch = state.get("other_workflows") or [], git.current_branch(layout.root)
    entries = [state["active_workflow"], *(others if isinstance(others, list) else [others])]
    return not all(_is_elsewhere(layout.root, entry, branch) for entry in entries)


def _is_elsewhere(root: str, entry: Any, branch: str) -> bool:
    """Say whether a run surely belongs to another branch. The store decides the doubtful cases."""
    if not isinstance(entry, dict) or (entry.get("branch") or branch) == branch:
        return False
    if branch and branch == entry.get("base"):
        return True
    return "record" in entry and not os.path.exists(os.path.join(root, str(entry["record"])))


def active_entry(layout: Layout) -> dict[str, Any]:
    """Return the state's entry for this branch's run, or else that of the run changed last."""
    state = read_state(layout)
    others = state.get("other_workflows")
    if others and isinstance(others, list):
        branch = git.current_branch(layout.root)
        for entry in others:
            if isinstance(entry, dict) and entry.get("branch") == branch:
                return entry
    return jsonfile.members(state, "active_workflow")


def read_state(layout: Layout) -> dict[str, Any]:
    """Return the content of `state.json`, or {} if there is none."""
    return read_file(layout.root, layout.state, STATE_REMEDY) or {}


def read_file(root: str, path: str, remedy: str) -> dict[str, Any] | None:
    """Read the state or a gate record at `path` below `root`. Return None if it is missing."""
    whole = os.path.join(root, path)
    if not os.path.lexists(whole):
        return None
    files.require_inside(whole, root)
    try:
        return jsonfile.read_object(whole, _MAX_BYTES)
    except IsdlcError as error:
        raise IsdlcError(error.cause, path=path, remedy=remedy) from error


def version_of(fields: dict[str, Any]) -> int | None:
    """Return a file's major version. A model that wrote the state may have put 1, "1" or "1.0"."""
    major = str(fields.get("version") or 1).partition(".")[0]
    return int(major) if major.isdecimal() and len(major) < 9 else None
