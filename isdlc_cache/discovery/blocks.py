"""Marked blocks in a project skill. Each carries a digest, which shows whether it was edited."""

import hashlib
import re
from dataclasses import dataclass
from typing import NamedTuple


class Found(NamedTuple):
    before: str
    text: str
    after: str
    is_edited: bool


@dataclass(frozen=True)
class Block:
    kind: str
    hint: str

    def wrap(self, text: str) -> str:
        # The text must not be able to end its block, or to open another.
        text = re.sub(r"<(?=!-- /?isdlc:)", "&lt;", text).encode(errors="replace").decode()
        opening = f"<!-- isdlc:{self.kind} {_digest(text)} ({self.hint}) -->"
        return f"{opening}\n{text}\n<!-- /isdlc:{self.kind} -->"

    def find(self, content: str) -> Found | None:
        head, closing, after = content.partition(f"\n<!-- /isdlc:{self.kind} -->")
        opening = re.search(rf"<!-- isdlc:{self.kind} (\w+).*\n?", head)
        if not closing or not opening:
            return None
        text = head[opening.end() :]
        return Found(head[: opening.start()], text, after, is_edited=opening[1] != _digest(text))

    def unwrap(self, content: str) -> str:
        """Remove this block's marks from `content`, and keep the text between them."""
        return re.sub(rf"(?m)^<!-- /?isdlc:{self.kind} .*-->$\n?", "", content)

    def drop(self, content: str) -> str:
        """Remove this block from `content`, with its text."""
        found = self.find(content)
        return found.before + found.after if found else content


SCAN = Block("scan", "add your own text below this block")
NOTES = Block("notes", "the next save replaces this block, unless you edit it")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]
