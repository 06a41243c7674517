"""Finds the workflows whose work is on a branch, and describes them for its pull request."""

import os
import re
from collections.abc import Callable

from isdlc_cache.base import git
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.text import clip, join_truncated, one_line
from isdlc_cache.context.door import Door, Origin
from isdlc_cache.work.closing import Judgement
from isdlc_cache.work.pull_request import remotes
from isdlc_cache.work.workflow import changes, engine, gates, local_runs
from isdlc_cache.work.workflow.engine import Event, Run
from isdlc_cache.work.workflow.gates import Finding
from isdlc_cache.work.workflow.store import Store

_MAX_CELL = 400
# Stands in for the phase and the gate in findings about the commit itself.
_COMMIT = "commit"


def judge(store: Store, runner_for: Callable[[Run], gates.Runner | None], base: str) -> Judgement:
    """Judge every workflow whose work the branch holds. Gates that cannot be read are unmet."""
    try:
        names = _find_names(store, base)
    except IsdlcError as error:
        return Judgement({"Workflow": "**Its gates could not be judged.**"}, [str(error)])
    if not names:
        return Judgement()
    in_git = git.in_repository(store.root)
    judgement = Judgement(commit=(in_git and git.resolve(store.root, "HEAD")) or "")
    documents: dict[str, str] = {}
    paragraphs, is_alone = [], len(names) == 1
    for name in names:
        try:
            run = _run_named(store, name)
            findings = gates.judge_whole(store, run, runner_for(run))
            if in_git and name == names[-1]:
                findings += _judge_commit(store, run)
        except IsdlcError as error:
            paragraphs.append(f"**The gates in `{store.record_path(name)}` could not be judged.**")
            judgement.unmet.append(str(error))
            continue
        paragraphs.append(_describe(store, run, findings, is_alone=is_alone))
        documents |= _documents(store, run, is_alone=is_alone)
        label = "" if is_alone and not run.is_cancelled else f"'{name}', "
        judgement.unmet += [label + line for line in _unmet_lines(findings)]
        judgement.subject, judgement.base = run.description, run.base
    if not is_alone:
        verdict = "**Not every gate holds.**" if judgement.unmet else "Every gate holds."
        paragraphs.insert(0, f"This branch holds the work of {len(names)} workflows. {verdict}")
    judgement.sections = {"Workflow": "\n\n".join(paragraphs), **documents}
    return judgement


def _judge_commit(store: Store, run: Run) -> list[Finding]:
    """Report how the code that was just judged differs from the commit that will be pushed."""
    uncommitted, left_out = changes.uncommitted(store, run), changes.left_out(store, run)
    if not store.has_worked_on(run):
        # Only the checkout that did the work knows which untracked files are no part of it.
        uncommitted, left_out = [*uncommitted, *left_out], []
    findings = []
    if uncommitted:
        evidence = f"the gates judged work that is not committed: {join_truncated(uncommitted, 10)}"
        findings.append(Finding(_COMMIT, _COMMIT, False, evidence))
    if left_out:
        evidence = f"untracked files were present but not counted: {join_truncated(left_out, 10)}"
        findings.append(Finding(_COMMIT, _COMMIT, True, evidence, is_warning=True))
    return findings


def _documents(store: Store, run: Run, *, is_alone: bool) -> dict[str, str]:
    """Return the documents of a run that git ignores, such as its plan and review, by title."""
    folder = store.definition.folder(run.name)
    if not local_runs.is_local(store.root, folder):
        return {}
    door, documents = Door(store.root), {}
    for key in run.completed:
        for path in gates.phase_of(store, run, key).artifacts:
            name = path.removeprefix(f"{folder}/").removesuffix(".md").replace("-", " ")
            title = name.capitalize() if is_alone else f"{name.capitalize()} of '{run.name}'"
            try:
                documents[title] = _quoted(door.read(path, Origin.OWN))
            except IsdlcError as error:
                documents[title] = f"Left out: {_inline(error.cause)}."
    return documents


def _quoted(text: str) -> str:
    """Quote a document, so that its headings, fences and comments end where it does."""
    return "\n".join(f"> {line}".rstrip() for line in text.strip().splitlines())


def _find_names(store: Store, base: str) -> list[str]:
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
        return unmerged_names(store, base)
    return [*(name for name in unmerged_names(store, base) if name != own.name), own.name]


def _run_named(store: Store, name: str) -> Run:
    """Return a run from its record, or from the state if the record is missing."""
    latest = store.run_of_branch()
    run = latest if latest and latest.name == name else store.record(name)
    if not run:
        raise IsdlcError("missing", path=store.record_path(name), remedy="Restore it from git.")
    return run


def unmerged_names(store: Store, base: str = "") -> list[str]:
    """Return the runs whose work this branch holds and its base lacks."""
    try:
        names = store.names()
    except IsdlcError:
        # This project defines no workflows.
        return []
    if not names or not git.in_repository(store.root):
        return []
    root, here = store.root, store.records_of_branch()
    if not remotes.copies_of(root, base):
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


def _unmet_lines(findings: list[Finding]) -> list[str]:
    """Return one line for each cause of an unmet gate, with the phases that share it."""
    phases_by_cause: dict[str, list[str]] = {}
    for finding in gates.unmet(findings):
        phases_by_cause.setdefault(finding.evidence, []).append(finding.phase)
    return [f"{', '.join(phases)}: {cause}" for cause, phases in phases_by_cause.items()]


def _describe(store: Store, run: Run, findings: list[Finding], *, is_alone: bool) -> str:
    """Return Markdown with the verdict, each phase's gates, and the decisions that were made."""
    verdict = "Every gate holds." if is_alone else "Its own gates hold."
    if unmet := _unmet_lines(findings):
        verdict = "\n".join(["**Not every gate holds:**", *(f"- {_inline(u)}" for u in unmet)])
    warnings = [f"- ⚠ {_inline(f'{f.phase}: {f.evidence}')}" for f in gates.warnings(findings)]
    table = ["| Phase | Outcome | Gates |", "|---|---|---|"]
    for phase in run.phases:
        own = [f for f in findings if f.phase == phase and f.gate != gates.PHASE]
        shown = [f"{_mark(f)} {_inline(f.evidence)}" for f in own]
        table.append(f"| {_inline(phase)} | {_outcome(run, phase)} | {'<br>'.join(shown)} |")
    decisions = [f"- {_inline(said)}" for event in run.events if (said := _decision(event))]
    where = f", recorded in `{store.record_path(run.name)}`"
    if local_runs.is_local(store.root, store.definition.folder(run.name)):
        where = ""
    paragraphs = [
        f"The {_inline(run.type)} workflow '{_inline(run.name)}'{where}.",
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
