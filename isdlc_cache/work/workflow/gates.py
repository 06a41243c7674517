"""Judges gates. Commands run only with a `GateShell`; otherwise the record answers for them.

To add a gate, write a function like `_judge_approval` and list it in `GATES`.
"""

import hashlib
import os
import shlex
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from isdlc_cache.base import config, files
from isdlc_cache.base.errors import IsdlcError, suggest
from isdlc_cache.base.text import clip, join_truncated
from isdlc_cache.work.workflow import changes
from isdlc_cache.work.workflow.changes import Checkout, CodeComparison
from isdlc_cache.work.workflow.definition import RECORD, Phase
from isdlc_cache.work.workflow.engine import Event, EventKind, Finding, Run
from isdlc_cache.work.workflow.gate_commands import CommandResult, GateCommand, GateShell
from isdlc_cache.work.workflow.store import Store

# The gates of findings that other modules act on.
ARTIFACT, APPROVAL, REVIEW, REWORK, ATTEMPTS = (
    "artifact",
    "approval",
    "review",
    "rework",
    "attempts",
)
PHASE = "phase"

PASS_LINE = "Verdict: pass"
# Only a subagent's prompt asks for this line.
SUBAGENT_LINE = "Reviewer: subagent"

_UNCHANGED = (changes.SAME, changes.MERGED)


class Trial(NamedTuple):
    """What a gate is judged with."""

    store: Store
    run: Run
    shell: GateShell | None
    checkout: Checkout
    # False for a status, which a hook may ask for: git can be slow to go through the files.
    reads_code: bool


class Gate(NamedTuple):
    # What `workflow next` says that it checks.
    requirement: str
    judge: Callable[[Trial, Phase], list[Finding]]


def phases_of(store: Store, run: Run) -> dict[str, Phase]:
    return store.definition.phases(run, GATES)


def checkout_of(store: Store, run: Run) -> Checkout:
    return Checkout(store, run, phases_of(store, run).values())


def judge_step(store: Store, run: Run, shell: GateShell | None = None) -> list[Finding]:
    """Judge the current phase, and report what no longer holds of the earlier ones."""
    phases = phases_of(store, run)
    trial = Trial(store, run, shell, Checkout(store, run, phases.values()), shell is not None)
    # This phase goes first, as its commands may change any file.
    own = _judge_phase(trial, phases[run.phase]) + _judge_rework(trial, phases[run.phase])
    earlier = []
    for key in run.ended_as(EventKind.PASSED):
        if key in run.before(run.phase):
            earlier += unmet(_judge_phase(trial._replace(shell=None), phases[key]))
    if is_out_of_attempts(store, run):
        evidence = f"the gate has failed {len(run.failures)} times"
        remedy = "The user can allow more attempts with `isdlc workflow approve`."
        own.append(Finding(run.phase, ATTEMPTS, False, evidence, remedy))
    return earlier + own


def judge_whole(store: Store, run: Run, shell: GateShell | None = None) -> list[Finding]:
    """Judge every phase by today's files. Approvals and skips come from the record."""
    phases = phases_of(store, run)
    trial = Trial(store, run, shell, Checkout(store, run, phases.values()), reads_code=True)
    # Commands from before implementation are not run again: they judged earlier code.
    first_tested = next((key for key in phases if phases[key].runs_tests), run.phases[0])
    findings = []
    for key, phase in phases.items():
        is_settled = key in run.before(first_tested) and key in run.outcomes
        findings += _judge_outcome(trial._replace(shell=None) if is_settled else trial, phase)
    written = run.is_finished and store.record_as_written(run.name)
    if written and written.is_behind(run):
        evidence = f"{store.record_path(run.name)} lacks the last steps"
        remedy = "`isdlc workflow advance` writes them again; then commit it."
        findings.append(Finding(run.phases[-1], "record", False, evidence, remedy))
    return findings


def unmet(findings: list[Finding]) -> list[Finding]:
    return [finding for finding in findings if not finding.holds]


def is_out_of_attempts(store: Store, run: Run) -> bool:
    return len(run.failures) >= store.definition.max_attempts


def approvable(findings: list[Finding]) -> Finding | None:
    """Return the one unmet gate that `approve` would grant. `status` shows the same one."""
    unwritten = {finding.phase for finding in unmet(findings) if finding.gate == ARTIFACT}
    for gate in (ATTEMPTS, APPROVAL, REVIEW, REWORK):
        for finding in unmet(findings):
            if finding.gate == gate and (gate == ATTEMPTS or finding.phase not in unwritten):
                return finding
    return None


def waiting_for_user(store: Store, run: Run, findings: list[Finding]) -> Finding | None:
    """Return what to approve if it is the user's turn, and not the model's to do the work first."""
    finding = approvable(findings)
    if not finding or finding.gate not in (APPROVAL, ATTEMPTS):
        return None
    is_work_due = run.rework or not phases_of(store, run)[run.phase].artifacts
    if finding.gate == APPROVAL and finding.phase == run.phase and is_work_due:
        return None
    return finding


def code_under_review(store: Store, run: Run, review: str) -> Event | None:
    """Return the event from which a review judges the code: the last pass of the tests.

    If only the review was reopened after that, it is the reopening.
    """
    phases = phases_of(store, run)
    tested = [key for key in run.before(review) if phases[key].runs_tests]
    if tested and tested[-1] in run.completed:
        passed = run.outcomes[tested[-1]]
        for event in reversed(run.events):
            if event is passed or (event.kind == EventKind.SENT_BACK and event.to == review):
                return event
    return None


def resume_hint(store: Store, run: Run) -> str:
    """Say how to go on with an unfinished run, which another checkout may have started."""
    # A damaged state must not stop a record from being judged.
    with suppress(IsdlcError):
        if store.run_in_progress and store.run_in_progress.name == run.name:
            return "Go on with `isdlc workflow next`."
    words = shlex.join([run.type, run.name, "--name", run.name])
    return f"Take it up with `isdlc workflow start {words}`."


def fingerprints(root: str, paths: list[str]) -> dict[str, str]:
    """Return a hash of each artifact that is written."""
    found = {}
    for path in paths:
        with suppress(IsdlcError):
            digest = hashlib.sha256()
            for name, content in _read_artifact(root, path).items():
                digest.update(os.fsencode(name) + b"\0" + hashlib.sha256(content).digest())
            found[path] = digest.hexdigest()[:32]
    return found


def _read_artifact(root: str, path: str) -> dict[str, bytes]:
    """Read a file, or a folder's files by name, without what differs between machines."""
    whole = Path(files.find_file(root, path.rstrip("/")))
    if not whole.exists():
        raise IsdlcError("missing", remedy="Write it.")
    members = {"": whole}
    if whole.is_dir():
        members = {file.relative_to(whole).as_posix(): file for file in whole.rglob("*")}
    contents = {}
    for name, file in sorted(members.items()):
        if "/." not in f"/{name}" and file.name != RECORD and not file.is_dir():
            files.require_inside(file, root)
            data = files.read_bytes(file, 50_000_000)
            try:
                contents[name] = files.decode(data).encode()
            except files.NotText:
                contents[name] = data.replace(b"\r\n", b"\n")
    if not b"".join(contents.values()).strip():
        raise IsdlcError("empty", remedy="Write it.")
    return contents


def _judge_outcome(trial: Trial, phase: Phase) -> list[Finding]:
    """Say how a phase ended, and judge its gates if it has been worked on."""
    run, key = trial.run, phase.key
    outcome = run.outcomes.get(key)
    if not outcome and run.is_cancelled:
        return [Finding(key, PHASE, False, "the workflow was cancelled before it ended")]
    if not outcome and key != run.phase:
        return [Finding(key, PHASE, False, "not reached")]
    if not outcome:
        ending = Finding(key, PHASE, False, "not passed yet", resume_hint(trial.store, run))
        return [ending, *_judge_phase(trial, phase)]
    if outcome.kind == EventKind.SKIPPED:
        return [Finding(key, PHASE, True, f"skipped: {outcome.reason}")]
    if outcome.kind == EventKind.UNCHECKED:
        tests = _judge_tests(trial, phase) if trial.shell and phase.runs_tests else []
        return [Finding(key, PHASE, True, "marked as done before gates were recorded"), *tests]
    return [Finding(key, PHASE, True, f"passed at {outcome.at}"), *_judge_phase(trial, phase)]


def _judge_phase(trial: Trial, phase: Phase) -> list[Finding]:
    # The phase's own commands go first, so that the other gates judge whatever they write.
    findings = _judge_commands(trial, phase)
    findings += [_judge_artifact(trial, phase, path) for path in phase.artifacts]
    for key in phase.gates:
        findings += GATES[key].judge(trial, phase)
    return findings


def _judge_artifact(trial: Trial, phase: Phase, path: str) -> Finding:
    finding = Finding(phase.key, ARTIFACT, False, "", "Do this phase again.", path)
    try:
        _read_artifact(trial.store.root, path)
    except IsdlcError as error:
        return finding._replace(evidence=f"{path}: {error.cause}", remedy=error.remedy)
    if phase.key not in trial.run.outcomes:
        present = fingerprints(trial.store.root, [path])[path]
        for event in trial.run.events:
            if event.artifacts.get(path) != present:
                continue
            if event.kind == EventKind.SENT_BACK and event.phase == phase.key:
                return finding._replace(evidence=f"{path}: unchanged since it sent the work back")
            if phase.is_review and event.kind != EventKind.APPROVED:
                return finding._replace(evidence=f"{path}: written before this code was tested")
    return Finding(phase.key, ARTIFACT, True, f"{path}: written", subject=path)


def _judge_commands(trial: Trial, phase: Phase) -> list[Finding]:
    if not phase.commands:
        return []
    if not trial.shell:
        return _recall(trial.run, phase, "command")
    commands = [GateCommand(text, f"`{text}`") for text in phase.commands]
    results = trial.shell.run(trial.checkout, commands, are_tests=False)
    return [_of_result(phase, "command", *pair) for pair in zip(commands, results, strict=True)]


def _judge_tests(trial: Trial, phase: Phase) -> list[Finding]:
    if not trial.shell:
        return _recall(trial.run, phase, "tests", "check")
    commands = trial.shell.stored_commands()
    results = trial.shell.run(trial.checkout, commands, are_tests=True)
    tests, *checks = (_of_result(phase, "check", *p) for p in zip(commands, results, strict=True))
    tests = tests._replace(gate="tests", subject="")
    if tests.holds and (sign := results[0].sign_of_no_tests):
        remedy = (
            "Add a test that it runs. If the command is the wrong one, the user can correct it"
            " with `isdlc config set workflow.test_command 'COMMAND'`."
        )
        tests = Finding(
            phase.key, "tests", False, f"{commands[0].name} ran no test ({sign})", remedy
        )
    return [tests, *checks, *_doubts_about_tests(trial.store, trial.shell, phase)]


def _judge_reproduction(trial: Trial, phase: Phase) -> list[Finding]:
    """Require that the tests fail, with files changed since the start."""
    if not trial.shell or phase.key != trial.run.phase:
        return _recall_reproduction(trial, phase)
    command = trial.shell.stored_commands()[0]
    (result,) = trial.shell.run(trial.checkout, [command], are_tests=True)
    changed = join_truncated(list(trial.checkout.since_start(trial.shell.code).files), 10)
    remedy = (
        "Add a test that fails because of the bug, and do not fix the bug yet."
        " If no test can show it, the user can run `isdlc workflow skip --reason TEXT`."
    )
    holds = False
    if result.status is None:
        evidence, remedy = result.evidence, result.remedy
    elif result.sign_of_no_tests:
        evidence = f"{command.name} ran no test ({result.sign_of_no_tests})"
    elif result.status == 0:
        evidence = f"{result.evidence}, so no test shows the bug"
    elif not changed:
        evidence = f"{result.evidence}, but no file has changed since the start"
    else:
        evidence = f"before the fix, {result.evidence} with changes to {changed}"
        holds, remedy = True, ""
    finding = Finding(phase.key, "reproduction", holds, evidence, remedy)
    return [finding, *_doubts_about_tests(trial.store, trial.shell, phase)]


def _recall_reproduction(trial: Trial, phase: Phase) -> list[Finding]:
    """Return the failing run from the record. At the end, say if its files have changed since."""
    finding = _recall(trial.run, phase, "reproduction")[0]
    passed = trial.run.outcomes.get(phase.key)
    if trial.run.is_finished and passed and passed.code:
        comparison = trial.checkout.changed_later(passed.code)
        if comparison.result != changes.SAME:
            evidence = f"{finding.evidence}; {_with_paths('they changed later', comparison)}"
            return [finding._replace(evidence=evidence, is_warning=True)]
    return [finding]


def _doubts_about_tests(store: Store, shell: GateShell, phase: Phase) -> list[Finding]:
    """Return the reasons why the tests' result cannot count."""
    findings = []
    if shell.changed_by_tests:
        evidence = f"the code changed while the tests ran: {join_truncated(shell.changed_by_tests)}"
        remedy = (
            "Run them again. If a command writes those files, have git ignore them,"
            " or store a command that only checks."
        )
        findings.append(Finding(phase.key, "code", False, evidence, remedy))
    for key in store.definition.unknown_settings:
        evidence, remedy = f"unknown setting '{key}' may be a check", suggest(key, config.SETTINGS)
        findings.append(Finding(phase.key, "setting", False, evidence, remedy, key))
    return findings


def _judge_review(trial: Trial, phase: Phase) -> list[Finding]:
    """Require a verdict to pass, and that the code is still what the reviewer saw."""
    findings, has_passed = [], phase.key in trial.run.outcomes
    # A report that is not written has its own finding.
    with suppress(IsdlcError):
        findings += _judge_report(trial, phase) if phase.artifacts else []
    if not trial.reads_code:
        return findings + _unmet_last_time(trial.run, phase, REVIEW if has_passed else "code")
    if has_passed:
        return [*findings, _judge_reviewed_code(trial, phase)]
    since = code_under_review(trial.store, trial.run, phase.key)
    if since and not phase.runs_tests and not (since.kind == EventKind.PASSED and since.code):
        # Nothing on record shows that this code has passed the tests.
        findings += _judge_tests(trial, phase)
    comparison = _compare(trial, since)
    if comparison and comparison.result not in _UNCHANGED:
        evidence = _with_paths("the code changed during the review", comparison)
        remedy = (
            "Undo that, or go back to the tests with"
            " `isdlc workflow advance --back --reason 'The code changed'`."
        )
        findings.append(Finding(phase.key, "code", False, evidence, remedy))
    return findings


def _judge_report(trial: Trial, phase: Phase) -> list[Finding]:
    """Judge a review's verdict, and say who gave it."""
    root, lines = trial.store.root, []
    for path in phase.artifacts:
        report = b"\n".join(_read_artifact(root, path).values()).decode(errors="replace")
        report = report.lower().replace("**", "").replace("__", "")
        lines += [" ".join(line.split()) for line in report.splitlines()]
    verdicts = [line for line in lines if "verdict:" in line]
    if verdicts == [PASS_LINE.lower()]:
        reviewer = Finding(
            phase.key, "reviewer", True, "a fresh subagent reviewed it"
        )
        if SUBAGENT_LINE.lower() not in lines:
            evidence = "the author reviewed it: the report names no other reviewer"
            reviewer = reviewer._replace(evidence=evidence, is_warning=True)
        return [Finding(phase.key, "verdict", True, "the review's verdict is to pass"), reviewer]
    where, passed = ", ".join(phase.artifacts), trial.run.outcomes.get(phase.key)
    says_pass = all(PASS_LINE.lower() in line for line in verdicts)
    # A recorded pass stands while its report is as it was. Some records lack the report's hash.
    if passed and (not _changed_artifacts(trial, phase, passed) if passed.artifacts else says_pass):
        evidence = f"{where} passed without the line `{PASS_LINE}` (from the record)"
        return [Finding(phase.key, "verdict", True, evidence, is_warning=True)]
    evidence = f"{where} has {len(verdicts) or 'no'} verdict lines"
    if len(verdicts) == 1:
        evidence = f"the review says '{clip(verdicts[0], 80)}'"
    remedy = (
        f"It passes only with one verdict line, `{PASS_LINE}`. If a finding blocks, send the work"
        " back with `isdlc workflow advance --back --reason 'FINDING'`."
    )
    return [Finding(phase.key, "verdict", False, evidence, remedy)]


def _judge_reviewed_code(trial: Trial, phase: Phase) -> Finding:
    run, holding = trial.run, Finding(phase.key, REVIEW, True, "the code is as it was reviewed")
    comparison = _compare(trial, run.outcomes[phase.key])
    if not comparison:
        evidence = "the reviewed code is not on record, so a later change would go unnoticed"
        return holding._replace(evidence=evidence, is_warning=True)
    if comparison.result == changes.SAME:
        return holding
    if comparison.result == changes.MERGED:
        return holding._replace(evidence="the base branch has this review and its work")
    accepted = _compare(trial, run.latest(EventKind.ACCEPTED).get(phase.key))
    if accepted and accepted.result in _UNCHANGED:
        evidence = "the code changed after the review, and the user accepted that"
        return holding._replace(evidence=evidence, is_warning=True)
    back = f"advance --back {shlex.quote(phase.key)} --reason 'The code changed'"
    remedy = (
        f"Remove or ignore what is no part of the work. Otherwise `isdlc workflow {back}` repeats"
        f" the review, or the user can accept the code with `{_approve_command(run)}`."
    )
    if comparison.result == changes.UNKNOWN:
        remedy = "Run `git fetch --unshallow`; in GitHub Actions, check out with `fetch-depth: 0`."
    evidence = _with_paths("the code changed after the review", comparison)
    return Finding(phase.key, REVIEW, False, evidence, remedy)


def _judge_approval(trial: Trial, phase: Phase) -> list[Finding]:
    remedy = f"`{_approve_command(trial.run)}` records the user's yes."
    approval = trial.run.latest(EventKind.APPROVED).get(phase.key)
    if not approval:
        return [Finding(phase.key, APPROVAL, False, "the user has not approved it", remedy)]
    if changed := _changed_artifacts(trial, phase, approval):
        evidence = f"{', '.join(changed)} changed after the user approved it"
        return [Finding(phase.key, APPROVAL, False, evidence, remedy)]
    return [Finding(phase.key, APPROVAL, True, f"approved at {approval.at}")]


def _judge_rework(trial: Trial, phase: Phase) -> list[Finding]:
    """Report the phase if the work was sent back to it and nothing has changed since."""
    sent = trial.run.sent_back_to(phase.key)
    if not sent or phase.key in trial.run.latest(EventKind.APPROVED, EventKind.ACCEPTED):
        return []
    if _changed_artifacts(trial, phase, sent) or not (sent.code or phase.artifacts):
        return []
    if sent.code and not trial.reads_code:
        return _unmet_last_time(trial.run, phase, REWORK)
    if (comparison := _compare(trial, sent)) and comparison.result != changes.SAME:
        return []
    what = "the code" if sent.code else ", ".join(phase.artifacts)
    evidence = f"{what}: unchanged since {sent.phase} sent the work back"
    remedy = "Make the change. If none is needed, the user can run `isdlc workflow approve`."
    return [Finding(phase.key, REWORK, False, evidence, remedy)]


def _recall(run: Run, phase: Phase, *gates: str) -> list[Finding]:
    """Return what the record says of the commands of these gates, without running them."""
    outcome = run.outcomes.get(phase.key)
    if not outcome:
        waiting = Finding(
            phase.key, gates[0], False, "not run yet", "`isdlc workflow check` runs it."
        )
        return _unmet_last_time(run, phase, *gates) or [waiting]
    findings = _recorded(outcome, phase, gates, "{} (from the record)")
    return findings or [Finding(phase.key, gates[0], True, "it was no gate when the phase passed")]


def _unmet_last_time(run: Run, phase: Phase, *gates: str) -> list[Finding]:
    events = [event for event in run.events if event.kind != EventKind.MORE_ATTEMPTS]
    if not events or events[-1].kind != EventKind.FAILED:
        return []
    return _recorded(events[-1], phase, gates, "at the last attempt, {}")


def _recorded(event: Event, phase: Phase, gates: tuple[str, ...], form: str) -> list[Finding]:
    findings, holds = [], event.kind != EventKind.FAILED
    for label, evidence in event.gates.items():
        gate, _, subject = label.partition(" ")
        if gate in gates:
            findings.append(Finding(phase.key, gate, holds, form.format(evidence), subject=subject))
    return findings


def _of_result(phase: Phase, gate: str, command: GateCommand, result: CommandResult) -> Finding:
    subject = command.name.removeprefix("`").removesuffix("`")
    return Finding(phase.key, gate, result.status == 0, result.evidence, result.remedy, subject)


def _changed_artifacts(trial: Trial, phase: Phase, event: Event) -> list[str]:
    present = fingerprints(trial.store.root, phase.artifacts)
    return [path for path in phase.artifacts if event.artifacts.get(path) != present.get(path)]


def _compare(trial: Trial, event: Event | None) -> CodeComparison | None:
    return trial.checkout.compare(event.code, event) if event and event.code else None


def _with_paths(evidence: str, comparison: CodeComparison) -> str:
    if comparison.result == changes.UNKNOWN:
        return f"this checkout lacks the history to say whether {evidence}"
    return f"{evidence}: {join_truncated(comparison.paths)}".removesuffix(": ")


def _approve_command(run: Run) -> str:
    name = f" {shlex.quote(run.name)}" if run.is_finished else ""
    return f"isdlc workflow approve{name}"


# By the key that switches each on in iteration-requirements.json.
GATES = {
    "test_iteration": Gate("the project's tests and agreed checks pass", _judge_tests),
    "reproduction": Gate("the tests run and fail, with a test that you wrote", _judge_reproduction),
    "review": Gate("the verdict is to pass, and the code is as it was tested", _judge_review),
    "user_approval": Gate("the user has approved the work", _judge_approval),
}
