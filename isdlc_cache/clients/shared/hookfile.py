"""The JSON file in which a client finds its hooks, ours among the user's."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from isdlc_cache.clients.base import Finding, Registration, Setup, SharedFile
from isdlc_cache.clients.claude import settings
from isdlc_cache.clients.claude.settings import Settings
from isdlc_cache.errors import IsdlcError
from isdlc_cache.formats import jsoncomments
from isdlc_cache.formats.text import join_truncated
from isdlc_cache.project import launchers
from isdlc_cache.system import files

SKILL_FOLDER = ".agents/skills"


def from_root(runtime: str, arguments: str) -> str:
    """The command for a client that runs hooks in the project's root.

    `exit 0` covers a deleted launcher, for which `sh` exits 2: "block" to the client.
    """
    return f"{runtime} {launchers.SCRIPTS[runtime]} {arguments}; exit 0"


@dataclass(frozen=True)
class HookFile:
    """No entry depends on the project's content, so a client's approval outlasts updates."""

    client: str
    title: str
    path: str
    # The fields of each event's handler, less its command. Our hook has the event's name.
    handlers: Mapping[str, Mapping[str, Any]]
    # What the client will ask the user before it runs them.
    approval: str
    matchers: Mapping[str, str] = field(default_factory=dict)
    # The event at the end of a reply.
    stop_event: str = "Stop"
    command: Callable[[str, str], str] = from_root
    allows_comments: bool = False
    # Whether handlers stand in groups, as in Claude Code, and what else the file must hold.
    is_grouped: bool = True
    header: Mapping[str, Any] = field(default_factory=dict)

    def registration(self, setup: Setup) -> Registration:
        if setup.scope != "project":
            cause = f"--scope {setup.scope} is for Claude Code only, not for {self.title}"
            remedy = f"Use --scope project, or leave {self.client} out of this install."
            raise IsdlcError(cause, remedy=remedy)
        shared = SharedFile(self.path, lambda data: self._add(data, setup.runtime), self._remove)
        return Registration(shared=[shared], notes=[self.approval], skill_folder=SKILL_FOLDER)

    def read(self, setup: Setup) -> Settings:
        path = Path(setup.root, self.path)
        return self._parse(files.read_bytes(path), path) if path.exists() else {}

    def check(self, setup: Setup) -> Finding:
        """Whether each of our hooks is registered as it should be, once."""
        registered = list(self._ours_in(setup))
        wrong = []
        for event in self.handlers:
            wanted = self.entry(event, self._command(setup.runtime, event))
            if [entry for name, entry in registered if name == event] != [wanted]:
                wrong.append(event)
        if wrong:
            message = f"Not registered in {self.path} as they should be: {join_truncated(wrong)}."
            return Finding("error", "hooks", message, setup.update_remedy)
        path = Path(setup.root, self.path)
        if not files.read_bytes(path).lstrip().startswith((b"{", b"/")):
            message = f"{self.title} does not read {self.path} as it is saved."
            return Finding("error", "hooks", message, setup.update_remedy)
        return Finding("ok", "hooks", f"{len(registered)} are registered for {self.title}.")

    def copy_of_ours(self, setup: Setup, relay: Callable[[str, str], str]) -> Settings:
        """Our registered hooks alone, each behind `relay`. The last would spend a reminder."""
        hooks: settings.Hooks = {}
        for event, entry in self._ours_in(setup):
            verbatim = self._command(setup.runtime, event)
            kept = [h for h in self._handlers_of(entry) if settings.command_of(h) == verbatim]
            if event != self.stop_event and kept:
                known = {key: kept[0][key] for key in self.handlers[event] if key in kept[0]}
                relayed = self.entry(event, relay(event, verbatim), known)
                hooks.setdefault(event, []).append(relayed)
        return {**self.header, "hooks": hooks}

    def is_ours(self, command: str) -> bool:
        has_launcher = any(script in command for script in launchers.SCRIPTS.values())
        return has_launcher and f"--client {self.client} " in command

    def _ours_in(self, setup: Setup) -> Iterator[tuple[str, settings.Entry]]:
        listed = settings.events(self.read(setup))
        for event in self.handlers:
            for entry in listed.get(event, []):
                if any(map(self.is_ours, map(settings.command_of, self._handlers_of(entry)))):
                    yield event, entry

    def _handlers_of(self, entry: Any) -> Sequence[Any]:
        return settings.handlers_of(entry) if self.is_grouped else [entry]

    def _command(self, runtime: str, event: str) -> str:
        return self.command(runtime, f"--client {self.client} {event}")

    def entry(
        self, event: str, command: str, fields: Mapping[str, Any] | None = None
    ) -> settings.Entry:
        fields = self.handlers[event] if fields is None else fields
        handler = {"type": "command", "command": command, **fields}
        matcher = {"matcher": self.matchers[event]} if event in self.matchers else {}
        return matcher | ({"hooks": [handler]} if self.is_grouped else handler)

    def _add(self, data: bytes | None, runtime: str) -> bytes:
        ours = {
            event: [self.entry(event, self._command(runtime, event))] for event in self.handlers
        }
        content = {**self.header, **self._parse(data or b"", self.path)}
        settings.replace_hooks(content, ours, self.is_ours, self.path)
        # These clients read plain UTF-8 only.
        plain = files.decode_exactly(data or b"").removeprefix("\ufeff").encode()
        return jsoncomments.update(plain, content)

    def _remove(self, data: bytes, original: bytes | None) -> bytes | None:
        before = self._parse(data, self.path)
        after = copy.deepcopy(before)
        settings.replace_hooks(after, {}, self.is_ours, self.path)
        if after == before:
            return data
        edited = jsoncomments.update(data, after)
        is_bare = after == self.header and not jsoncomments.has_any(edited)
        return None if is_bare and not original else edited

    def _parse(self, data: bytes, path: object) -> Settings:
        if self.allows_comments:
            data = jsoncomments.blank_out(files.decode(data, path)).encode()
        return settings.parse(data, path)
