"""Reads a phase's artifacts, each a file or a folder, and takes their fingerprints."""

import hashlib
import os

from isdlc_cache.base import files
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.work.workflow.definition import RECORD

_MAX_ARTIFACT_BYTES = 50_000_000


def fingerprint(root: str, path: str) -> str:
    """Hash a file or a folder, ignoring line ends. Raise if it is missing or empty."""
    whole = _on_disk(root, path)
    if not os.path.exists(whole):
        raise IsdlcError("missing", path=path, remedy="Write it.")
    digest, has_content = hashlib.sha256(), False
    for name, member in _files(whole):
        try:
            files.require_inside(member, root)
            content = _normalized_content(member)
        except IsdlcError as error:
            raise IsdlcError(error.cause, path=path, remedy=error.remedy) from error
        has_content = has_content or bool(content.strip())
        digest.update(os.fsencode(name) + b"\0" + hashlib.sha256(content).digest())
    if not has_content:
        raise IsdlcError("empty", path=path, remedy="Write it.")
    return digest.hexdigest()[:32]


def fingerprints(root: str, paths: list[str]) -> dict[str, str]:
    """Return the fingerprint of each artifact that is written."""
    found = {}
    for path in paths:
        try:
            found[path] = fingerprint(root, path)
        except IsdlcError:
            continue
    return found


def text(root: str, paths: list[str]) -> str:
    """Return the text of artifacts that `fingerprint` has accepted."""
    contents = []
    for path in paths:
        contents += [_normalized_content(member) for _, member in _files(_on_disk(root, path))]
    return b"\n".join(contents).decode(errors="replace")


def _on_disk(root: str, path: str) -> str:
    return files.find_file(root, path.rstrip("/"))


def _files(path: str) -> list[tuple[str, str]]:
    """List each file's name and path, leaving out hidden files, which differ between machines."""
    if not os.path.isdir(path):
        return [("", path)]
    members = []
    for folder, folders, names in os.walk(path):
        folders[:] = [name for name in folders if not name.startswith(".")]
        for name in names:
            if not name.startswith(".") and name != RECORD:
                member = os.path.join(folder, name)
                members.append((os.path.relpath(member, path).replace(os.sep, "/"), member))
    return sorted(members)


def _normalized_content(path: str) -> bytes:
    data = files.read_bytes(path, _MAX_ARTIFACT_BYTES)
    try:
        return files.decode(data).encode()
    except files.NotText:
        return data.replace(b"\r\n", b"\n")
