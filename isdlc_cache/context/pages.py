"""Long text in pages that a client's shell tool does not cut."""

from isdlc_cache.context import splitting
from isdlc_cache.errors import IsdlcError

# Claude Code replaces output of over 30,000 characters with a short preview.
PAGE_SIZE = 24_000


def page(text: str, number: int, command: str, most_bytes: int = 0) -> str:
    """One page, which ends by naming the `command` that gives the next."""
    size = min(PAGE_SIZE, most_bytes or PAGE_SIZE)
    pages = splitting.split_text(text, size)
    while most_bytes and any(len(one.encode(errors="replace")) > most_bytes for one in pages):
        size = size * 4 // 5
        pages = splitting.split_text(text, size)
    if number > len(pages):
        raise IsdlcError(f"no page {number}", remedy=f"The last is page {len(pages)}.")
    if len(pages) == 1:
        return text
    place = f"[isdlc page {number} of {len(pages)}]"
    if number == len(pages):
        return f"{pages[-1]}\n{place} This is the last."
    return f"{pages[number - 1]}\n{place} Next, run `{command} --page {number + 1}`."
