"""Converts the files that we cannot read to UTF-8, for `update --from-encoding`."""

import contextlib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from wcmatch import glob

from isdlc_cache import config
from isdlc_cache.cache import build, status
from isdlc_cache.clients import table
from isdlc_cache.errors import IsdlcError, Problem
from isdlc_cache.project import paths
from isdlc_cache.project.root import local_dir
from isdlc_cache.system import files
from isdlc_installer import registration
from isdlc_installer.plan import Change
from isdlc_installer.receipt import Receipt, fingerprint
from isdlc_installer.target import Target

BACKUPS = "unconverted"

# The files that we read besides the cache's sources and the clients' settings.
_IN_PROJECT = (
    ".isdlc/*.toml",
    ".isdlc/*.json",
    ".isdlc/.gitignore",
    ".isdlc/constitution.md",
    ".isdlc/config/*.json",
    ".isdlc/projects/**/*.json",
    ".isdlc/projects/**/*.md",
    ".isdlc/pipelines/**/*.y*ml",
    ".isdlc/prompts/**/*.md",
    ".claude/.gitignore",
    ".claude/session-lifecycle.local.*",
    ".claude/commands/isdlc.md",
    ".claude/commands/discover.md",
    ".claude/hooks/config/*.json",
    ".claude/skills/**/SKILL.md",
    ".claude/skills/external/*.md",
    "src/claude/commands/isdlc.md",
    "src/claude/commands/discover.md",
    "src/*/**/skills-manifest.json",
    "docs/isdlc/**/constitution.md",
    "docs/isdlc/**/external-skills-manifest.json",
    "session-context/**/*.md",
    "skills-lock.json",
)
_FLAGS = glob.GLOBSTAR | glob.IGNORECASE
_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x19\x7f-\x9f]")


@dataclass
class Conversion:
    changes: list[Change] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def plan_conversion(target: Target, encoding: str) -> Conversion:
    """Plan the conversion of every unreadable file. Fail if `encoding` does not fit one of them."""
    is_wide = _is_wide(encoding)
    conversion = Conversion()
    for name, data in _unreadable(target):
        if name != config.user_file() and not target.may_touch(target.root / name):
            conversion.notes.append(f"Left {name}, which lies outside the project.")
        elif (b"\0" in data) != is_wide:
            conversion.notes.append(f"Left {name}, which is not {encoding}.")
        else:
            conversion.changes.append(Change(name, data, _as_utf8(data, encoding, name)))
    return conversion


def require_none_needed(target: Target) -> None:
    """Fail if a source is in another encoding, because the update is then not complete."""
    root = str(target.root)
    problems: list[Problem] = []
    # The rebuild has reported sources that are past a limit.
    with contextlib.suppress(IsdlcError):
        problems = (
            [] if target.is_user else status.check(paths.select(root, root)).upcoming.problems
        )
    for problem in problems:
        if "--from-encoding" in problem.remedy:
            raise IsdlcError(f"updated, but {problem.path} is not sent until it is converted")


def convert(target: Target, conversion: Conversion) -> None:
    """Back each file up and then replace it in one step, so that a kill loses nothing."""
    if not target.is_user:
        local_dir(target.root, BACKUPS)
    for change in conversion.changes:
        before, path = change.before or b"", target.root / change.path
        backup = target.local / BACKUPS / f"{fingerprint(before)[:8]}-{path.name}"
        target.write_record(backup, before, mode=0o600)
        home = os.path.dirname(os.path.realpath(path))
        files.write_atomic(path, change.after or b"", inside=home, locked=True)


def _is_wide(encoding: str) -> bool:
    """Check whether the encoding takes several bytes for each letter, as UTF-32 does."""
    try:
        return b"\0" in "a".encode(encoding)
    except (LookupError, ValueError):
        remedy = "Name one such as windows-1252, windows-1251, shift_jis or utf-32."
        raise IsdlcError(f"unknown encoding '{encoding}'", remedy=remedy) from None


def _as_utf8(data: bytes, encoding: str, name: str) -> bytes:
    remedy = "Name the encoding that it was saved in, or save it as UTF-8 yourself."
    try:
        text = data.decode(encoding).removeprefix("\ufeff")
        converted = text.encode()
    except UnicodeError:
        raise IsdlcError(f"not valid {encoding}", path=name, remedy=remedy) from None
    if _CONTROLS.search(text):
        cause = f"has control characters when read as {encoding}"
        raise IsdlcError(cause, path=name, remedy=remedy)
    if len(text) == len(data) and _is_mostly_utf8(data):
        cause = f"mostly UTF-8 already, which reading it as {encoding} would garble"
        raise IsdlcError(cause, path=name, remedy="Fix the stray bytes in an editor.")
    return converted


def _is_mostly_utf8(data: bytes) -> bool:
    beyond_ascii = [letter for letter in data.decode(errors="replace") if not letter.isascii()]
    return beyond_ascii.count("\ufffd") * 2 <= len(beyond_ascii)


def _unreadable(target: Target) -> Iterator[tuple[str, bytes]]:
    seen = set()
    for name in _candidates(target):
        path = target.root / name
        if not path.is_file() or path.resolve() in seen:
            continue
        seen.add(path.resolve())
        try:
            files.read_text(path)
        except files.NotText:
            yield name, files.read_bytes(path)
        except IsdlcError:
            # Another encoding is not what is wrong with it.
            continue


def _candidates(target: Target) -> Iterator[str]:
    yield config.user_file()
    yield from _client_settings(target)
    if not target.is_user:
        yield from glob.glob(_IN_PROJECT, root_dir=target.root, flags=_FLAGS)
        root = str(target.root)
        # The digests also list the sources that could not be read.
        with contextlib.suppress(IsdlcError):
            yield from build.compile_index(paths.select(root, root)).record.digests


def _client_settings(target: Target) -> Iterator[str]:
    setup = registration.bare_setup(target, Receipt())
    for client in table.installed(str(target.receipt)):
        # A client refuses a scope that it does not support.
        with contextlib.suppress(IsdlcError):
            yield from (shared.path for shared in client.registration(setup).shared)
