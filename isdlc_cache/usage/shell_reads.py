"""Guesses from a shell command's words which files it printed."""

import glob
import os
import re
from itertools import pairwise

from isdlc_cache.formats import shellwords

_PRINTERS = ("cat", "head", "tail", "jq", "less", "nl", "bat", "get-content", "gc", "type")
_MAY_PRINT = re.compile(rf"(?i)\b(?:sed|{'|'.join(_PRINTERS)})\b")
# From `<<WORD` to the line that repeats the word. The rest of the first line is still a command.
_HEREDOC = re.compile(r"""(?s)(?<!<)<<-?[ \t]*["']?(\w+)["']?([^\n]*).*?(?:\n\t*\1\b|\Z)""")
_COMMENT_LINE = re.compile(r"(?m)^[ \t]*#.*")


def candidates(script: str, folder: str) -> list[str]:
    """List the arguments of programs such as `cat` as paths. Some will not be files."""
    if not _MAY_PRINT.search(script):
        return []
    try:
        commands = shellwords.commands(_COMMENT_LINE.sub("", _HEREDOC.sub(r"\2", script)))
    except ValueError:
        # A quote is unclosed, so the shell did not run it either.
        return []
    paths = []
    for written, *words in commands:
        program = written.lower()
        if program in ("cd", "set-location") and words:
            folder = os.path.join(folder, words[0])
        elif program in _PRINTERS or (program == "sed" and "-n" in words):
            for before, word in pairwise([program, *words]):
                if not (shellwords.is_operator(before) and ">" in before):
                    paths += _expand(word, folder)
    return paths


def _expand(word: str, folder: str) -> list[str]:
    names = glob.glob(word, root_dir=folder) if re.search(r"[*?]", word) else [word]
    return [os.path.normpath(os.path.join(folder, name)) for name in names]
