"""Masks the words in a brief that would set off iSDLC's hooks, which search the whole prompt."""

import os
import re

from isdlc_cache.formats.jsonfile import lookup
from isdlc_cache.formats.text import WORD_JOINER

_LISTENER = ".claude/hooks/dispatchers/post-task-dispatcher.cjs"
# During requirements, iSDLC takes these for the user's menu choices and finished steps.
_MENU_WORDS = (
    r"s(?=elect(?:ed|ion)?:?\s*\[?[arcsx])|c(?=hose:?\s*\[?[arcsx])|\[(?=[arcsx]\]\s*[arcse])"
    r"|y(?=our choice:)|e(?=nter selection)|p(?=roceeding\s+to\s+next)|s(?=aving\s+artifacts)"
    r"|a(?=rtifacts\s+saved)|r(?=equirements\s+finalized)|s(?=tep\s+[1-7].*(?:complete|done))"
    r"|[pfu](?=(?:roject\s+discovery|ersona.*identification|unctional.*requirements"
    r"|ser\s+stories|rioritization).*complete)"
)


def mask(brief: str, root: str, active: object) -> str:
    """Put an invisible joiner into each word that a hook is listening for right now."""
    patterns = []
    if lookup(active, "current_phase") == "01-requirements":
        patterns.append(_MENU_WORDS)
    if lookup(active, "type") == "discover":
        patterns.append("d(?=iscover)")
    if not patterns or not os.path.exists(os.path.join(root, _LISTENER)):
        return brief
    return re.sub(f"(?i){'|'.join(patterns)}", rf"\g<0>{WORD_JOINER}", brief)
