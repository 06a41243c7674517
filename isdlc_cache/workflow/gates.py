"""Judges gates. Tests and commands run only with a `Runner`; otherwise the record answers."""

import hashlib
import os
import shlex
from contextlib import suppress
from typing import NamedTuple, Protocol

from isdlc_cache.errors import IsdlcError, placed_cause
from isdlc_cache.system import files
from isdlc_cache.workflow import engine
from isdlc_cache.workflow.definition import RECORD, Phase
from isdlc_cache.workflow.engine import Run
from isdlc_cache.workflow.store import Store

ARTIFACT = "artifact"
TESTS = "tests"
COMMAND = "command"
APPROVAL = "approval"
ATTEMPTS = "attempts"
PHASE = "phase"

_MAX_ARTIFACT_BYTES = 50_000_000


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
    def tests(self, phase: str) -> Finding: ...

    def command(self, phase: str, command: str) -> Finding: ...


def phase_of(store: Store, run: Run, key: str) -> Phase:
    return store.definition.phase(run.type, key, run.name)


def judge_step(store: Store, run: Run, runner: Runner | None = None) -> list[Finding]:
    """Judge the current gate, and report earlier artifacts or approvals that no longer hold."""
    phase = phase_of(store, run, run.phase)
    # The commands go first, as they may write or change an artifact.
    ran = _judge_programs(run, phase, runner)
    findings = []
    for key in run.completed:
        if run.outcomes[key].kind == engine.PASSED:
            findings += unmet(_judge_documents(store, run, phase_of(store, run, key)))
    findings += _judge_documents(store, run, phase) + ran
    if engine.is_out_of_attempts(run, store.definition.max_attempts):
        evidence = f"the gate has failed {len(run.failures)} times"
        remedy = "Ask the user, who can allow more attempts with `isdlc workflow approve`."
        findings.append(Finding(phase.key, ATTEMPTS, False, evidence, remedy))
    return findings


def judge_whole(store: Store, run: Run, runner: Runner | None = None) -> list[Finding]:
    """Judge every phase by today's files. Approvals and skips come from the record."""
    phases = [phase_of(store, run, key) for key in run.phases]
    # Commands from before implementation are not run again: a fix's test had to fail then.
    first_tested = next((phase.key for phase in phases if phase.runs_tests), run.phases[0])
    findings = []
    for phase in phases:
        is_settled = phase.key in run.before(first_tested) and phase.key in run.outcomes
        findings += _judge_phase(store, run, phase, None if is_settled else runner)
    return findings


def unmet(findings: list[Finding]) -> list[Finding]:
    return [finding for finding in findings if not finding.holds]


def warnings(findings: list[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.is_warning]


def awaiting_approval(store: Store, run: Run) -> Phase | None:
    """Return the first phase reached whose present artifacts the user has not approved."""
    for key in run.phases:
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
            findings.append(runner.tests(phase.key))
        return findings
    else:
        ending = Finding(phase.key, PHASE, True, f"passed at {outcome.at}")
    ran = _judge_programs(run, phase, runner)
    return [ending, *_judge_documents(store, run, phase), *ran]


def _judge_documents(store: Store, run: Run, phase: Phase) -> list[Finding]:
    findings = [_judge_artifact(store, run, phase, path) for path in phase.artifacts]
    if phase.needs_approval:
        findings.append(_judge_approval(store, run, phase))
    return findings


def _judge_artifact(store: Store, run: Run, phase: Phase, path: str) -> Finding:
    try:
        present = fingerprint(store.root, path)
    except IsdlcError as error:
        return Finding(phase.key, ARTIFACT, False, placed_cause(error), error.remedy, path)
    rework = run.rework
    if rework and rework.phase == phase.key and (path, present) in rework.artifacts:
        evidence = f"{path}: unchanged since it sent the work back"
        return Finding(phase.key, ARTIFACT, False, evidence, "Do this phase again.", path)
    return Finding(phase.key, ARTIFACT, True, f"{path}: written", subject=path)


def _judge_approval(store: Store, run: Run, phase: Phase) -> Finding:
    command = f"approve {shlex.quote(run.name)}" if run.is_finished else "approve"
    remedy = f"Show the user the work; `isdlc workflow {command}` records their yes."
    approval = run.approvals.get(phase.key)
    if not approval:
        return Finding(phase.key, APPROVAL, False, "the user has not approved it", remedy)
    approved, present = dict(approval.artifacts), fingerprints(store.root, phase.artifacts)
    changed = [path for path in phase.artifacts if approved.get(path) != present.get(path)]
    if changed:
        evidence = f"{', '.join(changed)} changed after the user approved it"
        return Finding(phase.key, APPROVAL, False, evidence, remedy)
    return Finding(phase.key, APPROVAL, True, f"approved at {approval.at}")


def _judge_programs(run: Run, phase: Phase, runner: Runner | None) -> list[Finding]:
    findings = []
    if phase.runs_tests:
        findings.append(runner.tests(phase.key) if runner else _recall(run, phase, TESTS))
    for command in phase.commands:
        if runner:
            findings.append(runner.command(phase.key, command))
        else:
            findings.append(_recall(run, phase, COMMAND, command))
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
    what = f"`{subject}`" if subject else "the tests"
    return finding._replace(evidence=f"{what} must pass")


def fingerprint(root: str, path: str) -> str:
    """Hash a file or a folder, ignoring line ends. Raise if it is missing or empty."""
    whole = files.find_file(root, path.rstrip("/"))
    if not os.path.exists(whole):
        raise IsdlcError("missing", path=path, remedy="Write it.")
    digest, has_content = hashlib.sha256(), False
    for name, member in _artifact_files(whole):
        try:
            files.require_inside(member, root)
            content = _normalized_content(member)
        except IsdlcError as error:
            raise IsdlcError(error.cause, path=path, remedy=error.remedy) from error
        has_content = has_content or bool(content.strip())
        digest.update(os.fsencode(name) + b"\0" + hashlib.sha256(content).digest())
    if not has_content:
        raise IsdlcError("empty", path=path, remedy="Write it.")
    return digest.hexdigest()[:32]


def fingerprints(root: str, paths: list[str]) -> dict[str, str]:
    """Return the fingerprint of each artifact that is written."""
    found = {}
    for path in paths:
        try:
            found[path] = fingerprint(root, path)
        except IsdlcError:
            continue
    return found


def _artifact_files(path: str) -> list[tuple[str, str]]:
    """List each file's name and path, leaving out hidden files, which differ between machines."""
    if not os.path.isdir(path):
        return [("", path)]
    members = []
    for folder, folders, names in os.walk(path):
        folders[:] = [name for name in folders if not name.startswith(".")]
        for name in names:
            if not name.startswith(".") and name != RECORD:
                member = os.path.join(folder, name)
                members.append((os.path.relpath(member, path).replace(os.sep, "/"), member))
    return sorted(members)


def _normalized_content(path: str) -> bytes:
    data = files.read_bytes(path, _MAX_ARTIFACT_BYTES)
    try:
        return files.decode(data).encode()
    except files.NotText:
        return data.replace(b"\r\n", b"\n")
