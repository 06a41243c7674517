"""Which of our hooks a project's settings register, read cheaply enough for a hook."""

import os
import re
from typing import NamedTuple

from isdlc_cache.clients.base import HookCounts
from isdlc_cache.errors import IsdlcError
from isdlc_cache.formats import jsonfile
from isdlc_cache.project import launchers

_SCRIPTS = "|".join(map(re.escape, launchers.SCRIPTS.values()))
_COMMAND = re.compile(rf"""({_SCRIPTS})["']? +([a-z-]+(?: \d+)?)""")


class Hook(NamedTuple):
    event: str
    matcher: str
    name: str
    script: str
    is_shared: bool


def hooks(root: str) -> list[Hook]:
    found = []
    for scope, path in launchers.SETTINGS_FILES.items():
        try:
            settings = jsonfile.read_object(os.path.join(root, path))
        except IsdlcError:
            # The client runs no hook of that file either.
            continue
        for event, entries in jsonfile.members(settings, "hooks").items():
            for entry in _as_list(entries):
                matcher = str(jsonfile.lookup(entry, "matcher") or "")
                for hook in _as_list(jsonfile.lookup(entry, "hooks")):
                    if match := _COMMAND.search(str(jsonfile.lookup(hook, "command"))):
                        found.append(Hook(event, matcher, match[2], match[1], scope == "project"))
    return found


def count(found: list[Hook], event: str, occasion: str, family: str) -> int:
    """How many hooks of a numbered family run on this occasion, without a gap."""
    names = set()
    for hook in found:
        is_matched = hook.matcher in ("", "*") or occasion in hook.matcher.split("|")
        if hook.event == event and is_matched:
            names.add(hook.name)
    number = 0
    while f"{family} {number + 1}" in names:
        number += 1
    return number


def counts(root: str) -> HookCounts:
    found = hooks(root)
    return HookCounts(
        start=count(found, "SessionStart", "startup", "part"),
        compact=count(found, "SessionStart", "compact", "part"),
        brief=count(found, "SubagentStart", "", "subagent"),
        command=count(found, "PostToolUse", "Skill", "command"),
        relies_on_commands=any(h.event == "UserPromptExpansion" and h.is_shared for h in found),
    )


def serves(root: str, name: str) -> bool:
    """Whether the project's own install runs this hook, so that the user-wide one need not."""
    scripts = (hook.script for hook in hooks(root) if hook.name == name)
    return any(os.path.exists(os.path.join(root, script)) for script in scripts)


def _as_list(value: object) -> list[object]:
    return value if isinstance(value, list) else []
