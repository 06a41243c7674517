"""Measure, shorten, compare and split text."""

import re
import shlex
from collections.abc import Sequence

# Invisible, and it breaks no line.
WORD_JOINER = "\u2060"
CHARACTERS_PER_TOKEN = 4
HEADER = re.compile(r"\s*---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL | re.MULTILINE)

# Control characters, less the tab and the line ends.
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]|\r(?!\n)")
_OPERATORS = "();<>|&`\n"


def tokens(characters: int) -> int:
    """Estimate the tokens in this many characters. People see every size in this unit."""
    return characters // CHARACTERS_PER_TOKEN


def units(text: str) -> int:
    """Return the length as the client counts it, in UTF-16 code units."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def clip(text: str, limit: int) -> str:
    """Shorten text to at most `limit` units, ending in an ellipsis if any were cut."""
    if units(text) <= limit:
        return text
    data = text[:limit].encode("utf-16-le", "replace")
    return data[: 2 * max(0, limit - 1)].decode("utf-16-le", "ignore") + "…"


def visible(text: str) -> str:
    r"""Spell out what a terminal would obey, as in `\u001b[2J`. JSON keeps its meaning."""
    return _CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def one_line(text: str) -> str:
    return " ".join(text.split())


def join_truncated(names: Sequence[str], most: int = 4) -> str:
    if len(names) > most:
        return f"{', '.join(names[:most])} and {len(names) - most:,} more"
    return ", ".join(names)


def canonical(name: str) -> str:
    """What all spellings of a name share: clients ignore case, spaces, `-` and `_`."""
    return re.sub(r"[\s_-]", "", name.lower())


def without_frontmatter(text: str) -> str:
    header = HEADER.match(text)
    return (header and text[header.end() :]) or text


def without_spaces(text: str) -> str:
    return "".join(text.replace(WORD_JOINER, "").split())


def shell_words(script: str) -> list[str]:
    """Return the words without their quotes, with each operator as a word of its own.

    An unclosed quote raises `ValueError`.
    """
    lexer = shlex.shlex(script.replace("\\\n", ""), posix=True, punctuation_chars=_OPERATORS)
    lexer.whitespace, lexer.whitespace_split = " \t\r", True
    # shlex would take the `#` in `a#b` for the start of a comment.
    lexer.commenters = ""
    return list(lexer)


def is_operator(word: str) -> bool:
    return bool(word) and not word.strip(_OPERATORS)


def shell_commands(script: str) -> list[list[str]]:
    """Return each simple command's words. A redirection stays, as an operator and its file."""
    found: list[list[str]] = [[]]
    for word in shell_words(script):
        is_redirection = "<" in word or ">" in word
        if is_operator(word) and not is_redirection:
            found.append([])
        else:
            found[-1].append(word)
    return [words for words in found if words]
