"""Other tools' hooks that rewrite a delegation. The client keeps only the last to finish."""

import os
import re
import shutil
from collections.abc import Iterator

from isdlc_cache.clients.claude import settings
from isdlc_cache.clients.claude.settings import Hook
from isdlc_cache.errors import IsdlcError
from isdlc_cache.formats import shellwords
from isdlc_cache.system import files

_SIGN = "updatedInput"
_MAX_SCRIPT_BYTES = 20_000_000
_PROJECT_VARIABLE = re.compile(r"\$\{?CLAUDE_PROJECT_DIR\}?")


def is_rival(hook: Hook, root: str) -> bool:
    """Judged by the text of the command, and of each script or program that it names."""
    if hook.event != "PreToolUse" or settings.is_ours(hook.command):
        return False
    if not hook.matches("Agent") and not hook.matches("Task"):
        return False
    return _SIGN in hook.command or any(map(_has_sign, _named_files(hook.command, root)))


def _named_files(script: str, root: str) -> Iterator[str]:
    try:
        commands = shellwords.commands(script)
    except ValueError:
        # The shell cannot run it either.
        return
    for words in commands:
        if program := shutil.which(words[0]):
            yield program
        for word in words:
            in_project = _PROJECT_VARIABLE.sub(".", word)
            yield os.path.join(root, os.path.expanduser(os.path.expandvars(in_project)))
            # A word may itself be a script, as after `sh -c`.
            if word != script and len(word.split()) > 1:
                yield from _named_files(word, root)


def _has_sign(path: str) -> bool:
    try:
        return os.path.isfile(path) and _SIGN.encode() in files.read_bytes(path, _MAX_SCRIPT_BYTES)
    except IsdlcError:
        return False
