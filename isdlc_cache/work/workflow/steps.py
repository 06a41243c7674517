"""Changes a run. Each step reads, decides and writes while it holds the workflow lock."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import NamedTuple

from msgspec.structs import replace

from isdlc_cache.base import files
from isdlc_cache.base.errors import IsdlcError, suggest
from isdlc_cache.base.paths import Layout, local_dir
from isdlc_cache.work.workflow import gates
from isdlc_cache.work.workflow.engine import Code, Event, EventKind, Finding, Run
from isdlc_cache.work.workflow.gate_commands import GateShell
from isdlc_cache.work.workflow.store import Store

_SEE_STATUS = "See `isdlc workflow status`."


class Advance(NamedTuple):
    before: Run
    after: Run
    findings: list[Finding]


def now(precision: str = "seconds") -> str:
    return datetime.now(UTC).isoformat(timespec=precision).replace("+00:00", "Z")


def open_store(layout: Layout) -> Store:
    store = Store(layout)
    if store.is_kept_by_upstream:
        remedy = "Use its own /isdlc commands; here only `isdlc workflow status` works."
        raise IsdlcError("iSDLC keeps this project's workflow", path=layout.state, remedy=remedy)
    return store


@contextmanager
def changing(layout: Layout) -> Iterator[Store]:
    # Check before locking, so that a refused command leaves no lock file.
    open_store(layout)
    with files.Lock(os.path.join(local_dir(layout.root), "workflow.lock")):
        yield Store(layout)


def require_active(store: Store) -> Run:
    if not store.run_in_progress:
        raise _none_in_progress(store)
    return store.run_in_progress


def require_latest(store: Store) -> Run:
    """Return this branch's run, also if it has finished."""
    return store.run_of_branch() or require_active(store)


def advance(layout: Layout, shell: GateShell) -> Advance:
    """Pass the phase, or record a failed attempt."""
    store = open_store(layout)
    run = require_latest(store)
    if run.is_finished:
        return Advance(run, run, _mend_finished(layout, run))
    _require_attempt(store, run)
    # Tests can take minutes, so they run before the lock is taken.
    findings = gates.judge_step(store, run, shell)
    unmet = gates.unmet(findings)
    if {finding.gate for finding in unmet} == {gates.APPROVAL}:
        # Waiting for the user is no failure of the model's.
        return Advance(run, run, findings)
    shown = {finding.label: finding.evidence for finding in unmet or findings}
    event = Event(EventKind.FAILED, run.phase, now(), gates=shown)
    if not unmet:
        is_review = gates.phases_of(store, run)[run.phase].is_review
        reports = _fingerprints(store, run, run.phase) if is_review else _early_reports(store, run)
        code = _judged_code(store, run, shell)
        event = replace(event, kind=EventKind.PASSED, artifacts=reports, code=code)
    with changing(layout) as store:
        if require_latest(store) != run:
            cause = "another command changed the workflow while its gate was being judged"
            raise IsdlcError(cause, remedy=_SEE_STATUS)
        return Advance(run, _save(store, run, event), findings)


def send_back(layout: Layout, target: str, reason: str) -> Run:
    """Reopen `target`: by default the first phase that runs the tests, else the previous one.

    This costs an attempt, so that a loop ends. The event has what must change: the sender's
    report, and the target's work.
    """
    with changing(layout) as store:
        run = require_latest(store)
        _require_attempt(store, run)
        phases, earlier = gates.phases_of(store, run), run.before(run.phase)
        if not earlier:
            raise IsdlcError(f"no phase comes before {run.phase}", remedy="Go on with this one.")
        target = target or next((key for key in earlier if phases[key].runs_tests), earlier[-1])
        if target not in earlier:
            cause = f"'{target}' is not a phase before {run.phase or 'the end'}"
            raise IsdlcError(cause, remedy=suggest(target, earlier))
        sender, phase, code = run.phase or run.phases[-1], phases[target], None
        if phase.runs_tests:
            # An edit that was made since the tests passed is already the change that is asked for.
            code = run.outcomes[target].code
        if phase.runs_tests or phase.is_review or not phase.artifacts:
            code = code or _present_code(store, run)
        written = _fingerprints(store, run, sender, target)
        event = Event(EventKind.SENT_BACK, sender, now(), reason, target, {}, written, code)
        return _save(store, run, event)


def approve(layout: Layout, reason: str, name: str | None = None) -> tuple[Run, Finding]:
    """Grant the one thing that `status` shows as waiting, and return it."""
    with changing(layout) as store:
        run = require_latest(store) if name is None else _run_to_approve(store, name)
        findings = gates.judge_step(store, run) if run.is_open else gates.judge_whole(store, run)
        granted = gates.approvable(findings)
        if not granted:
            raise IsdlcError("nothing that is written waits for approval", remedy=_SEE_STATUS)
        event = Event(EventKind.ACCEPTED, granted.phase, now(), reason)
        if granted.gate == gates.ATTEMPTS:
            event = replace(event, kind=EventKind.MORE_ATTEMPTS)
        elif granted.gate == gates.APPROVAL:
            seen = _fingerprints(store, run, granted.phase)
            event = replace(event, kind=EventKind.APPROVED, artifacts=seen)
        elif granted.gate == gates.REVIEW:
            event = replace(event, code=_present_code(store, run))
        return _save(store, run, event), granted


def skip(layout: Layout, reason: str) -> Run:
    with changing(layout) as store:
        run = require_active(store)
        reports = _early_reports(store, run)
        return _save(
            store, run, Event(EventKind.SKIPPED, run.phase, now(), reason, artifacts=reports)
        )


def switch(layout: Layout, workflow: str, reason: str) -> Run:
    """Give the run another type's phases. Those that it has already ended stay ended."""
    with changing(layout) as store:
        run, workflow = require_latest(store), store.definition.find_type(workflow)
        switched = replace(run, type=workflow, phases=store.definition.phases_of(workflow))
        if switched == run:
            cause = f"'{run.name}' is a {workflow} workflow already"
            raise IsdlcError(cause, remedy="Name another type.")
        # A mistake in one of the new gates is better found now.
        gates.phases_of(store, switched)
        phase = run.phase or run.phases[-1]
        event = Event(EventKind.SWITCHED, phase, now(), reason, workflow, former_phases=run.phases)
        return _save(store, switched, event)


def cancel(layout: Layout, reason: str, name: str | None = None) -> Run:
    """End a run. This must always work, even if its record is damaged or on another branch."""
    with changing(layout) as store:
        run, save = _run_to_cancel(store, name), store.save_state
        if run is store.run_from_state:
            with suppress(IsdlcError):
                run, save = store.run_from_record or run, store.save
        if not run.is_open:
            raise _none_in_progress(store)
        run = run.then(Event(EventKind.CANCELLED, run.phase, now(), reason))
        save(run)
    return run


def find_named(store: Store, name: str) -> Run:
    """Find a run by its name or, as CI may know only those, by its branch or folder."""
    names = {known.lower(): known for known in store.names()}
    if name.lower() not in names:
        # The branch may come with a prefix, such as `origin/` or `refs/heads/`.
        ours = [run for run in store.records() if f"/{name}".endswith(f"/{run.branch or '/'}")]
        if ours:
            return max(reversed(ours), key=lambda run: (len(run.branch), not run.is_cancelled))
    wanted = name.replace("\\", "/").rstrip("/").rpartition("/")[2].lower()
    if wanted in names and (record := store.record(names[wanted])):
        return record
    for known in names.values():
        # The branch may be named in a damaged record, whose error says more than ours.
        store.record(known)
    raise IsdlcError(f"no gate record for '{name}'", remedy=suggest(name, store.names()))


def left_unfinished(store: Store) -> Run | None:
    """Return this branch's unfinished run from its record, such as one that a teammate began."""
    run = store.last_run()
    return run if run and run.is_open and run.project == store.layout.member else None


def _save(store: Store, run: Run, event: Event) -> Run:
    store.save(run.then(event))
    return run.then(event)


def _require_attempt(store: Store, run: Run) -> None:
    if gates.is_out_of_attempts(store, run):
        cause = f"the gate of {run.phase} has failed {len(run.failures)} times (max_gate_attempts)"
        remedy = (
            "The user can allow more attempts with `isdlc workflow approve`,"
            " or run `isdlc workflow skip --reason TEXT` or `isdlc workflow cancel`."
        )
        raise IsdlcError(cause, remedy=remedy)


def _judged_code(store: Store, run: Run, shell: GateShell) -> Code | None:
    """Return the code that a passing phase has judged, for later gates to compare with."""
    phase, checkout = gates.phases_of(store, run)[run.phase], gates.checkout_of(store, run)
    if phase.is_review:
        since = gates.code_under_review(store, run, run.phase)
        return (since and since.code) or _present_code(store, run)
    if "reproduction" in phase.gates:
        return checkout.since_start(shell.code)
    return checkout.for_record(shell.code) if phase.runs_tests else None


def _present_code(store: Store, run: Run) -> Code:
    checkout = gates.checkout_of(store, run)
    return checkout.for_record(checkout.of_branch())


def _early_reports(store: Store, run: Run) -> dict[str, str]:
    """Return the reports that exist before their review has begun, which must not pass it."""
    phases = gates.phases_of(store, run)
    due = [key for key in phases if phases[key].is_review and key not in run.outcomes]
    return _fingerprints(store, run, *due)


def _fingerprints(store: Store, run: Run, *keys: str) -> dict[str, str]:
    phases = gates.phases_of(store, run)
    return gates.fingerprints(store.root, [path for key in keys for path in phases[key].artifacts])


def _mend_finished(layout: Layout, run: Run) -> list[Finding]:
    """Write the steps that git took out of a finished run's record, and return what is unmet."""
    with changing(layout) as store:
        written = store.record_as_written(run.name)
        if is_behind := written and written.is_behind(run):
            store.save(run)
    unmet = gates.unmet(gates.judge_whole(store, run))
    if not unmet and not is_behind:
        raise _none_in_progress(store)
    return unmet


def _run_to_approve(store: Store, name: str) -> Run:
    run = find_named(store, name)
    if run.is_finished:
        return run
    if not store.run_in_progress or store.run_in_progress.name != run.name:
        raise _not_taken_up(store, run)
    return store.run_in_progress


def _run_to_cancel(store: Store, name: str | None) -> Run:
    if name is None:
        return store.run_from_state or require_active(store)
    for run in store.open_runs:
        if name.lower() in (run.name.lower(), run.branch.lower()):
            return run
    names = [run.name for run in store.open_runs]
    raise IsdlcError(f"no workflow '{name}' is in progress", remedy=suggest(name, names))


def _none_in_progress(store: Store) -> IsdlcError:
    if run := left_unfinished(store):
        return _not_taken_up(store, run)
    cause, start = "no workflow is in progress", "`isdlc workflow start TYPE TEXT`"
    for other in store.runs_elsewhere:
        cause += f" here; '{other.name}' is on the branch {other.branch}"
        remedy = f"Switch to it, end it with `isdlc workflow cancel NAME`, or run {start}."
        return IsdlcError(cause, remedy=remedy)
    return IsdlcError(cause, remedy=f"Begin one with {start}.")


def _not_taken_up(store: Store, run: Run) -> IsdlcError:
    cause = f"the workflow '{run.name}' is unfinished, and not in progress in this checkout"
    return IsdlcError(cause, remedy=gates.resume_hint(store, run))
