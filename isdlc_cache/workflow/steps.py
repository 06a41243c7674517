"""Changes a run. Each step reads, decides and writes while it holds the workflow lock."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from isdlc_cache.errors import IsdlcError, suggest
from isdlc_cache.project.paths import Layout
from isdlc_cache.workflow import engine, gates, store
from isdlc_cache.workflow.engine import Event, Run
from isdlc_cache.workflow.gates import Finding
from isdlc_cache.workflow.store import Store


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
    with store.lock(layout.root):
        yield Store(layout)


def require_active(store: Store) -> Run:
    run = store.run_in_progress
    if not run:
        raise _none_in_progress(store)
    if store.is_on_other_branch(run):
        cause = f"the workflow '{run.name}' is on the branch {run.branch}"
        raise IsdlcError(cause, remedy="Switch back to it, or run `isdlc workflow cancel`.")
    return run


def advance(layout: Layout, runner: gates.Runner) -> tuple[Run, Run, list[Finding]]:
    """Pass the phase, or record a failed attempt. Return the run before and after, and why."""
    store = open_store(layout)
    run = require_active(store)
    engine.require_attempt(run, store.definition.max_attempts)
    # Tests can take minutes, so they run before the lock is taken.
    findings = gates.judge_step(store, run, runner)
    unmet = gates.unmet(findings)
    if unmet and all(finding.gate == gates.APPROVAL for finding in unmet):
        # Waiting for the user is no failure of the model's.
        return run, run, findings
    shown = tuple((finding.label, finding.evidence) for finding in unmet or findings)
    event = Event(engine.FAILED if unmet else engine.PASSED, run.phase, now(), gates=shown)
    with changing(layout) as store:
        if require_active(store) != run:
            cause = "another command changed the workflow while its gate was being judged"
            raise IsdlcError(cause, remedy="See `isdlc workflow status`.")
        store.save(run.then(event))
    return run, run.then(event), findings


def send_back(layout: Layout, phase: str, reason: str) -> Run:
    """Reopen `phase`: by default the first that runs the tests, else the previous one."""
    with changing(layout) as store:
        run = require_active(store)
        earlier = run.before(run.phase)
        tested = [key for key in earlier if gates.phase_of(store, run, key).runs_tests]
        target = phase or next(iter(tested or earlier[-1:]), "")
        report = gates.fingerprints(store.root, gates.phase_of(store, run, run.phase).artifacts)
        event = Event(engine.SENT_BACK, run.phase, now(), reason, target)
        event = event._replace(artifacts=tuple(report.items()))
        run = engine.send_back(run, event, store.definition.max_attempts)
        store.save(run)
    return run


def approve(layout: Layout, reason: str, name: str | None = None) -> tuple[Run, list[Event]]:
    """Record the user's approval of waiting artifacts, and of more attempts if none are left."""
    with changing(layout) as store:
        run = _run_to_approve(store, name)
        events = []
        if engine.is_out_of_attempts(run, store.definition.max_attempts):
            events.append(Event(engine.MORE_ATTEMPTS, run.phase, now(), reason))
        if phase := gates.awaiting_approval(store, run):
            try:
                seen = tuple((p, gates.fingerprint(store.root, p)) for p in phase.artifacts)
                events.append(Event(engine.APPROVED, phase.key, now(), reason, artifacts=seen))
            except IsdlcError as error:
                if not events:
                    cause = f"{error.cause}, so there is nothing to approve"
                    raise IsdlcError(cause, path=error.path, remedy=error.remedy) from error
        if not events:
            raise IsdlcError("nothing waits for approval", remedy="See `isdlc workflow next`.")
        for event in events:
            run = run.then(event)
        store.save(run)
    return run, events


def _run_to_approve(store: Store, name: str | None) -> Run:
    if name is not None:
        run = find_named(store, name)
        if run.is_finished:
            return run
        if run.is_cancelled:
            raise IsdlcError(f"the workflow '{run.name}' was cancelled", remedy="Start it again.")
        if not store.run_in_progress or store.run_in_progress.name != run.name:
            raise _not_taken_up(store, run)
        return require_active(store)
    if latest := store.run_of_branch():
        return latest
    if store.run_in_progress or left_unfinished(store):
        return require_active(store)
    # As after a merge: no branch says which workflow is meant.
    finished = [run for run in store.records() if run.is_finished]
    waiting = [run for run in finished if gates.awaiting_approval(store, run)]
    if len(waiting) > 1:
        cause = f"several workflows wait for approval: {', '.join(run.name for run in waiting)}"
        raise IsdlcError(cause, remedy="Name one, as in `isdlc workflow approve NAME`.")
    return waiting[0] if waiting else require_active(store)


def skip(layout: Layout, reason: str) -> Run:
    with changing(layout) as store:
        run = require_active(store)
        run = run.then(Event(engine.SKIPPED, run.phase, now(), reason))
        store.save(run)
    return run


def cancel(layout: Layout, reason: str) -> Run:
    """End the run. This must always work, even if its record is damaged or on another branch."""
    with changing(layout) as store:
        try:
            run = store.run_in_progress
            has_record = run is not None and not store.is_on_other_branch(run)
        except IsdlcError:
            run, has_record = store.run_from_state, False
        if not run or not run.is_open:
            raise _none_in_progress(store)
        run = run.then(Event(engine.CANCELLED, run.phase, now(), reason))
        if has_record:
            store.save(run)
        else:
            store.save_state(run)
    return run


def find_named(store: Store, name: str) -> Run:
    # CI knows a branch's name or a folder's path, so those are accepted too.
    wanted = name.rstrip("/").rpartition("/")[2].lower()
    for known in store.names():
        if known.lower() == wanted and (record := store.record(known)):
            return record
    if store.run_in_progress and store.run_in_progress.name.lower() == wanted:
        return require_active(store)
    raise IsdlcError(f"no gate record for '{name}'", remedy=suggest(name, store.names()))


def left_unfinished(store: Store) -> Run | None:
    """Return this branch's unfinished run from its record, such as one that a teammate began."""
    if store.is_kept_by_upstream:
        return None
    ours = [run for run in store.records_of_branch() if run.project == store.layout.member]
    return ours[-1] if ours and ours[-1].is_open else None


def _none_in_progress(store: Store) -> IsdlcError:
    if run := left_unfinished(store):
        return _not_taken_up(store, run)
    remedy = "Begin one with `isdlc workflow start TYPE TEXT`."
    return IsdlcError("no workflow is in progress", remedy=remedy)


def _not_taken_up(store: Store, run: Run) -> IsdlcError:
    cause = f"the workflow '{run.name}' is unfinished, and not in progress in this checkout"
    return IsdlcError(cause, remedy=gates.resume_hint(store, run))
