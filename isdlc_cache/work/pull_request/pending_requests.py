"""Stores, on this machine, the pull requests that could not be opened or updated yet."""

import json
import os
from dataclasses import asdict, dataclass

from isdlc_cache.base import files, git, jsonfile
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.work.goals import storage
from isdlc_cache.work.pull_request.description import Summary

FORMAT = 4

# Earlier versions lack only fields that have defaults.
_READABLE = (1, 2, 3, FORMAT)
_MAX_BYTES = 200_000_000


@dataclass
class Pending:
    summary: Summary
    failed: bool = True
    # Whether the archive is still to be committed.
    commit: bool = False


def load(root: str) -> dict[str, Pending]:
    """Return the pending requests by branch, oldest first."""
    path = os.path.join(root, storage.PENDING_REQUESTS)
    if not storage.exists(root, path):
        return {}
    # A tracked file may have come with a clone, so it counts only if this user signed it.
    if git.is_tracked(path) and not _is_signed(root, path):
        return {}
    fields = jsonfile.read_object(path, _MAX_BYTES)
    if fields.get("version", FORMAT) not in _READABLE:
        raise IsdlcError("written by a newer isdlc", path=path, remedy="Upgrade isdlc.")
    try:
        return {
            branch: Pending(Summary(**entry.pop("summary")), **entry)
            for branch, entry in fields["branches"].items()
        }
    except (KeyError, TypeError, AttributeError):
        raise IsdlcError("damaged", path=path, remedy="Delete it.") from None


def put(root: str, branch: str, pending: Pending | None) -> None:
    """Store a branch's pending request, or with None forget it. The caller holds the lock."""
    entries = load(root)
    entries.pop(branch, None)
    if pending:
        entries[branch] = pending
    path = os.path.join(root, storage.PENDING_REQUESTS)
    if not entries:
        storage.remove(root, path)
        return
    branches = {name: asdict(entry) for name, entry in entries.items()}
    signature = storage.sign(root, json.dumps(branches))
    data = json.dumps({"version": FORMAT, "branches": branches, "seal": signature}).encode()
    files.write_atomic(path, data, inside=root, locked=True, follow_link=False)


def _is_signed(root: str, path: str) -> bool:
    try:
        fields = jsonfile.read_object(path)
    except IsdlcError:
        return False
    return fields.get("seal") == storage.sign(root, json.dumps(fields.get("branches")))
