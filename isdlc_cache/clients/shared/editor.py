"""Adds our hooks to a client's JSON settings file, and removes them, keeping all else as it is."""

import copy
from collections.abc import Callable, Mapping
from typing import Any

from isdlc_cache.clients.shared import hook_entries
from isdlc_cache.clients.shared.hook_entries import Entry, Hooks, Settings
from isdlc_cache.errors import MERGE_REMEDY, IsdlcError
from isdlc_cache.formats import jsoncomments, jsonfile
from isdlc_cache.system import files

CommandTest = Callable[[str], bool]


class HookEditor:
    """Edits one file. A subclass that writes more than hooks extends `insert` and `delete`."""

    def __init__(
        self,
        path: str,
        hooks: Hooks,
        is_ours: CommandTest,
        *,
        header: Mapping[str, Any] | None = None,
        allows_comments: bool = False,
        allows_bom: bool = False,
    ) -> None:
        self.path = path
        self.hooks = hooks
        self.is_ours = is_ours
        # Keys that the client requires in the file, such as `version`.
        self._header = dict(header or {})
        self._allows_comments = allows_comments
        self._allows_bom = allows_bom

    def add(self, data: bytes | None) -> bytes | None:
        """Return the file with exactly our hooks in it, in an encoding that the client reads."""
        before = parse(data, self.path, allows_comments=self._allows_comments)
        after = self._header | copy.deepcopy(before)
        self.insert(after)
        if after == before and not self.hooks:
            return data
        data = data or b""
        if not self._allows_bom or files.saved_as(data)[1] != "utf-8":
            data = files.decode_exactly(data).removeprefix("\ufeff").encode()
        return data if after == before else jsoncomments.update(data, after)

    def remove(self, data: bytes, original: bytes | None) -> bytes | None:
        """Return the file without our hooks, or None if it held nothing else."""
        before = parse(data, self.path, allows_comments=self._allows_comments)
        after = copy.deepcopy(before)
        self.delete(after, original)
        if after == before:
            return data
        edited = jsoncomments.update(data, after)
        is_empty = after == self._header and not jsoncomments.has_any(edited)
        return None if is_empty and not original else edited

    def insert(self, settings: Settings) -> None:
        self.replace(settings, self.hooks, self.is_ours)

    def delete(self, settings: Settings, original: bytes | None) -> None:
        """Take our entries out. `original` is the file before the install, if it is known."""
        self.replace(settings, {}, self.is_ours)

    def replace(self, settings: Settings, hooks: Hooks, is_replaced: CommandTest) -> None:
        """Put `hooks` in place of those whose command passes `is_replaced`."""
        listed = settings.get("hooks") or {}
        had_hooks = bool(listed)
        for event in hook_entries.events(settings) | hooks:
            before = listed.get(event, [])
            if not isinstance(before, list):
                cause = f"`hooks.{event}` must be a list"
                raise IsdlcError(cause, path=self.path, remedy="Correct it and try again.")
            after = _replace_entries(before, hooks.get(event, []), is_replaced)
            if after:
                listed[event] = after
            elif before:
                del listed[event]
        if listed:
            settings["hooks"] = listed
        elif had_hooks:
            del settings["hooks"]


def parse(data: bytes | None, path: object, *, allows_comments: bool = False) -> Settings:
    text = files.decode(data or b"", path)
    files.refuse_conflict(text, path, MERGE_REMEDY)
    if allows_comments:
        text = jsoncomments.blank_out(text)
    settings = jsonfile.parse_object(text, path)
    hook_entries.validate(settings, path)
    return settings


def _replace_entries(entries: list[Any], ours: list[Entry], is_replaced: CommandTest) -> list[Any]:
    """Keep our entries at their place in the list, and keep hooks that shared an entry with us."""
    kept: list[Any] = []
    place = None
    for entry in entries:
        # Copilot CLI lists handlers without an entry around them.
        handlers = hook_entries.handlers_of(entry) or [entry]
        others = [h for h in handlers if not is_replaced(hook_entries.command_of(h))]
        if len(others) == len(handlers):
            kept.append(entry)
        elif others:
            kept.append({**entry, "hooks": others})
        elif place is None:
            place = len(kept)
    if place is None:
        place = len(kept)
    return [*kept[:place], *ours, *kept[place:]]
