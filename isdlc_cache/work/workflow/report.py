"""Finds the workflows whose work is on a branch, and describes them for its pull request."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache

from isdlc_cache.base import git
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.text import clip, join_truncated, one_line
from isdlc_cache.context.door import Door, Origin
from isdlc_cache.work.pull_request import github
from isdlc_cache.work.pull_request.description import MAX_BODY
from isdlc_cache.work.workflow import gates
from isdlc_cache.work.workflow.changes import Checkout
from isdlc_cache.work.workflow.engine import EventKind, GateResult, Run
from isdlc_cache.work.workflow.gate_commands import GateShell
from isdlc_cache.work.workflow.gates import Trial
from isdlc_cache.work.workflow.store import Store

_MAX_CELL = 400
_NO_DECISIONS = (EventKind.PASSED, EventKind.FAILED, EventKind.UNCHECKED)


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


def judge(store: Store, base: str, show: Callable[[bytes], None] | None) -> Judgement:
    """Judge every workflow whose work the branch holds. Gates that cannot be read are unmet.

    The gates' commands run only if there is a `show` for their output.
    """
    judgement, paragraphs = Judgement(), []
    # One shell for each member of a monorepo, so that its tests run once.
    shell_of = cache(lambda member: show and GateShell(member, show))
    try:
        runs = _runs_to_judge(store, base)
        if runs and git.in_repository(store.root):
            judgement.commit = git.resolve(store.root, "HEAD") or ""
        for run in runs:
            trial = Trial(store, run)
            findings = trial.judge_whole(shell_of(store.member_of(run)))
            if judgement.commit and run is runs[-1]:
                findings += _judge_commit(trial.checkout)
            judgement.unmet += [f"'{run.name}', {line}" for line in _unmet_lines(findings)]
            judgement.subject, judgement.base = run.description, run.base
            paragraphs += _describe(store, run, findings)
            if store.is_local(run.name):
                judgement.sections |= _documents(trial)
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
    if not github.copies_of(root, base):
        own = store.last_run()
        base = github.likely_base(root, store.branch, own.base if own else "")
    if not (fork := github.fork_from(root, {base})):
        return []
    homes = [os.path.dirname(home) or "." for home in store.definition.homes]
    changed = _paths(root, "diff", "--name-only", "--relative", "--no-renames", fork, "--", *homes)
    tracked = _paths(root, "ls-files", "--", *homes)
    # A record that is not in git counts by its branch: this one, or one that this builds on.
    flags = ("--format=%(refname:lstrip=2)", "--merged=HEAD", f"--no-merged={fork}")
    branches = git.run(root, "for-each-ref", *flags, "refs/heads").split()
    held = {store.record_path(run.name) for run in store.records() if run.branch in branches}
    return [name for name in names if store.record_path(name) in changed | (held - tracked)]


def _runs_to_judge(store: Store, base: str) -> list[Run]:
    """Return the runs whose work is on this branch. Its own run comes last."""
    if store.is_kept_by_upstream:
        return []
    runs = {name: store.record(name) for name in unmerged_names(store, base)}
    if (own := store.last_run()) and (runs.pop(own.name, None) or not own.is_cancelled):
        runs[own.name] = own
    return list(filter(None, runs.values()))


def _paths(root: str, command: str, *arguments: str) -> set[str]:
    return set(git.run(root, "--literal-pathspecs", command, "-z", *arguments).split("\0"))


def _judge_commit(checkout: Checkout) -> list[GateResult]:
    """Report how the code that was just judged differs from the commit that will be pushed."""
    code, findings = checkout.uncommitted(), []
    uncommitted, left_out = sorted(code.files), code.left_out
    if checkout.is_away:
        # Only the checkout that did the work knows which untracked files are no part of it.
        uncommitted, left_out = uncommitted + left_out, []
    if uncommitted:
        evidence = f"the gates judged work that is not committed: {join_truncated(uncommitted, 10)}"
        findings.append(GateResult("commit", "commit", False, evidence))
    if left_out:
        evidence = f"untracked files were present but not counted: {join_truncated(left_out, 10)}"
        findings.append(GateResult("commit", "commit", True, evidence, is_warning=True))
    return findings


def _documents(trial: Trial) -> dict[str, str]:
    """Return the documents of a run that git ignores, such as its plan and review, by title."""
    door, documents = Door(trial.store.root), {}
    for path in trial.fingerprints(*trial.run.completed):
        title = os.path.basename(path).removesuffix(".md").replace("-", " ").capitalize()
        try:
            lines = clip(door.read(path, Origin.OWN).strip(), MAX_BODY).splitlines()
        except IsdlcError as error:
            lines = [f"Left out: {_inline(error.cause)}."]
        # In a quote, its headings, fences and comments end where it does.
        documents[f"{title} of '{trial.run.name}'"] = "> " + "\n> ".join(lines)
    return documents


def _unmet_lines(findings: list[GateResult]) -> list[str]:
    """Return one line for each cause of an unmet gate, with the phases that share it."""
    phases_by_cause: dict[str, list[str]] = {}
    for finding in gates.unmet(findings):
        phases_by_cause.setdefault(finding.evidence, []).append(finding.phase)
    return [f"{', '.join(phases)}: {cause}" for cause, phases in phases_by_cause.items()]


def _describe(store: Store, run: Run, findings: list[GateResult]) -> list[str]:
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
        shown = "<br>".join(cells.get(key, []))
        table.append(f"| {_inline(key)} | {_outcome(run, key)} | {shown} |")
    for event in run.events:
        if event.kind not in _NO_DECISIONS:
            said = f"{event.phase}: {event.kind} to {event.to}".removesuffix(" to ")
            decisions.append(_inline(f"- {said}: {event.reason}".removesuffix(": ")))
    title = f"The {_inline(run.type)} workflow '{_inline(run.name)}'"
    if not store.is_local(run.name):
        title += f", recorded in `{store.record_path(run.name)}`"
    return [f"{title}:", "\n".join(notes), "\n".join(table), "\n".join(decisions)]


def _outcome(run: Run, phase: str) -> str:
    if phase not in run.outcomes:
        return "unfinished" if phase == run.phase else "not reached"
    failed = sum((event.kind, event.phase) == (EventKind.FAILED, phase) for event in run.events)
    return f"{run.outcomes[phase].kind}, after {failed} failed".removesuffix(", after 0 failed")


def _inline(text: str) -> str:
    """Escape text so that it can neither end a table cell nor open an HTML tag or comment."""
    pieces = re.split(r"(`[^`]+`)", clip(one_line(text), _MAX_CELL))
    pieces[::2] = [piece.replace("<", "&lt;") for piece in pieces[::2]]
    return "".join(pieces).replace("|", "\\|")
