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
from isdlc_cache.work.workflow.engine import Event, EventKind, GateResult, Run
from isdlc_cache.work.workflow.gate_commands import GateShell
from isdlc_cache.work.workflow.gates import Trial
from isdlc_cache.work.workflow.store import Store

_SEE_STATUS = "See `isdlc workflow status`."


class Advance(NamedTuple):
    before: Run
    after: Run
    findings: list[GateResult]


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
    """Return the run in progress, or raise an error that says where one is."""
    if store.run_in_progress:
        return store.run_in_progress
    remedy = "Begin one with `isdlc workflow start TYPE TEXT`."
    if run := store.left_unfinished():
        remedy = f"This branch's '{run.name}' is unfinished. {gates.resume_hint(store, run)}"
    for other in store.runs_elsewhere:
        remedy += f" '{other.name}' is on the branch {other.branch}."
    raise IsdlcError("no workflow is in progress", remedy=remedy)


def require_latest(store: Store) -> Run:
    """Return this branch's run, also if it has finished."""
    return store.run_of_branch() or require_active(store)


def advance(layout: Layout, shell: GateShell) -> Advance:
    """Pass the phase, or record a failed attempt. Of a finished run, mend the record."""
    store = open_store(layout)
    run = require_latest(store)
    if store.lacks_steps_of(run):
        with changing(layout) as store:
            store.save(require_latest(store))
    elif run.is_finished and not gates.unmet(Trial(store, run).judge_whole()):
        require_active(store)
    trial = _with_attempt_left(store, run)
    if run.is_finished:
        return Advance(run, run, gates.unmet(trial.judge_whole()))
    # Tests can take minutes, so they run before the lock is taken.
    findings = trial.judge_step(shell)
    unmet = gates.unmet(findings)
    if {finding.gate for finding in unmet} == {gates.APPROVAL}:
        # Waiting for the user is no failure of the model's.
        return Advance(run, run, findings)
    event = Event(EventKind.FAILED, run.phase, now()) if unmet else _passing(trial, shell)
    event = replace(event, gates={finding.label: finding.evidence for finding in unmet or findings})
    with changing(layout) as store:
        if require_latest(store) != run:
            cause = "another command changed the workflow while its gate was being judged"
            raise IsdlcError(cause, remedy=_SEE_STATUS)
        return Advance(run, store.save(run.then(event)), findings)


def send_back(layout: Layout, target: str, reason: str) -> Run:
    """Reopen `target`: by default the first phase that runs the tests, else the previous one.

    This costs an attempt, so that a loop ends. The event has what must change: the sender's
    report, and the target's work.
    """
    with changing(layout) as store:
        run = require_latest(store)
        trial, earlier = _with_attempt_left(store, run), run.before(run.phase)
        tested = [key for key in earlier if trial.phases[key].runs_tests]
        target = target or next(iter(tested or earlier[-1:]), "")
        if target not in earlier:
            cause = f"no such phase comes before {run.phase or 'the end'}"
            raise IsdlcError(cause, remedy=suggest(target, earlier))
        sender, phase, code = run.phase or run.phases[-1], trial.phases[target], None
        if phase.runs_tests:
            # An edit that was made since the tests passed is already the change that is asked for.
            code = run.outcomes[target].code
        if phase.runs_tests or phase.is_review or not phase.artifacts:
            code = code or trial.checkout.for_record()
        event = Event(EventKind.SENT_BACK, sender, now(), reason, target, code=code)
        return store.save(run.then(replace(event, artifacts=trial.fingerprints(sender, target))))


def approve(layout: Layout, reason: str, name: str | None = None) -> tuple[Run, GateResult]:
    """Grant the one thing that `status` shows as waiting, and return it."""
    with changing(layout) as store:
        run = require_latest(store) if name is None else find_named(store, name)
        if not run.is_finished:
            run, wanted = require_active(store), run.name
            if run.name != wanted:
                raise IsdlcError(f"'{wanted}' is not in progress here", remedy=_SEE_STATUS)
        trial = Trial(store, run)
        granted = gates.approvable(trial.judge_step() if run.is_open else trial.judge_whole())
        if not granted:
            raise IsdlcError("nothing that is written waits for approval", remedy=_SEE_STATUS)
        event = Event(EventKind.ACCEPTED, granted.phase, now(), reason)
        if granted.gate == gates.ATTEMPTS:
            event = replace(event, kind=EventKind.MORE_ATTEMPTS)
        elif granted.gate == gates.APPROVAL:
            seen = trial.fingerprints(granted.phase)
            event = replace(event, kind=EventKind.APPROVED, artifacts=seen)
        elif granted.gate == gates.REVIEW:
            event = replace(event, code=trial.checkout.for_record())
        return store.save(run.then(event)), granted


def skip(layout: Layout, reason: str) -> Run:
    with changing(layout) as store:
        run = require_active(store)
        event = Event(EventKind.SKIPPED, run.phase, now(), reason)
        return store.save(run.then(replace(event, artifacts=_early_reports(Trial(store, run)))))


def switch(layout: Layout, workflow: str, reason: str) -> Run:
    """Give the run another type's phases. Those that it has already ended stay ended."""
    with changing(layout) as store:
        run, workflow = require_latest(store), store.definition.find_type(workflow)
        switched = replace(run, type=workflow, phases=store.definition.phases_of(workflow))
        if switched == run:
            raise IsdlcError(f"it is a {workflow} workflow already", remedy="Name another type.")
        # A mistake in one of the new gates is better found now.
        Trial(store, switched)
        event = Event(EventKind.SWITCHED, run.phase or run.phases[-1], now(), reason, workflow)
        return store.save(switched.then(replace(event, former_phases=run.phases)))


def cancel(layout: Layout, reason: str, name: str | None = None) -> Run:
    """End a run. This must always work, even if its record is damaged or on another branch."""
    with changing(layout) as store:
        runs = {run.name.lower(): run for run in store.open_runs}
        if name is not None and name.lower() not in runs:
            raise IsdlcError(f"no workflow '{name}' is in progress", remedy=suggest(name, runs))
        run = runs.get((name or "").lower()) or store.run_from_state or require_active(store)
        save = store.save_state
        if run is store.run_from_state:
            with suppress(IsdlcError):
                run, save = store.run_from_record or run, store.save
        if not run.is_open:
            require_active(store)
        return save(run.then(Event(EventKind.CANCELLED, run.phase, now(), reason)))


def find_named(store: Store, name: str) -> Run:
    """Find a run by its name or, as CI may know only that, by its branch."""
    names = store.names()
    for known in names:
        if known.lower() == name.lower() and (record := store.record(known)):
            return record
    # The branch may come with a prefix, such as `origin/` or `refs/heads/`.
    if ours := [run for run in store.records() if f"/{name}".endswith(f"/{run.branch or '/'}")]:
        return max(reversed(ours), key=lambda run: (len(run.branch), not run.is_cancelled))
    for known in names:
        # The branch may be named in a damaged record, whose error says more than ours.
        store.record(known)
    raise IsdlcError(f"no gate record for '{name}'", remedy=suggest(name, names))


def _with_attempt_left(store: Store, run: Run) -> Trial:
    trial = Trial(store, run)
    if trial.is_out_of_attempts:
        cause = f"the gate of {run.phase} has failed {len(run.failures)} times (max_gate_attempts)"
        remedy = "The user can allow more with `isdlc workflow approve`, or else skip or cancel."
        raise IsdlcError(cause, remedy=remedy)
    return trial


def _passing(trial: Trial, shell: GateShell) -> Event:
    """Return a pass with what later gates compare with: the code, and the reviews' reports."""
    phase, reports, code = trial.phases[trial.run.phase], _early_reports(trial), None
    if phase.is_review:
        since, reports = trial.code_under_review(phase.key), trial.fingerprints(phase.key)
        code = (since and since.code) or trial.checkout.for_record()
    elif "reproduction" in phase.gates:
        code = trial.checkout.since_start(shell.code)
    elif phase.runs_tests:
        code = trial.checkout.for_record(shell.code)
    return Event(EventKind.PASSED, phase.key, now(), artifacts=reports, code=code)


def _early_reports(trial: Trial) -> dict[str, str]:
    """Return the reports that exist before their review has begun, which must not pass it."""
    due = trial.phases.keys() - trial.run.outcomes.keys()
    return trial.fingerprints(*(key for key in sorted(due) if trial.phases[key].is_review))
