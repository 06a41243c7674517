"""The hooks in a settings file: reading them, and putting ours among everyone else's."""

import re
import shlex
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from isdlc_cache.errors import IsdlcError
from isdlc_cache.formats import jsonfile
from isdlc_cache.project import launchers
from isdlc_cache.system import files

Settings = dict[str, Any]
Entry = dict[str, Any]
Hooks = dict[str, list[Entry]]
CommandTest = Callable[[str], bool]

_IN_PROJECT = r"""(?:CLAUDE_PROJECT_DIR\}?["']?/|(?<![^\s"'])(?:\./)?)"""
_SH_IN_PROJECT = re.compile(_IN_PROJECT + re.escape(launchers.SCRIPTS["sh"]))
_NODE = re.compile(r"""inject-session-cache\.cjs["']?( +(?:--user|[a-z]))?""")
_LIST_OF_NAMES = re.compile(r"[\w|, -]+")


class Hook(NamedTuple):
    event: str
    matcher: object
    # As a shell would be given it, also where the file has it in exec form.
    command: str

    def matches(self, name: str) -> bool:
        """As the client reads a matcher: everything, a list of names, or a pattern."""
        if self.matcher in (None, "", "*"):
            return True
        if not isinstance(self.matcher, str):
            return False
        if _LIST_OF_NAMES.fullmatch(self.matcher):
            return name in re.split(r"\s*[|,]\s*", self.matcher.strip())
        try:
            return bool(re.search(self.matcher, name))
        except re.error:
            return False


def parse(data: bytes | None, path: object) -> Settings:
    settings = jsonfile.parse_object(files.decode(data or b"", path), path)
    if not isinstance(settings.get("hooks") or {}, dict):
        cause = "`hooks` must map each event to a list"
        raise IsdlcError(cause, path=path, remedy="Correct it and try again.")
    return settings


def events(settings: Settings) -> Hooks:
    """The entries of each event. A key such as `_comment` is no event."""
    listed = settings.get("hooks") or {}
    return {event: entries for event, entries in listed.items() if isinstance(entries, list)}


def hooks(settings: Settings) -> Iterator[Hook]:
    for event, entries in events(settings).items():
        for entry in entries:
            for handler in handlers_of(entry):
                yield Hook(event, entry.get("matcher"), command_of(handler))


def handlers_of(entry: Any) -> list[Any]:
    if isinstance(entry, dict) and isinstance(entry.get("hooks"), list):
        return list(entry["hooks"])
    return []


def command_of(handler: Any) -> str:
    if not isinstance(handler, dict):
        return ""
    command = str(handler.get("command", ""))
    if isinstance(handler.get("args"), list):
        return shlex.join([command, *map(str, handler["args"])])
    return command


def is_upstreams(command: str) -> bool:
    """iSDLC's own cache hook, which shares the Node launcher's name but takes no argument."""
    match = _NODE.search(command)
    return bool(match and not match[1])


def is_ours(command: str) -> bool:
    match = _NODE.search(command)
    is_user_wide = f'{launchers.SCRIPTS["sh"]}" --user ' in command
    return bool((match and match[1]) or is_user_wide or _SH_IN_PROJECT.search(command))


def arguments_of(command: str) -> str:
    """Which of our hooks a command runs, such as `part 3`."""
    match = re.search(r"\.(?:sh|cjs)[\"']? +(?:--user )?([\w -]+)", command)
    return match[1].strip() if match else ""


def replace_hooks(settings: Settings, ours: Hooks, is_replaced: CommandTest, path: object) -> None:
    """Put exactly `ours` in place of the hooks for which `is_replaced` holds."""
    listed = settings.get("hooks") or {}
    had_hooks = bool(listed)
    for event in events(settings) | ours:
        before = listed.get(event, [])
        if not isinstance(before, list):
            cause = f"`hooks.{event}` must be a list"
            raise IsdlcError(cause, path=path, remedy="Correct it and try again.")
        after = _replace_entries(before, ours.get(event, []), is_replaced)
        if after:
            listed[event] = after
        elif before:
            del listed[event]
    if listed:
        settings["hooks"] = listed
    elif had_hooks:
        del settings["hooks"]


def restore_upstreams(settings: Settings, original: Settings) -> None:
    """Bring back the cache hook of iSDLC's that ours replaced."""
    if any(is_upstreams(hook.command) for hook in hooks(settings)):
        return
    for event, entries in events(original).items():
        for entry in entries:
            if theirs := [h for h in handlers_of(entry) if is_upstreams(command_of(h))]:
                listed = settings.setdefault("hooks", {}).setdefault(event, [])
                listed.append({**entry, "hooks": theirs})


def _replace_entries(entries: list[Any], ours: list[Entry], is_replaced: CommandTest) -> list[Any]:
    """Ours keep their place in the list; hooks that shared an entry with them stay."""
    kept: list[Any] = []
    place = None
    for entry in entries:
        # Some clients list handlers without a group around them.
        handlers = handlers_of(entry) or [entry]
        others = [h for h in handlers if not is_replaced(command_of(h))]
        if len(others) == len(handlers):
            kept.append(entry)
        elif others:
            kept.append({**entry, "hooks": others})
        elif place is None:
            place = len(kept)
    if place is None:
        place = len(kept)
    return [*kept[:place], *ours, *kept[place:]]
