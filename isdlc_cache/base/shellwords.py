"""Split a shell command into words as the shell would."""

import io
import shlex

_OPERATORS = "();<>|&`\n"


def split(script: str) -> list[str]:
    """Return the words without their quotes, with each operator as a word of its own.

    An unclosed quote raises `ValueError`.
    """
    return list(_lexer(io.StringIO(script.replace("\\\n", ""))))


def read_word(source: io.StringIO) -> str:
    """Read the next word, without its quotes. `source` must end in white space.

    The position is left just after the word, so that the caller can see how it was written.
    """
    word = _lexer(source).get_token() or ""
    # shlex has read one character too many.
    source.seek(source.tell() - 1)
    return word


def is_operator(word: str) -> bool:
    return bool(word) and not word.strip(_OPERATORS)


def commands(script: str) -> list[list[str]]:
    """Return each simple command's words. A redirection stays, as an operator and its file."""
    found: list[list[str]] = [[]]
    for word in split(script):
        is_redirection = "<" in word or ">" in word
        if is_operator(word) and not is_redirection:
            found.append([])
        else:
            found[-1].append(word)
    return [words for words in found if words]


def _lexer(source: io.StringIO) -> shlex.shlex:
    lexer = shlex.shlex(source, posix=True, punctuation_chars=_OPERATORS)
    lexer.whitespace = " \t\r"
    lexer.whitespace_split = True
    # shlex would take the `#` in `a#b` for the start of a comment.
    lexer.commenters = ""
    return lexer
