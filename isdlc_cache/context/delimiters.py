"""Section delimiters, and keeping a source's own text from passing for one."""

import re

_LOOKALIKE = re.compile(
    r"<(?=!--\s{0,40}(?:/\s{0,40})?(?:SECTION:|SESSION CACHE:))"
    r"|\[(?=isdlc (?:part|brief|goal|workflow|share|page)\b)"
)


def wrap(name: str, body: str) -> str:
    return f"<!-- SECTION: {name} -->\n{body}\n<!-- /SECTION: {name} -->"


def extract(text: str) -> dict[str, list[str]]:
    """The body of each piece in `text`, by section."""
    pieces: dict[str, list[str]] = {}
    for name, body in re.findall(
        r"(?s)<!-- SECTION: (\w+) -->\n(.*?)\n<!-- /SECTION: \1 -->", text
    ):
        pieces.setdefault(name, []).append(body)
    return pieces


def escape_markers(text: str) -> str:
    """The same Markdown, with any lookalike's first character written as an entity."""
    if "<!--" not in text and "[isdlc " not in text:
        return text
    return _LOOKALIKE.sub(lambda match: "&lt;" if match[0] == "<" else "&#91;", text)


def escape_markers_in_json(text: str) -> str:
    """The same JSON value, with any lookalike's first character written as an escape."""
    return _LOOKALIKE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
