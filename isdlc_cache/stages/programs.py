"""What well-known programs read. Of any other we cannot be sure."""

import os
import re
from collections.abc import Sequence

# Their arguments are never files that they read.
READING_NO_FILE = {
    *(":", "true", "false", "echo", "printf", "sleep", "exit", "return", "break"),
    *("continue", "wait", "shift", "kill", "seq", "expr", "tr", "tee", "yes"),
    *("basename", "dirname", "let", "read", "unset", "set", "mkdir", "touch", "rm"),
}
_READING_NAMED_FILES = {
    *("cat", "tac", "nl", "head", "tail", "wc", "sort", "uniq", "cut"),
    *("paste", "join", "comm", "cmp", "rev", "fold", "fmt", "od", "xxd"),
    *("base64", "cksum", "md5sum", "sha1sum", "sha256sum", "sha512sum", "shasum", "grep", "egrep"),
    *("fgrep", "sed", "awk", "gawk", "mawk", "jq", "test", "[", "[["),
    *("cd", "pushd", "popd"),
}
# The arguments with which one of those reads more than the content of the files that it is given.
_READING_MORE = {
    ("wc", "sort"): r"^--files0",
    ("cksum", "md5sum", "sha1sum", "sha256sum", "sha512sum", "shasum"): r"^-[a-z]*c|^--check",
    (
        "grep",
        "egrep",
        "fgrep",
    ): r"^-(?![ef])[A-Za-z]*[rRd]|^--(dereference-)?recursive|^--directories",
    ("sed",): r"^-[A-Za-z]*f|^--file|(^|[;{\d$/])\s*(e(\s|$)|[rR]\S)|/[gIp]*e[gIp]*$",
    ("awk", "gawk", "mawk"): r"^-f|^--file|getline|system|ENVIRON|ARGV|@include|\|\s*\"",
    ("jq",): r"^-[a-z]*f|^--from-file|\b(env|ENV|now|include|import)\b",
    ("test", "[", "[["): r"^-([bcghkprtuwxGLNOS]|nt|ot|ef)$",
}


def reads_only_its_arguments(command: Sequence[str]) -> bool:
    name = known_name(command[0])
    for programs, arguments in _READING_MORE.items():
        if name in programs and any(re.search(arguments, w) for w in command[1:]):
            return False
    return name in READING_NO_FILE or name in _READING_NAMED_FILES


def known_name(word: str) -> str:
    """`/bin/cat` is `cat`, but `./cat` is the project's own."""
    return os.path.basename(word) if word.startswith(("/bin/", "/usr/bin/")) else word


def identify(name: str, folder: str) -> list[object] | None:
    """A program on PATH by its place, size and time, as ccache tells an upgraded compiler.

    None for one that is given by its path, which is a file of the stage and counts by content.
    """
    if os.path.dirname(name):
        return None
    endings = [""]
    if os.name == "nt":
        endings += os.environ.get("PATHEXT", "").split(";")
    for place in os.get_exec_path():
        for ending in endings:
            path = os.path.join(folder, place, name + ending)
            if os.path.isfile(path) and os.access(path, os.X_OK):
                status = os.stat(path)
                return [path, status.st_size, status.st_mtime_ns]
    return None
