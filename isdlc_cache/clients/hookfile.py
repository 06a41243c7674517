"""Registers and checks the hooks of a client that needs just one hook for each event."""

import copy
import os
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from packaging.version import Version

from isdlc_cache.base import files, isolation, jsonfile, launchers
from isdlc_cache.base.errors import MERGE_REMEDY, IsdlcError
from isdlc_cache.base.text import join_truncated
from isdlc_cache.clients import hook_entries
from isdlc_cache.clients.base import Finding, Registration, Setup, SharedFile
from isdlc_cache.clients.hook_entries import Entry, Hooks, Settings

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
        return data if after == before else jsonfile.update(data, after)

    def remove(self, data: bytes, original: bytes | None) -> bytes | None:
        """Return the file without our hooks, or None if it held nothing else."""
        before = parse(data, self.path, allows_comments=self._allows_comments)
        after = copy.deepcopy(before)
        self.delete(after, original)
        if after == before:
            return data
        edited = jsonfile.update(data, after)
        is_empty = after == self._header and not jsonfile.has_comments(edited)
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
        text = jsonfile.blank_comments(text)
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


SKILL_FOLDER = ".agents/skills"


def from_root(runtime: str, arguments: str) -> str:
    """Return the command for a client that runs hooks in the project's root.

    Without `exit 0`, a deleted launcher would make `sh` exit 2, which clients read as "block".
    """
    return f"{launchers.PROGRAMS[runtime]} {launchers.SCRIPTS[runtime]} {arguments}; exit 0"


@dataclass(frozen=True)
class HookFile:
    """Describes a client's hook file.

    No entry depends on the project's content, so the user need not approve the hooks again
    after an update.
    """

    client: str
    title: str
    # The oldest version on which all of our context was seen to arrive.
    oldest: str
    path: str
    # The fields of each event's handler besides its command. Our hook is named after the event.
    handlers: Mapping[str, Mapping[str, Any]]
    # A note that tells the user what the client will ask before it runs the hooks.
    approval: str
    # The fields of an event's entry besides its handlers, such as a matcher.
    entry_fields: Mapping[str, Entry] = field(default_factory=dict)
    # The event at the end of a reply.
    stop_event: str = "Stop"
    # An event that serves only the instruction files of subfolders, and so may not be needed.
    folder_event: str = ""
    command: Callable[[str, str], str] = from_root
    # A handler's key for its command on Windows. Without one, a single command suits both shells.
    windows_key: str = ""
    # How PowerShell gets to the project's root, if the client may run a hook below it.
    go_to_root: str = ""
    allows_comments: bool = False
    # Whether an entry has a list of handlers, or is a handler itself.
    is_grouped: bool = True
    # Keys that the client requires in the file.
    header: Mapping[str, Any] = field(default_factory=dict)

    def registration(self, setup: Setup) -> Registration:
        if setup.scope != "project":
            cause = f"--scope {setup.scope} is for Claude Code only, not for {self.title}"
            remedy = f"Use --scope project, or leave {self.client} out of this install."
            raise IsdlcError(cause, remedy=remedy)
        hooks = {event: [self._wanted(setup, event)] for event in self.handlers}
        if self.client not in setup.losing_nested_files:
            hooks.pop(self.folder_event, None)
        edit = HookEditor(
            self.path, hooks, self.is_ours, header=self.header, allows_comments=self.allows_comments
        )
        shared = SharedFile(self.path, edit.add, edit.remove)
        return Registration(shared=[shared], notes=[self.approval], skill_folder=SKILL_FOLDER)

    def read(self, setup: Setup) -> Settings:
        path = Path(setup.root, self.path)
        data = files.read_bytes(path) if path.exists() else None
        return parse(data, path, allows_comments=self.allows_comments)

    def check(self, setup: Setup) -> Finding:
        """Check that each of our hooks is registered exactly once, as we would write it."""
        registered = list(self._ours_in(setup))
        wrong = []
        for event in self.handlers:
            entries = [entry for name, entry in registered if name == event]
            if event == self.folder_event and not entries:
                continue
            if entries != [self._wanted(setup, event)]:
                wrong.append(event)
        if wrong:
            message = f"Not registered in {self.path} as they should be: {join_truncated(wrong)}."
            return Finding("error", "hooks", message, setup.update_remedy)
        path = Path(setup.root, self.path)
        if not files.read_bytes(path).lstrip().startswith((b"{", b"/")):
            message = f"{self.title} does not read {self.path} as it is saved."
            return Finding("error", "hooks", message, setup.update_remedy)
        return Finding("ok", "hooks", f"{len(registered)} are registered for {self.title}.")

    def check_program(self) -> Finding:
        """Check the client's version. A team registers clients that not everyone has."""
        if not shutil.which(self.client):
            message = f"`{self.client}` is not on PATH."
            return Finding("warning", "client", message, "Install it to use it.")
        version = isolation.version_of(self.client)
        if Version(version) < Version(self.oldest):
            message = f"{self.title} {version} is older than {self.oldest}, the oldest supported."
            return Finding("error", "client", message, f"Update {self.title}.")
        return Finding("ok", "client", f"{self.title} {version}.")

    def folder_trust(self, *, is_trusted: bool) -> Finding:
        if is_trusted:
            return Finding("ok", "approval", f"{self.title} trusts this folder.")
        message = f"{self.title} does not trust this folder, so it runs no hook here."
        remedy = f"Run `{self.client}` here, and trust the folder."
        return Finding("error", "approval", message, remedy)

    def copy_of_ours(self, setup: Setup, relay: Callable[[str, str], str]) -> Settings:
        """Copy our registered hooks for a live check, with `relay` wrapping each command.

        The stop hook is left out, because running it would use up a reminder of the goal.
        """
        hooks: Hooks = {}
        for event, entry in self._ours_in(setup):
            wanted = self._handlers_of(self._wanted(setup, event))
            verbatim = list(map(hook_entries.command_of, wanted))
            handlers = self._handlers_of(entry)
            kept = [h for h in handlers if hook_entries.command_of(h) in verbatim]
            if event != self.stop_event and kept:
                known = {key: kept[0][key] for key in self.handlers[event] if key in kept[0]}
                relayed = self.entry(event, relay(event, kept[0]["command"]), known)
                hooks.setdefault(event, []).append(relayed)
        return {**self.header, "hooks": hooks}

    def is_ours(self, command: str) -> bool:
        has_launcher = any(script in command for script in launchers.EVERY_SCRIPT)
        return has_launcher and f"--client {self.client} " in command

    def _ours_in(self, setup: Setup) -> Iterator[tuple[str, Entry]]:
        listed = hook_entries.events(self.read(setup))
        for event in self.handlers:
            for entry in listed.get(event, []):
                if any(map(self.is_ours, map(hook_entries.command_of, self._handlers_of(entry)))):
                    yield event, entry

    def _handlers_of(self, entry: Any) -> Sequence[Any]:
        return hook_entries.handlers_of(entry) if self.is_grouped else [entry]

    def _wanted(self, setup: Setup, event: str) -> Entry:
        arguments = f"--client {self.client} {event}"
        command, fields = self.command(setup.runtime, arguments), dict(self.handlers[event])
        if setup.runtime == "sh":
            in_powershell = launchers.powershell_command(arguments, self.go_to_root)
            if self.windows_key:
                fields[self.windows_key] = in_powershell
            else:
                command = launchers.for_both_shells(command, in_powershell)
        return self.entry(event, command, fields)

    def entry(self, event: str, command: str, fields: Mapping[str, Any]) -> Entry:
        handler = {"type": "command", "command": command, **fields}
        around = self.entry_fields.get(event, {})
        return around | ({"hooks": [handler]} if self.is_grouped else handler)


def turned_off(name: str, place: object) -> Finding:
    return Finding("error", "hooks", f"{name} in {place} turns them off.", "Remove it.")


def check_environment() -> Iterator[Finding]:
    if os.environ.get("ISDLC_HOOKS", "").lower() == "off":
        yield turned_off("ISDLC_HOOKS=off", "the environment")
