"""The `<soul-complete>` tag, which counts in the last assistant message only."""

import zlib


def is_claimed(message: str, purpose: str) -> bool:
    return _squeeze(f"<soul-complete>{purpose}</soul-complete>") in _squeeze(message)


def fingerprint(purpose: str) -> str:
    """Ties a claim to its purpose, so that an edited goal is reminded of again."""
    return f"{zlib.crc32(_squeeze(purpose).encode(errors='replace')):08x}"


def _squeeze(text: str) -> str:
    return "".join(text.split())
