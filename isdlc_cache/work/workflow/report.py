"""Finds the workflows whose work is on a branch, and describes them for its pull request."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from isdlc_cache.base import git
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.text import clip, join_truncated, one_line
from isdlc_cache.context.door import Door, Origin
from isdlc_cache.work.pull_request import remotes
from isdlc_cache.work.workflow import gates
from isdlc_cache.work.workflow.engine import EventKind, Finding, Run
from isdlc_cache.work.workflow.gate_commands import GateShell
from isdlc_cache.work.workflow.store import Store

_MAX_CELL = 400
_DECISIONS = {
    EventKind.APPROVED: "Approved {phase}",
    EventKind.SKIPPED: "Skipped {phase}",
    EventKind.SENT_BACK: "Sent back from {phase} to {to}",
    EventKind.MORE_ATTEMPTS: "Allowed more attempts at {phase}",
    EventKind.ACCEPTED: "Accepted the work without repeating {phase}",
    EventKind.SWITCHED: "Switched to the {to} workflow at {phase}",
    EventKind.CANCELLED: "Cancelled at {phase}",
}


@dataclass
class Judgement:
    """What the workflows of the checked-out branch add to its request. Empty if it has none."""

    # For the body: Markdown by title.
    sections: dict[str, str] = field(default_factory=dict)
    # Each reason for which the request must be a draft.
    unmet: list[str] = field(default_factory=list)
    # The request and the base of the branch's own workflow, and the commit that was judged.
    subject: str = ""
    base: str = ""
    commit: str = ""


def judge(store: Store, shell_for: Callable[[Run], GateShell | None], base: str) -> Judgement:
    """Judge every workflow whose work the branch holds. Gates that cannot be read are unmet."""
    judgement, paragraphs = Judgement(), []
    try:
        runs = _runs_to_judge(store, base)
        if runs and git.in_repository(store.root):
            judgement.commit = git.resolve(store.root, "HEAD") or ""
        for run in runs:
            findings = gates.judge_whole(store, run, shell_for(run))
            if judgement.commit and run is runs[-1]:
                findings += _judge_commit(store, run)
            label = f"'{run.name}', " if len(runs) > 1 or run.is_cancelled else ""
            judgement.unmet += [label + line for line in _unmet_lines(findings)]
            judgement.subject, judgement.base = run.description, run.base
            paragraphs += _describe(store, run, findings)
            judgement.sections |= _documents(store, run, f" of '{run.name}'" if label else "")
    except IsdlcError as error:
        judgement.unmet.append(str(error))
        paragraphs.append("**The gates could not be judged.**")
    if paragraphs:
        verdict = "**Not every gate holds.**" if judgement.unmet else "Every gate holds."
        text = "\n\n".join([verdict, *filter(None, paragraphs)])
        judgement.sections = {"Workflow": text, **judgement.sections}
    return judgement


def unmerged_names(store: Store, base: str = "") -> list[str]:
    """Return the runs whose work this branch holds and its base lacks."""
    root, names = store.root, []
    # A project may define no workflows.
    with suppress(IsdlcError):
        names = store.names()
    if not names or not git.in_repository(root):
        return []
    if not remotes.copies_of(root, base):
        own = store.last_run()
        base = remotes.likely_base(root, store.branch, own.base if own else "")
    fork = remotes.fork_from(root, base)
    if not fork:
        return []
    homes = [os.path.dirname(home) or "." for home in store.definition.homes]
    changed = _paths(root, "diff", "--name-only", "--relative", "--no-renames", fork, "--", *homes)
    tracked = _paths(root, "ls-files", "--", *homes)
    # A record that is not in git counts by its branch: this one, or one that this builds on.
    flags = ("--format=%(refname:lstrip=2)", "--merged=HEAD", f"--no-merged={fork}")
    branches = git.run(root, "for-each-ref", *flags, "refs/heads").split()
    held = {run.name for run in store.records() if run.branch in branches}
    found = []
    for name in names:
        path = store.record_path(name)
        if path in changed or (name in held and path not in tracked):
            found.append(name)
    return found


def _runs_to_judge(store: Store, base: str) -> list[Run]:
    """Return the runs whose work is on this branch. Its own run comes last."""
    if store.is_kept_by_upstream:
        return []
    runs = {name: store.record(name) for name in unmerged_names(store, base)}
    if own := store.last_run():
        is_unmerged = runs.pop(own.name, None)
        if is_unmerged or not own.is_cancelled:
            runs[own.name] = own
    return list(filter(None, runs.values()))


def _paths(root: str, command: str, *arguments: str) -> set[str]:
    return set(git.run(root, "--literal-pathspecs", command, "-z", *arguments).split("\0"))


def _judge_commit(store: Store, run: Run) -> list[Finding]:
    """Report how the code that was just judged differs from the commit that will be pushed."""
    checkout, findings = gates.checkout_of(store, run), []
    code = checkout.uncommitted()
    uncommitted, left_out = sorted(code.files), code.left_out
    if checkout.is_away:
        # Only the checkout that did the work knows which untracked files are no part of it.
        uncommitted, left_out = uncommitted + left_out, []
    if uncommitted:
        evidence = f"the gates judged work that is not committed: {join_truncated(uncommitted, 10)}"
        findings.append(Finding("commit", "commit", False, evidence))
    if left_out:
        evidence = f"untracked files were present but not counted: {join_truncated(left_out, 10)}"
        findings.append(Finding("commit", "commit", True, evidence, is_warning=True))
    return findings


def _documents(store: Store, run: Run, suffix: str) -> dict[str, str]:
    """Return the documents of a run that git ignores, such as its plan and review, by title."""
    door, phases, documents = Door(store.root), gates.phases_of(store, run), {}
    for key in run.completed if store.is_local(run.name) else ():
        for path in phases[key].artifacts:
            title = os.path.basename(path).removesuffix(".md").replace("-", " ").capitalize()
            try:
                lines = door.read(path, Origin.OWN).strip().splitlines()
            except IsdlcError as error:
                lines = [f"Left out: {_inline(error.cause)}."]
            # In a quote, its headings, fences and comments end where it does.
            documents[title + suffix] = "\n".join(f"> {line}".rstrip() for line in lines)
    return documents


def _unmet_lines(findings: list[Finding]) -> list[str]:
    """Return one line for each cause of an unmet gate, with the phases that share it."""
    phases_by_cause: dict[str, list[str]] = {}
    for finding in gates.unmet(findings):
        phases_by_cause.setdefault(finding.evidence, []).append(finding.phase)
    return [f"{', '.join(phases)}: {cause}" for cause, phases in phases_by_cause.items()]


def _describe(store: Store, run: Run, findings: list[Finding]) -> list[str]:
    """Return Markdown paragraphs: what a reviewer should know, each gate, and the decisions."""
    notes = [f"- ✗ {_inline(line)}" for line in _unmet_lines(findings)]
    cells: dict[str, list[str]] = {}
    for finding in findings:
        mark = "✓" if finding.holds else "✗"
        if finding.is_warning:
            mark = "⚠"
            notes.append(f"- ⚠ {_inline(f'{finding.phase}: {finding.evidence}')}")
        if finding.gate != gates.PHASE:
            cells.setdefault(finding.phase, []).append(f"{mark} {_inline(finding.evidence)}")
    table, decisions = ["| Phase | Outcome | Gates |", "|---|---|---|"], []
    for key in run.phases:
        table.append(
            f"| {_inline(key)} | {_outcome(run, key)} | {'<br>'.join(cells.get(key, []))} |"
        )
    for event in run.events:
        if said := _DECISIONS.get(event.kind, "").format(phase=event.phase, to=event.to):
            decisions.append(_inline(f"- {said}: {event.reason}".removesuffix(": ")))
    title = f"The {_inline(run.type)} workflow '{_inline(run.name)}'"
    if not store.is_local(run.name):
        title += f", recorded in `{store.record_path(run.name)}`"
    return [f"{title}:", "\n".join(notes), "\n".join(table), "\n".join(decisions)]


def _outcome(run: Run, phase: str) -> str:
    outcome = run.outcomes.get(phase)
    if not outcome and phase != run.phase:
        return "not reached"
    if not outcome:
        return "cancelled" if run.is_cancelled else "in progress"
    if outcome.kind == EventKind.PASSED and (attempt := run.passing_attempt(phase)) > 1:
        return f"passed at attempt {attempt}"
    return outcome.kind


def _inline(text: str) -> str:
    """Escape text so that it can neither end a table cell nor open an HTML tag or comment."""
    pieces = re.split(r"(`[^`]+`)", clip(one_line(text), _MAX_CELL))
    pieces[::2] = [piece.replace("<", "&lt;") for piece in pieces[::2]]
    return "".join(pieces).replace("|", "\\|")
