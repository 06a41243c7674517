"""Judges gates. Commands run only with a `GateShell`; otherwise the record answers for them.

To add a gate, write a method like `Trial.approval` and list it in `GATES`.
"""

import hashlib
import os
import re
import shlex
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from isdlc_cache.base import config, files
from isdlc_cache.base.errors import IsdlcError, suggest
from isdlc_cache.base.text import clip, join_truncated, one_line
from isdlc_cache.work.workflow.changes import MERGED, SAME, UNKNOWN, Checkout
from isdlc_cache.work.workflow.definition import RECORD, Phase
from isdlc_cache.work.workflow.engine import Event, EventKind, GateResult, Run
from isdlc_cache.work.workflow.gate_commands import GateShell
from isdlc_cache.work.workflow.store import Store

# The gates of findings that other modules act on.
PHASE, ARTIFACT, APPROVAL = "phase", "artifact", "approval"
REVIEW, REWORK, ATTEMPTS = "review", "rework", "attempts"

PASS_LINE = "Verdict: pass"
# Only a subagent's prompt asks for this line.
SUBAGENT_LINE = "Reviewer: subagent"

_SEND_BACK = "`isdlc workflow advance --back --reason TEXT`"


class Trial:
    """A run with its phases and its checkout, which is what it takes to judge its gates."""

    def __init__(self, store: Store, run: Run) -> None:
        self.store, self.run = store, run
        self.phases = store.definition.phases(run, GATES)
        self.checkout = Checkout(store, run, self.phases.values())
        self.is_out_of_attempts = len(run.failures) >= store.definition.max_attempts
        self._approve = f"`isdlc workflow approve {shlex.quote(run.name)}`"
        self._reads_code = True

    def judge_step(self, shell: GateShell | None = None) -> list[GateResult]:
        """Judge the current phase, and report what no longer holds of the earlier ones."""
        # A hook may ask for the status, and git can be slow to go through the files.
        self._reads_code = shell is not None
        run, earlier = self.run, []
        # This phase goes first, as its commands may change any file.
        own = self._gates(self.phases[run.phase], shell) + self._rework(self.phases[run.phase])
        for key in run.before(run.phase):
            if run.outcomes[key].kind == EventKind.PASSED:
                earlier += unmet(self._gates(self.phases[key], None))
        if self.is_out_of_attempts:
            said = f"the gate has failed {len(run.failures)} times"
            own += [GateResult(run.phase, ATTEMPTS, False, said, f"{self._approve} allows more.")]
        return earlier + own

    def judge_whole(self, shell: GateShell | None = None) -> list[GateResult]:
        """Judge every phase by today's files. Approvals and skips come from the record."""
        run, findings, self._reads_code = self.run, [], True
        # Commands from before implementation are not run again: they judged earlier code.
        first_tested = next((p.key for p in self.phases.values() if p.runs_tests), run.phases[0])
        for key, phase in self.phases.items():
            is_settled = key in run.before(first_tested) and key in run.outcomes
            findings += self._outcome(phase, None if is_settled else shell)
        if self.store.lacks_steps_of(run):
            evidence = f"{self.store.record_path(run.name)} lacks the last steps"
            remedy = "`isdlc workflow advance` writes them again; then commit it."
            findings.append(GateResult(run.phases[-1], "record", False, evidence, remedy))
        return findings

    def waiting_for_user(self, findings: list[GateResult]) -> GateResult | None:
        """Return what to approve if it is the user's turn, and not the model's to work first."""
        finding, run = approvable(findings), self.run
        if finding and (finding.gate, finding.phase) == (APPROVAL, run.phase):
            return finding if self.phases[run.phase].artifacts and not run.rework else None
        return finding if finding and finding.gate in (APPROVAL, ATTEMPTS) else None

    def code_under_review(self, review: str) -> Event | None:
        """Return the last pass of the tests, or any later reopening of only the review."""
        tested = [key for key in self.run.before(review) if self.phases[key].runs_tests]
        if tested and tested[-1] in self.run.completed:
            passed = self.run.outcomes[tested[-1]]
            for event in reversed(self.run.events):
                if event is passed or (event.kind, event.to) == (EventKind.SENT_BACK, review):
                    return event
        return None

    def fingerprints(self, *phases: str) -> dict[str, str]:
        """Return a hash of each artifact of these phases that is written."""
        found = {}
        for key in phases:
            for path in self.phases[key].artifacts:
                with suppress(IsdlcError):
                    digest = hashlib.sha256()
                    for name, content in _read_artifact(self.store.root, path).items():
                        digest.update(os.fsencode(name) + b"\0" + hashlib.sha256(content).digest())
                    found[path] = digest.hexdigest()[:32]
        return found

    def tests(self, phase: Phase, shell: GateShell | None) -> list[GateResult]:
        if not shell:
            return self._recall(phase, "tests", "check")
        tests, *checks = shell.run(self.checkout, phase.key, "check", shell.stored)
        finding = tests.finding._replace(gate="tests", subject="")
        if finding.holds and tests.sign_of_no_tests:
            remedy = "Add a test that it runs, or have the user correct workflow.test_command."
            finding = finding._replace(holds=False, evidence=tests.sign_of_no_tests, remedy=remedy)
        return [finding, *(check.finding for check in checks), *self._doubts(phase, shell)]

    def reproduction(self, phase: Phase, shell: GateShell | None) -> list[GateResult]:
        """Require that the tests fail, with files changed since the start."""
        if not shell or phase.key != self.run.phase:
            finding = self._recall(phase, "reproduction")[0]
            code = self.run.is_finished and self.run.outcomes[phase.key].code
            if code and (later := self.checkout.changed_later(code)):
                evidence = f"{finding.evidence}; changed later: {join_truncated(later)}"
                finding = finding._replace(evidence=evidence, is_warning=True)
            return [finding]
        (result,) = shell.run(self.checkout, phase.key, "check", dict([*shell.stored.items()][:1]))
        changed = join_truncated(list(self.checkout.since_start(shell.code).files), 10)
        evidence, holds = result.finding.evidence, False
        remedy = (
            "Add a test that fails because of the bug, and do not fix the bug yet."
            " If no test can show it, the user can run `isdlc workflow skip --reason TEXT`."
        )
        if not result.has_run:
            remedy = result.finding.remedy
        elif result.sign_of_no_tests or result.finding.holds:
            evidence = result.sign_of_no_tests or f"{evidence}, so no test shows the bug"
        elif not changed:
            evidence += ", but no file has changed since the start"
        else:
            evidence = f"before the fix, {evidence} with changes to {changed}"
            holds, remedy = True, ""
        finding = GateResult(phase.key, "reproduction", holds, evidence, remedy)
        return [finding, *self._doubts(phase, shell)]

    def review(self, phase: Phase, shell: GateShell | None) -> list[GateResult]:
        """Require a verdict to pass, and that the code is still what the reviewer saw."""
        findings, has_passed = [], phase.key in self.run.outcomes
        if phase.artifacts and set(self.fingerprints(phase.key)) == set(phase.artifacts):
            findings = self._verdict(phase)
        if not self._reads_code:
            return findings + self._unmet_last_time(phase, REVIEW if has_passed else "code")
        if has_passed:
            return [*findings, self._reviewed_code(phase)]
        since = self.code_under_review(phase.key)
        if since and not phase.runs_tests and not (since.kind == EventKind.PASSED and since.code):
            # Nothing on record shows that this code has passed the tests.
            findings += self.tests(phase, shell)
        if since and since.code and (now := self.checkout.compare(since.code)).is_changed:
            evidence = now.describe("the code changed during the review")
            remedy = f"Undo that, or go back to the tests with {_SEND_BACK}."
            findings.append(GateResult(phase.key, "code", False, evidence, remedy))
        return findings

    def approval(self, phase: Phase, shell: GateShell | None) -> list[GateResult]:
        evidence = "the user has not approved it"
        if approval := self.run.latest(EventKind.APPROVED).get(phase.key):
            if not (changed := self._changed_artifacts(phase, approval)):
                return [GateResult(phase.key, APPROVAL, True, f"approved at {approval.at}")]
            evidence = f"{', '.join(changed)} changed after the user approved it"
        return [GateResult(phase.key, APPROVAL, False, evidence, f"{self._approve} records a yes.")]

    def _outcome(self, phase: Phase, shell: GateShell | None) -> list[GateResult]:
        """Say how a phase ended, and judge its gates if it has been worked on."""
        run, key = self.run, phase.key
        outcome = run.outcomes.get(key)
        if not outcome and run.is_cancelled:
            return [GateResult(key, PHASE, False, "the workflow was cancelled before it ended")]
        if not outcome and key != run.phase:
            return [GateResult(key, PHASE, False, "not reached")]
        if not outcome:
            ending = GateResult(key, PHASE, False, "not passed yet", resume_hint(self.store, run))
            return [ending, *self._gates(phase, shell)]
        if outcome.kind == EventKind.SKIPPED:
            return [GateResult(key, PHASE, True, f"skipped: {outcome.reason}")]
        if outcome.kind == EventKind.UNCHECKED:
            ending = GateResult(key, PHASE, True, "marked as done before gates were recorded")
            return [ending, *self.tests(phase, shell)] if phase.runs_tests else [ending]
        return [GateResult(key, PHASE, True, f"passed at {outcome.at}"), *self._gates(phase, shell)]

    def _gates(self, phase: Phase, shell: GateShell | None) -> list[GateResult]:
        findings = []
        # The phase's own commands go first, so that the other gates judge whatever they write.
        if shell:
            commands = {text: f"`{text}`" for text in phase.commands}
            findings = [r.finding for r in shell.run(self.checkout, phase.key, "command", commands)]
        elif phase.commands:
            findings = self._recall(phase, "command")
        for path in phase.artifacts:
            findings.append(self._artifact(phase, path))
        for key in phase.gates:
            findings += GATES[key].judge(self, phase, shell)
        return findings

    def _artifact(self, phase: Phase, path: str) -> GateResult:
        failed = GateResult(phase.key, ARTIFACT, False, "", "Do this phase again.", path)
        try:
            _read_artifact(self.store.root, path)
        except IsdlcError as error:
            return failed._replace(evidence=f"{path}: {error.cause}", remedy=error.remedy)
        present = phase.key not in self.run.outcomes and self.fingerprints(phase.key)[path]
        for event in self.run.events:
            has_sent_back = (event.kind, event.phase) == (EventKind.SENT_BACK, phase.key)
            is_early = phase.is_review and event.kind != EventKind.APPROVED
            if event.artifacts.get(path) == present and (has_sent_back or is_early):
                return failed._replace(evidence=f"{path}: written for earlier work")
        return GateResult(phase.key, ARTIFACT, True, f"{path}: written", subject=path)

    def _doubts(self, phase: Phase, shell: GateShell) -> list[GateResult]:
        """Return the reasons why the tests' result cannot count."""
        findings = []
        if shell.changed_by_tests:
            evidence = f"files changed during the tests: {join_truncated(shell.changed_by_tests)}"
            remedy = "If a command writes them, have git ignore them or store another command."
            findings.append(GateResult(phase.key, "code", False, evidence, remedy))
        for key in self.store.definition.unknown_settings:
            evidence, remedy = f"unknown setting '{key}'", suggest(key, config.SETTINGS)
            findings.append(GateResult(phase.key, "setting", False, evidence, remedy, key))
        return findings

    def _verdict(self, phase: Phase) -> list[GateResult]:
        """Judge a review's verdict, and say who gave it."""
        lines, passed = [], self.run.outcomes.get(phase.key)
        for path in phase.artifacts:
            report = b"\n".join(_read_artifact(self.store.root, path).values())
            # A comment becomes one line, so that a verdict in it is no plain one.
            text = re.sub(
                r"(?s)<!--.*?-->", lambda found: one_line(found[0]), report.decode(errors="replace")
            )
            for line in text.lower().splitlines():
                lines.append(" ".join(line.replace("**", "").replace("__", "").split()))
        verdicts = [line for line in lines if re.search(r"verdict[\W_]*:", line)]
        holding = GateResult(phase.key, "verdict", True, "the review's verdict is to pass")
        if verdicts == [PASS_LINE.lower()]:
            if SUBAGENT_LINE.lower() in lines:
                return [holding, GateResult(phase.key, "reviewer", True, "a subagent reviewed it")]
            evidence = "the author reviewed it: the report names no other reviewer"
            return [holding, GateResult(phase.key, "reviewer", True, evidence, is_warning=True)]
        says_pass = all(PASS_LINE.lower() in line for line in verdicts)
        # A recorded pass stands while its report is as it was. Some records lack the report's hash.
        is_unchanged = passed and not self._changed_artifacts(phase, passed)
        if is_unchanged or (passed and not passed.artifacts and says_pass):
            return [holding._replace(evidence=f"it passed without `{PASS_LINE}`", is_warning=True)]
        evidence = f"the review's verdict is '{clip(' | '.join(verdicts), 120) or 'missing'}'"
        remedy = f"It needs one verdict line, `{PASS_LINE}`. If a finding blocks, run {_SEND_BACK}."
        return [GateResult(phase.key, "verdict", False, evidence, remedy)]

    def _reviewed_code(self, phase: Phase) -> GateResult:
        passed = self.run.outcomes[phase.key]
        warning = GateResult(phase.key, REVIEW, True, "", is_warning=True)
        if not passed.code:
            return warning._replace(evidence="the reviewed code is not on record")
        now = self.checkout.compare(passed.code, passed.at)
        if not now.is_changed:
            said = {SAME: "the code is as it was reviewed", MERGED: "the base has this review"}
            return GateResult(phase.key, REVIEW, True, said[now.result])
        accepted = self.run.latest(EventKind.ACCEPTED).get(phase.key)
        if accepted and accepted.code and not self.checkout.compare(accepted.code).is_changed:
            return warning._replace(evidence="the user accepted a change after the review")
        remedy = (
            "Remove or ignore what is no part of the work. Otherwise repeat the review with"
            f" `isdlc workflow advance --back {shlex.quote(phase.key)} --reason TEXT`, or the user"
            f" can accept the code with {self._approve}."
        )
        if now.result == UNKNOWN:
            remedy = "Run `git fetch --unshallow`; in GitHub Actions, set `fetch-depth: 0`."
        evidence = now.describe("the code changed after the review")
        return GateResult(phase.key, REVIEW, False, evidence, remedy)

    def _rework(self, phase: Phase) -> list[GateResult]:
        """Report the phase if the work was sent back to it and nothing has changed since."""
        sent = self.run.sent_back_to(phase.key)
        if not sent or phase.key in self.run.latest(EventKind.APPROVED, EventKind.ACCEPTED):
            return []
        if self._changed_artifacts(phase, sent) or not (sent.code or phase.artifacts):
            return []
        if sent.code and not self._reads_code:
            return self._unmet_last_time(phase, REWORK)
        if sent.code and self.checkout.compare(sent.code).is_changed:
            return []
        evidence = f"the work is unchanged since {sent.phase} sent it back"
        remedy = f"Make the change. If none is needed, the user can run {self._approve}."
        return [GateResult(phase.key, REWORK, False, evidence, remedy)]

    def _recall(self, phase: Phase, *gates: str) -> list[GateResult]:
        """Return what the record says of the commands of these gates, without running them."""
        outcome = self.run.outcomes.get(phase.key)
        findings = self._unmet_last_time(phase, *gates)
        if outcome:
            findings = outcome.findings(phase.key, gates, "{} (from the record)")
        return findings or [GateResult(phase.key, gates[0], bool(outcome), "not run yet")]

    def _unmet_last_time(self, phase: Phase, *gates: str) -> list[GateResult]:
        events = [event for event in self.run.events if event.kind != EventKind.MORE_ATTEMPTS]
        if events and events[-1].kind == EventKind.FAILED:
            return events[-1].findings(phase.key, gates, "at the last attempt, {}")
        return []

    def _changed_artifacts(self, phase: Phase, event: Event) -> list[str]:
        present = self.fingerprints(phase.key)
        return [path for path in phase.artifacts if event.artifacts.get(path) != present.get(path)]


class Gate(NamedTuple):
    # What `workflow next` says that it checks.
    requirement: str
    judge: Callable[[Trial, Phase, GateShell | None], list[GateResult]]


# By the key that switches each on in iteration-requirements.json.
GATES = {
    "test_iteration": Gate("the project's tests and agreed checks pass", Trial.tests),
    "reproduction": Gate("the tests run and fail, with a test that you wrote", Trial.reproduction),
    "review": Gate("the verdict is to pass, and the code is as it was tested", Trial.review),
    "user_approval": Gate("the user has approved the work", Trial.approval),
}


def unmet(findings: list[GateResult]) -> list[GateResult]:
    return [finding for finding in findings if not finding.holds]


def approvable(findings: list[GateResult]) -> GateResult | None:
    """Return the one unmet gate that `approve` would grant. `status` shows the same one."""
    unwritten = {finding.phase for finding in unmet(findings) if finding.gate == ARTIFACT}
    for gate in (ATTEMPTS, APPROVAL, REVIEW, REWORK):
        for finding in unmet(findings):
            if finding.gate == gate and (gate == ATTEMPTS or finding.phase not in unwritten):
                return finding
    return None


def resume_hint(store: Store, run: Run) -> str:
    """Say how to go on with an unfinished run, which another checkout may have started."""
    if store.has_worked_on(run):
        return "Go on with `isdlc workflow next`, on its branch."
    words = shlex.join([run.type, run.name, "--name", run.name])
    return f"Take it up with `isdlc workflow start {words}`."


def _read_artifact(root: str, path: str) -> dict[str, bytes]:
    """Read a file, or a folder's files by name, without what differs between machines."""
    whole, contents = Path(files.find_file(root, path.rstrip("/"))), {}
    for file in (whole, *whole.rglob("*")):
        name = "/".join(file.relative_to(whole).parts)
        if "/." not in f"/{name}" and file.name != RECORD and file.is_file():
            files.require_inside(file, root)
            contents[name] = files.read_bytes(file, 50_000_000)
            try:
                contents[name] = files.decode(contents[name]).encode()
            except files.NotText:
                contents[name] = contents[name].replace(b"\r\n", b"\n")
    if not b"".join(contents.values()).strip():
        raise IsdlcError("empty" if whole.exists() else "missing", remedy="Write it.")
    return dict(sorted(contents.items()))
