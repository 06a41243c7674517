"""Recognizes a TOML command. Gemini CLI gives a hook only its expanded prompt, not its name."""

import os
import re

from isdlc_cache.errors import IsdlcError
from isdlc_cache.system import files

# The prompt is taken with a pattern, since every prompt would pay for importing a TOML parser.
_PROMPT = r"""(?ms)^\s*prompt\s*=\s*("{3}|'{3}|"|')(.*?)(?<!\\)\1"""
# Arguments, shell output, inlined files and TOML's escapes are not in the prompt as written.
_VARIABLE = r"(?s)\{\{args\}\}|[!@]\{(?:\{\{args\}\}|\{[^{}]*\}|[^{}])*+\}"
_VARIABLE += r"|\\(?:[uU][\da-fA-F]{4,8}|.)"


def expanded_from(prompt: str, top: str) -> str:
    """Return the name of the command whose fixed text is all in the prompt, or ""."""
    best, longest = "", 0
    for folder, _, names in os.walk(top):
        for path in (os.path.join(folder, name) for name in names if name.endswith(".toml")):
            pieces = _fixed_text(path)
            length = sum(map(len, pieces))
            is_match = length > longest and prompt.lstrip().startswith(pieces[0])
            if is_match and all(piece in prompt for piece in pieces):
                best, longest = os.path.relpath(path, top), length
    return best.removesuffix(".toml").replace(os.sep, ":")


def _fixed_text(path: str) -> list[str]:
    try:
        match = re.search(_PROMPT, files.read_text(path))
    except IsdlcError:
        return []
    pieces = re.split(_VARIABLE, match[2]) if match else []
    return [line.strip() for piece in pieces for line in piece.strip().split("\n")]
