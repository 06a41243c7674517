"""The first part of `isdlc context`: which instruction files reach which client."""

import posixpath
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from isdlc_cache.base.text import join_truncated
from isdlc_cache.cli import output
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

    @property
    def unserved(self) -> list[Arrival]:
        return [row for row in self.rows if row.is_lost and row.file.path not in self.served]


class InstructionsReport:
    def __init__(self, root: str, started_in: str, catalog: Catalog, chosen: Client | None) -> None:
        """Judge `chosen`, or else each client that is installed or has a file of its own here."""
        installed = table.installed_names(root)
        self.sources = sources = instruction_files.WithoutGenerated(root)
        self.started_in = started_in
        self.found = instruction_files.find(sources)
        self.is_installed = bool(installed)
        self.columns = []
        for client in [chosen] if chosen else self._used_clients(installed):
            rows = arrivals.arrivals(sources, client, self.found, started_in)
            rows = [row for row in rows if _is_in_reach(row.file.folder, started_in)]
            ignored = list(ignored_definitions.ignored(sources, client))
            unlisted = ignored_definitions.unlisted_skills(sources, client)
            column = Column(client, client.name in installed, rows, ignored, unlisted)
            if column.is_installed:
                never = {row.file.path for row in rows if row.arrives == NEVER}
                served = {path for path, _ in lost_instructions.served(root, column.unserved)}
                column.served = served | never.intersection(deliveries.main(catalog, client).files)
            self.columns.append(column)

    def _used_clients(self, installed: list[str]) -> list[Client]:
        names = set(map(posixpath.basename, self.found.paths))
        used = []
        for client in map(table.find, table.CLIENTS):
            has_file = any(path in names or self.sources.watch(path) for path in client.own_files)
            if has_file or client.name in installed:
                used.append(client)
        return used or [table.find(table.DEFAULT)]

    @property
    def passes(self) -> bool:
        """Check that no client loses what we would deliver, or ignores an agent or a skill."""
        for column in self.columns:
            is_judged = column.is_installed or not self.is_installed
            if is_judged and (column.unserved or column.ignored):
                return False
        return True

    @property
    def delivered(self) -> set[str]:
        """Return the files that the install delivers, or before an install would deliver."""
        found: set[str] = set()
        for column in self.columns:
            found |= column.served
            if not self.is_installed:
                found.update(row.file.path for row in column.unserved)
        return found


def _is_in_reach(folder: str, started_in: str) -> bool:
    """Check whether the folder is above or below the one where the client starts."""
    first, second = posixpath.join(folder, ""), posixpath.join(started_in, "")
    return first.startswith(second) or second.startswith(first)


def as_json(report: InstructionsReport) -> dict[str, Any]:
    rows, ignored, unlisted, unread = [], [], [], []
    for column in report.columns:
        name = column.client.name
        for row in column.rows:
            path = row.file.path
            fields: dict[str, object] = {"file": path, "client": name, "arrives": row.arrives}
            fields |= {"served": path in column.served, "fix": _fix(column, row) or None}
            if column.measured is not None:
                fields["measured"] = column.measured.get(path)
            rows.append(fields)
        for one in column.ignored:
            ignored.append({"file": one.path, "client": name, "reason": one.reason, "fix": one.fix})
        for path in column.unlisted_skills:
            unlisted.append({"file": path, "client": name, "fix": _skill_fix(column.client)})
    for problem in report.found.refused.values():
        unread.append({"file": problem.path, "reason": problem.cause, "fix": problem.remedy})
    return {"instructions": rows, "ignored": ignored, "unlisted_skills": unlisted, "unread": unread}


def show(report: InstructionsReport) -> None:
    columns = report.columns
    if columns[0].rows:
        _print_table(report)
        _print_verdict(columns)
    else:
        output.say("This project has no instruction file, such as AGENTS.md or CLAUDE.md.")
    unread = list(map(str, report.found.refused.values()))
    lists = {"Worth knowing": list(_remarks(columns)), "Not read, so not in the table": unread}
    for column in columns:
        lines = [f"{one.path}: {one.reason}. {one.fix}" for one in column.ignored]
        lists[f"Ignored by {column.client.title}"] = lines
    for title, lines in lists.items():
        for line in output.first_entries(title, lines, _MOST_LINES):
            output.advise(line, "- ")
    for column in columns:
        if column.verdict:
            output.say(f"\n{column.verdict.message} {column.verdict.remedy}")


def _print_table(report: InstructionsReport) -> None:
    by_file: dict[str, list[str]] = {}
    for column in report.columns:
        for row in column.rows:
            by_file.setdefault(row.file.path, []).append(_cell(column, row))
    # In a long table, the files that arrive alike share a line.
    groups: dict[tuple[str, ...], list[str]] = {}
    for path, cells in by_file.items():
        key = tuple(cells) if len(by_file) > _MOST_ROWS else (path,)
        groups.setdefault(key, []).append(path)
    lines = [[join_truncated(paths, 1), *by_file[paths[0]]] for paths in groups.values()]
    title = f"Instructions, from {report.started_in}/" if report.started_in else "Instructions"
    output.print_table([title, *(column.client.title for column in report.columns)], lines)


def _cell(column: Column, row: Arrival) -> str:
    if row.file.path in column.served:
        return "through isdlc"
    word = _WORDS.get(row.arrives, row.arrives)
    return f"{word} *" if row.is_lost else word


def _print_verdict(columns: Sequence[Column]) -> None:
    losing = [column for column in columns if column.unserved]
    if absent := [column.client for column in losing if not column.is_installed]:
        output.advise(f"* `{_init_command(absent)}` delivers these")
    if len(absent) < len(losing):
        output.say("* The install cannot deliver these as they are")
    if losing:
        return
    if any(_cell(column, row) == NEVER for column in columns for row in column.rows):
        output.say("Each client gets its main instructions.")
    else:
        output.say("Nothing is lost: every instruction file reaches each of these clients.")


def _remarks(columns: Sequence[Column]) -> Iterable[str]:
    """Yield a line for each thing that only the user can change, with the files that it is for."""
    files: dict[str, dict[str, None]] = {}
    for column in columns:
        for row in column.rows:
            remark = _fix(column, row)
            if row.is_lost and not column.is_installed:
                # The table's footnote has the fix.
                remark = lost_instructions.limit(row)
            if remark:
                files.setdefault(remark, {})[row.file.path] = None
        for path in column.unlisted_skills:
            files.setdefault(_skill_fix(column.client), {})[posixpath.dirname(path)] = None
    for remark, paths in files.items():
        yield f"{join_truncated(list(paths), 2)}: {remark}"


def _fix(column: Column, row: Arrival) -> str:
    file, client, limit = row.file, column.client, lost_instructions.limit(row)
    if row.arrives in (START, TOUCH) or file.path in column.served:
        return limit
    if row.is_excluded and row.arrives == NEVER:
        return f"Your settings keep it from {client.title}."
    if row.is_lost and not column.is_installed:
        return f"Run `{_init_command([client])}`."
    if row.is_lost:
        return limit or f"Put its text into the {client.own_files[0]} beside it."
    if row.arrives == TWICE:
        return f"{client.title} also gets it by an import or a copy. Keep one file, and link to it."
    if file.kind == RULE:
        return "Only some tools load such a rule. To share it, move its text into an AGENTS.md."
    if file.is_main and row.instead in ("CLAUDE.md", "GEMINI.md"):
        written = posixpath.relpath(file.path, file.folder or ".")
        return f"{client.title} loads {row.instead} instead. Add this line to that: @{written}"
    if file.is_main:
        return f"{client.title} loads {row.instead} instead. Merge the two."
    if any(other.file.is_main and file.path in other.file.imported_by for other in column.rows):
        # It imports the shared file, and adds what is meant for one client.
        return limit
    return "Only some clients load it. Move what all of them need into AGENTS.md."


def _skill_fix(client: Client) -> str:
    return f"{client.title} does not look there. Link or copy to {client.skill_folders[0]}/."


def _init_command(clients: Sequence[Client]) -> str:
    names = [client.name for client in clients]
    if names == [table.DEFAULT]:
        return "isdlc init"
    return " --client ".join(["isdlc init", *names])
