"""Keeping a user's text from reading as the structure of a goal file."""

import re

# Stored files rely on exactly this set: a change to it would change how they read back.
_STRUCTURE = r"\\*(?:#|---|```|~~~|<{7}|>{7}|(?:[-*+]|\d+[.)])[ \t]+\[.\]|\[[^\]\n]*\][^\S\n]*$)"


def escape(text: str) -> str:
    """`text` with a backslash wherever a reader would see structure. `unescape` undoes it."""
    text = re.sub(r"<(?=\\*!--)", r"<\\", text)
    return re.sub(rf"(?m)^([^\S\n]*)(?={_STRUCTURE})", r"\1\\", text)


def unescape(text: str) -> str:
    text = re.sub(rf"(?m)^([^\S\n]*)\\(?={_STRUCTURE})", r"\1", text)
    return re.sub(r"<\\(?=\\*!--)", "<", text)
