"""The words of a shell command, as the shell would split them."""

import shlex

_OPERATORS = "();<>|&`\n"


def split(script: str) -> list[str]:
    """Words with their quotes removed, and operators as words of their own.

    An unclosed quote raises `ValueError`.
    """
    lexer = shlex.shlex(script.replace("\\\n", ""), posix=True, punctuation_chars=_OPERATORS)
    lexer.whitespace = " \t\r"
    lexer.whitespace_split = True
    # shlex would take the `#` in `a#b` for the start of a comment.
    lexer.commenters = ""
    return list(lexer)


def is_operator(word: str) -> bool:
    return bool(word) and not word.strip(_OPERATORS)


def commands(script: str) -> list[list[str]]:
    """Each simple command's words. Redirections stay in, as an operator and its file."""
    found: list[list[str]] = [[]]
    for word in split(script):
        is_redirection = "<" in word or ">" in word
        if is_operator(word) and not is_redirection:
            found.append([])
        else:
            found[-1].append(word)
    return [words for words in found if words]
