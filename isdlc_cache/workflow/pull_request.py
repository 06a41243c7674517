"""Finds the workflows whose work is on a branch, and describes them for its pull request."""

import os
import re

from isdlc_cache.errors import IsdlcError
from isdlc_cache.formats.text import clip, one_line
from isdlc_cache.goals.pull_request import remotes
from isdlc_cache.system import git
from isdlc_cache.workflow import engine, gates
from isdlc_cache.workflow.engine import Event, Run
from isdlc_cache.workflow.gates import Finding
from isdlc_cache.workflow.store import Store

_MAX_CELL = 400


def find_names(store: Store) -> list[str]:
    """Return the names of the runs whose work is on this branch. Its own run comes last."""
    if store.is_kept_by_upstream:
        return []
    own = store.run_of_branch()
    if not own:
        # The run of a teammate, or of another project in a monorepo, has only its record here.
        own = next(
            (run for run in reversed(store.records_of_branch()) if not run.is_cancelled), None
        )
    if not own:
        return unmerged_names(store)
    return [*(name for name in unmerged_names(store) if name != own.name), own.name]


def run_named(store: Store, name: str) -> Run:
    """Return a run from its record, or from the state if the record is missing."""
    latest = store.run_of_branch()
    run = latest if latest and latest.name == name else store.record(name)
    if not run:
        raise IsdlcError("missing", path=store.record_path(name), remedy="Restore it from git.")
    return run


def unmerged_names(store: Store) -> list[str]:
    """Return the runs whose work this branch holds and its base lacks."""
    try:
        names = store.names()
    except IsdlcError:
        # This project defines no workflows.
        return []
    if not names or not git.in_repository(store.root):
        return []
    root, here = store.root, store.records_of_branch()
    base = remotes.likely_base(root, store.branch, here[-1].base if here else "")
    copies = remotes.copies_of(root, base)
    fork = copies and git.ask(root, "merge-base", "HEAD", *copies)
    if not fork:
        return [run.name for run in here]
    homes = [os.path.dirname(home) or "." for home in store.definition.homes]
    changed = _paths(store, "diff", "--name-only", "--relative", "--no-renames", fork, "--", *homes)
    tracked = _paths(store, "ls-files", "--", *homes)
    # A record that is not in git counts by its branch: this one, or one that this builds on.
    flags = ("--format=%(refname:lstrip=2)", "--merged=HEAD", f"--no-merged={fork}")
    held = {store.branch, *git.run(root, "for-each-ref", *flags, "refs/heads").split()} - {""}
    untracked = [run for run in store.records() if store.record_path(run.name) not in tracked]
    found = {run.name for run in untracked if run.branch in held}
    return [name for name in names if name in found or store.record_path(name) in changed]


def _paths(store: Store, command: str, *arguments: str) -> set[str]:
    return set(git.run(store.root, "--literal-pathspecs", command, "-z", *arguments).split("\0"))


def unmet_lines(findings: list[Finding]) -> list[str]:
    """Return one line for each cause of an unmet gate, with the phases that share it."""
    phases_by_cause: dict[str, list[str]] = {}
    for finding in gates.unmet(findings):
        phases_by_cause.setdefault(finding.evidence, []).append(finding.phase)
    return [f"{', '.join(phases)}: {cause}" for cause, phases in phases_by_cause.items()]


def describe(store: Store, run: Run, findings: list[Finding], *, is_alone: bool) -> str:
    """Return Markdown with the verdict, each phase's gates, and the decisions that were made."""
    verdict = "Every gate holds." if is_alone else "Its own gates hold."
    if unmet := unmet_lines(findings):
        verdict = "\n".join(["**Not every gate holds:**", *(f"- {_inline(u)}" for u in unmet)])
    warnings = [f"- ⚠ {_inline(f'{f.phase}: {f.evidence}')}" for f in gates.warnings(findings)]
    table = ["| Phase | Outcome | Gates |", "|---|---|---|"]
    for phase in run.phases:
        own = [f for f in findings if f.phase == phase and f.gate != gates.PHASE]
        shown = [f"{_mark(f)} {_inline(f.evidence)}" for f in own]
        table.append(f"| {_inline(phase)} | {_outcome(run, phase)} | {'<br>'.join(shown)} |")
    decisions = [f"- {_inline(said)}" for event in run.events if (said := _decision(event))]
    paragraphs = [
        f"The {_inline(run.type)} workflow, recorded in `{store.record_path(run.name)}`.",
        verdict,
        "\n".join(["**Warnings:**", *warnings]) if warnings else "",
        "\n".join(table),
        "\n".join(decisions),
    ]
    return "\n\n".join(filter(None, paragraphs))


def _mark(finding: Finding) -> str:
    if not finding.holds:
        return "✗"
    return "⚠" if finding.is_warning else "✓"


def _outcome(run: Run, phase: str) -> str:
    outcome = run.outcomes.get(phase)
    if not outcome and phase != run.phase:
        return "not reached"
    if not outcome:
        return "cancelled" if run.is_cancelled else "in progress"
    if outcome.kind != engine.PASSED:
        return outcome.kind
    attempt = run.passing_attempt(phase)
    if any(event.kind == engine.MORE_ATTEMPTS for event in run.events_of(phase)):
        return f"passed at attempt {attempt}, after more were allowed"
    return f"passed at attempt {attempt}" if attempt > 1 else outcome.kind


def _decision(event: Event) -> str:
    wordings = {
        engine.APPROVED: f"Approved {event.phase}",
        engine.SKIPPED: f"Skipped {event.phase}",
        engine.SENT_BACK: f"Sent back from {event.phase} to {event.to}",
        engine.MORE_ATTEMPTS: f"Allowed more attempts at {event.phase}",
        engine.ACCEPTED: f"Accepted the work without repeating {event.phase}",
        engine.SWITCHED: f"Switched to the {event.to} workflow at {event.phase}",
        engine.CANCELLED: f"Cancelled at {event.phase}",
    }
    said = wordings.get(event.kind, "")
    return f"{said}: {event.reason}" if said and event.reason else said


def _inline(text: str) -> str:
    """Escape text so that it can neither end a table cell nor open an HTML tag or comment."""
    pieces = re.split(r"(`[^`]+`)", clip(one_line(text), _MAX_CELL))
    pieces[::2] = [piece.replace("<", "&lt;") for piece in pieces[::2]]
    return "".join(pieces).replace("|", "\\|")
