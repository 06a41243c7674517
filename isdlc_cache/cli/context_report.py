"""Prints what `isdlc context` found, for a person or as JSON."""

import os
import shlex
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from isdlc_cache.base import program
from isdlc_cache.base.text import join_truncated, tokens
from isdlc_cache.cli import output
from isdlc_cache.clients.base import Client
from isdlc_cache.context.catalog import MAIN, Explanation, Refusal, Suggestion
from isdlc_cache.sources import savings
from isdlc_cache.sources.deliveries import AGENT, COMMAND, Delivery
from isdlc_cache.sources.savings import Saving

# How many entries a list shows. With a recipient's name, it shows all.
_MOST = 6
_INDENT = " " * 10
_LEAN = ("config", "set", "cache.delivery", "lean")
_SOURCES = {
    "client": "Client",
    "tools": "Tools",
    "memory": "Memory",
    "agent_listing": "Agents",
    "skill_listing": "Skills",
    "definition": "Definition",
    "isdlc": "isdlc",
}


@dataclass
class Findings:
    root: str
    client: Client
    explanation: Explanation
    deliveries: list[Delivery]
    suggestions: list[Suggestion]
    refused: list[Refusal]
    savings: list[Saving]
    # With `--live`: for each recipient that was measured, the tokens from each source.
    sources: dict[str, dict[str, int]] = field(default_factory=dict)


@dataclass(frozen=True)
class Commands:
    """Writes `context add` and `drop` commands that work from `folder`."""

    root: str
    folder: str

    def whole(self, verb: str, path: str, names: Sequence[str]) -> str:
        if not os.path.isabs(path):
            path = os.path.relpath(os.path.join(self.root, path), os.path.realpath(self.folder))
            path = path.replace(os.sep, "/")
        if path.startswith("-"):
            path = f"./{path}"
        return _command("context", verb, path, *(["--for", *names] if names else []))

    def fitted(self, verb: str, path: str, names: Sequence[str]) -> list[str]:
        """Share the names among as few commands as fit a line each."""
        batches: list[list[str]] = [[]]
        for name in names:
            longer = _INDENT + self.whole(verb, path, [*batches[-1], name])
            if batches[-1] and len(longer) > output.width():
                batches.append([])
            batches[-1].append(name)
        return [self.whole(verb, path, batch) for batch in batches]


def as_json(found: Findings, commands: Commands, *, is_live: bool) -> dict[str, Any]:
    recipients = []
    for one in found.deliveries:
        fields = {"name": one.name, "kind": one.kind, "tokens_estimate": one.tokens}
        details = [
            {"file": label, "tokens_estimate": size, "reason": reason}
            for label, size, reason in _contents(found, one)
        ]
        live = {"sources": found.sources.get(one.name)} if is_live else {}
        recipients.append({**fields, "files": one.files, "details": details, **live})
    suggestions = []
    for path, names, characters, reason, line in found.suggestions:
        entry = _entry(path, names, tokens(characters), reason)
        suggestions.append(entry | {"line": line, "command": commands.whole("add", path, names)})
    refused = []
    for path, source, names, reason, remedy in found.refused:
        refused.append(
            {"file": path, "for": names, "named_in": source, "reason": reason, "remedy": remedy}
        )
    saved = []
    for saving in found.savings:
        entry = _entry(saving.path, saving.recipients, saving.tokens, saving.reason)
        saved.append(entry | {"kind": saving.kind, "change": _change(saving, commands)})
    return {
        "client": found.client.name,
        "recipients": recipients,
        "suggestions": suggestions,
        "refused": refused,
        "savings": saved,
    }


def show(found: Findings, commands: Commands, *, is_whole: bool) -> None:
    """Print the report. Unless it `is_whole`, long lists are cut short."""
    most = None if is_whole else _MOST
    if is_whole:
        for one in found.deliveries:
            _print_recipient(found, one)
    else:
        _print_sent(found)
    if found.suggestions:
        print("\nNamed, but not sent")
    for path, names, characters, reason, named_at in found.suggestions[:most]:
        _print_entry(tokens(characters), f"{path}: {reason}")
        if named_at:
            output.say(named_at, _INDENT)
        lines = commands.fitted("add", path, names)
        for line in lines[:2]:
            print_command(line)
        if lines[2:]:
            output.say(f"{len(names):,} name it; --json has one command for all", _INDENT)
    _print_rest(found.suggestions, most)
    if found.refused:
        print("\nRefused")
    for path, source, _, reason, remedy in found.refused[: most and 3 * most]:
        place = f" (named in {source})" if source else ""
        output.advise(f"{path}: {reason}{place}. {remedy}", "  ")
    _print_rest(found.refused, most and 3 * most)
    if found.sources:
        _print_requests(found)
    if found.savings:
        print(f"\nSavings in each request{', as measured' if found.sources else ''}")
        print_savings(found.savings, commands, most)


def print_savings(found: list[Saving], commands: Commands, most: int | None = _MOST) -> None:
    alike: dict[tuple[str, str, bool], list[Saving]] = {}
    for saving in found:
        key = saving.line if saving.kind == savings.LISTINGS else saving.path
        alike.setdefault((key, saving.reason, saving.replaces), []).append(saving)
    for group in list(alike.values())[:most]:
        first = group[0]
        if first.kind == savings.LISTINGS:
            _print_listings(group)
        else:
            _print_entry(first.tokens, ": ".join(filter(None, [first.path, first.reason])))
            print_command(_change(first, commands))
    _print_rest(list(alike), most)


def print_command(command: str) -> None:
    """Print a command on one line, however long, so that it can be copied."""
    fits = len(_INDENT + command) <= output.width()
    print(_INDENT + command if fits else command)


def _print_listings(group: list[Saving]) -> None:
    first = group[0]
    names = ", ".join(saving.recipients[0] for saving in group)
    subject, place = f"{names} {first.reason}", first.path
    if len(group) > 1:
        subject, place = f"{names}: each {first.reason}", "each one's file"
    verb = "Replace this line of" if first.replaces else "Add to"
    size = min(saving.tokens for saving in group)
    _print_entry(size, f"{subject}. {verb} the frontmatter of {place}:")
    print_command(first.line)


def _print_sent(found: Findings) -> None:
    """Print the recipients that get something. Those that get the same share an entry."""
    alike: dict[tuple[str, str], list[Delivery]] = {}
    for one in found.deliveries:
        if one.tokens:
            alike.setdefault((one.kind, _summary(found, one)), []).append(one)
    if not alike:
        output.say(f"\n{_nothing_to_send(found)}")
        return
    print("\nSent, in estimated tokens")
    commands = [key for key in alike if key[0] == COMMAND]
    commands.sort(key=lambda key: -alike[key][0].tokens)
    for key in [*(key for key in alike if key[0] != COMMAND), *commands[:_MOST]]:
        sizes = [one.tokens for one in alike[key]]
        names = ", ".join(_typed(found, one) for one in alike[key])
        _print_entry(max(sizes), names)
        output.advise(key[1], f"{_INDENT}  ")
    if rest := [_typed(found, one) for key in commands[_MOST:] for one in alike[key]]:
        _print_entry(f"≤{alike[commands[_MOST]][0].tokens:,}", join_truncated(rest, 4))
    idle = [one.kind for one in found.deliveries if not one.tokens]
    served = {kind for kind, _ in alike}
    counts = []
    for kind in (AGENT, COMMAND):
        if kind in idle:
            counts.append(
                output.count(idle.count(kind), f"other {kind}" if kind in served else kind)
            )
    if idle:
        _print_entry(0, ", ".join([MAIN, *counts] if MAIN in idle else counts))


def _nothing_to_send(found: Findings) -> str:
    if found.suggestions:
        return "Nothing to send: no document is plainly required."
    title = found.client.title
    return f"Nothing to send: this project names no documents for its agents in {title} to read."


def _print_recipient(found: Findings, one: Delivery) -> None:
    print("\nSent, in estimated tokens")
    contents = list(_contents(found, one))
    for label, size, reason in contents:
        _print_entry(size, f"{label}: {reason}")
    if rest := one.tokens - sum(size for _, size, _ in contents):
        _print_entry(rest, "for our headings, and the lines that introduce these files")
    _print_entry(one.tokens, f"in all, to {_typed(found, one)}")


def _print_requests(found: Findings) -> None:
    print("\nThe whole request after one tool call, by source")
    rows: list[list[str | int]] = []
    commands = [one for one in found.deliveries if one.kind == COMMAND]
    commands.sort(key=lambda one: -sum(found.sources.get(one.name, {}).values()))
    for one in [*(one for one in found.deliveries if one.kind != COMMAND), *commands[:_MOST]]:
        if sizes := found.sources.get(one.name):
            rows.append(
                [_typed(found, one), *(sizes[key] for key in _SOURCES), sum(sizes.values())]
            )
    output.print_table(["", *_SOURCES.values(), "All"], rows)
    _print_rest([one for one in commands if one.name in found.sources], _MOST)
    output.say("Agents and Skills are the listings. MCP servers and others' hooks were not run.")


def _summary(found: Findings, one: Delivery) -> str:
    """Name a recipient's files, with a line for each reason."""
    by_reason: dict[str, list[str]] = {}
    for label, _, reason in _contents(found, one):
        by_reason.setdefault(reason, []).append(label)
    lines = [f"{join_truncated(labels)} ({reason})" for reason, labels in by_reason.items()]
    return "\n".join(lines) or "only the paths of files that it may need"


def _contents(found: Findings, one: Delivery) -> Iterator[tuple[str, int, str]]:
    """Yield each file's path, tokens and reason. Text that is no file goes by its section."""
    sizes: dict[tuple[str, str], int] = {}
    for item in one.items:
        key = item.path or item.section.name, found.explanation.why(one.name, item)
        sizes[key] = sizes.get(key, 0) + len(item.body)
    for (label, reason), characters in sizes.items():
        yield label, tokens(characters), reason


def _typed(found: Findings, one: Delivery) -> str:
    return found.client.command_sign + one.name[1:] if one.kind == COMMAND else one.name


def _change(saving: Saving, commands: Commands) -> str:
    if saving.kind == savings.LISTINGS:
        return saving.line
    if saving.kind == savings.LEAN:
        return _command(*_LEAN)
    return commands.whole("drop", saving.path, [])


def _command(*words: str) -> str:
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return f"{program.name()} {join(words)}"


def _entry(path: str, names: list[str], size: int, reason: str) -> dict[str, Any]:
    return {"file": path or None, "for": names, "tokens_estimate": size, "reason": reason}


def _print_entry(size: int | str, text: str) -> None:
    output.advise(text, f"{size:>8}  " if isinstance(size, str) else f"{size:>8,}  ")


def _print_rest(entries: Sequence[object], most: int | None) -> None:
    if most and len(entries) > most:
        rest = f"and {len(entries) - most:,} more"
        output.advise(f"{rest}: see `isdlc context NAME`, or --json for all", _INDENT)
