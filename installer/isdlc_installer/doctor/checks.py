"""Every check that needs no conversation. Nothing is written."""

import functools
import os
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator

from packaging.version import Version

from isdlc_cache import config, hooklog
from isdlc_cache.clients.claude import running
from isdlc_cache.context import build, status
from isdlc_cache.context.compiler import lacks_hooks
from isdlc_cache.errors import IsdlcError
from isdlc_cache.goals.goal import Goal
from isdlc_cache.layout import Layout
from isdlc_cache.text import some
from isdlc_installer import settings
from isdlc_installer.doctor import hook_checks
from isdlc_installer.doctor.client_settings import ClientSettings
from isdlc_installer.doctor.findings import Finding, from_error
from isdlc_installer.install import plan_install
from isdlc_installer.plan import Plan
from isdlc_installer.target import Target

_FAILURE_SECONDS = 7 * 24 * 3_600
_OLDEST_TRIED = Version("2.1.50")


def examine(target: Target, selected: Layout | None) -> list[Finding]:
    """`selected` is None for the user-wide install, which has no cache."""
    # With a stale cache the check is a whole compile, and two of the checks below need it.
    status_of = functools.cache(status.check)
    checks: list[tuple[str, str, Callable[[], Iterable[Finding]]]] = [
        ("error", "hooks", lambda: _hooks(target, selected, status_of)),
        ("warning", "install", lambda: _install(target)),
    ]
    if selected:
        checks += [
            ("error", "cache", lambda: _cache(selected, status_of(selected))),
            ("error", "goal", lambda: _goal(selected.root)),
            ("warning", "log", lambda: _failures(selected.root)),
        ]
    findings: list[Finding] = []
    for level, name, check in [*checks, ("warning", "client", _client)]:
        try:
            findings += check()
        except IsdlcError as error:
            finding = from_error(level, name, error)
            findings += [] if finding.message in (f.message for f in findings) else [finding]
    return findings


def _hooks(
    target: Target, selected: Layout | None, status_of: Callable[[Layout], status.Status]
) -> Iterator[Finding]:
    plan, client = Plan(target), ClientSettings(target)
    if not plan.installed or plan.interrupted:
        cause = "the install is unfinished" if plan.interrupted else "isdlc is not installed here"
        raise IsdlcError(cause, path=target.root, remedy="Run `isdlc init`.")
    needed = settings.wanted(plan.installed.runtime, 0, user=True)
    if selected:
        report = status_of(selected).upcoming["report"]
        parts = max(report["parts_needed" if lacks_hooks(report) else "parts"], 1)
        resent = config.load(target.root)["cache.after_compact"]
        needed = settings.wanted(plan.installed.runtime, parts, after_compact=resent)
    yield from hook_checks.registration(target, client, needed)
    yield from hook_checks.duplicates(target, client)
    yield hook_checks.launcher(target, plan.installed)
    if not target.is_user:
        yield from hook_checks.competitors(target, client)


def _install(target: Target) -> Iterator[Finding]:
    plan = plan_install(target)
    paths = [change.path for change in plan.changes]
    if paths and plan.installed:
        message = f"Out of date, or undone by iSDLC's updater: {some(paths)}."
        yield Finding("warning", "install", message, hook_checks.update_remedy(target))


def _cache(selected: Layout, current: status.Status) -> Iterator[Finding]:
    changes, upcoming = current
    report = upcoming["report"]
    size = f"{report['characters']:,} of {report['budget']:,} characters"
    if changes:
        listed = ", ".join(f"{path} {change}" for path, change in list(changes.items())[:3])
        remedy = "The next start rebuilds it; `isdlc cache rebuild` does it now."
        yield Finding("warning", "cache", f"Stale ({listed}).", remedy)
    else:
        yield Finding("ok", "cache", f"Fresh: {size}; parts: {report['parts']}.")
    for problem in build.problems(report):
        message, stop, remedy = problem.rpartition(". ")
        yield Finding("warning", "sources", message + stop.strip() or remedy, remedy * bool(stop))
    if not upcoming["catalog"]["constitution"]:
        remedy = f"Write {selected.constitution_folders[0]}/constitution.md."
        yield Finding("warning", "sources", "There is no constitution.", remedy)
    if strangers := upcoming["catalog"]["unknown_owners"]:
        message = f"Skills name an `owner` that is no agent: {some(strangers)}."
        yield Finding("warning", "skills", message, "Correct the name in their SKILL.md.")
    if unresolved := report["unresolved_skills"]:
        message = f"The skills manifest lists {len(unresolved)} with no SKILL.md, such as"
        remedy = f"Restore them, or take them out of {upcoming['catalog']['skills_manifest']}."
        yield Finding("warning", "skills", f"{message} {', '.join(unresolved[:3])}.", remedy)


def _goal(root: str) -> Iterator[Finding]:
    goal = Goal(root)
    if goal.purpose:
        counts = f"open tasks: {len(goal.open_tasks)}, decisions: {len(goal.decisions())}"
        yield Finding("ok", "goal", f"One is {'paused' if goal.is_paused else 'open'}; {counts}.")


def _failures(root: str) -> Iterator[Finding]:
    latest = {cause: (when, hook) for when, hook, cause in hooklog.recent(root, _FAILURE_SECONDS)}
    for cause, (when, hook) in sorted(latest.items(), key=lambda pair: pair[1])[-3:]:
        date = time.strftime("%Y-%m-%d %H:%M", time.localtime(when))
        remedy = f"Once that is mended, delete {hooklog.LOG}."
        yield Finding("warning", "log", f"The {hook} hook failed at {date}: {cause}", remedy)


def _client() -> Iterator[Finding]:
    kept = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}
    with tempfile.TemporaryDirectory(prefix="isdlc-", ignore_cleanup_errors=True) as home:
        version = running.version({**kept, "HOME": home, "DISABLE_AUTOUPDATER": "1"})
    if Version(version) < _OLDEST_TRIED:
        message = f"Claude Code {version} is older than {_OLDEST_TRIED}, the oldest one tried."
        yield Finding("warning", "client", message, "Run `claude update`.")
    else:
        yield Finding("ok", "client", f"Claude Code {version}.")
