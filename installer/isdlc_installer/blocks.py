"""A marked block of ours inside someone else's text file."""

import re
from dataclasses import dataclass

from isdlc_cache.errors import IsdlcError
from isdlc_cache.formats import frontmatter
from isdlc_cache.system import files


@dataclass(frozen=True)
class Block:
    begin: str
    end: str

    def put(self, data: bytes | None, body: str, path: str) -> bytes:
        """Refresh the block where it is, or add it at the top, below any frontmatter."""
        text = files.decode_exactly(data or b"", path)
        block = f"{self.begin}\n{body.strip()}\n{self.end}\n\n"
        block = block.replace("\n", "\r\n") if "\r\n" in text else block
        start, stop = self._span(text, path) or (_after_frontmatter(text),) * 2
        return _encode(text[:start] + block + text[stop:], data or b"")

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


MARKDOWN = Block("<!-- isdlc:begin (`isdlc update` rewrites this block) -->", "<!-- isdlc:end -->")
GITIGNORE = Block("# isdlc:begin", "# isdlc:end")


def _after_frontmatter(text: str) -> int:
    clean = text.replace("\r\n", "\n")
    lines = clean.count("\n") - frontmatter.split(clean)[1].count("\n")
    return sum(len(line) + 1 for line in text.split("\n")[:lines])


def _encode(text: str, original: bytes) -> bytes:
    mark, encoding = files.saved_as(original)
    return mark + text.encode(encoding)
