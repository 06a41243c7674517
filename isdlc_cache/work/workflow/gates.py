"""Judges gates. Tests and commands run only with a `Runner`; otherwise the record answers."""

import shlex
from contextlib import suppress
from typing import NamedTuple, Protocol

from isdlc_cache.base.errors import IsdlcError, placed_cause
from isdlc_cache.base.text import clip, join_truncated
from isdlc_cache.work.workflow import artifacts, changes, engine
from isdlc_cache.work.workflow.artifacts import fingerprint, fingerprints
from isdlc_cache.work.workflow.definition import Phase
from isdlc_cache.work.workflow.engine import Event, Run
from isdlc_cache.work.workflow.store import Store

ARTIFACT = "artifact"
TESTS = "tests"
CHECK = "check"
COMMAND = "command"
CODE = "code"
SETTING = "setting"
REPRODUCTION = "reproduction"
VERDICT = "verdict"
REVIEWER = "reviewer"
REVIEW = "review"
REWORK = "rework"
APPROVAL = "approval"
ATTEMPTS = "attempts"
PHASE = "phase"

PASS_LINE = "Verdict: pass"
# Only a subagent's prompt asks for this line.
SUBAGENT_LINE = "Reviewer: subagent"

_UNCHANGED = (changes.SAME, changes.MERGED)


class Finding(NamedTuple):
    """Says whether one gate of one phase holds, with the evidence and any remedy."""

    phase: str
    gate: str
    holds: bool
    evidence: str
    remedy: str = ""
    # The path or command, where a phase can have several gates of this kind.
    subject: str = ""
    # The gate holds, but the evidence names something that a reviewer should know.
    is_warning: bool = False

    @property
    def label(self) -> str:
        return f"{self.gate} {self.subject}".strip()


class Runner(Protocol):
    # The code that the last commands ran on. After `reproduction`, only its new changes.
    code: changes.Code | None

    def tests(self, store: Store, run: Run, phase: str) -> list[Finding]:
        """Run the tests, and the checks that go with them."""

    def reproduction(self, store: Store, run: Run, phase: str) -> list[Finding]:
        """Run the tests, which must fail."""

    def commands(self, store: Store, run: Run, phase: Phase) -> list[Finding]: ...


def phase_of(store: Store, run: Run, key: str) -> Phase:
    return store.definition.phase(run.type, key, run.name)


def judge_step(store: Store, run: Run, runner: Runner | None = None) -> list[Finding]:
    """Judge the current gate, and report earlier artifacts or approvals that no longer hold."""
    phase = phase_of(store, run, run.phase)
    _require_defined(store, run, phase)
    # The commands go first, as they may write or change an artifact.
    ran = _judge_programs(store, run, phase, runner)
    if phase.is_review and runner:
        ran += _judge_code_under_review(store, run, phase, runner)
    elif phase.is_review:
        ran += _recall_code_gate(run, phase.key, CODE)
    findings = []
    for key in run.before(run.phase):
        if run.outcomes[key].kind == engine.PASSED:
            earlier = phase_of(store, run, key)
            findings += unmet(_judge_documents(store, run, earlier))
            if earlier.is_review and runner:
                findings += unmet([_judge_reviewed_code(store, run, earlier)])
            elif earlier.is_review:
                findings += _recall_code_gate(run, key, REVIEW)
    findings += _judge_documents(store, run, phase)
    findings += _judge_rework(store, run, phase, reads_code=runner is not None) + ran
    if engine.is_out_of_attempts(run, store.definition.max_attempts):
        evidence = f"the gate has failed {len(run.failures)} times"
        remedy = "The user can allow more attempts with `isdlc workflow approve`."
        findings.append(Finding(phase.key, ATTEMPTS, False, evidence, remedy))
    return findings


def judge_whole(store: Store, run: Run, runner: Runner | None = None) -> list[Finding]:
    """Judge every phase by today's files. Approvals and skips come from the record."""
    phases = [phase_of(store, run, key) for key in run.phases]
    # Commands from before implementation are not run again: they judged earlier code.
    first_tested = next((phase.key for phase in phases if phase.runs_tests), run.phases[0])
    findings = []
    for phase in phases:
        is_settled = phase.key in run.before(first_tested) and phase.key in run.outcomes
        findings += _judge_phase(store, run, phase, None if is_settled else runner)
    written = store.record_on_disk(run.name) if run.is_finished else None
    if written and written.is_behind(run):
        evidence = f"{store.record_path(run.name)} lacks the last steps"
        remedy = "`isdlc workflow advance` writes them again; then commit it."
        findings.append(Finding(run.phases[-1], "record", False, evidence, remedy))
    return findings


def unmet(findings: list[Finding]) -> list[Finding]:
    return [finding for finding in findings if not finding.holds]


def warnings(findings: list[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.is_warning]


def judge_now(store: Store, run: Run) -> list[Finding]:
    """Judge an open run's current gate, or all of a finished run, and run no command."""
    return judge_step(store, run) if run.is_open else judge_whole(store, run)


def approvable(findings: list[Finding]) -> Finding | None:
    """Return the one unmet gate that `approve` would grant. `status` shows the same one."""
    unwritten = {finding.phase for finding in unmet(findings) if finding.gate == ARTIFACT}
    for gate in (ATTEMPTS, APPROVAL, REVIEW, REWORK):
        for finding in unmet(findings):
            if finding.gate == gate and (gate == ATTEMPTS or finding.phase not in unwritten):
                return finding
    return None


def code_under_review(store: Store, run: Run, review: str) -> Event | None:
    """Return the event from which a review judges the code: the last pass of the tests.

    If only the review was reopened after that, it is the reopening.
    """
    tested = [key for key in run.before(review) if phase_of(store, run, key).runs_tests]
    if not tested or tested[-1] not in run.completed:
        return None
    passed = run.outcomes[tested[-1]]
    for event in reversed(run.events):
        if event is passed or (event.kind == engine.SENT_BACK and event.to == review):
            return event
    return None


def awaiting_approval(store: Store, run: Run) -> Phase | None:
    """Return the first phase reached whose present artifacts the user has not approved."""
    for key in run.phases[: len(run.before(run.phase)) + 1]:
        outcome = run.outcomes.get(key)
        if key == run.phase or (outcome and outcome.kind == engine.PASSED):
            phase = phase_of(store, run, key)
            if phase.needs_approval and not _judge_approval(store, run, phase).holds:
                return phase
    return None


def resume_hint(store: Store, run: Run) -> str:
    """Say how to go on with an unfinished run, which another checkout may have started."""
    # A damaged state must not stop a record from being judged.
    with suppress(IsdlcError):
        if store.run_in_progress and store.run_in_progress.name == run.name:
            return "Go on with `isdlc workflow next`."
    words = shlex.join([run.type, run.name, "--name", run.name])
    return f"Take it up with `isdlc workflow start {words}`."


def _require_defined(store: Store, run: Run, phase: Phase) -> None:
    """Refuse a phase that was renamed in the gate files, and so would pass with no gate."""
    has_gate = phase.artifacts or phase.runs_tests or phase.commands or phase.needs_approval
    if has_gate or phase.reproduces or run.type not in store.definition.types:
        return
    if phase.key not in store.definition.phases_of(run.type):
        cause = f"the phase '{phase.key}' has no gate, and the {run.type} workflow no longer has it"
        command = f"isdlc workflow switch {shlex.quote(run.type)}"
        raise IsdlcError(cause, remedy=f"`{command}` gives the run today's phases.")


def _judge_phase(store: Store, run: Run, phase: Phase, runner: Runner | None) -> list[Finding]:
    outcome = run.outcomes.get(phase.key)
    if not outcome:
        if run.is_cancelled:
            return [Finding(phase.key, PHASE, False, "the workflow was cancelled before it ended")]
        if phase.key != run.phase:
            return [Finding(phase.key, PHASE, False, "not reached")]
        ending = Finding(phase.key, PHASE, False, "not passed yet", resume_hint(store, run))
    elif outcome.kind == engine.SKIPPED:
        return [Finding(phase.key, PHASE, True, f"skipped: {outcome.reason}")]
    elif outcome.kind == engine.UNCHECKED:
        findings = [Finding(phase.key, PHASE, True, "marked as done before gates were recorded")]
        if runner and phase.runs_tests:
            findings += runner.tests(store, run, phase.key)
        return findings
    else:
        ending = Finding(phase.key, PHASE, True, f"passed at {outcome.at}")
    ran = _judge_programs(store, run, phase, runner)
    findings = [ending, *_judge_documents(store, run, phase), *ran]
    if phase.is_review and outcome:
        findings.append(_judge_reviewed_code(store, run, phase))
    return findings


def _judge_documents(store: Store, run: Run, phase: Phase) -> list[Finding]:
    findings = [_judge_artifact(store, run, phase, path) for path in phase.artifacts]
    if phase.is_review and phase.artifacts and not unmet(findings):
        findings += _judge_report(store, run, phase)
    if phase.needs_approval:
        findings.append(_judge_approval(store, run, phase))
    return findings


def _judge_artifact(store: Store, run: Run, phase: Phase, path: str) -> Finding:
    try:
        present = fingerprint(store.root, path)
    except IsdlcError as error:
        return Finding(phase.key, ARTIFACT, False, placed_cause(error), error.remedy, path)
    for event in run.events if phase.key not in run.outcomes else ():
        if (path, present) not in event.artifacts:
            continue
        if event.kind == engine.SENT_BACK and event.phase == phase.key:
            evidence = f"{path}: unchanged since it sent the work back"
            return Finding(phase.key, ARTIFACT, False, evidence, "Do this phase again.", path)
        if phase.is_review and event.kind != engine.APPROVED:
            evidence = f"{path}: written before this code was ready for review"
            return Finding(phase.key, ARTIFACT, False, evidence, "Review the code again.", path)
    return Finding(phase.key, ARTIFACT, True, f"{path}: written", subject=path)


def _judge_report(store: Store, run: Run, phase: Phase) -> list[Finding]:
    """Judge a review's verdict, and say who gave it."""
    report = artifacts.text(store.root, phase.artifacts).replace("**", "").replace("__", "")
    lines = [" ".join(line.lower().split()) for line in report.splitlines()]
    verdicts = [line for line in lines if "verdict:" in line]
    if verdicts == [PASS_LINE.lower()]:
        reviewer = Finding(phase.key, REVIEWER, True, "a subagent with a fresh context reviewed it")
        if SUBAGENT_LINE.lower() not in lines:
            evidence = "the author reviewed it: the report names no other reviewer"
            reviewer = reviewer._replace(evidence=evidence, is_warning=True)
        return [Finding(phase.key, VERDICT, True, "the review's verdict is to pass"), reviewer]
    where = ", ".join(phase.artifacts)
    if passed := run.outcomes.get(phase.key):
        # Earlier releases took other words for a pass. The first of them recorded no report.
        is_same = dict(passed.artifacts) == fingerprints(store.root, phase.artifacts)
        says_pass = all(PASS_LINE.lower() in line for line in verdicts)
        if is_same or (not passed.artifacts and says_pass):
            evidence = f"{where} passed under an earlier release, without the line `{PASS_LINE}`"
            return [Finding(phase.key, VERDICT, True, evidence, is_warning=True)]
    evidence = f"{where} has {len(verdicts) or 'no'} verdict lines"
    if len(verdicts) == 1:
        evidence = f"the review says '{clip(verdicts[0], 80)}'"
    remedy = (
        f"It passes only with one verdict line, `{PASS_LINE}`. If a finding blocks, send the work"
        " back with `isdlc workflow advance --back --reason 'FINDING'`."
    )
    return [Finding(phase.key, VERDICT, False, evidence, remedy)]


def _judge_code_under_review(store: Store, run: Run, phase: Phase, runner: Runner) -> list[Finding]:
    """Require that the reviewer saw the code that passed the tests."""
    since = code_under_review(store, run, phase.key)
    if not since:
        return []
    findings = []
    if not phase.runs_tests and (since.kind != engine.PASSED or not since.code):
        findings += runner.tests(store, run, phase.key)
    if since.code and (comparison := changes.compare(store, run, since)).result not in _UNCHANGED:
        evidence = _with_paths("the code changed during the review", comparison)
        remedy = (
            "Undo that, or go back to the tests with"
            " `isdlc workflow advance --back --reason 'The code changed'`."
        )
        findings.append(Finding(phase.key, CODE, False, evidence, remedy))
    return findings


def _judge_reviewed_code(store: Store, run: Run, phase: Phase) -> Finding:
    """Say whether the branch's changes are still those that passed the review."""
    passed, accepted = run.outcomes[phase.key], run.acceptances.get(phase.key)
    if not passed.code:
        evidence = "the reviewed code is not on record, so a later change would go unnoticed"
        return Finding(phase.key, REVIEW, True, evidence, is_warning=True)
    if accepted and accepted.code and changes.compare(store, run, accepted).result in _UNCHANGED:
        evidence = "the code changed after the review, and the user accepted that"
        return Finding(phase.key, REVIEW, True, evidence, is_warning=True)
    comparison = changes.compare(store, run, passed)
    if comparison.result == changes.SAME:
        return Finding(phase.key, REVIEW, True, "the code is as it was reviewed")
    if comparison.result == changes.MERGED:
        return Finding(phase.key, REVIEW, True, "the base branch has this review and its work")
    evidence = _with_paths("the code changed after the review", comparison)
    back = f"advance --back {shlex.quote(phase.key)} --reason 'The code changed'"
    remedy = (
        f"Remove or ignore what is no part of the work. Otherwise `isdlc workflow {back}` repeats"
        f" the review, or the user can accept the code with `{approve_command(run)}`."
    )
    if comparison.result == changes.UNKNOWN:
        evidence = "this checkout lacks the history to compare the code with what was reviewed"
        remedy = "Run `git fetch --unshallow`; in GitHub Actions, check out with `fetch-depth: 0`."
    return Finding(phase.key, REVIEW, False, evidence, remedy)


def _recall_reproduction(store: Store, run: Run, phase: Phase) -> Finding:
    """Return the failing run from the record, and say whether its files have changed since."""
    finding = _recall(run, phase, REPRODUCTION)
    passed = run.outcomes.get(phase.key)
    if not passed or not passed.files:
        return finding
    comparison = changes.changed_later(store, run, passed)
    if comparison.result == changes.SAME:
        return finding
    later = _with_paths("changed later", comparison)
    if comparison.result == changes.UNKNOWN:
        later = "this checkout lacks the history to say whether they changed later"
    return finding._replace(evidence=f"{finding.evidence}; {later}", is_warning=True)


def _with_paths(evidence: str, comparison: changes.Comparison) -> str:
    return f"{evidence}: {join_truncated(comparison.paths)}" if comparison.paths else evidence


def _judge_rework(store: Store, run: Run, phase: Phase, *, reads_code: bool) -> list[Finding]:
    """Report the phase if the work was sent back to it and nothing has changed since."""
    sent = run.sent_back_to(phase.key)
    if not sent or phase.key in run.approvals or phase.key in run.acceptances:
        return []
    before, present = dict(sent.artifacts), fingerprints(store.root, phase.artifacts)
    if any(path not in before or before[path] != present.get(path) for path in phase.artifacts):
        return []
    if sent.code:
        if not reads_code:
            return _recall_code_gate(run, phase.key, REWORK)
        if changes.compare(store, run, sent).result != changes.SAME:
            return []
        evidence = f"the code is unchanged since {sent.phase} sent the work back"
    elif phase.artifacts:
        evidence = f"{', '.join(phase.artifacts)}: unchanged since {sent.phase} sent the work back"
    else:
        return []
    remedy = "Make the change. If none is needed, the user can run `isdlc workflow approve`."
    return [Finding(phase.key, REWORK, False, evidence, remedy)]


def _recall_code_gate(run: Run, phase: str, gate: str) -> list[Finding]:
    """Report a gate that failed at the last attempt. Hooks must not have git read the code."""
    events = [event for event in run.events if event.kind != engine.MORE_ATTEMPTS]
    has_failed = events and events[-1].kind == engine.FAILED
    evidence = dict(events[-1].gates).get(gate) if has_failed else None
    return [Finding(phase, gate, False, f"at the last attempt, {evidence}")] if evidence else []


def approve_command(run: Run) -> str:
    name = f" {shlex.quote(run.name)}" if run.is_finished else ""
    return f"isdlc workflow approve{name}"


def _judge_approval(store: Store, run: Run, phase: Phase) -> Finding:
    remedy = f"`{approve_command(run)}` records the user's yes."
    approval = run.approvals.get(phase.key)
    if not approval:
        return Finding(phase.key, APPROVAL, False, "the user has not approved it", remedy)
    approved, present = dict(approval.artifacts), fingerprints(store.root, phase.artifacts)
    changed = [path for path in phase.artifacts if approved.get(path) != present.get(path)]
    if changed:
        evidence = f"{', '.join(changed)} changed after the user approved it"
        return Finding(phase.key, APPROVAL, False, evidence, remedy)
    return Finding(phase.key, APPROVAL, True, f"approved at {approval.at}")


def _judge_programs(store: Store, run: Run, phase: Phase, runner: Runner | None) -> list[Finding]:
    # The phase's own commands go first, so that the tests judge whatever they write.
    if runner:
        findings = runner.commands(store, run, phase)
    else:
        findings = [_recall(run, phase, COMMAND, command) for command in phase.commands]
    if phase.runs_tests:
        findings += runner.tests(store, run, phase.key) if runner else _recall_tests(run, phase)
    if phase.reproduces and runner and phase.key == run.phase:
        findings += runner.reproduction(store, run, phase.key)
    elif phase.reproduces:
        findings.append(_recall_reproduction(store, run, phase))
    return findings


def _recall_tests(run: Run, phase: Phase) -> list[Finding]:
    findings = [_recall(run, phase, TESTS)]
    last = run.outcomes.get(phase.key) or next(reversed(run.failures), None)
    for label, _ in last.gates if last else ():
        gate, _, command = label.partition(" ")
        if gate == CHECK:
            findings.append(_recall(run, phase, CHECK, command))
    return findings


def _recall(run: Run, phase: Phase, gate: str, subject: str = "") -> Finding:
    """Return a test's or command's result from the record, without running it."""
    finding = Finding(phase.key, gate, False, "", "`isdlc workflow check` runs it.", subject)
    outcome = run.outcomes.get(phase.key)
    if outcome:
        evidence = dict(outcome.gates).get(finding.label, f"`{subject or gate}` was no gate yet")
        return finding._replace(holds=True, evidence=f"{evidence} (from the record)", remedy="")
    if run.failures and (evidence := dict(run.failures[-1].gates).get(finding.label, "")):
        return finding._replace(evidence=f"at the last attempt, {evidence}")
    return finding._replace(evidence="not run yet" if not subject else f"`{subject}` not run yet")
