"""Read text as users really save it, and find, write, stamp and lock files."""

import codecs
import contextlib
import os
import stat
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from isdlc_cache.base.errors import IsdlcError, from_os_error

if sys.platform == "win32":
    import msvcrt
else:
    import fcntl

StrPath = str | os.PathLike[str]
Value = TypeVar("Value")

MAX_SOURCE_BYTES = 2_000_000

_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
# Windows refuses a file that another program has open. An editor, a virus scanner or one of our
# own hooks holds it for a moment only.
_PAUSES = (0.01, 0.02, 0.04, 0.08, 0.15, 0.3, 0.4) if sys.platform == "win32" else ()
_PROGRAM_ENDINGS = (".com", ".exe", ".bat", ".cmd")
_CLOCK_TICK_NS = 20_000_000
_SECOND_NS = 1_000_000_000
_CONVERT = (
    "Save it as UTF-8, or run `isdlc update --from-encoding NAME FILE` with its encoding (such as"
    " windows-1252) and its path."
)


class NotText(IsdlcError):
    """The bytes are neither UTF-8 nor marked UTF-16, and we do not guess."""


def read_bytes(path: StrPath, limit: int = MAX_SOURCE_BYTES) -> bytes:
    """Return a regular file's bytes. Refuse a pipe, a device or an oversized file at once."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            raise IsdlcError("not a regular file", path=path, remedy="Put a text file there.")
        if status.st_size > limit:
            cause = f"{status.st_size:,} bytes is over the limit of {limit:,}"
            raise IsdlcError(cause, path=path, remedy="Split or shorten it.")
        with _retry_if_open(lambda: open(path, "rb")) as file:
            return file.read()
    except OSError as error:
        raise from_os_error(error, path) from error


def read_text(path: StrPath, limit: int = MAX_SOURCE_BYTES) -> str:
    return decode(read_bytes(path, limit), path)


def decode(data: bytes, path: object = None) -> str:
    """Decode UTF-8, or UTF-16 with a byte order mark, and convert line ends to LF."""
    return decode_exactly(data, path).replace("\r\n", "\n").replace("\r", "\n")


def decode_exactly(data: bytes, path: object = None) -> str:
    """Decode like `decode`, but leave the line ends as they are."""
    mark, encoding = saved_as(data)
    try:
        text = data.removeprefix(mark).decode(encoding)
    except UnicodeDecodeError as error:
        sign = f"not valid {encoding.upper()} at byte {error.start}"
    else:
        if "\0" not in text:
            return text
        sign = "it has a NUL byte"
    raise NotText(f"binary data or text in another encoding ({sign})", path=path, remedy=_CONVERT)


def saved_as(data: bytes) -> tuple[bytes, str]:
    """Return the byte order mark, if any, and the encoding for writing the file back."""
    for mark, encoding in _MARKS.items():
        if data.startswith(mark):
            return mark, encoding
    return b"", "utf-8"


def encode_like(text: str, original: bytes) -> bytes:
    """Encode `text` the way `original` was saved: its mark, encoding and line ends."""
    mark, encoding = saved_as(original)
    before = original.decode(encoding, "replace")
    if "\r\n" in before and before.count("\r\n") * 2 >= before.count("\n"):
        text = text.replace("\r\n", "\n").replace("\n", "\r\n")
    return mark + text.encode(encoding, errors="backslashreplace")


def refuse_conflict(text: str, path: object, remedy: str = "Resolve it.") -> None:
    """Raise if git left both sides of a merge in the text. An example in a fence is no conflict."""
    if "\n>>>>>>> " not in text:
        return
    is_fenced = has_opened = False
    for number, line in enumerate(text.split("\n"), 1):
        if line.lstrip().startswith(("```", "~~~")) and not has_opened:
            is_fenced = not is_fenced
        elif line.startswith("<<<<<<< ") and not is_fenced:
            has_opened = True
        elif line.startswith(">>>>>>> ") and has_opened:
            cause = f"an unresolved merge conflict, ending at line {number}"
            raise IsdlcError(cause, path=path, remedy=remedy)


def find_file(folder: StrPath, name: str) -> str:
    """Return the path of `name` in `folder`, in whichever letter case it was saved."""
    exact = os.path.join(folder, name)
    if os.path.lexists(exact) or os.path.isabs(name):
        return exact
    base = os.fspath(folder)
    while not os.path.lexists(base) and os.path.basename(base):
        base, missing = os.path.split(base)
        name = f"{missing}/{name}"
    return os.path.join(base, *name_as_saved(base, name).split("/"))


def name_as_saved(folder: StrPath, name: str) -> str:
    """Spell a relative path as it is on disk, so that `docs/a.md` is `Docs/A.md` on every system.

    A new file gets the spelling of the folders that exist, so writing it makes no second `docs`.
    """
    found, segments = [""], name.split("/")
    while segments and (deeper := list(_spellings(folder, found, segments[0]))):
        found, segments = deeper, segments[1:]
    return (found[0] + "/".join(segments)) if segments else found[0].removesuffix("/")


def _spellings(folder: StrPath, prefixes: list[str], name: str) -> Iterator[str]:
    """Yield each prefix with each spelling of `name` below it, the exact one first."""
    for prefix in prefixes:
        with contextlib.suppress(OSError, ValueError):
            entries = [".", "..", *os.listdir(os.path.join(folder, prefix) or ".")]
            matches = [entry for entry in entries if entry.lower() == name.lower()]
            for entry in sorted(matches, key=lambda entry: (entry != name, entry)):
                yield f"{prefix}{entry}/"


def locate_program(name: str, folder: StrPath = ".") -> str:
    """Return the path of the program that `name` starts when run in `folder`, or "".

    `shutil.which` knows no other folder, and on Windows prefers a file in the current one.
    """
    endings: Iterable[str] = [""]
    if sys.platform == "win32" and not name.lower().endswith(_PROGRAM_ENDINGS):
        # `npm` is `npm.cmd` there, and `./gradlew` is `gradlew.bat`.
        endings = _PROGRAM_ENDINGS
    for place in [""] if os.path.dirname(name) else os.get_exec_path():
        for ending in endings:
            path = os.path.join(folder, place, name + ending)
            if os.path.isfile(path) and os.access(path, os.X_OK):
                return path
    return ""


def folders_upwards(start: StrPath) -> list[str]:
    """Return the real path of `start` and of each folder above it, nearest first.

    A shared folder above it, such as /tmp, is left out: anyone can make that look like a project.
    """
    folders = [os.path.realpath(start)]
    if not os.path.isdir(folders[0]):
        raise IsdlcError("no such folder", path=start, remedy="Check the path.")
    while (parent := os.path.dirname(folders[-1])) != folders[-1]:
        folders.append(parent)
    shared = stat.S_ISVTX | stat.S_IWOTH
    return [folders[0], *(one for one in folders[1:] if os.stat(one).st_mode & shared != shared)]


def is_inside(path: StrPath, folder: StrPath) -> bool:
    """Check whether `path` really lies in `folder`, once links are followed."""
    inner, outer = (os.path.normcase(os.path.realpath(p)) for p in (path, folder))
    return inner == outer or inner.startswith(outer.rstrip(os.sep) + os.sep)


def require_inside(path: StrPath, folder: StrPath) -> None:
    """Call this before a write or a delete: a link in a cloned repository can point anywhere."""
    if not is_inside(path, folder):
        remedy = "Replace the link with a real file or folder."
        raise IsdlcError("links outside the project", path=path, remedy=remedy)


def write_atomic(
    path: StrPath,
    data: bytes | Iterable[bytes],
    *,
    inside: StrPath,
    mode: int | None = None,
    durable: bool = True,
    locked: bool = False,
    follow_link: bool = True,
) -> None:
    """Replace a file in one step, through any link, keeping its mode unless one is given.

    `inside` is the folder that the file must really lie in.
    `durable=False` skips the flush to disk, for files that can be generated again.
    `locked=True` says that no other writer runs, so the next write can clear up after a kill.
    `follow_link=False` replaces a link, which a cloned repository could aim at another file.
    """
    if not follow_link and os.path.islink(path):
        require_inside(os.path.dirname(path), inside)
        remove(path)
    require_inside(path, inside)
    target = os.path.realpath(path)
    folder, name = os.path.split(target)
    unique = "" if locked else f".{os.urandom(4).hex()}"
    temporary = os.path.join(folder, f".{name[:60]}{unique}.isdlc-tmp")
    try:
        remove(temporary)
        os.makedirs(folder, exist_ok=True)
        if mode is None and os.path.exists(target):
            mode = stat.S_IMODE(os.stat(target).st_mode)
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
        with open(os.open(temporary, flags, mode or 0o666), "wb") as file:
            file.writelines([data] if isinstance(data, bytes) else data)
            file.flush()
            if durable:
                os.fsync(file.fileno())
        if mode is not None:
            os.chmod(temporary, mode)
        _retry_if_open(lambda: os.replace(temporary, target))
    except OSError as error:
        raise from_os_error(error, path) from error
    finally:
        remove(temporary)


def open_own(path: StrPath, flags: int) -> int:
    """Open a generated file in place. A link at that path is removed, not followed."""
    if os.path.islink(path):
        remove(path)
    return os.open(path, flags | getattr(os, "O_NOFOLLOW", 0), 0o666)


def remove(path: StrPath) -> None:
    """Delete a file or link, if there is one."""
    if os.path.lexists(path):
        with contextlib.suppress(FileNotFoundError):
            _retry_if_open(lambda: os.unlink(path))


def _retry_if_open(operation: Callable[[], Value]) -> Value:
    for pause in _PAUSES:
        with contextlib.suppress(PermissionError):
            return operation()
        time.sleep(pause)
    return operation()


def current_stamp(path: str) -> str:
    """Return a text that changes whenever the file does, or "" if there is no such file."""
    try:
        return _stamp(os.stat(path))
    except (OSError, ValueError):
        return ""


def record_stamp(path: str) -> str:
    """Return the stamp to record before reading a file, or "" if there is no such file.

    Any later edit changes it, even within one tick of the disk's clock.
    """
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return ""
    changed = status.st_mtime_ns if os.name == "nt" else status.st_ctime_ns
    age = time.time_ns() - changed
    if changed % _SECOND_NS == 0 and 0 <= age < 2 * _SECOND_NS:
        # This clock counts whole seconds, too long to wait for. No real stamp equals this one.
        return "?"
    if 0 <= age < _CLOCK_TICK_NS:
        time.sleep((_CLOCK_TICK_NS - age) / _SECOND_NS)
    return _stamp(status)


def are_unchanged(root: str, recorded: dict[str, str]) -> bool:
    """Check that each path still has its stamp. Relative paths start at `root`."""
    return all(current_stamp(os.path.join(root, path)) == old for path, old in recorded.items())


def _stamp(status: os.stat_result) -> str:
    # ctime and the inode catch an edit that keeps the size and puts the mtime back.
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"


class LockTimeout(IsdlcError):
    """Another process held the lock for the whole wait."""


class Lock:
    """A lock between processes, which the system frees when its holder dies.

    A `transient` lock removes its file, for names that are seldom used twice. A folder that cannot
    be written raises `OSError`. Importing `filelock` would cost each session start about 50 ms.
    """

    def __init__(self, path: StrPath, timeout: float | None = 60, transient: bool = False) -> None:
        self._path = os.fspath(path)
        self._timeout = timeout
        # Windows cannot remove an open file.
        self._transient = transient and sys.platform != "win32"

    def __enter__(self) -> None:
        os.makedirs(os.path.dirname(self._path), exist_ok=True)
        started = time.monotonic()
        while not self._try():
            waited = time.monotonic() - started
            if self._timeout is not None and waited >= self._timeout:
                remedy = "Try again when it has finished."
                raise LockTimeout("held by another isdlc process", path=self._path, remedy=remedy)
            time.sleep(min(0.05, 0.002 + waited / 10))

    def __exit__(self, *exception: object) -> None:
        with self._file:
            if self._transient and self._is_current():
                os.unlink(self._path)

    def _try(self) -> bool:
        self._file = os.fdopen(open_own(self._path, os.O_RDWR | os.O_CREAT), "rb")
        with contextlib.suppress(BlockingIOError, PermissionError):
            if sys.platform == "win32":
                msvcrt.locking(self._file.fileno(), msvcrt.LK_NBLCK, 1)
            else:
                fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if not self._transient or self._is_current():
                return True
        self._file.close()
        return False

    def _is_current(self) -> bool:
        """Return False if the last holder removed the file after we opened it."""
        try:
            return os.path.samestat(os.fstat(self._file.fileno()), os.stat(self._path))
        except FileNotFoundError:
            return False
