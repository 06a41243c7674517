"""Measures how much of what we send is in a real client's requests."""

from collections import Counter
from dataclasses import dataclass
from functools import partial

from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.paths import Layout
from isdlc_cache.base.text import WORD_JOINER, clip
from isdlc_cache.clients.base import Client, Finding, Setup, is_built_in
from isdlc_cache.context import command_context, markers, startup
from isdlc_cache.context.catalog import Catalog
from isdlc_cache.context.packing import Limits
from isdlc_cache.diagnose import probe, sandbox
from isdlc_cache.sources import freshness, recipients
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
    client: Client, setup: Setup, selected: Layout
) -> tuple[list[SectionShare], list[Finding]]:
    try:
        return _measure(client, setup, selected)
    except IsdlcError as error:
        level = "error" if client.name in sandbox.DRIVERS else "warning"
        return [], [Finding.from_error(level, "live", error)]


def _measure(
    client: Client, setup: Setup, selected: Layout
) -> tuple[list[SectionShare], list[Finding]]:
    """Try the main conversation, one agent and one command."""
    catalog = freshness.check(selected).upcoming
    agent = _agent_to_try(catalog, client)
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
    findings = list(filter(None, [*proof.findings, proof.verdict]))
    findings.append(_verdict(client, arrivals, agent))
    if agent in recipients.absent_agents(catalog, client):
        absence = recipients.absence(client, [agent])
        message = f"{absence.cause}. Its brief was tried on an agent made for this check."
        findings.append(Finding("warning", "agents", message, absence.remedy))
    return arrivals, findings


def _agent_to_try(catalog: Catalog, client: Client) -> str:
    """Pick an agent that this client can start, or else any other agent that has a brief."""
    defined = {agent.name for agent in catalog.agents.values() if agent.paths}
    defined.difference_update(recipients.absent_agents(catalog, client))
    # A probe defines its agent, which it cannot do under a built-in one's name.
    everyone = recipients.agents(catalog, client)
    possible = [name for name in everyone if not is_built_in(client, name)]
    for names in (sorted(defined), possible):
        agents = {name: everyone[name] for name in names}
        if _PREFERRED_AGENT in agents:
            return _PREFERRED_AGENT
        if name := recipients.largest(catalog.items, agents):
            return name
    return ""


def _command_to_try(catalog: Catalog, client: Client) -> tuple[str, str]:
    """Pick the command with the most context, unless the startup context already has it all."""
    commands = recipients.commands(catalog, client.name)
    name = recipients.largest(catalog.items, commands)
    if not name or not startup.relies_on_commands(catalog):
        return "", ""
    planned = command_context.plan(catalog, commands[name], Limits(client.capacity))
    typed = name.removeprefix("/") if name.startswith("/") else "start"
    return typed, "\n".join(planned.parts)


def _compare(client: str, to: str, sent: str, received: str) -> list[SectionShare]:
    found = markers.extract_sections(received)
    arrivals = []
    for section, pieces in markers.extract_sections(sent).items():
        expected = _lines(pieces)
        arrived = expected & _lines(found.get(section, []))
        arrivals.append(SectionShare(client, to, section, _size(expected), _size(arrived)))
    return arrivals


def _lines(pieces: list[str]) -> Counter[str]:
    lines = "\n".join(pieces).split("\n")
    # Claude Code escapes its own tag, which loses nothing.
    return Counter(line for line in lines if "system-reminder" not in line)


def _size(lines: Counter[str]) -> int:
    return sum(len(line) for line in lines.elements())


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
