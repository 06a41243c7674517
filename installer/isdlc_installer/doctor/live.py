"""Measures how much of what we send is in a real client's requests."""

import os
from collections import Counter
from dataclasses import dataclass

from isdlc_cache.agents import briefing
from isdlc_cache.cache import recipients, status
from isdlc_cache.clients.base import Client, Finding, Setup, is_built_in
from isdlc_cache.context import command_context, markers, startup
from isdlc_cache.context.catalog import Catalog
from isdlc_cache.context.limits import Limits
from isdlc_cache.errors import IsdlcError
from isdlc_cache.formats.text import WORD_JOINER, clip
from isdlc_cache.goals.goal import Goal
from isdlc_cache.livecheck import probe
from isdlc_cache.livecheck.driver import Trial
from isdlc_cache.project.conversations import AlreadySent
from isdlc_cache.project.paths import Layout

_TASK = "Delivery check for a subagent."
_PREFERRED_AGENT = "software-developer"
# The client has a throw-away home, but our hooks must see the user's own settings.
_FOR_HOOKS = ("HOME", "USERPROFILE", "XDG_CONFIG_HOME")


@dataclass(frozen=True)
class Arrival:
    """How many of a section's characters were in the request."""

    client: str
    to: str
    section: str
    expected: int
    arrived: int


@dataclass(frozen=True)
class _Expected:
    """What a start, one agent's brief and one command's share should carry."""

    start: str
    goal: str
    agent: str
    is_agent_absent: bool
    brief: str
    command: str
    share: str


def measure(client: Client, setup: Setup, selected: Layout) -> tuple[list[Arrival], list[Finding]]:
    if not probe.has_driver(client):
        message = f"{client.title} has no live check."
        return [], [Finding("warning", "live", message, "Ask it what context it was given.")]
    environment = {name: os.environ[name] for name in _FOR_HOOKS if name in os.environ}
    environment["ISDLC_PROJECT"] = selected.member
    try:
        expected = _expect(selected, client)
        received = probe.run(
            client, setup, Trial(expected.agent, _TASK, environment, expected.command)
        )
    except IsdlcError as error:
        return [], [Finding.from_error("error", "live", error)]
    arrivals = _compare(client.name, "main", expected.start, received.start)
    if expected.goal:
        arrived = len(expected.goal) if expected.goal in received.start else 0
        arrivals.append(Arrival(client.name, "main", "goal", len(expected.goal), arrived))
    if expected.agent and received.subagent is not None:
        brief = received.subagent.replace(WORD_JOINER, "")
        arrivals += _compare(client.name, expected.agent, expected.brief, brief)
    if expected.command and received.command is not None:
        arrivals += _compare(client.name, f"/{expected.command}", expected.share, received.command)
    findings = [*received.findings, _verdict(client, arrivals, expected.agent)]
    if expected.is_agent_absent:
        absence = recipients.absence(client, [expected.agent])
        message = f"{absence.cause}. Its brief was tried on an agent made for this check."
        findings.append(Finding("warning", "agents", message, absence.remedy))
    return arrivals, findings


def _expect(selected: Layout, client: Client) -> _Expected:
    catalog = status.check(selected).upcoming
    agent, brief = _agent_to_try(catalog, client), ""
    if agent:
        brief = briefing.build(selected, catalog, client, agent).brief.text()
    parts = startup.plan(catalog, client.name, Limits(client.capacity)).packed.parts
    goal = markers.escape_markers(clip(Goal(selected.root).purpose, 2_000)).removesuffix("…")
    command, share = _largest_share(catalog, client)
    is_absent = agent in recipients.absent_agents(catalog, client)
    return _Expected("\n".join(parts), goal, agent, is_absent, brief, command, share)


def _agent_to_try(catalog: Catalog, client: Client) -> str:
    """One that this client can start, or else one that shows what such an agent would get."""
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


def _largest_share(catalog: Catalog, client: Client) -> tuple[str, str]:
    """A command as it is typed, and its share. None is tried where the start has it all."""
    commands = recipients.commands(catalog, client.name)
    name = recipients.largest(catalog.items, commands)
    if not name or not startup.relies_on_commands(catalog):
        return "", ""
    share = command_context.plan(
        catalog, commands[name], AlreadySent([], {}), Limits(client.capacity)
    )
    typed = name.removeprefix("/") if name.startswith("/") else "start"
    return typed, "\n".join(share.packed.parts)


def _compare(client: str, to: str, sent: str, received: str) -> list[Arrival]:
    found = markers.extract_sections(received)
    arrivals = []
    for section, pieces in markers.extract_sections(sent).items():
        expected = _lines(pieces)
        arrived = expected & _lines(found.get(section, []))
        arrivals.append(Arrival(client, to, section, _size(expected), _size(arrived)))
    return arrivals


def _lines(pieces: list[str]) -> Counter[str]:
    lines = "\n".join(pieces).split("\n")
    # Claude Code escapes its own tag, which loses nothing.
    return Counter(line for line in lines if "system-reminder" not in line)


def _size(lines: Counter[str]) -> int:
    return sum(len(line) for line in lines.elements())


def _verdict(client: Client, arrivals: list[Arrival], agent: str) -> Finding:
    expected = sum(arrival.expected for arrival in arrivals)
    arrived = sum(arrival.arrived for arrival in arrivals)
    message = f"{arrived:,} of {expected:,} characters reached {client.title}'s requests."
    if not expected:
        message = f"This project has nothing to send, so {client.title} was only started."
    elif not agent:
        message += " No agent has a brief to try."
    if arrived == expected:
        return Finding("ok", "live", message)
    remedy = "Mend any error above. If there is none, the client has changed: report its version."
    return Finding("error", "live", message, remedy)
