"""Runs the checks of `isdlc doctor`, and collects their findings.

The live check measures how much of what we send is in a real client's requests.
"""

import os
import shutil
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, partial

from isdlc_cache import __version__
from isdlc_cache.base import config, files, hooklog, launchers, processes, program
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.paths import Layout
from isdlc_cache.base.text import WORD_JOINER, clip, join_truncated, one_line
from isdlc_cache.clients import table
from isdlc_cache.clients.base import Client, Finding, HookCounts, Setup, is_built_in
from isdlc_cache.context import command_context, markers, startup
from isdlc_cache.context.catalog import Catalog
from isdlc_cache.context.packing import Limits
from isdlc_cache.diagnose import probe, sandbox
from isdlc_cache.sources import deliveries, freshness, report
from isdlc_cache.work import briefing
from isdlc_cache.work.goals.goal import Goal
from isdlc_installer import obstacles, registration
from isdlc_installer.install import plan_install
from isdlc_installer.plan import Plan
from isdlc_installer.target import Receipt, Target, fingerprint

_FAILURE_SECONDS = 7 * 24 * 3_600
_PREFERRED_AGENT = "software-developer"


@dataclass(frozen=True)
class SectionShare:
    """How many of a section's characters were in the request."""

    client: str
    to: str
    section: str
    expected: int
    arrived: int


@dataclass
class Diagnosis:
    findings: list[Finding] = field(default_factory=list)
    arrivals: list[SectionShare] = field(default_factory=list)

    def run(self, level: str, name: str, check: Callable[[], Iterable[Finding]]) -> list[Finding]:
        """Add and return a check's findings. If it fails, that is a finding of `level`."""
        found: list[Finding] = []
        try:
            found.extend(check())
        except IsdlcError as error:
            found.append(Finding.from_error(level, name, error))
        for finding in found:
            # If several checks find one fault, keep it once, at its highest level.
            same = [one for one in self.findings if one.message == finding.message]
            if not same or finding.level == "ok":
                self.findings.append(finding)
            elif finding.level == "error":
                self.findings[self.findings.index(same[0])] = finding
        return found


def examine(
    target: Target,
    selected: Layout | None,
    clients: Sequence[str],
    *,
    run_from: str = ".",
    is_live: bool = False,
) -> Diagnosis:
    """Check the named clients, or all. `selected` is None for the user-wide install."""
    try:
        plan = Plan(target)
        receipt = plan.finished_receipt()
        plan.require_clients(clients)
    except IsdlcError as error:
        return Diagnosis([Finding.from_error("error", "hooks", error)])
    result = Diagnosis()
    setup = registration.bare_setup(target, receipt)._replace(run_from=run_from)
    result.run("error", "launcher", lambda: obstacles.find(setup, receipt))
    is_unsafe = result.run("error", "launcher", lambda: _foreign_launchers(plan, setup))
    if not is_unsafe:
        result.run("error", "launcher", lambda: _starts(plan, setup, receipt))
    result.run("warning", "install", lambda: _install(target, setup))
    if selected:
        # With a stale cache this is a whole build, and several checks need it.
        current = cache(lambda: freshness.check(selected))
        result.run("error", "cache", lambda: _cache(selected, current()))
        result.run("error", "goal", lambda: _goal(selected.root))
        result.run("warning", "log", lambda: _failures(target))
    for client in map(table.find, clients or receipt.clients):
        if selected:
            setup = setup._replace(personal=_fewest_hooks(client, current))
        found = result.run("error", "hooks", partial(client.checks, setup))
        # A client that is too old may hang, and could add nothing to that finding.
        is_too_old = any(one.level == "error" and one.check == "client" for one in found)
        if is_live and is_unsafe:
            message = f"{client.title} was not tried, because it would run that launcher."
            result.findings.append(Finding("error", "live", message, "Fix the launcher first."))
        elif is_live and selected and not is_too_old:
            measure = partial(_live, client, setup, selected, result.arrivals)
            result.run("error" if client.name in sandbox.DRIVERS else "warning", "live", measure)
    return result


def _foreign_launchers(plan: Plan, setup: Setup) -> Iterator[Finding]:
    """Find a launcher that is missing, or could run code that is not ours."""
    name, remedy = launchers.SCRIPTS[setup.runtime], setup.update_remedy
    # A clone can bring a record beside the launcher.
    records = map(files.read_bytes, filter(os.path.isfile, launchers.fallback_paths(setup.root)))
    ours = launchers.paths_in(launchers.record())
    if launchers.MARK not in (plan.read(name) or b""):
        yield Finding("error", "launcher", f"{name} is missing or was replaced.", remedy)
        return
    if any(launchers.paths_in(record) - ours for record in records):
        message = f"{name} does not start isdlc as it is installed here, so it was not run."
        yield Finding("error", "launcher", message, remedy)
    for script in sorted({launchers.script(setup.runtime, client) for client in table.CLIENTS}):
        data = plan.read(script)
        if data and fingerprint(data) != fingerprint(launchers.shipped(script)):
            message = f"{script} is not this release's launcher, so it was not run."
            yield Finding("warning", "launcher", message, f"{remedy} Delete an edited one first.")


def _starts(plan: Plan, setup: Setup, receipt: Receipt) -> Iterator[Finding]:
    """Start isdlc as each client's hooks will, which also tests the recorded interpreter."""
    for script in launchers.EVERY_SCRIPT:
        if script in receipt.files and not plan.read(script):
            yield Finding("error", "launcher", f"{script} is missing.", setup.update_remedy)
    if obstacles.in_powershell(setup, receipt.clients) and (found := shutil.which(program.PERSON)):
        yield _start(setup, "shell", found, [found], "Put this installation first on PATH.")
    shell = obstacles.sh_program(receipt.clients) if setup.runtime == "sh" else shutil.which("node")
    if shell:
        name = launchers.SCRIPTS[setup.runtime]
        command = [shell, (plan.target.root / name).as_posix(), "cli"]
        yield _start(setup, "launcher", name, command, setup.update_remedy)


def _start(setup: Setup, check: str, name: str, command: list[str], remedy: str) -> Finding:
    result = processes.run([*command, "--version"], cwd=setup.root, timeout=30)
    said = one_line((result.stdout or result.stderr).decode(errors="replace"))[:200]
    if result.returncode:
        return Finding("error", check, f"{name} does not start isdlc: {said}", remedy)
    if said != f"isdlc {__version__}":
        return Finding("warning", check, f"{name} starts {said}; this is {__version__}.", remedy)
    return Finding("ok", check, f"{name} starts {said}.")


def _fewest_hooks(client: Client, current: Callable[[], freshness.Freshness]) -> HookCounts:
    """Count the hooks that today's startup context needs, with no room for growth."""
    try:
        catalog = current().upcoming
    except IsdlcError:
        # Another check has reported it.
        return HookCounts(start=1, compact=0, brief=0, command=0)
    needs = deliveries.needed(catalog, client, growth=0)
    compact = needs.start if catalog.options.after_compact else 0
    return HookCounts(max(needs.start, 1), compact, 0, min(needs.command, 1))


def _install(target: Target, setup: Setup) -> Iterator[Finding]:
    plan = plan_install(target)
    if orphans := [name for name in plan.receipt.clients if name not in plan.known_clients()]:
        message = f"The receipt does not list {', '.join(orphans)}, whose hooks are registered."
        yield Finding("warning", "install", message, setup.update_remedy)
    if paths := [change.path for change in plan.changes if change.path not in plan.personal_paths]:
        message = f"Out of date, or changed by another program: {join_truncated(paths)}."
        yield Finding("warning", "install", message, setup.update_remedy)


def _cache(selected: Layout, current: freshness.Freshness) -> Iterator[Finding]:
    changes, catalog = current
    try:
        config.load(selected.root)
    except IsdlcError as error:
        # All else that looks wrong with the cache would follow from this.
        yield Finding.from_error("warning", "settings", error)
        return
    client = table.find(table.DEFAULT)
    built = report.describe(selected.root, catalog, client)
    if changes:
        listed = ", ".join(f"{path} {change}" for path, change in list(changes.items())[:3])
        remedy = "The next start rebuilds it; `isdlc cache rebuild` does it now."
        yield Finding("warning", "cache", f"Stale ({listed}).", remedy)
    else:
        yield Finding("ok", "cache", f"Fresh: {deliveries.conversation_size(catalog, client)}.")
    if advice := report.delivery_advice(catalog, client):
        yield Finding("ok", "delivery", advice)
    topics = dict.fromkeys(built.problems, "sources")
    for topic, remarks in catalog.remarks.items():
        topics |= dict.fromkeys(remarks, topic)
    for problem, topic in topics.items():
        yield Finding.from_error("warning", topic, problem)


def _goal(root: str) -> Iterator[Finding]:
    goal = Goal(root)
    if goal.purpose:
        yield Finding("ok", "goal", f"One is open, and its reminder is {goal.reminder_status}.")


def _failures(target: Target) -> Iterator[Finding]:
    if not target.trusts(target.root / hooklog.LOG):
        return
    recent = hooklog.recent(str(target.root), _FAILURE_SECONDS)
    latest = {entry.get("cause"): (entry["time"], entry.get("hook")) for entry in recent}
    for cause, (when, hook) in sorted(latest.items(), key=lambda pair: pair[1][0])[-3:]:
        date = time.strftime("%Y-%m-%d %H:%M", time.localtime(when))
        remedy = f"Once that is fixed, delete {hooklog.LOG}."
        yield Finding("warning", "log", f"The {hook} hook failed at {date}: {cause}", remedy)


def _live(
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
