"""Long text in pages that a client's shell tool does not cut."""

from isdlc_cache.context import splitting
from isdlc_cache.errors import IsdlcError

# Claude Code replaces output of over 30,000 characters with a short preview.
PAGE_SIZE = 24_000


def page(text: str, number: int, command: str) -> str:
    """One page, which ends by naming the `command` that gives the next."""
    pages = splitting.split_text(text, PAGE_SIZE)
    if number > len(pages):
        raise IsdlcError(f"no page {number}", remedy=f"The last is page {len(pages)}.")
    if len(pages) == 1:
        return text
    place = f"[isdlc page {number} of {len(pages)}]"
    if number == len(pages):
        return f"{pages[-1]}\n{place} This is the last."
    return f"{pages[number - 1]}\n{place} Next, run `{command} --page {number + 1}`."
