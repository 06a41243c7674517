"""Converts files to UTF-8 from an encoding that the user names, for `update --from-encoding`."""

from collections.abc import Iterable

from isdlc_cache.base import files, paths
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.sources import freshness
from isdlc_installer.plan import Change
from isdlc_installer.target import Target, fingerprint

BACKUPS = "unconverted"


def named_by_build(target: Target) -> list[str]:
    """List the project's files that a build of the cache reports, and that are not text to us."""
    if target.is_user:
        return []
    root = str(target.root)
    try:
        names = [one.path for one in freshness.check(paths.select(root, root)).upcoming.problems]
    except IsdlcError as error:
        names = [error.path or ""]
    inside = filter(lambda name: target.may_touch(target.root / name), dict.fromkeys(names))
    return [name for name in inside if _is_in_another_encoding(target, name)]


def plan(target: Target, names: Iterable[str], encoding: str) -> list[Change]:
    """Plan to convert those files that need it. Fail if `encoding` does not fit one of them."""
    changes = []
    for name in names:
        before = files.read_bytes(target.root / name)
        if not _is_in_another_encoding(target, name):
            continue
        try:
            after = before.decode(encoding).encode()
            files.decode(after)
        except (LookupError, UnicodeError, files.NotText):
            remedy = "Name its encoding, such as windows-1252, or save it as UTF-8 yourself."
            raise IsdlcError(f"cannot be read as {encoding}", path=name, remedy=remedy) from None
        changes.append(Change(name, before, after))
    return changes


def convert(target: Target, changes: list[Change]) -> None:
    """Back each file up and then replace it in one step, so that a kill loses nothing."""
    if not target.is_user:
        paths.local_dir(target.root, BACKUPS)
    for change in changes:
        before, path = change.before or b"", target.root / change.path
        backup = target.local / BACKUPS / f"{fingerprint(before)[:8]}-{path.name}"
        target.write_record(backup, before, mode=0o600)
        files.write_atomic(path, change.after or b"", inside=path.resolve().parent, locked=True)


def _is_in_another_encoding(target: Target, name: str) -> bool:
    try:
        files.read_text(target.root / name)
    except IsdlcError as error:
        return isinstance(error, files.NotText)
    return False
