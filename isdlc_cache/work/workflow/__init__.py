"""Workflows: commands keep the state and judge the gates, and the model does the work.

A command in `steps` asks `gates` for its findings, adds an event to the run as `engine` describes
it, and has `store` write that. This file only reads the state, so that a hook can skip importing
all of those while no run is open.
"""

import os
from typing import Any

from isdlc_cache.base import files, git, jsonfile
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.paths import Layout

STATE_REMEDY = (
    "Correct it, or move it away and take the work up from its gate record with"
    " `isdlc workflow start TYPE TEXT --name NAME`."
)
# The state keeps its history, so it may outgrow an ordinary source.
_MAX_BYTES = 50_000_000


def active_entry(layout: Layout) -> dict[str, Any]:
    """Return the state's entry for this branch's run, or else that of the run changed last."""
    state = read_json(layout.root, layout.state)
    others = state.get("other_workflows")
    branch = others and git.current_branch(layout.root)
    for entry in others if isinstance(others, list) else ():
        if isinstance(entry, dict) and entry.get("branch") == branch:
            return entry
    return jsonfile.members(state, "active_workflow")


def read_json(root: str, path: str, remedy: str = STATE_REMEDY) -> dict[str, Any]:
    """Read the state or another of a workflow's files, which is empty if it is missing."""
    whole = os.path.join(root, path)
    if not os.path.lexists(whole):
        return {}
    files.require_inside(whole, root)
    try:
        return jsonfile.read_object(whole, _MAX_BYTES)
    except IsdlcError as error:
        raise IsdlcError(error.cause, path=path, remedy=remedy) from error
