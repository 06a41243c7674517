"""What a pull request says of the workflow behind it."""

import re

from isdlc_cache import git
from isdlc_cache.errors import IsdlcError
from isdlc_cache.text import clip, one_line
from isdlc_cache.workflow import engine, gates
from isdlc_cache.workflow.engine import Event, Run
from isdlc_cache.workflow.gates import Finding
from isdlc_cache.workflow.state import Store

_MAX_CELL = 400


def find_run(store: Store) -> Run | None:
    """The run behind this branch. A teammate's or another member's is known by its record."""
    if run := store.latest():
        return run
    branch = git.current_branch(store.root)
    if store.is_upstreams or not branch:
        return None
    try:
        names = store.names()
    except IsdlcError:
        # This project defines no workflows.
        return None
    runs = []
    for name in names:
        try:
            runs.append(store.record(name))
        except IsdlcError:
            # Other work's damage must not hold this branch back.
            continue
    here = [run for run in runs if run and run.branch == branch and not run.is_cancelled]
    return max(here, key=lambda run: run.started_at, default=None)


def unmet_lines(findings: list[Finding]) -> list[str]:
    """Each cause once, though several phases may share it."""
    phases_by_cause: dict[str, list[str]] = {}
    for finding in gates.unmet(findings):
        phases_by_cause.setdefault(finding.evidence, []).append(finding.phase)
    return [f"{', '.join(phases)}: {cause}" for cause, phases in phases_by_cause.items()]


def describe(store: Store, run: Run, findings: list[Finding]) -> str:
    """Markdown: the verdict, each phase with its gates, and what was decided on the way."""
    verdict = "Every gate holds."
    if unmet := unmet_lines(findings):
        verdict = "\n".join(["**Not every gate holds:**", *(f"- {_inline(u)}" for u in unmet)])
    table = ["| Phase | Outcome | Gates |", "|---|---|---|"]
    for phase in run.phases:
        own = [f for f in findings if f.phase == phase and f.gate != gates.PHASE]
        shown = [f"{'✓' if f.holds else '✗'} {_inline(f.evidence)}" for f in own]
        table.append(f"| {_inline(phase)} | {_outcome(run, phase)} | {'<br>'.join(shown)} |")
    decisions = [f"- {_inline(said)}" for event in run.events if (said := _decision(event))]
    paragraphs = [
        f"The {_inline(run.type)} workflow, recorded in `{store.record_path(run.name)}`.",
        verdict,
        "\n".join(table),
        "\n".join(decisions),
        "No command checks the phases' criteria or the constitution's articles.",
    ]
    return "\n\n".join(filter(None, paragraphs))


def _outcome(run: Run, phase: str) -> str:
    outcome = run.outcomes.get(phase)
    if not outcome:
        return "in progress" if phase == run.phase else "not reached"
    failures = [event for event in run.events_of(phase) if event.kind == engine.FAILED]
    if outcome.kind == engine.PASSED and failures:
        return f"passed at attempt {len(failures) + 1}"
    return outcome.kind


def _decision(event: Event) -> str:
    wordings = {
        engine.APPROVED: f"Approved {event.phase}",
        engine.SKIPPED: f"Skipped {event.phase}",
        engine.SENT_BACK: f"Sent back from {event.phase} to {event.to}",
        engine.MORE_ATTEMPTS: f"Allowed more attempts at {event.phase}",
    }
    said = wordings.get(event.kind, "")
    return f"{said}: {event.reason}" if said and event.reason else said


def _inline(text: str) -> str:
    """Text that can end no table cell, and open no tag or comment outside a code span."""
    pieces = re.split(r"(`[^`]+`)", clip(one_line(text), _MAX_CELL))
    pieces[::2] = [piece.replace("<", "&lt;") for piece in pieces[::2]]
    return "".join(pieces).replace("|", "\\|")
