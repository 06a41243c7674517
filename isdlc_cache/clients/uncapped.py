"""What the clients share that take a hook's output whole, and so need one hook for each event."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from isdlc_cache.base import files, launchers
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.clients import hookfile
from isdlc_cache.clients.base import UNCAPPED, Finding, Registration, Setup, SharedFile
from isdlc_cache.clients.events import CommandStart, Fields, Session, text

_SLASH_COMMAND = r"(?s)\s*/([\w.:-]+)(?:\s+(.*))?"
_MAX_TRANSCRIPT_BYTES = 500_000_000


class Uncapped(ABC):
    """Registers and checks our hooks. A subclass describes its file, and is a whole `Client`.

    No entry depends on the project's content, so the user's approval outlasts an update.
    """

    name: str
    title: str
    capacity = UNCAPPED
    command_sign = "/"
    command_folders: tuple[str, ...] = ()
    agent_extension = command_extension = ".md"

    # The oldest version on which all of our context was seen to arrive.
    oldest: str
    hook_file: str
    # Keys that the client requires in that file.
    header: Mapping[str, Any] = {}
    allows_comments = False
    # The fields of each event's handler besides its command. Our hook is named after the event.
    handlers: Mapping[str, Mapping[str, Any]]
    # The fields of an event's entry besides its handlers, such as a matcher.
    entry_fields: Mapping[str, hookfile.Entry] = {}
    # The event at the end of a reply, and one that only the files of subfolders need.
    stop_event: str
    folder_event = ""
    # A handler's key for its command on Windows. Without one, a single command suits both shells.
    windows_key = ""
    # How PowerShell gets to the project's root, if the client may run a hook below it.
    go_to_root = ""
    # Tells the user what the client will ask before it runs the hooks.
    approval_note: str

    @abstractmethod
    def obstacles(self, setup: Setup) -> Iterator[Finding]:
        """Find the settings and places in which the client would not run our hooks."""

    @abstractmethod
    def approvals(self, setup: Setup) -> Iterator[Finding]:
        """Check that the user has approved what the client asks about."""

    def registration(self, setup: Setup) -> Registration:
        if setup.scope != "project":
            cause = f"--scope {setup.scope} is for Claude Code only, not for {self.title}"
            remedy = f"Use --scope project, or leave {self.name} out of this install."
            raise IsdlcError(cause, remedy=remedy)
        edit = self._editor(setup.runtime, has_folder_hook=self.name in setup.losing_nested_files)
        shared = SharedFile(self.hook_file, edit.add, edit.remove)
        return Registration({}, [shared], [self.approval_note], skill_folder=".agents/skills")

    def checks(self, setup: Setup) -> Iterator[Finding]:
        # It runs other programs, and a hook would pay 30 ms for importing what that takes.
        from isdlc_cache.clients import programs

        yield self._check_file(setup)
        if os.environ.get("ISDLC_HOOKS", "").lower() == "off":
            yield Finding.turned_off("ISDLC_HOOKS=off", "the environment")
        obstacles = list(self.obstacles(setup))
        yield from obstacles
        yield (version := programs.check_version(self.name, self.title, self.oldest))
        if version.level == "ok" and all(one.level != "error" for one in obstacles):
            yield from self.approvals(setup)

    def command(self, runtime: str, arguments: str) -> str:
        """Return a hook's command, for a client that runs it in the project's root.

        Without `exit 0`, a deleted launcher would make `sh` exit 2, which clients read as "block".
        """
        return f"{launchers.PROGRAMS[runtime]} {launchers.SCRIPTS[runtime]} {arguments}; exit 0"

    def entry(self, event: str, handler: hookfile.Entry) -> hookfile.Entry:
        return {**self.entry_fields.get(event, {}), "hooks": [handler]}

    def handler(self, runtime: str, event: str) -> hookfile.Entry:
        arguments = f"--client {self.name} {event}"
        command = self.command(runtime, arguments)
        handler = {"type": "command", "command": command, **self.handlers[event]}
        in_powershell = launchers.powershell_command(arguments, self.go_to_root)
        if runtime == "sh" and self.windows_key:
            handler[self.windows_key] = in_powershell
        elif runtime == "sh":
            handler["command"] = launchers.for_both_shells(command, in_powershell)
        return handler

    def is_ours(self, command: str) -> bool:
        has_launcher = any(script in command for script in launchers.EVERY_SCRIPT)
        return has_launcher and f"--client {self.name} " in command

    def folder_trust(self, *, is_trusted: bool) -> Finding:
        if is_trusted:
            return Finding("ok", "approval", f"{self.title} trusts this folder.")
        message = f"{self.title} does not trust this folder, so it runs no hook here."
        return Finding("error", "approval", message, f"Run `{self.name}` here, and trust it.")

    def _editor(self, runtime: str, *, has_folder_hook: bool) -> hookfile.HookEditor:
        hooks = {}
        for event in self.handlers:
            if has_folder_hook or event != self.folder_event:
                hooks[event] = [self.entry(event, self.handler(runtime, event))]
        edit = hookfile.HookEditor(self.hook_file, hooks, self.is_ours)
        edit.header, edit.allows_comments = self.header, self.allows_comments
        return edit

    def _check_file(self, setup: Setup) -> Finding:
        """The file is right if writing our hooks into it would change nothing."""
        path = os.path.join(setup.root, self.hook_file)
        data = files.read_bytes(path) if os.path.exists(path) else None
        for has_folder_hook in (True, False):
            if self._editor(setup.runtime, has_folder_hook=has_folder_hook).add(data) == data:
                return Finding("ok", "hooks", f"They are registered for {self.title}.")
        message = f"In {self.hook_file} they are missing, changed, or not saved as plain UTF-8."
        return Finding("error", "hooks", message, setup.update_remedy)


def session(name: str, fields: Fields, history: Callable[[], list[str]]) -> Session:
    """Describe the session of a hook, whose command has taken it to the project's root."""
    return Session(name, os.getcwd(), text(fields, "cwd") or os.getcwd(), history)


def command_in(prompt: str, pattern: str = _SLASH_COMMAND) -> CommandStart | None:
    """Return the command that a prompt runs. The pattern's groups are its name and arguments."""
    match = re.fullmatch(pattern, prompt)
    return CommandStart(match[1], match[2] or "") if match else None


def read_transcript(path: str) -> bytes:
    try:
        return files.read_bytes(path, _MAX_TRANSCRIPT_BYTES)
    except IsdlcError:
        # A conversation need not keep one.
        return b""


def block(reason: str) -> dict[str, Any]:
    """Return the output that refuses a tool call, or makes the model go on with its reply."""
    return {"decision": "block", "reason": reason} if reason else {}


def unescape(escaped: str) -> str:
    """Undo a client's escaping of angle brackets."""
    return escaped.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
