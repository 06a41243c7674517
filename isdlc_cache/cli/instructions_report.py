"""The first part of `isdlc context`: which instruction files reach which client."""

import posixpath
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from isdlc_cache.base.text import join_truncated
from isdlc_cache.cli import output, projects
from isdlc_cache.clients import arrivals, ignored_definitions, table
from isdlc_cache.clients.arrivals import CUT, NEVER, START, TOUCH, TWICE, Arrival
from isdlc_cache.clients.base import Client, Finding
from isdlc_cache.context import instruction_files
from isdlc_cache.context.catalog import Catalog
from isdlc_cache.context.instruction_files import RULE
from isdlc_cache.sources import deliveries, lost_instructions

_WORDS = {START: "at the start", TOUCH: "on first read", CUT: "cut short"}
# A longer table, or a longer list, is summed up.
_MOST_ROWS, _MOST_LINES = 12, 6


@dataclass
class Column:
    """What one client gets."""

    client: Client
    is_installed: bool
    rows: list[Arrival]
    ignored: list[ignored_definitions.Ignored]
    unlisted_skills: list[str]
    # The files that arrive only because the install delivers them.
    served: set[str] = field(default_factory=set)
    # With `--live`: how each file that could be tried arrived.
    measured: dict[str, str] | None = None
    verdict: Finding | None = None

    @cached_property
    def importers(self) -> set[str]:
        """Return the files that import their folder's main file."""
        return {path for row in self.rows if row.file.is_main for path in row.file.imported_by}

    @property
    def unserved(self) -> list[Arrival]:
        return [row for row in self.rows if row.is_lost and row.file.path not in self.served]


class Report:
    def __init__(self, root: str, started_in: str, catalog: Catalog, chosen: Client | None) -> None:
        """Judge `chosen`, or else each client that is installed or has a file of its own here."""
        installed = projects.installed_clients(root)
        self.sources = sources = instruction_files.WithoutGenerated(root)
        self.started_in = started_in
        self.found = instruction_files.find(sources)
        self._is_installed = bool(installed)
        every = [table.find(name) for name in table.CLIENTS]
        used = [one for one in every if one.name in installed or self._has_own_file(one)]
        self.columns = []
        for client in [chosen] if chosen else used or [table.find(table.DEFAULT)]:
            rows = arrivals.arrivals(sources, client, self.found, started_in)
            rows = [row for row in rows if _is_in_reach(row.file.folder, started_in)]
            ignored = list(ignored_definitions.ignored(sources, client))
            unlisted = ignored_definitions.unlisted_skills(sources, client)
            self.columns.append(Column(client, client.name in installed, rows, ignored, unlisted))
        lost = [row for column in self.columns for row in column.unserved]
        served = lost_instructions.served(root, lost) if lost else set()
        for column in self.columns:
            if column.is_installed:
                column.served = {path for path, name in served if name == column.client.name}
                sent = set(deliveries.main(catalog, column.client).files)
                column.served |= sent & {r.file.path for r in column.rows if r.arrives == NEVER}

    def _has_own_file(self, client: Client) -> bool:
        names = {posixpath.basename(path) for path in self.found.paths}
        return any(path in names or self.sources.watch(path) for path in client.own_files)

    @property
    def passes(self) -> bool:
        """Check that no client loses what we would deliver, or ignores an agent or a skill."""
        judged = [one for one in self.columns if one.is_installed or not self._is_installed]
        return not any(column.unserved or column.ignored for column in judged)


def _is_in_reach(folder: str, started_in: str) -> bool:
    """Check whether the folder is above or below the one where the client starts."""
    first, second = posixpath.join(folder, ""), posixpath.join(started_in, "")
    return first.startswith(second) or second.startswith(first)


def as_json(report: Report) -> dict[str, Any]:
    rows, ignored, unlisted = [], [], []
    for column in report.columns:
        name = column.client.name
        for row in column.rows:
            path = row.file.path
            fields = {"file": path, "client": name, "arrives": row.arrives}
            live = {} if column.measured is None else {"measured": column.measured.get(path)}
            fix = _fix(column, row) or lost_instructions.limit(row) or None
            rows.append({**fields, "served": path in column.served, "fix": fix, **live})
        for one in column.ignored:
            ignored.append({"file": one.path, "client": name, "reason": one.reason, "fix": one.fix})
        for path in column.unlisted_skills:
            unlisted.append({"file": path, "client": name, "fix": _skill_fix(column.client)})
    unread = [
        {"file": problem.path, "reason": problem.cause, "fix": problem.remedy}
        for problem in report.found.refused.values()
    ]
    return {"instructions": rows, "ignored": ignored, "unlisted_skills": unlisted, "unread": unread}


def show(report: Report) -> None:
    columns = report.columns
    if columns[0].rows:
        _print_table(report)
        _print_verdict(columns)
    else:
        output.say("This project has no instruction file, such as AGENTS.md or CLAUDE.md.")
    _print_list("Worth knowing", list(_remarks(columns)))
    unread = [f"{one.path}: {one.cause}. {one.remedy}" for one in report.found.refused.values()]
    _print_list("Not read, so not in the table", unread)
    for column in columns:
        lines = [f"{one.path}: {one.reason}. {one.fix}" for one in column.ignored]
        _print_list(f"Ignored by {column.client.title}", lines)
    for column in columns:
        if column.verdict:
            output.say(f"\n{column.verdict.message} {column.verdict.remedy}")


def _print_table(report: Report) -> None:
    by_file: dict[str, list[str]] = {}
    for column in report.columns:
        for row in column.rows:
            by_file.setdefault(row.file.path, []).append(_cell(column, row))
    lines = [[path, *cells] for path, cells in by_file.items()]
    if len(lines) > _MOST_ROWS:
        alike: dict[tuple[str, ...], list[str]] = {}
        for path, cells in by_file.items():
            alike.setdefault(tuple(cells), []).append(path)
        lines = [[join_truncated(paths, 1), *cells] for cells, paths in alike.items()]
    title = f"Instructions, from {report.started_in}/" if report.started_in else "Instructions"
    output.print_table([title, *(column.client.title for column in report.columns)], lines)


def _cell(column: Column, row: Arrival) -> str:
    if row.file.path in column.served:
        return "through isdlc"
    return _WORDS.get(row.arrives, row.arrives) + (" *" if row.is_lost else "")


def _print_verdict(columns: Sequence[Column]) -> None:
    losing = [column for column in columns if column.unserved]
    if absent := [column.client for column in losing if not column.is_installed]:
        output.advise(f"* `{_init_command(absent)}` delivers these")
    if len(absent) < len(losing):
        output.say("* The install cannot deliver these as they are")
    missed = any(_cell(column, row) == NEVER for column in columns for row in column.rows)
    if not losing and not missed:
        titles = " and ".join(column.client.title for column in columns)
        titles = titles.replace(" and ", ", ", max(0, len(columns) - 2))
        output.say(f"Nothing is lost: every instruction file reaches {titles}.")
    elif not losing:
        output.say("Each client gets its main instructions.")


def _remarks(columns: Sequence[Column]) -> Iterable[str]:
    """Yield a line for each thing that only the user can change, with the files that it is for."""
    files: dict[str, dict[str, None]] = {}
    for column in columns:
        for row in column.rows:
            is_marked = row.is_lost and not column.is_installed
            if remark := ("" if is_marked else _fix(column, row)) or lost_instructions.limit(row):
                files.setdefault(remark, {})[row.file.path] = None
        for path in column.unlisted_skills:
            files.setdefault(_skill_fix(column.client), {})[posixpath.dirname(path)] = None
    for remark, paths in files.items():
        yield f"{join_truncated(list(paths), 2)}: {remark}"


def _fix(column: Column, row: Arrival) -> str:
    file, title = row.file, column.client.title
    name = posixpath.basename(file.path)
    if row.arrives in (START, TOUCH) or file.path in column.served:
        return ""
    if row.is_excluded and row.arrives == NEVER:
        return f"Your settings keep it from {title}."
    if row.is_lost and not column.is_installed:
        return f"Run `{_init_command([column.client])}`."
    if row.is_lost:
        own = column.client.own_files[0]
        return (
            lost_instructions.limit(row) or f"Put its text into the {own} beside it, for {title}."
        )
    if row.arrives == TWICE:
        return f"{title} also gets it by an import or a copy. Keep one file, and link to it."
    if file.kind == RULE:
        return "Only some tools load such a rule. To share it, move its text into an AGENTS.md."
    if file.is_main and row.instead in ("CLAUDE.md", "GEMINI.md"):
        written = posixpath.relpath(file.path, file.folder or ".") if file.imported_by else name
        return f"{title} loads {row.instead} instead. Add this line to that: @{written}"
    if file.is_main:
        return f"{title} loads {row.instead} instead. Merge the two."
    if file.path in column.importers:
        # It imports the shared file, and adds what is meant for one client.
        return ""
    return "Only some clients load it. Move what all of them need into AGENTS.md."


def _skill_fix(client: Client) -> str:
    return f"{client.title} does not look there. Link or copy to {client.skill_folders[0]}/."


def _init_command(clients: Sequence[Client]) -> str:
    names = [client.name for client in clients]
    flags = "".join(f" --client {name}" for name in names) if names != [table.DEFAULT] else ""
    return f"isdlc init{flags}"


def _print_list(title: str, lines: Sequence[str]) -> None:
    if lines:
        print(f"\n{title}")
    for line in lines[:_MOST_LINES]:
        output.advise(line, "- ")
    if len(lines) > _MOST_LINES:
        output.say(f"and {len(lines) - _MOST_LINES:,} more, which --json lists", "  ")
