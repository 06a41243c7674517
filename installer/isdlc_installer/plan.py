"""A plan holds every change to make, so that bad input is refused before the first write."""

import difflib
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from isdlc_cache.base import files, frontmatter
from isdlc_cache.base.errors import IsdlcError
from isdlc_installer.target import Backups, Receipt, Target, fingerprint

# Removes our edit from a file that the user has changed since. It gets the file and any backup.
Undo = Callable[[bytes, bytes | None], bytes | None]

_MAX_BYTES = 50_000_000


@dataclass(frozen=True)
class Change:
    path: str
    before: bytes | None
    after: bytes | None

    @property
    def action(self) -> str:
        if self.before is None:
            return "create"
        return "remove" if self.after is None else "change"

    def diff(self) -> str:
        old, new = _lines(self.before or b""), _lines(self.after or b"")
        source = "/dev/null" if self.before is None else f"a/{self.path}"
        destination = "/dev/null" if self.after is None else f"b/{self.path}"
        return "\n".join(difflib.unified_diff(old, new, source, destination, lineterm=""))


def _lines(data: bytes) -> list[str]:
    return data.decode(files.saved_as(data)[1], "replace").splitlines()


class Plan:
    def __init__(self, target: Target) -> None:
        self.target = target
        self.journal = target.local / "journal.json"
        target.require_touchable(target.receipt)
        self.installed = Receipt.load(target.receipt)
        # If the last run was killed, this is the receipt that it was about to write.
        self.interrupted = Receipt.load(self.journal) if target.trusts(self.journal) else None
        self.previous = self.interrupted or self.installed
        self._receipts = list(filter(None, (self.installed, self.interrupted)))
        # If git ignores .claude, a clone lacks our files there although nobody deleted them.
        self.is_bare_clone = not (target.root / ".claude/hooks").exists()
        self.receipt = Receipt(scope="user" if target.is_user else "project", clients=[])
        self.backups = Backups(target)
        self.notes: list[str] = []
        # The new value of `cache.delivery`, or "" to leave it.
        self.delivery = ""
        # Untracked files, in which a fresh clone is expected to lack our entries.
        self.personal_paths: set[str] = set()
        # The generated files that git ignores, as text by path.
        self.generated: dict[str, str] = {}
        self._changes: dict[str, Change] = {}

    @property
    def changes(self) -> list[Change]:
        return [change for change in self._changes.values() if change.before != change.after]

    def finished_receipt(self) -> Receipt:
        if self.installed and not self.interrupted:
            return self.installed
        cause = "the install is unfinished" if self.interrupted else "isdlc is not installed here"
        raise IsdlcError(cause, path=self.target.root, remedy="Run `isdlc init`.")

    def known_clients(self) -> list[str]:
        """List each client that an earlier run installed, or was about to install."""
        return list(dict.fromkeys(name for r in self._receipts for name in r.clients))

    def require_clients(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self.known_clients():
                installed = ", ".join(self.known_clients()) or "none"
                remedy = f"Its clients are: {installed}. `isdlc init --client {name}` adds one."
                raise IsdlcError(f"not installed for {name}", path=self.target.root, remedy=remedy)

    def owned_paths(self) -> list[str]:
        listed = set().union(*(receipt.files for receipt in self._receipts))
        # A receipt arrives with a clone, so it is not trusted to name files elsewhere.
        return sorted(filter(self.may_touch, listed))

    def may_touch(self, path: str) -> bool:
        return self.target.may_touch(self.target.root / path)

    def note_outside(self, path: str) -> None:
        self.notes.append(f"Left {path} alone, because it links outside the project.")

    def read(self, path: str) -> bytes | None:
        """Return a file as it will be after the changes planned so far, or None if absent."""
        if path not in self._changes:
            full = self.target.root / path
            data = files.read_bytes(full, _MAX_BYTES) if full.exists() else None
            self._changes[path] = Change(path, data, data)
        return self._changes[path].after

    def put(self, path: str, data: bytes | None) -> None:
        if data != self.read(path):
            self.target.require_touchable(self.target.root / path)
        self._changes[path] = Change(path, self._changes[path].before, data)

    def is_unedited(self, path: str) -> bool:
        current = self.read(path)
        known = {receipt.files.get(path) for receipt in self._receipts}
        return current is not None and fingerprint(current) in known

    def own(self, path: str, data: bytes, *, restore: bool = True) -> bool:
        """Write a file that is wholly ours. If the user has edited it, keep it and return False.

        With `restore=False`, a file that the user deleted stays deleted.
        """
        current = self.read(path)
        recorded = self.installed.files.get(path) if self.installed else None
        is_same = current is not None and fingerprint(current) == fingerprint(data)
        should_create = current is None and (restore or not recorded)
        if is_same or should_create or self.is_unedited(path):
            # Git may have converted the line ends. That matters only for a shell script.
            if not is_same or path.endswith(".sh"):
                self.put(path, data)
            self.receipt.files[path] = fingerprint(data)
            return True
        if recorded:
            self.receipt.files[path] = recorded
        return False

    def own_or_note(self, path: str, data: bytes) -> None:
        if not self.own(path, data):
            self.notes.append(
                f"Kept your edited {path}. Delete it to have `isdlc update` renew it."
            )

    def disown(self, path: str) -> None:
        """Remove a file of ours, or restore the one that it replaced, unless it was edited."""
        if self.is_unedited(path):
            self.put(path, self.backups.original(path))
        elif self.read(path) not in (None, self.backups.original(path)):
            self.notes.append(f"Kept {path}, which you have edited.")

    def patch(self, path: str, data: bytes, undo: Undo) -> None:
        """Edit a file that we share with the user or another tool."""
        if data != self.read(path):
            self.backups.note(path, self._without_us(path, undo), data)
            self.put(path, data)

    def unpatch(self, path: str, undo: Undo) -> None:
        if self.may_touch(path):
            self.put(path, self._without_us(path, undo))
        else:
            self.note_outside(path)

    def _without_us(self, path: str, undo: Undo) -> bytes | None:
        current, original = self.read(path), self.backups.original(path)
        if self.backups.can_restore(path, current):
            return original
        if current is None or current == original:
            return current
        return undo(current, original)


@dataclass(frozen=True)
class OwnBlock:
    """A block of ours between two marker lines, inside someone else's text file."""

    begin: str
    end: str
    # Given the file's text without the block, returns where the block may begin at the earliest.
    place: Callable[[str], int] = lambda text: 0

    def put(self, data: bytes | None, body: str, path: str) -> bytes:
        """Refresh the block where it is, or add it as near to the top as it may be."""
        text = files.decode_exactly(data or b"", path)
        block = f"{self.begin}\n{body.strip()}\n{self.end}\n\n"
        if "\r\n" in text:
            block = block.replace("\n", "\r\n")
        start, stop = self._span(text, path) or (0, 0)
        text = text[:start] + text[stop:]
        start = max(start, self.place(text))
        return _encode(text[:start] + block + text[start:], data or b"")

    def remove(self, data: bytes, original: bytes | None) -> bytes | None:
        text = files.decode_exactly(data)
        span = self._span(text, None)
        if not span:
            return data
        rest = text[: span[0]] + text[span[1] :]
        return _encode(rest, data) if rest or original is not None else None

    def _span(self, text: str, path: str | None) -> tuple[int, int] | None:
        begin, end = re.escape(self.begin), re.escape(self.end)
        match = re.search(rf"(?s){begin}(?:(?!{begin}).)*?{end}(?:\r?\n){{0,2}}", text)
        if not match and self.begin in text:
            cause = f"our block has lost its last line, `{self.end}`"
            raise IsdlcError(cause, path=path, remedy="Put it back, or delete the whole block.")
        return match.span() if match else None


def _after_description(text: str) -> int:
    """Skip the frontmatter. If that has no description, clients take the first line as one."""
    clean = text.replace("\r\n", "\n")
    fields, body = frontmatter.split(clean)
    if not frontmatter.text_of(fields, "description").strip():
        body = body.lstrip().partition("\n")[2]
    lines = clean.count("\n") - body.count("\n")
    return sum(len(line) + 1 for line in text.split("\n")[:lines])


MARKDOWN_BLOCK = OwnBlock(
    "<!-- isdlc:begin (`isdlc update` rewrites this block) -->",
    "<!-- isdlc:end -->",
    _after_description,
)
COMMENT_BLOCK = OwnBlock("# isdlc:begin", "# isdlc:end")


def _encode(text: str, original: bytes) -> bytes:
    mark, encoding = files.saved_as(original)
    return mark + text.encode(encoding)
