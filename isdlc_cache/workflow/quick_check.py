"""What a hook can tell without the engine, which only a workflow in progress should pay for."""

import os
from typing import NamedTuple

from isdlc_cache.errors import IsdlcError
from isdlc_cache.formats import jsonfile
from isdlc_cache.project.paths import Layout

STATE_FORMAT = 2
ALLOW, WARN, DENY = "allow", "warn", "deny"


class Ruling(NamedTuple):
    """On a delegation. `message` is for the model if it is denied, and else for the user."""

    action: str
    message: str = ""


def may_be_in_progress(layout: Layout) -> bool:
    """Also true of a state that cannot be read, so that the engine says what is wrong with it."""
    path = os.path.join(layout.root, layout.state)
    if not os.path.lexists(path):
        return False
    try:
        state = jsonfile.read_object(path)
    except IsdlcError:
        return True
    is_known = state.get("version", 1) in (1, STATE_FORMAT)
    return bool(state.get("active_workflow")) or not is_known
