"""All that we know about earlier stored formats: pure conversions, applied on load.

Each takes what an earlier release wrote and returns today's form. It reads and writes no file.
tests/samples/ has a frozen sample of each released format. The install's own migrations are in
`isdlc_installer.migrations`.
"""

import hashlib
import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

from isdlc_cache.base import git
from isdlc_cache.base.errors import IsdlcError

# The current versions of `.isdlc/state.json`, `gates.json` and the pending requests' `.pr.json`.
# Earlier pending requests lack only fields that have defaults.
WORKFLOW_STATE, GATE_RECORD, PENDING_REQUESTS = 4, 3, 4


def require_known(fields: dict[str, Any], newest: int, path: str) -> None:
    """Refuse a later version. A model that wrote the state may have put 1, "1" or "1.0"."""
    major = str(fields.get("version") or 1).partition(".")[0]
    if not major.isdecimal() or float(major) > newest:
        raise IsdlcError("written by a newer isdlc", path=path, remedy="Upgrade isdlc.")


def gate_record(run: Any) -> Any:
    """Convert a run of 0.3.0, whose events have digests of the code in place of its files."""
    # Validation names any damage.
    with suppress(AttributeError, KeyError, TypeError):
        for event in run["events"]:
            if "all" in event.get("code", ()):
                event["code"] = {"base": event["code"]["base"], "old_digests": event["code"]}
    return run


def workflow_state(
    state: dict[str, Any], project: str, phases_of: Callable[[str], Sequence[str]]
) -> dict[str, Any]:
    """Convert the runs in a state. In 0.1.0 the model wrote it, and its word is taken on trust."""
    active = state.get("active_workflow") or None
    if isinstance(active, dict) and "events" not in active:
        kind, folder = str(active.get("type")).lower(), str(active.get("artifact_folder") or "")
        # The model wrote either the folder's name or its whole path.
        name = folder.replace("\\", "/").strip().rstrip("/").rpartition("docs/requirements/")[2]
        phases = active["phases"] if isinstance(active.get("phases"), list) else phases_of(kind)
        current, events = active.get("current_phase"), []
        for index, phase in enumerate(phases):
            if phase in (active.get("completed") or ()):
                events.append({"kind": "unchecked", "phase": phase})
            elif current in phases[index + 1 :]:
                reason = "passed over before gates were recorded"
                events.append({"kind": "skipped", "phase": phase, "reason": reason})
        run = {"type": kind, "name": name, "description": active.get("description") or name}
        active = run | {"phases": phases, "project": project, "events": events}
    for runs in ([active], state.get("other_workflows"), state.get("ended_workflows")):
        for each in runs if isinstance(runs, list) else ():
            gate_record(each)
    return state | {"active_workflow": active}


def matches_old_digests(digests: dict[str, str], top: str, base: str, paths: Iterable[str]) -> bool:
    """Say whether `paths`, the files that differ from `base`, are the code that 0.3.0 recorded.

    Such a record cannot be converted, so this hashes the checkout at `top` as that release did.
    """
    diff = ("-c", "core.quotePath=true", "diff-index", "--no-renames", "--diff-filter=a")
    older = set(git.run(top, *diff, "-z", "--name-only", base).split("\0")[:-1])
    omitted = [f":(exclude,literal){path}" for path in older.difference(paths)]
    lines, places, added, blobs = [], [], [], ""
    for line in git.run(top, *diff, "-U0", "--full-index", base, "--", ":/", *omitted).split("\n"):
        if line.startswith("@@"):
            places.append(line.split("@@")[1])
        elif line.startswith("index "):
            blobs = line
        else:
            lines.append(blobs if line.startswith("Binary files ") else line.rstrip("\r"))
    for path in set(paths) - older:
        whole, digest = os.path.join(top, path), hashlib.sha256()
        if os.path.islink(whole):
            digest.update(os.fsencode(os.readlink(whole)))
        elif os.path.isfile(whole):
            with open(whole, "rb") as file:
                while chunk := file.readline(1 << 20):
                    digest.update(chunk.replace(b"\r\n", b"\n"))
        added.append(f"{path} {digest.hexdigest()}")

    def is_recorded(texts: list[str], *keys: str) -> bool:
        digest = hashlib.sha256("\n".join(texts).encode(errors="surrogateescape"))
        return digest.hexdigest()[:32] in map(digests.get, keys)

    is_in_place = base != digests["base"] or is_recorded(places, "places")
    return is_in_place and is_recorded([*lines, *sorted(added)], "all", "tracked")
