"""The Markdown of goal files: what is structure, and how a user's text stays text."""

import re

TASK = re.compile(r"[ \t]*(?:[-*+]|\d+[.)])[ \t]+\[([ xX!])\][ \t]*(\S.*)")
HEADING = re.compile(r" {0,3}(#{1,6})(?:[ \t]+(.*))?$")
# An indented line that goes on with a list item and starts none.
WRAPPED = re.compile(r"[ \t]+(?![-*+][ \t]|\d+[.)][ \t])\S")
RULE = re.compile(r"\s*-{3,}\s*$")
# What a template has in place of content, such as `[Task 1]`.
PLACEHOLDER = re.compile(r"\[[^\]]*\]\s*$")

_STRUCTURE = r"\\*(?:#|---|```|~~~|<{7}|>{7}|(?:[-*+]|\d+[.)])[ \t]+\[.\]|\[[^\]\n]*\][^\S\n]*$)"


def escape(text: str) -> str:
    """`text` with a backslash wherever a reader would see structure. `unescape` undoes it."""
    text = re.sub(r"<(?=\\*!--)", r"<\\", text)
    return re.sub(rf"(?m)^([^\S\n]*)(?={_STRUCTURE})", r"\1\\", text)


def unescape(text: str) -> str:
    if "\\" not in text:
        return text
    text = re.sub(rf"(?m)^([^\S\n]*)\\(?={_STRUCTURE})", r"\1", text)
    return re.sub(r"<\\(?=\\*!--)", "<", text)


def visible_lines(text: str) -> list[str]:
    """Each line of `text` less its comments, at the same index and with columns kept."""

    def blank(match: re.Match[str]) -> str:
        return match[0] if match[0][0] == "`" else re.sub(r"[^\n]", " ", match[0])

    # As in CommonMark, code holds no comment, and only one that opens a line can span lines.
    pattern = r"`[^`\n]*`|<!--.*?-->|(?m:^[ \t]*)<!--(?s:(?!<!--).)*?-->"
    shown = re.sub(pattern, blank, text) if "-->" in text else text
    return [line.rstrip() for line in shown.split("\n")]


def structural_lines(text: str) -> list[str]:
    """As `visible_lines`, with fenced code blank too, since it holds no task or heading."""
    lines = visible_lines(text)
    opened = None
    for index, line in enumerate(lines):
        mark = line.lstrip()[:3]
        if opened is None and mark in ("```", "~~~") and line.count(mark) == 1:
            opened = index, mark
        elif opened and mark == opened[1]:
            lines[opened[0] : index + 1] = [""] * (index + 1 - opened[0])
            opened = None
    return lines


def entries(text: str) -> list[tuple[str, range]]:
    """The title and the lines of each `##` section."""
    lines = structural_lines(text)
    headings = ((index, HEADING.match(line)) for index, line in enumerate(lines))
    starts = [(index, match) for index, match in headings if match and len(match[1]) <= 2]
    ends = [index for index, _ in starts[1:]] + [len(lines)]
    return [
        (match[2] or "", range(start, end))
        for (start, match), end in zip(starts, ends, strict=False)
        if len(match[1]) == 2
    ]
