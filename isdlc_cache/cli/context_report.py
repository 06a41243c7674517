"""The second part of `isdlc context`: what each recipient is sent, and what it could save."""

import os
import shlex
import subprocess
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from isdlc_cache.base import program
from isdlc_cache.base.errors import IsdlcError, suggest
from isdlc_cache.base.paths import Layout
from isdlc_cache.base.text import canonical, join_truncated, tokens
from isdlc_cache.cli import output
from isdlc_cache.clients import table
from isdlc_cache.clients.base import Client
from isdlc_cache.context.catalog import MAIN, merged
from isdlc_cache.context.door import Door
from isdlc_cache.sources import build, deliveries, savings
from isdlc_cache.sources.deliveries import AGENT, COMMAND, Delivery
from isdlc_cache.sources.savings import Saving

# How many entries a list shows. With a recipient's name, it shows all.
_MOST = 6
_INDENT = " " * 10
_SOURCES = {
    "client": "Client",
    "tools": "Tools",
    "memory": "Memory",
    "agent_listing": "Agents",
    "skill_listing": "Skills",
    "definition": "Definition",
    "isdlc": "isdlc",
}


class _Detail(NamedTuple):
    # Text that is no file goes by its section's name.
    file: str
    tokens_estimate: int
    reason: str


class Overview:
    """What one client's recipients are sent. Commands that it prints work from `folder`."""

    def __init__(
        self, layout: Layout, client: Client, folder: str, door: Door | None = None
    ) -> None:
        self.layout, self.client, self._folder = layout, client, folder
        self.is_installed = client.name in table.installed_names(layout.root)
        self.door = door or Door(layout.root)
        built = build.compile_index(layout, also=client.name, door=self.door)
        self.catalog, self._explanation = built.catalog, built.explanation
        self.everyone = self.shown = deliveries.everyone(self.catalog, client)
        self.suggestions = self._explanation.suggestions
        self._refused = merged(self._explanation.refused)
        self._is_narrow = False
        # With `--live`: for each recipient that was measured, the tokens from each source.
        self.sources: dict[str, dict[str, int]] = {}

    def known_name(self, name: str) -> str:
        """Return a recipient's spelling. A command may lack its slash, which Git Bash mangles."""
        agents = [agent.name for agent in self.catalog.agents.values() if agent.paths]
        known = [MAIN, *agents, *self.client.built_in_agents]
        known += [f"/{command.name}" for command in self.catalog.commands.values()]
        for spelling in (name, f"/{name.removeprefix(self.client.command_sign)}"):
            for candidate in known:
                if canonical(candidate) == canonical(spelling):
                    return candidate
        # Its file may be one that could not be read.
        output.warn(*self.catalog.problems)
        raise IsdlcError(f"no agent or command '{name}'", remedy=suggest(name, known))

    def narrow(self, name: str) -> None:
        """Show only this recipient. A command comes with each of its first arguments."""
        command, _, verb = name.partition(" ") if name.startswith("/") else (name, "", "")
        known = self.known_name(command)
        if known in deliveries.absent_agents(self.catalog, self.client):
            absence = deliveries.absence(self.client, [known])
            raise IsdlcError(absence.cause, remedy=absence.remedy)
        found = [one for one in self.everyone if known in (one.name, one.name.rpartition(" ")[0])]
        if verb:
            exact = [one for one in found if one.name.lower() == f"{known} {verb}".lower()]
            found = exact or [one for one in found if one.name == known]
        # An agent that is built into the client gets nothing unless a setting names it.
        self.shown = found or [Delivery(known, AGENT, 0, [])]
        self._refused = [one for one in self._refused if self._among_shown(one.recipients)]
        self._is_narrow = True
        self.leave_out([])

    def leave_out(self, definitions: Collection[str]) -> None:
        """Hide the recipients that these files define, and what is suggested only for others."""
        self.shown = [one for one in self.shown if one.definition not in definitions]
        kept = [s._replace(recipients=self._among_shown(s.recipients)) for s in self.suggestions]
        self.suggestions = merged(one for one in kept if one.recipients)
        self.suggestions.sort(key=lambda one: (-len(one.recipients), one.characters))

    def _among_shown(self, names: Sequence[str]) -> list[str]:
        return [name for name in names if canonical(name) in self._shown_names]

    @cached_property
    def _shown_names(self) -> set[str]:
        return {canonical(one.plain_name) for one in self.shown}

    @cached_property
    def savings(self) -> list[Saving]:
        listings = savings.Listings(self.door, self.catalog, self._explanation)
        found = savings.lean(self.catalog, self.client)
        found += listings.unused(self.client, self.everyone)
        found.sort(key=lambda saving: -saving.tokens)
        return [saving for saving in found if self._among_shown([saving.recipient])]

    @property
    def is_empty(self) -> bool:
        is_sent = any(one.tokens for one in self.shown)
        return not (is_sent or self.suggestions or self._refused or self.savings)

    def as_json(self, *, is_live: bool) -> dict[str, Any]:
        sent, suggestions, refused, saved = [], [], [], []
        for one in self.shown:
            entry = {"name": one.name, "kind": one.kind, "tokens_estimate": one.tokens}
            entry |= {"files": one.files, "details": [d._asdict() for d in self._details(one)]}
            if is_live:
                entry["sources"] = self.sources.get(one.name)
            sent.append(entry)
        for path, names, characters, reason, line in self.suggestions:
            command = add_command(self.layout.root, self._folder, path, names)
            entry = {"file": path, "for": names, "tokens_estimate": tokens(characters)}
            suggestions.append(entry | {"reason": reason, "line": line, "command": command})
        for path, source, names, reason, remedy in self._refused:
            entry = {"file": path, "for": names, "named_in": source}
            refused.append(entry | {"reason": reason, "remedy": remedy})
        for saving in self.savings:
            entry = {"kind": saving.kind, "file": saving.path or None, "for": [saving.recipient]}
            entry |= {"tokens_estimate": saving.tokens, "reason": saving.reason}
            saved.append(entry | {"change": _change(saving)})
        return {
            "installed": self.is_installed,
            "client": self.client.name,
            "recipients": sent,
            "suggestions": suggestions,
            "refused": refused,
            "savings": saved,
            "warnings": [str(problem) for problem in self.catalog.problems],
        }

    def show(self) -> None:
        verb = "sends" if self.is_installed else "would send"
        project = os.path.basename(self.layout.code_folder)
        output.say(f"{project}: what isdlc {verb} in {self.client.title}")
        if self._is_narrow:
            self._print_each_file()
        else:
            self._print_sent()
        for one in self._listed("Named, but not sent", self.suggestions):
            _print_entry(tokens(one.characters), f"{one.path}: {one.reason}\n{one.line}".strip())
            print(_INDENT + add_command(self.layout.root, self._folder, one.path, one.recipients))
        for refusal in self._listed("Refused", self._refused):
            place = f" (named in {refusal.source})" if refusal.source else ""
            output.advise(f"{refusal.path}: {refusal.reason}{place}. {refusal.remedy}", "  ")
        if self.sources:
            self._print_requests()
        self._print_savings()

    def warn_of_problems(self) -> None:
        output.warn(*self.catalog.problems)
        absent = deliveries.absent_agents(self.catalog, self.client)
        if absent and not self._is_narrow:
            output.advise(f"\n{deliveries.absence(self.client, absent)}")

    def _listed(self, title: str, entries: list[Any]) -> Sequence[Any]:
        return output.first_entries(title, entries, len(entries) if self._is_narrow else _MOST)

    def _print_sent(self) -> None:
        """Print the recipients that get something. Those that get the same share an entry."""
        alike: dict[str, list[Delivery]] = {}
        for one in sorted(self.shown, key=lambda one: (one.kind != MAIN, -one.tokens)):
            by_reason: dict[str, list[str]] = {}
            for detail in self._details(one):
                by_reason.setdefault(detail.reason, []).append(detail.file)
            lines = [f"{join_truncated(files)} ({reason})" for reason, files in by_reason.items()]
            if one.tokens:
                summary = "\n".join(lines) or "only the paths of files that it may need"
                alike.setdefault(summary, []).append(one)
        if not alike:
            output.say("\nNo agent or command is plainly told to read a document, so none is sent.")
        for summary in self._listed("Sent, in estimated tokens", list(alike)):
            names = [self._typed(one) for one in alike[summary]]
            _print_entry(alike[summary][0].tokens, join_truncated(names, 2 * _MOST))
            output.advise(summary, f"{_INDENT}  ")

    def _print_each_file(self) -> None:
        for one in self.shown:
            print("\nSent, in estimated tokens")
            for detail in self._details(one):
                _print_entry(detail.tokens_estimate, f"{detail.file}: {detail.reason}")
            _print_entry(one.tokens, f"in all, with our headings, to {self._typed(one)}")

    def _print_requests(self) -> None:
        print("\nThe whole request after one tool call, by source")
        rows = []
        for one in self.shown:
            if sizes := self.sources.get(one.name):
                rows.append([self._typed(one), *map(sizes.get, _SOURCES), sum(sizes.values())])
        output.print_table(["", *_SOURCES.values(), "All"], rows)
        output.say("Agents and Skills are the listings. No MCP server or hook was run.")

    def _print_savings(self) -> None:
        alike: dict[str, list[Saving]] = {}
        for saving in self.savings:
            alike.setdefault(f"{saving.reason}\n{_change(saving)}", []).append(saving)
        title = f"Savings in each request, which `{program.name()} context --apply` makes"
        for text in self._listed(title, list(alike)):
            names = join_truncated([saving.recipient for saving in alike[text]], _MOST)
            _print_entry(alike[text][-1].tokens, f"{names}: {text}")

    def _details(self, one: Delivery) -> list[_Detail]:
        sizes: dict[tuple[str, str], int] = {}
        for item in one.items:
            key = item.path or item.section.name, self._explanation.why(one.name, item)
            sizes[key] = sizes.get(key, 0) + len(item.body)
        return [_Detail(file, tokens(size), reason) for (file, reason), size in sizes.items()]

    def _typed(self, one: Delivery) -> str:
        return self.client.command_sign + one.name[1:] if one.kind == COMMAND else one.name


def add_command(root: str, folder: str, path: str, names: Sequence[str]) -> str:
    """Write the `context add` command for a file, so that it works from `folder`."""
    if not os.path.isabs(path):
        path = os.path.relpath(os.path.join(root, path), os.path.realpath(folder))
    path = path.replace(os.sep, "/")
    if path.startswith("-"):
        path = f"./{path}"
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return f"{program.name()} {join(['context', 'add', path, '--for', *names])}"


def _print_entry(size: int, text: str) -> None:
    output.advise(text, f"{size:>8,}  ")


def _change(saving: Saving) -> str:
    if saving.kind == savings.LEAN:
        return f"{program.name()} config set cache.delivery lean"
    return f"disallowedTools: {saving.disallowed}"
