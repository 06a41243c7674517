"""Measures how much of what we send is in a real client's requests."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.paths import Layout
from isdlc_cache.base.text import WORD_JOINER, clip
from isdlc_cache.clients.arrivals import arrivals as file_arrivals
from isdlc_cache.clients.base import Client, Finding, Setup, is_built_in
from isdlc_cache.context import command_context, instruction_files, markers, startup
from isdlc_cache.context.catalog import Catalog
from isdlc_cache.context.packing import Limits
from isdlc_cache.context.source_files import Sources
from isdlc_cache.diagnose import driver, probe
from isdlc_cache.diagnose.driver import Trial
from isdlc_cache.diagnose.instructions import MOST_FOLDERS, OPENED, Delivered, prove
from isdlc_cache.diagnose.server import Request
from isdlc_cache.sources import freshness, lost_instructions, recipients
from isdlc_cache.work import briefing
from isdlc_cache.work.goals.goal import Goal

_PREFERRED_AGENT = "software-developer"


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
    """The text that the main conversation, one agent and one command should each be sent."""

    startup_context: str
    goal: str
    agent: str
    is_agent_absent: bool
    brief: str
    command: str
    command_context: str


def measure(client: Client, setup: Setup, selected: Layout) -> tuple[list[Arrival], list[Finding]]:
    client_driver = driver.find(client.name)
    if not client_driver:
        message = f"{client.title} has no live check."
        return [], [Finding("warning", "live", message, "Ask it what context it was given.")]
    try:
        expected = _expect(selected, client)
        typed = client.command_sign + expected.command if expected.command else ""
        root, sources = selected.root, Sources(selected.root)
        found = instruction_files.find(sources)
        served = lost_instructions.served(root, file_arrivals(sources, client, found))
        generated = lost_instructions.Losses(root).remedies([client.name])
        # With nothing generated, it takes our hooks to bring a folder's file.
        opened = found.folders[:MOST_FOLDERS] if served and not generated else []
        trial = Trial(expected.agent, typed, [Path(root, folder, OPENED) for folder in opened])
        received = probe.run(client_driver, setup, selected.member, trial)
        if found.files:
            delivered = Delivered({path for path, _ in served}, generated, received.main)
            received.findings.append(prove(client_driver, client, root, delivered).verdict)
    except IsdlcError as error:
        return [], [Finding.from_error("error", "live", error)]
    arrivals = _compare(client.name, "main", expected.startup_context, _first_text(received.main))
    if expected.goal:
        arrived = len(expected.goal) if expected.goal in _first_text(received.main) else 0
        arrivals.append(Arrival(client.name, "main", "goal", len(expected.goal), arrived))
    if expected.agent:
        brief = _first_text(received.subagent).replace(WORD_JOINER, "")
        arrivals += _compare(client.name, expected.agent, expected.brief, brief)
    if expected.command:
        text = _first_text(received.command)
        arrivals += _compare(client.name, f"/{expected.command}", expected.command_context, text)
    findings = [*received.findings, _verdict(client, arrivals, expected.agent)]
    if expected.is_agent_absent:
        absence = recipients.absence(client, [expected.agent])
        message = f"{absence.cause}. Its brief was tried on an agent made for this check."
        findings.append(Finding("warning", "agents", message, absence.remedy))
    return arrivals, findings


def _first_text(requests: list[Request]) -> str:
    return requests[0].text if requests else ""


def _expect(selected: Layout, client: Client) -> _Expected:
    catalog = freshness.check(selected).upcoming
    agent, brief = _agent_to_try(catalog, client), ""
    if agent:
        brief = briefing.build(selected, catalog, client, agent).brief.text()
    parts = startup.plan(catalog, client.name, Limits(client.capacity)).packed.parts
    goal = markers.escape_markers(clip(Goal(selected.root).purpose, 2_000)).removesuffix("…")
    command, context = _command_to_try(catalog, client)
    is_absent = agent in recipients.absent_agents(catalog, client)
    return _Expected("\n".join(parts), goal, agent, is_absent, brief, command, context)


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
    return typed, "\n".join(planned.packed.parts)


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
    message = f"{100 * arrived // max(expected, 1)}% of our text reached {client.title}'s requests."
    if not expected:
        message = f"This project has no documents for our hooks to send to {client.title}."
    elif not agent:
        message += " No agent has a brief to try."
    if arrived == expected:
        return Finding("ok", "live", message)
    remedy = "Fix any error above. If there is none, the client has changed: report its version."
    return Finding("error", "live", message, remedy)
