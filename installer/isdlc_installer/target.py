"""An install on disk: its place, what it may write there, and its receipt and backups."""

import hashlib
import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path

from packaging.version import InvalidVersion, Version

from isdlc_cache import __version__
from isdlc_cache.base import files, git, jsonfile, launchers, paths, schema
from isdlc_cache.base.errors import MERGE_REMEDY, READ_ONLY_REMEDY, IsdlcError
from isdlc_cache.clients import table

RECEIPT_FORMAT = 4
BACKUPS_FORMAT = 1
SCOPES = ("project", "local", "user")


@dataclass(frozen=True)
class Target:
    """A project, or the home folder for the install that serves every project."""

    root: Path
    is_user: bool = False

    @classmethod
    def user(cls) -> "Target":
        return cls(Path.home(), is_user=True)

    @property
    def local(self) -> Path:
        """The folder for records that belong to this machine only."""
        return self.root / (".claude/isdlc" if self.is_user else ".isdlc/local")

    @property
    def receipt(self) -> Path:
        return self.local / "receipt.json" if self.is_user else self.root / paths.RECEIPT

    def may_touch(self, path: Path) -> bool:
        """Refuse a path that leads out of the project or into `.git`, as a cloned link may."""
        if self.is_user or self._is_git_roots_settings(path):
            return True
        if not files.is_inside(path, self.root) or not files.is_inside(path.parent, self.root):
            return False
        real = os.path.relpath(os.path.realpath(path), os.path.realpath(self.root))
        return ".git" not in real.lower().split(os.sep)

    def require_touchable(self, path: Path) -> None:
        if not self.may_touch(path):
            remedy = "Replace the link with a real folder or file."
            raise IsdlcError("links outside the project", path=path, remedy=remedy)

    def require_writable(self, path: Path) -> None:
        """Refuse a path at which writing or deleting a file would fail."""
        folder = next(parent for parent in path.parents if os.path.lexists(parent))
        # `local_dir` replaces a link that came with a clone.
        if not self.is_user and folder.is_symlink() and folder.is_relative_to(self.local):
            return
        remedy = "Move or delete it. Nothing was changed."
        if not os.path.isdir(folder):
            raise IsdlcError("isdlc needs a folder here", path=folder, remedy=remedy)
        if os.path.isdir(path) and not path.is_symlink():
            raise IsdlcError("isdlc needs a file here", path=path, remedy=remedy)
        for place, access in ((folder, os.W_OK | os.X_OK), (path, os.W_OK)):
            if os.path.exists(place) and not os.access(place, access):
                remedy = f"Nothing was changed. Check its permissions. {READ_ONLY_REMEDY}"
                raise IsdlcError("cannot be written", path=place, remedy=remedy)

    def trusts(self, record: Path) -> bool:
        """Check that a file in `local` was written on this machine, and was not cloned."""
        if self.is_user:
            return record.is_file()
        unlinked = Path(os.path.realpath(self.root), record.relative_to(self.root))
        return record.is_file() and record.resolve() == unlinked and not git.is_tracked(record)

    def write(self, path: Path, data: bytes, *, mode: int | None = None) -> None:
        """Write while the install's lock is held. The user's own links are followed."""
        self.require_touchable(path)
        files.write_atomic(path, data, inside=path.resolve().parent, mode=mode, locked=True)

    def write_record(self, path: Path, data: bytes, *, mode: int | None = None) -> None:
        """Write a file in `local`. A link at that path is replaced, not followed."""
        files.write_atomic(path, data, inside=self.local, mode=mode, locked=True, follow_link=False)

    def _is_git_roots_settings(self, path: Path) -> bool:
        """Recognise the one file above a project that we edit, for starts in a subfolder."""
        name = launchers.SETTINGS_FILES["local"]
        top = Path(os.path.normpath(path)).match(name) and paths.main_checkout(str(self.root))
        return bool(top) and path.resolve() == Path(str(top), name)


@dataclass
class Receipt:
    """What was installed. A project's is tracked in git, so it names no path on this machine."""

    version: int = RECEIPT_FORMAT
    release: str = __version__
    scope: str = "project"
    runtime: str = "sh"
    starter: bool = False
    clients: list[str] = field(default_factory=lambda: [table.DEFAULT])
    # The fingerprint of each file that is wholly ours, as we wrote it.
    files: dict[str, str] = field(default_factory=dict)

    @classmethod
    def load(cls, path: Path) -> "Receipt | None":
        if not path.exists():
            return None
        files.refuse_conflict(files.read_text(path), path, MERGE_REMEDY)
        fields = jsonfile.read_object(path)
        if fields.get("version") not in range(1, RECEIPT_FORMAT + 1):
            raise IsdlcError("written by a newer isdlc", path=path, remedy="Upgrade isdlc.")
        remedy = "Restore it from git, or delete it and run `isdlc init`."
        receipt = schema.convert(fields, cls, path, remedy=remedy)
        if receipt.scope not in SCOPES or receipt.runtime not in launchers.SCRIPTS:
            raise IsdlcError("its scope or runtime is unknown", path=path, remedy=remedy)
        return receipt

    def dump(self) -> bytes:
        fields = asdict(self) | {"files": dict(sorted(self.files.items()))}
        return f"{json.dumps(fields, indent=2)}\n".encode()

    def refuse_downgrade(self, path: Path) -> None:
        try:
            is_newer = Version(self.release) > Version(__version__)
        except InvalidVersion:
            raise IsdlcError("`release` is no version", path=path, remedy="Correct it.") from None
        if is_newer:
            cause = f"installed by isdlc {self.release}, and this is the older {__version__}"
            raise IsdlcError(cause, path=path, remedy="Upgrade isdlc; it does not downgrade.")


def fingerprint(data: bytes) -> str:
    """Hash a file's text, so that git's conversion of line ends does not count as an edit."""
    return _hash(data.replace(b"\r\n", b"\n"))[:32]


class Backups:
    """The bytes that files had before we edited them, kept on this machine for `uninstall`."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._folder = target.local / "backups"
        self._index = self._folder / "index.json"
        self._unsaved: dict[str, bytes] = {}
        # For each path, the hashes of its content without us (`before`) and with us (`after`).
        self._records: dict[str, dict[str, str]] = {}
        if target.trusts(self._index):
            self._records = jsonfile.read_record(self._index, BACKUPS_FORMAT).get("files", {})

    def __contains__(self, path: str) -> bool:
        return path in self._records

    def original(self, path: str) -> bytes | None:
        """Return a file's backup, or None if there was no file or the backup is not here."""
        name = self._records.get(path, {}).get("before", "")
        if name in self._unsaved:
            return self._unsaved[name]
        backup = self._folder / Path(name).name
        if backup.is_file() and _hash(data := backup.read_bytes()) == name:
            return data
        return None

    def can_restore(self, path: str, current: bytes | None) -> bool:
        """Check that the file is as we left it, and that we still have its backup."""
        record = self._records.get(path)
        if not record or record["after"] != _hash(current):
            return False
        return record["before"] == _hash(self.original(path))

    def note(self, path: str, before: bytes | None, after: bytes | None) -> None:
        self._records[path] = {"before": _hash(before), "after": _hash(after)}
        if before is not None:
            self._unsaved[_hash(before)] = before

    def save(self) -> None:
        for name, data in self._unsaved.items():
            # Settings can hold secrets.
            self._target.write_record(self._folder / name, data, mode=0o600)
        index = json.dumps({"version": BACKUPS_FORMAT, "files": self._records}, indent=2)
        self._target.write_record(self._index, index.encode())


def _hash(data: bytes | None) -> str:
    return "" if data is None else hashlib.sha256(data).hexdigest()
