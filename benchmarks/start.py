"""Time from starting the real client to its first request, on the April corpus."""

import json
import shlex
import time
from functools import partial

from benchmarks.bench import Bench, medians
from isdlc_cache.clients.claude.standin import StandIn
from tests.support import hooks
from tests.support.machine import Machine, write
from tests.support.projects import SETTINGS, sections


def run(bench: Bench) -> None:
    machine = bench.machine("april")
    machine.run(bench.isdlc, "init")
    ours = json.loads((machine.project / SETTINGS).read_text())
    parts = hooks.fire(machine, "SessionStart", source="startup")
    ready = [write(machine.home / f"part{n}", part) for n, part in enumerate(parts)]
    empty = shlex.quote(str(write(machine.home / "empty.js", "")))
    variants = {
        "none": {},
        "node": registered([f"node {empty} {n}" for n in range(14)]),
        "cat": registered([f"cat {shlex.quote(str(path))}" for path in ready]),
        "ours": ours,
    }
    with StandIn() as standin:
        machine.use_client(standin)
        measures = {name: partial(first_request, machine, v) for name, v in variants.items()}

        def with_goal() -> float:
            machine.run(bench.isdlc, "session", "start", "Add an export")
            took = first_request(machine, ours)
            machine.run("rm", "-r", "session-context", ".claude/session-lifecycle.local.md")
            return took

        times = medians(25, **measures, goal=with_goal)
        assert len(sections(standin.requests[-1].text)) == 6
    added = {name: took - times["none"] for name, took in times.items()}
    bench.row("no hooks", times["none"], "ms")
    bench.row("added by 14 empty Node hooks", added["node"], "ms")
    bench.row("added by isdlc", added["ours"], "ms")
    bench.row("plain cat of the same parts / 14 Node hooks", added["cat"] / added["node"], "x")
    bench.row("isdlc / 14 Node hooks", added["ours"] / added["node"], "x", most=0.5)
    bench.row("isdlc with a goal open / 14 Node hooks", added["goal"] / added["node"], "x")


def registered(commands: list[str]) -> dict[str, object]:
    listed = [{"type": "command", "command": command} for command in commands]
    return {"hooks": {"SessionStart": [{"hooks": listed}]}}


def first_request(machine: Machine, settings: dict[str, object]) -> float:
    path, arrivals = machine.project / SETTINGS, []
    write(path, settings)
    if "session-hooks" in path.read_text():
        # Swapping the settings makes the cache stale; a usual start finds it fresh.
        machine.run("sh", ".claude/hooks/session-hooks.sh", "cli", "cache", "rebuild")
    machine.standin.respond = lambda request: arrivals.append(time.perf_counter()) or "ok"
    started = time.perf_counter()
    machine.claude("hi")
    return (arrivals[0] - started) * 1_000
