"""Measures how much of what we send is in a real client's requests."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from isdlc_cache.base.paths import Layout
from isdlc_cache.base.text import WORD_JOINER, clip
from isdlc_cache.clients.base import Client, Finding, Setup, is_built_in
from isdlc_cache.context import command_context, markers, startup
from isdlc_cache.context.catalog import Catalog
from isdlc_cache.context.packing import Limits
from isdlc_cache.diagnose import probe, sandbox
from isdlc_cache.sources import deliveries, freshness
from isdlc_cache.work import briefing
from isdlc_cache.work.goals.goal import Goal

_PREFERRED_AGENT = "software-developer"


@dataclass(frozen=True)
class SectionShare:
    """How many of a section's characters were in the request."""

    client: str
    to: str
    section: str
    expected: int
    arrived: int


def measure(
    client: Client, setup: Setup, selected: Layout, results: list[SectionShare]
) -> Iterator[Finding]:
    """Try the main conversation, one agent and one command, and add their sections to `results`."""
    catalog = freshness.check(selected).upcoming
    absent = deliveries.absent_agents(catalog, client)
    agent = _agent_to_try(catalog, client, absent)
    command, for_command = _command_to_try(catalog, client)
    typed = command and client.command_sign + command
    check = partial(
        probe.try_hooks, setup=setup, member=selected.member, agent=agent, command=typed
    )
    proof = sandbox.run(client, selected.root, check)
    parts = startup.plan(catalog, client.name, Limits(client.capacity)).packed.parts
    arrivals = _compare(client.name, "main", "\n".join(parts), proof.main)
    if goal := markers.escape_markers(clip(Goal(selected.root).purpose, 2_000)).removesuffix("…"):
        arrived = len(goal) if goal in proof.main else 0
        arrivals.append(SectionShare(client.name, "main", "goal", len(goal), arrived))
    if agent:
        brief = briefing.build(selected, catalog, client, agent).brief.text()
        arrivals += _compare(client.name, agent, brief, proof.subagent.replace(WORD_JOINER, ""))
    arrivals += _compare(client.name, f"/{command}", for_command, proof.command)
    results += arrivals
    yield from filter(None, [*proof.findings, proof.verdict, _verdict(client, arrivals, agent)])
    if agent in absent:
        absence = deliveries.absence(client, [agent])
        message = f"{absence.cause}. Its brief was tried on an agent made for this check."
        yield Finding("warning", "agents", message, absence.remedy)


def _agent_to_try(catalog: Catalog, client: Client, absent: list[str]) -> str:
    """Pick an agent that this client can start, or else any other agent that has a brief."""
    defined = {agent.name for agent in catalog.agents.values() if agent.paths}.difference(absent)
    sizes = deliveries.estimates(catalog, deliveries.agent_recipients(catalog, client))
    # A probe defines its agent, which it cannot do under a built-in one's name.
    possible = [name for name in sizes if name in defined or not is_built_in(client, name)]
    return max(possible, key=lambda n: (n in defined, n == _PREFERRED_AGENT, sizes[n]), default="")


def _command_to_try(catalog: Catalog, client: Client) -> tuple[str, str]:
    """Pick the command with the most context, unless the startup context already has it all."""
    commands = deliveries.command_recipients(catalog, client.name)
    sizes = deliveries.estimates(catalog, commands)
    if not sizes or not startup.relies_on_commands(catalog):
        return "", ""
    name = max(sizes, key=sizes.__getitem__)
    planned = command_context.plan(catalog, commands[name], Limits(client.capacity))
    typed = name.removeprefix("/") if name.startswith("/") else "start"
    return typed, "\n".join(planned.parts)


def _compare(client: str, to: str, sent: str, received: str) -> list[SectionShare]:
    found = markers.extract_sections(received)
    arrivals = []
    for section, pieces in markers.extract_sections(sent).items():
        expected = _lines(pieces)
        arrived = expected & _lines(found.get(section, []))
        arrivals.append(SectionShare(client, to, section, expected.total(), arrived.total()))
    return arrivals


def _lines(pieces: list[str]) -> Counter[str]:
    """Count the characters in all the copies of each line."""
    sizes: Counter[str] = Counter()
    for line in "\n".join(pieces).split("\n"):
        # Claude Code escapes its own tag, which loses nothing.
        if "system-reminder" not in line:
            sizes[line] += len(line)
    return sizes


def _verdict(client: Client, arrivals: list[SectionShare], agent: str) -> Finding:
    expected = sum(arrival.expected for arrival in arrivals)
    arrived = sum(arrival.arrived for arrival in arrivals)
    message = f"{100 * arrived // max(expected, 1)}% of our text reached {client.title}'s requests."
    if not expected:
        message = f"This project has no documents for our hooks to send to {client.title}."
    elif not agent:
        message += " No agent has a brief to try."
    if arrived == expected:
        return Finding("ok", "live", message)
    remedy = "Fix any error above. If there is none, the client has changed: report its version."
    return Finding("error", "live", message, remedy)
