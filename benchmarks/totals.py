"""Adds up and prints what one scripted conversation sent and cost."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks import prices
from benchmarks.bench import Bench
from benchmarks.model import Model
from isdlc_cache.diagnose.driver import Request
from tests.support.machine import Machine, write
from tests.support.scripts import is_subagent

# How long each agent works in a slow run. It is just past the prompt cache's five minutes.
_AGENT_MINUTES = 6


class Totals(NamedTuple):
    requests: int
    sent: int
    reads: int
    written: int
    cost: int
    slow_cost: int


def total(machine: Machine, model: Model, prompt: str) -> Totals:
    model.answer_run(machine, prompt)
    requests, output = model.requests, prices.of_output(model.output)
    return Totals(
        requests=len(requests),
        sent=sum(len(request.text) for request in requests),
        reads=model.reads,
        written=model.written,
        cost=round(prices.of_input(requests) + output),
        slow_cost=round(prices.of_input(requests, _slow_clock(requests)) + output),
    )


def print_costs(bench: Bench, results: dict[tuple[str, str], Totals]) -> None:
    """Print a row for each conversation and mode. Ratios are to the conversation's first mode."""
    rows = []
    baselines: dict[str, Totals] = {}
    for (name, mode), totals in results.items():
        off = baselines.setdefault(name, totals)
        ratios = [totals.cost / off.cost, totals.slow_cost / off.slow_cost]
        rows.append(
            [name, mode, totals.requests, totals.reads, totals.written, totals.cost, *ratios]
        )
    columns = ["Requests", "Static reads", "Parent writes", "Cost", "Cost / off", "Slow / off"]
    bench.table(["Conversation", "Mode", *columns], rows)


def deny_listings(project: Path) -> None:
    """Deny each agent the two tools that bring the listings of all agents and skills."""
    for path in project.glob(".claude/agents/**/*.md"):
        write(path, path.read_text().replace("---\n", "---\ndisallowedTools: Agent, Skill\n", 1))


def _slow_clock(requests: Sequence[Request]) -> list[float]:
    """Time the requests as if each agent took a while, and the parent no time at all."""
    minutes, now = [], 0.0
    for is_agent, group in itertools.groupby(requests, is_subagent):
        count = len(list(group))
        minutes += [now] * count
        if is_agent:
            now += _AGENT_MINUTES
    return minutes
