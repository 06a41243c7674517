"""The share of a project's instructions that each client gets, without isdlc and with it.

Every line of the generated files is different. The model reads one file in each folder, and the
lines are counted in the client's last request.
"""

import json
import os
import re
from collections import Counter
from functools import partial
from typing import NamedTuple
from unittest import mock

from benchmarks.bench import Bench, medians, timed
from tests.support import hooks
from tests.support.instructions import CLIENTS, Visitor
from tests.support.machine import Machine, write

_LINE = re.compile(r"Rule (\d+\.\d+):")
_LINE_BYTES = 70


class _Shape(NamedTuple):
    root_bytes: int
    # The text of CLAUDE.md, or "" for a link to AGENTS.md.
    claude_file: str
    nested_bytes: tuple[int, ...] = ()
    started_in: str = ""


_MONOREPO = _Shape(9_000, "See @AGENTS.md\n", (5_000, 15_000, 7_000, *[3_000] * 5))
_SHAPES = {
    "Ten files, and a link": _Shape(1_400, "", (1_600,) * 9),
    "Nine files, and an import": _MONOREPO,
    "The same, started in a package": _MONOREPO._replace(started_in="packages/p1"),
    "One file of 90 KB, and an import": _Shape(90_000, "Read @AGENTS.md\n"),
}


def run(bench: Bench) -> None:
    rows, lost, repeated = [], 0.0, 0
    for label, shape in _SHAPES.items():
        row = [label]
        for name in CLIENTS:
            machine = bench.machine()
            lines = _plant(machine, shape)
            visitor = Visitor(machine, name)
            without = _arrived(machine, visitor, shape)
            machine.run(bench.isdlc, "init", *(f"--client={client}" for client in CLIENTS))
            with_us = _arrived(machine, visitor, shape)
            row.append(f"{len(without) / lines:.0%} → {len(with_us) / lines:.0%}")
            lost = max(lost, 100 - 100 * len(with_us) / lines)
            repeated += sum(count > max(1, without[line]) for line, count in with_us.items())
        rows.append(row)
    bench.table(["Shape", *CLIENTS], rows)
    bench.row("the most that any client still loses", lost, "%", most=0)
    bench.row("lines of which isdlc adds a second copy", repeated, most=0)
    _time_tool_hook(bench)


def _folders(shape: _Shape) -> list[str]:
    return [f"packages/p{number}" for number in range(1, len(shape.nested_bytes) + 1)]


def _plant(machine: Machine, shape: _Shape) -> int:
    """Write the instruction files, and return the number of their lines."""
    machine.git("init")
    sizes = [shape.root_bytes, *shape.nested_bytes]
    for number, folder in enumerate(["", *_folders(shape)]):
        lines = [f"Rule {number}.{line}: " for line in range(sizes[number] // _LINE_BYTES)]
        text = "".join(line.ljust(_LINE_BYTES - 1, "x") + "\n" for line in lines)
        write(machine.project / folder / "AGENTS.md", text)
    if shape.claude_file:
        write(machine.project / "CLAUDE.md", shape.claude_file)
    else:
        (machine.project / "CLAUDE.md").symlink_to("AGENTS.md")
    return sum(size // _LINE_BYTES for size in sizes)


def _arrived(machine: Machine, visitor: Visitor, shape: _Shape) -> Counter[str]:
    turns = [visitor.read(folder) for folder in _folders(shape)]
    with mock.patch.dict(os.environ, machine.env, clear=True):
        requests = visitor.run(turns, started_in=shape.started_in)
    return Counter(_LINE.findall(requests[-1].text))


def _time_tool_hook(bench: Bench) -> None:
    """Only Codex needs a hook after each tool for this."""
    machine = bench.machine()
    _plant(machine, _MONOREPO)
    machine.run(bench.isdlc, "init", "--client", "codex")
    session = {"session_id": "s", "cwd": str(machine.project)}
    hooks.fire_other(machine, "codex", "SessionStart", source="startup", **session)
    [command] = hooks.commands(machine.project, "PostToolUse", settings=".codex/hooks.json")
    call = {"tool_input": {"command": "cat packages/p1/a.ts"}, "tool_response": "x" * 4_000}
    stdin = json.dumps(session | call, separators=(",", ":"))
    assert "Rule 1.0:" in machine.run("sh", "-c", command, stdin=stdin).stdout
    assert not machine.run("sh", "-c", command, stdin=stdin).stdout
    empty = write(machine.home / "empty.js", "")
    times = medians(
        31,
        ours=partial(timed, machine, "sh", "-c", command, stdin=stdin),
        node=partial(timed, machine, "sh", "-c", f"node {empty}", stdin=stdin),
    )
    label = f"after a tool, with nothing to send ({times['ours']:.0f} ms) / Node hook"
    bench.row(label, times["ours"] / times["node"], "x", most=0.6)
