"""Reading text as users really save it, and writing so that nothing is ever half there."""

import codecs
import os
import stat

from isdlc_cache.errors import IsdlcError, from_os_error

StrPath = str | os.PathLike[str]

MAX_SOURCE_BYTES = 2_000_000

# UTF-32 comes first because its little-endian mark begins with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)


def read_bytes(path: StrPath, limit: int = MAX_SOURCE_BYTES) -> bytes:
    """A regular file's bytes. A pipe, a device or an oversized file is refused at once."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            raise IsdlcError("not a regular file", path=path, remedy="Put a text file there.")
        if status.st_size > limit:
            cause = f"{status.st_size:,} bytes is over the limit of {limit:,}"
            raise IsdlcError(cause, path=path, remedy="Split or shorten it.")
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise from_os_error(error, path) from error


def read_text(path: StrPath, limit: int = MAX_SOURCE_BYTES) -> str:
    return decode(read_bytes(path, limit), path)


def decode(data: bytes, path: object = None) -> str:
    """The text of UTF-8, UTF-16, UTF-32 or Windows-1252 bytes, with LF line ends."""
    return decode_exactly(data, path).replace("\r\n", "\n").replace("\r", "\n")


def decode_exactly(data: bytes, path: object = None) -> str:
    """As `decode`, with the line ends left as they are."""
    mark, encoding = detect_encoding(data)
    remedy = "Save it as UTF-8 text."
    try:
        text = data[len(mark) :].decode(encoding)
    except UnicodeDecodeError as error:
        cause = f"not valid {encoding} at byte {error.start + len(mark)}"
        raise IsdlcError(cause, path=path, remedy=remedy) from error
    if "\0" in text:
        raise IsdlcError("binary data (a NUL byte), not text", path=path, remedy=remedy)
    return text.lstrip("\ufeff")


def detect_encoding(data: bytes) -> tuple[bytes, str]:
    """The byte order mark, if any, and the name of the encoding."""
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return mark, encoding
    head = data[:512]
    if b"\0" in head and len(data) % 2 == 0:
        even, odd = head[::2].count(0), head[1::2].count(0)
        if max(even, odd) > len(head) // 8 >= 4 * min(even, odd):
            return b"", "utf-16-be" if even > odd else "utf-16-le"
    return b"", "utf-8" if data.isascii() or _is_mostly_utf8(data) else "cp1252"


def _is_mostly_utf8(data: bytes) -> bool:
    # UTF-8 with one stray byte must be reported, not read as Windows-1252 mojibake.
    text = data.decode(errors="replace")
    broken = text.count("\ufffd") - data.count("\ufffd".encode())
    return 2 * broken < len(text) - len(text.encode("ascii", "ignore"))


def encode_like(text: str, original: bytes) -> bytes:
    """Encode `text` the way `original` was saved: its mark, encoding and line ends."""
    mark, encoding = detect_encoding(original)
    before = original.decode(encoding, "replace")
    if "\r\n" in before and before.count("\r\n") * 2 >= before.count("\n"):
        text = text.replace("\r\n", "\n").replace("\n", "\r\n")
    try:
        return mark + text.encode(encoding)
    except UnicodeEncodeError:
        return text.encode(errors="backslashreplace")


def find_file(folder: StrPath, name: str) -> str:
    """The path of `name` in `folder`, in whichever letter case it was saved."""
    exact = os.path.join(folder, name)
    if os.path.lexists(exact) or not os.path.isdir(folder):
        return exact
    matches = sorted(entry for entry in os.listdir(folder) if entry.lower() == name.lower())
    return os.path.join(folder, matches[0]) if matches else exact


def is_inside(path: StrPath, folder: StrPath) -> bool:
    """Whether `path` really lies in `folder`, once links are followed."""
    inner, outer = (os.path.normcase(os.path.realpath(p)) for p in (path, folder))
    return inner == outer or inner.startswith(outer.rstrip(os.sep) + os.sep)


def write_atomic(
    path: StrPath,
    data: bytes,
    *,
    mode: int | None = None,
    durable: bool = True,
    locked: bool = False,
    follow_link: bool = True,
) -> None:
    """Replace a file in one step, through any link, keeping its mode unless one is given.

    `durable=False` skips the flush to disk, for files that can be generated again.
    `locked=True` says that no other writer runs, so the next write can clear up after a kill.
    `follow_link=False` replaces a link, which a cloned repository could aim at another file.
    """
    if not follow_link and os.path.islink(path):
        remove(path)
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
        with open(os.open(temporary, flags, 0o666 if mode is None else 0o600), "wb") as file:
            file.write(data)
            file.flush()
            if durable:
                os.fsync(file.fileno())
        if mode is not None:
            os.chmod(temporary, mode)
        os.replace(temporary, target)
    except OSError as error:
        raise from_os_error(error, path) from error
    finally:
        remove(temporary)


def remove(path: StrPath) -> None:
    """Delete a file or link, if there is one."""
    try:
        if os.path.lexists(path):
            os.unlink(path)
    except FileNotFoundError:
        # Another process was quicker.
        return
