"""Time from starting the real client to its first request."""

import shlex
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from benchmarks.bench import BASELINE, Bench, medians, set_hooks
from benchmarks.workflow import open_workflow
from tests.support import hooks
from tests.support.fake_api import FakeApi
from tests.support.machine import Machine, write

_GOAL = "Add an export"
_CONSTITUTION = "<!-- SECTION: CONSTITUTION -->"
_ROUNDTABLE = "<!-- SECTION: ROUNDTABLE_CONTEXT -->"


class _Case(NamedTuple):
    corpus: str
    # The most that it may add, as a fraction of what 14 empty Node hooks add.
    most: float | None
    # What each timed request must hold.
    expected: tuple[str, ...]
    prepare: Callable[[Bench, Machine], None] | None = None
    is_lean: bool = False


def _open_goal(bench: Bench, machine: Machine) -> None:
    machine.run(bench.isdlc, "session", "start", _GOAL)


_CAT = "April, plain `cat` of ready parts"
_WITH_GOAL = "April, full, a goal open"
_CASES = {
    _CAT: _Case("april", None, (_ROUNDTABLE,)),
    _WITH_GOAL: _Case("april", None, (_ROUNDTABLE, _GOAL), _open_goal),
    "April, lean": _Case("april", 0.35, (_CONSTITUTION,), is_lean=True),
    "starter": _Case("starter", 0.35, (_CONSTITUTION,)),
    "starter, a workflow open": _Case("starter", 0.5, ("at 08-code-review",), open_workflow),
}


def run(bench: Bench) -> None:
    against_baseline(bench)
    corpora = dict.fromkeys(case.corpus for case in _CASES.values())
    machines = {label: _machine(bench, case) for label, case in _CASES.items()}
    _replace_with_cat(machines[_CAT])
    for corpus in corpora:
        machines |= _baselines(bench, corpus)
    with FakeApi() as fake_api:
        measures = {}
        for label, machine in machines.items():
            machine.use_client(fake_api)
            expected = _CASES[label].expected if label in _CASES else ()
            measures[label] = partial(_first_request, machine, expected)
        times = medians(21, **measures)
    for corpus in corpora:
        bare = times[f"{corpus} bare"]
        node = times[f"{corpus} node"] - bare
        bench.row(f"{corpus}: no hooks", bare, "ms")
        bench.row(f"{corpus}: added by 14 empty Node hooks", node, "ms")
        for label, case in _CASES.items():
            if case.corpus == corpus:
                added = times[label] - bare
                bench.row(
                    f"{label} ({added:.0f} ms) / Node hooks", added / node, "x", most=case.most
                )


def against_baseline(bench: Bench, rounds: int = 21) -> None:
    case = _CASES[_WITH_GOAL]
    with FakeApi() as fake_api:
        measures = {}
        for name, side in (("now", bench), ("before", bench.baseline)):
            machine = _machine(side, case)
            machine.use_client(fake_api)
            measures[name] = partial(_first_request, machine, case.expected)
        times = medians(rounds, **measures)
    label = f"{_WITH_GOAL} ({times['now']:.0f} ms) / {BASELINE}"
    bench.row(label, times["now"] / times["before"], "x", most=1.1)
    _from_any_folder(bench)


def _from_any_folder(bench: Bench) -> None:
    """Compare a whole start, at the root and in a subfolder, with the baseline's at the root."""
    for corpus in ("starter", "april"):
        case = _Case(corpus, None, (_CONSTITUTION,))
        before, now = _machine(bench.baseline, case), _machine(bench, case)
        with FakeApi() as fake_api:
            before.use_client(fake_api)
            now.use_client(fake_api)
            times = medians(
                21,
                before=partial(_first_request, before, case.expected),
                root=partial(_first_request, now, case.expected),
                subfolder=partial(_first_request, now, case.expected, "docs"),
            )
        for place in ("root", "subfolder"):
            ratio = times[place] / times["before"]
            bench.row(f"{corpus}: a start from the {place} / the baseline's", ratio, "x", most=1.1)
        ratio = times["subfolder"] / times["root"]
        bench.row(f"{corpus}: a start in a subfolder / at the root", ratio, "x", most=1.1)


def _machine(bench: Bench, case: _Case) -> Machine:
    machine = bench.machine(case.corpus)
    bench.install(machine, is_lean=case.is_lean)
    # A workflow needs a repository, and the client starts more slowly in one, so all have one.
    machine.git("init")
    machine.git("add", "--all")
    machine.git("commit", "-m", "Begin")
    if case.prepare:
        case.prepare(bench, machine)
    return machine


def _baselines(bench: Bench, corpus: str) -> dict[str, Machine]:
    bare, node = (_machine(bench, _Case(corpus, None, ())) for _ in range(2))
    set_hooks(bare, [])
    empty = shlex.quote(str(write(node.home / "empty.js", "")))
    set_hooks(node, [f"node {empty} {number}" for number in range(14)])
    return {f"{corpus} bare": bare, f"{corpus} node": node}


def _replace_with_cat(machine: Machine) -> None:
    parts = hooks.fire(machine, "SessionStart", source="startup")
    ready = [write(machine.home / f"part{number}", part) for number, part in enumerate(parts)]
    set_hooks(machine, [f"cat {shlex.quote(str(path))}" for path in ready])


def _first_request(machine: Machine, expected: tuple[str, ...], folder: str = ".") -> float:
    arrivals = []

    def respond(request: object) -> str:
        arrivals.append(time.perf_counter())
        return "ok"

    machine.fake_api.respond = respond
    started = time.perf_counter()
    text = machine.claude("hi", cwd=machine.project / folder)[0].text
    assert all(part in text for part in expected)
    return (arrivals[0] - started) * 1_000
