"""Runs the checks of `isdlc doctor`, and collects their findings."""

import functools
import os
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from isdlc_cache import __version__
from isdlc_cache.base import config, files, hooklog, launchers, processes, program
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.paths import Layout
from isdlc_cache.base.text import join_truncated, one_line
from isdlc_cache.clients import table
from isdlc_cache.clients.base import Client, Finding, HookCounts, Setup
from isdlc_cache.sources import deliveries, freshness
from isdlc_cache.sources import report as cache_report
from isdlc_cache.work.goals.goal import Goal
from isdlc_installer import doctor_live, packaged_files, reach, registration
from isdlc_installer.install import plan_install
from isdlc_installer.plan import Plan
from isdlc_installer.receipt import Receipt, fingerprint
from isdlc_installer.target import Target


def check(target: Target, setup: Setup, receipt: Receipt) -> Iterator[Finding]:
    """Start isdlc as each client's hooks will, which also tests the recorded interpreter."""
    yield from reach.obstacles(setup, receipt, may_write=True)
    if finding := reason_not_to_run(target, setup):
        yield finding
        return
    for script in launchers.EVERY_SCRIPT:
        if script in receipt.files and not _content(target, script):
            yield Finding("error", "launcher", f"{script} is missing.", setup.update_remedy)
    if reach.in_powershell(setup, receipt.clients) and (found := shutil.which(program.PERSON)):
        started = Finding("ok", "shell", f"PowerShell starts isdlc {__version__} as {found}.")
        remedy = "Put this installation first on PATH."
        yield _wrong_start(target, found, [found, "--version"], remedy) or started
    shell = reach.sh_program(receipt.clients) if setup.runtime == "sh" else shutil.which("node")
    if shell:
        yield _try_launcher(target, setup, shell)


def reason_not_to_run(target: Target, setup: Setup) -> Finding | None:
    """Return a finding if a launcher is missing, or could run code that is not ours."""
    name, remedy = launchers.SCRIPTS[setup.runtime], setup.update_remedy
    if launchers.MARK not in _content(target, name):
        return Finding("error", "launcher", f"{name} is missing or was replaced.", remedy)
    # A clone can bring a record beside the launcher.
    for record in filter(os.path.isfile, launchers.fallback_paths(setup.root)):
        if not _paths_in(files.read_bytes(record)) <= _paths_in(launchers.record()):
            message = f"{name} does not start isdlc as it is installed here, so it was not run."
            return Finding("error", "launcher", message, remedy)
    shipped = fingerprint(packaged_files.launcher(setup.runtime))
    for script in dict.fromkeys(launchers.script(setup.runtime, c) for c in table.CLIENTS):
        data = _content(target, script)
        if data and fingerprint(data) != shipped:
            message = f"{script} is not this release's launcher, so it was not run."
            remedy += " If you have edited the launcher, delete it first."
            return Finding("warning", "launcher", message, remedy)
    return None


def _try_launcher(target: Target, setup: Setup, shell: str) -> Finding:
    name, remedy = launchers.SCRIPTS[setup.runtime], setup.update_remedy
    command = [shell, (target.root / name).as_posix(), "cli", "--version"]
    if finding := _wrong_start(target, name, command, remedy):
        return finding
    for record in [*launchers.fallback_paths(setup.root), launchers.path(setup.root)]:
        if lines := launchers.read(record):
            return Finding("ok", "launcher", f"{name} starts isdlc {__version__} with {lines[0]}.")
    message = "It works, but no interpreter is recorded here, so it has to search for one."
    return Finding("warning", "launcher", message, remedy)


def _wrong_start(target: Target, name: str, command: list[str], remedy: str) -> Finding | None:
    result = processes.run(command, cwd=target.root, timeout=30)
    said = one_line((result.stdout or result.stderr).decode(errors="replace"))[:200]
    if result.returncode or not said.startswith("isdlc "):
        return Finding("error", "launcher", f"{name} does not start isdlc: {said}", remedy)
    if said != f"isdlc {__version__}":
        return Finding("warning", "launcher", f"It starts {said}; this is {__version__}.", remedy)
    return None


def _content(target: Target, name: str) -> bytes:
    path = target.root / name
    return files.read_bytes(path) if path.is_file() else b""


def _paths_in(record: bytes) -> set[str]:
    """Return the paths that a record names. An empty one is kept: it means the working folder."""
    return set(os.pathsep.join(launchers.values(record)).split(os.pathsep))


_FAILURE_SECONDS = 7 * 24 * 3_600


@dataclass
class Report:
    findings: list[Finding] = field(default_factory=list)
    arrivals: list[doctor_live.SectionShare] = field(default_factory=list)

    def run(self, level: str, name: str, check: Callable[[], Iterable[Finding]]) -> None:
        """Add a check's findings. If it fails, that is a finding of `level`."""
        try:
            for finding in check():
                self.add(finding)
        except IsdlcError as error:
            self.add(Finding.from_error(level, name, error))

    def add(self, finding: Finding) -> None:
        """Add a finding. If several checks find one fault, keep it once, at its highest level."""
        for position, earlier in enumerate(self.findings):
            if finding.level != "ok" and earlier.message == finding.message:
                if finding.level == "error" and earlier.level != "error":
                    self.findings[position] = finding
                return
        self.findings.append(finding)


def examine(
    target: Target,
    selected: Layout | None,
    clients: Sequence[str],
    *,
    run_from: str = ".",
    is_live: bool = False,
) -> Report:
    """Check the named clients, or all. `selected` is None for the user-wide install."""
    report = Report()
    try:
        plan = Plan(target)
        receipt = plan.finished_receipt()
        plan.require_clients(clients)
    except IsdlcError as error:
        report.findings.append(Finding.from_error("error", "hooks", error))
        return report
    setup = registration.bare_setup(target, receipt)._replace(run_from=run_from)
    report.run("error", "launcher", lambda: check(target, setup, receipt))
    report.run("warning", "install", lambda: _install(target, setup))
    if selected:
        # With a stale cache this is a whole build, and several checks need it.
        current = functools.cache(lambda: freshness.check(selected))
        report.run("error", "cache", lambda: _cache(selected, current()))
        report.run("error", "goal", lambda: _goal(selected.root))
        report.run("warning", "log", lambda: _failures(target))
    for client in map(table.find, clients or receipt.clients):
        if selected:
            setup = setup._replace(personal=_fewest_hooks(client, current))
        report.run("error", "hooks", functools.partial(client.checks, setup))
        if is_live and reason_not_to_run(target, setup):
            message = f"{client.title} was not tried, because it would run that launcher."
            report.findings.append(Finding("error", "live", message, "Fix the launcher first."))
        elif is_live and any(_is_too_old(finding, client) for finding in report.findings):
            continue
        elif is_live and selected:
            arrivals, findings = doctor_live.measure(client, setup, selected)
            report.arrivals += arrivals
            for finding in findings:
                report.add(finding)
    return report


def _is_too_old(finding: Finding, client: Client) -> bool:
    """The live check of such a client may hang, and could add nothing to this finding."""
    return finding[:2] == ("error", "client") and finding.message.startswith(client.title)


def _fewest_hooks(client: Client, current: Callable[[], freshness.Status]) -> HookCounts:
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


def _cache(selected: Layout, current: freshness.Status) -> Iterator[Finding]:
    changes, catalog = current
    try:
        config.load(selected.root)
    except IsdlcError as error:
        # All else that looks wrong with the cache would follow from this.
        yield Finding.from_error("warning", "settings", error)
        return
    client = table.find(table.DEFAULT)
    built = cache_report.describe(selected.root, catalog, client)
    if changes:
        listed = ", ".join(f"{path} {change}" for path, change in list(changes.items())[:3])
        remedy = "The next start rebuilds it; `isdlc cache rebuild` does it now."
        yield Finding("warning", "cache", f"Stale ({listed}).", remedy)
    else:
        yield Finding("ok", "cache", f"Fresh: {deliveries.conversation_size(catalog, client)}.")
    if advice := cache_report.delivery_advice(catalog, client):
        yield Finding("ok", "delivery", advice)
    topics = dict.fromkeys(built.problems, "sources")
    for topic, remarks in catalog.remarks.items():
        topics |= dict.fromkeys(remarks, topic)
    for problem, topic in topics.items():
        yield Finding.from_error("warning", topic, problem)


def _goal(root: str) -> Iterator[Finding]:
    goal = Goal(root)
    if goal.purpose:
        counts = f"open tasks: {len(goal.open_tasks)}, decisions: {len(goal.decisions())}"
        yield Finding("ok", "goal", f"One is {'paused' if goal.is_paused else 'open'}; {counts}.")


def _failures(target: Target) -> Iterator[Finding]:
    if not target.trusts(target.root / hooklog.LOG):
        return
    recent = hooklog.recent(str(target.root), _FAILURE_SECONDS)
    latest = {cause: (when, hook) for when, hook, cause in recent}
    for cause, (when, hook) in sorted(latest.items(), key=lambda pair: pair[1])[-3:]:
        date = time.strftime("%Y-%m-%d %H:%M", time.localtime(when))
        remedy = f"Once that is fixed, delete {hooklog.LOG}."
        yield Finding("warning", "log", f"The {hook} hook failed at {date}: {cause}", remedy)
