"""Our entries in the client's settings files, among everyone else's."""

import copy
import math
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from isdlc_cache import files, jsonfile, launchers
from isdlc_cache.errors import IsdlcError

Hooks = dict[str, list[dict[str, Any]]]

_STARTS = "startup|resume|clear"
# Items do not fill a part exactly, so this is well under the client's cap of 10,000.
_CHARACTERS_PER_PART = 8_000
_LEAN_CHARACTERS = 32_000

_IN_PROJECT = r"""(?:CLAUDE_PROJECT_DIR\}?["']?/|(?<![^\s"'])(?:\./)?)"""
_SH_IN_PROJECT = re.compile(_IN_PROJECT + re.escape(launchers.SCRIPTS["sh"]))
_NODE = re.compile(r"""inject-session-cache\.cjs["']?( +(?:--user|[a-z]))?""")


def parts_for(settings: dict[str, Any]) -> int:
    budget: int = settings["cache.budget"]
    if settings["cache.delivery"] == "lean":
        budget = min(budget, _LEAN_CHARACTERS)
    return max(math.ceil(budget / _CHARACTERS_PER_PART), 2)


def wanted(runtime: str, parts: int, *, after_compact: bool = False, user: bool = False) -> Hooks:
    entry = partial(_entry, runtime, user)
    hooks = {
        "SessionStart": [entry(f"{_STARTS}|compact", 5, "session-start")],
        "PreCompact": [entry("", 3, "pre-compact")],
        "Stop": [entry("", 10, "stop")],
    }
    if not user:
        matcher = f"{_STARTS}|compact" if after_compact else _STARTS
        hooks["SessionStart"].insert(0, entry(matcher, 5, *_parts(0, parts)))
        hooks["PreToolUse"] = [entry("Task|Agent", 5, "brief")]
    return hooks


def beyond(runtime: str, parts: int, resent: bool, shared: int, shared_resent: bool) -> Hooks:
    """The part hooks that one person needs besides the `shared` ones."""
    groups = {
        _STARTS: _parts(shared, parts),
        "compact": _parts(shared if shared_resent else 0, max(parts, shared)) if resent else [],
    }
    entries = [_entry(runtime, False, on, 5, *names) for on, names in groups.items() if names]
    return {"SessionStart": entries} if entries else {}


def parse(data: bytes | None, path: object) -> dict[str, Any]:
    settings = jsonfile.parse_object(files.decode(data or b"", path), path)
    hooks = settings.get("hooks") or {}
    if not isinstance(hooks, dict) or not all(isinstance(e, list) for e in hooks.values()):
        cause = "`hooks` must map each event to a list"
        raise IsdlcError(cause, path=path, remedy="Correct it and try again.")
    return settings


def commands(settings: dict[str, Any]) -> Iterator[tuple[str, Any, str]]:
    """The event, matcher and command of every hook."""
    for event, entries in (settings.get("hooks") or {}).items():
        for entry in entries:
            for hook in _hooks_of(entry):
                yield event, entry.get("matcher"), _command_of(hook)


def is_upstreams(command: str) -> bool:
    """iSDLC's own cache hook, which shares the Node launcher's name but takes no argument."""
    match = _NODE.search(command)
    return bool(match and not match[1])


def is_ours(command: str) -> bool:
    match = _NODE.search(command)
    is_user_wide = f'{launchers.SCRIPTS["sh"]}" --user ' in command
    return bool((match and match[1]) or is_user_wide or _SH_IN_PROJECT.search(command))


def is_verbatim(command: str) -> bool:
    """Whether it is just as we write it, with nothing of anyone else's added."""
    match = re.search(r'" ([\w -]+); exit 0$', command)
    written = (launchers.hook_command(r, match[1] if match else "") for r in launchers.SCRIPTS)
    return command in written


def register(
    data: bytes | None, path: object, hooks: Hooks, is_replaced: Callable[[str], bool]
) -> bytes | None:
    """The file with exactly `hooks` in place of those for which `is_replaced` holds."""
    settings = parse(data, path)
    before = copy.deepcopy(settings)
    _replace(settings, hooks, is_replaced)
    if settings == before:
        return data
    # The client reads settings as UTF-8 only.
    encoding = files.saved_as(data or b"")[1]
    if encoding != "utf-8":
        data = files.decode_exactly(data or b"").encode()
    return jsonfile.update(data or b"", settings)


def undo(
    data: bytes, original: bytes | None, path: object, is_removed: Callable[[str], bool]
) -> bytes | None:
    """The file without our hooks, and with the cache hook of iSDLC's that they replaced."""
    settings = parse(data, path)
    if not any(is_removed(command) for _, _, command in commands(settings)):
        return data
    _replace(settings, {}, is_removed)
    if not any(is_upstreams(command) for _, _, command in commands(settings)):
        for event, entries in (parse(original, path).get("hooks") or {}).items():
            for entry in entries:
                if theirs := [h for h in _hooks_of(entry) if is_upstreams(_command_of(h))]:
                    listed = settings.setdefault("hooks", {}).setdefault(event, [])
                    listed.append({**entry, "hooks": theirs})
    return jsonfile.update(data, settings) if settings or original else None


def _entry(runtime: str, user: bool, matcher: str, timeout: int, *hooks: str) -> dict[str, Any]:
    commands = (launchers.hook_command(runtime, hook, user=user) for hook in hooks)
    listed = [{"type": "command", "command": c, "timeout": timeout} for c in commands]
    return {"matcher": matcher, "hooks": listed} if matcher else {"hooks": listed}


def _parts(after: int, last: int) -> list[str]:
    return [f"part {number + 1}" for number in range(after, last)]


def _replace(settings: dict[str, Any], ours: Hooks, is_replaced: Callable[[str], bool]) -> None:
    hooks = settings.get("hooks") or {}
    had_hooks = bool(hooks)
    for event in [*hooks, *(event for event in ours if event not in hooks)]:
        entries = _replace_entries(hooks.get(event, []), ours.get(event, []), is_replaced)
        if entries or hooks[event] == []:
            hooks[event] = entries
        else:
            del hooks[event]
    if hooks:
        settings["hooks"] = hooks
    elif had_hooks:
        del settings["hooks"]


def _replace_entries(
    entries: list[Any], ours: list[Any], is_replaced: Callable[[str], bool]
) -> list[Any]:
    """Ours keep their place in the list; hooks that shared an entry with them stay."""
    kept: list[Any] = []
    place = None
    for entry in entries:
        others = [hook for hook in _hooks_of(entry) if not is_replaced(_command_of(hook))]
        if len(others) == len(_hooks_of(entry)):
            kept.append(entry)
        elif others:
            kept.append({**entry, "hooks": others})
        elif place is None:
            place = len(kept)
    place = len(kept) if place is None else place
    return [*kept[:place], *ours, *kept[place:]]


def _hooks_of(entry: Any) -> list[Any]:
    hooks = entry.get("hooks") if isinstance(entry, dict) else None
    return hooks if isinstance(hooks, list) else []


def _command_of(hook: Any) -> str:
    return str(hook.get("command", "")) if isinstance(hook, dict) else ""
