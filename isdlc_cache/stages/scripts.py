"""Which files a shell script may read, judged from its text. It errs towards too many."""

import glob
import os
import re
from collections.abc import Mapping

_WORD = r"""(?:"[^"\n]*"|'[^'\n]*'|\\.|[^\s"'`;&|<>()\\])+"""
_BARE_WORD = r"""[^\s"'`;&|<>()]+"""


def candidates(script: str, folder: str, variables: Mapping[str, str]) -> list[str]:
    known = {**variables, "PWD": folder}

    def expand(word: str) -> str:
        plain = re.sub(r"""\\(.)|["']""", r"\1", word)
        filled = re.sub(r"\$(\w+)|\$\{(\w+)\}", lambda m: known.get(m[1] or m[2], ""), plain)
        return os.path.expanduser(filled.replace("\0", ""))

    # The target of a redirection is written, not read.
    script = re.sub(rf">+[ \t]*{_WORD}", " ", script)
    # Quotes may hold a name with spaces, or a whole command as in "$(cat a)", so both are tried.
    substituted = " ".join(re.findall(r"\$\(([^()]*)", script))
    found = [*re.findall(_WORD, f"{script}\n{substituted}"), *re.findall(_BARE_WORD, script)]
    words = [expand(word) for word in dict.fromkeys(found)]
    places = ["", *map(expand, re.findall(rf"\bcd[ \t]+({_WORD})", script))]
    paths = [os.path.join(place, word) for place in places for word in words if word]
    patterns = (path for path in paths if any(mark in path for mark in "*?[") and len(path) < 500)
    return [*paths, *(match for path in patterns for match in glob.glob(path, root_dir=folder))]
