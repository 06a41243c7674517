"""Changes a run. Each step reads, decides and writes while it holds the workflow lock."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

from isdlc_cache.base.errors import IsdlcError, suggest
from isdlc_cache.base.paths import Layout
from isdlc_cache.work.workflow import artifacts, changes, engine, gates, store
from isdlc_cache.work.workflow.engine import Event, Run
from isdlc_cache.work.workflow.gates import Finding
from isdlc_cache.work.workflow.store import Store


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
    return run


def require_latest(store: Store) -> Run:
    """Return this branch's run, also if it has finished."""
    return store.run_of_branch() or require_active(store)


def advance(layout: Layout, runner: gates.Runner) -> tuple[Run, Run, list[Finding]]:
    """Pass the phase, or record a failed attempt. Return the run before and after, and why."""
    store = open_store(layout)
    run = require_latest(store)
    if not run.is_open:
        return run, run, _mend_finished(layout, run)
    engine.require_attempt(run, store.definition.max_attempts)
    # Tests can take minutes, so they run before the lock is taken.
    findings = gates.judge_step(store, run, runner)
    unmet = gates.unmet(findings)
    if unmet and all(finding.gate == gates.APPROVAL for finding in unmet):
        # Waiting for the user is no failure of the model's.
        return run, run, findings
    shown = tuple((finding.label, finding.evidence) for finding in unmet or findings)
    event = Event(engine.FAILED if unmet else engine.PASSED, run.phase, now(), gates=shown)
    if not unmet:
        event = _with_judged_work(store, run, event, runner)
    with changing(layout) as store:
        if require_latest(store) != run:
            cause = "another command changed the workflow while its gate was being judged"
            raise IsdlcError(cause, remedy="See `isdlc workflow status`.")
        store.save(run.then(event))
    return run, run.then(event), findings


def _with_judged_work(store: Store, run: Run, event: Event, runner: gates.Runner) -> Event:
    """Add to a pass what later gates compare with: the code, and the reviews' reports."""
    phase = gates.phase_of(store, run, run.phase)
    if not phase.is_review:
        event = event._replace(artifacts=_reports(store, run))
        if runner.code and (phase.runs_tests or phase.reproduces):
            return changes.recorded_in(event, store, runner.code)
        return event
    event = event._replace(artifacts=_fingerprints(store, run, run.phase))
    since = gates.code_under_review(store, run, run.phase)
    if since and since.code:
        return _with_code_of(since, event)
    return changes.recorded_in(event, store, runner.code or changes.of_branch(store, run))


def _with_code_of(source: Event, event: Event) -> Event:
    return event._replace(code=source.code, files=source.files, edits=source.edits)


def _reports(store: Store, run: Run) -> tuple[tuple[str, str], ...]:
    """Return the reports that exist before their review has begun, which must not pass it."""
    reports: tuple[tuple[str, str], ...] = ()
    for key in run.phases:
        if key not in run.outcomes and gates.phase_of(store, run, key).is_review:
            reports += _fingerprints(store, run, key)
    return reports


def _mend_finished(layout: Layout, run: Run) -> list[Finding]:
    """Write the steps that git took out of a finished run's record, and return what is unmet."""
    with changing(layout) as store:
        written = store.record_on_disk(run.name)
        if written and written.is_behind(run):
            store.save(run)
        elif not gates.unmet(gates.judge_whole(store, run)):
            raise _none_in_progress(store)
    return gates.unmet(gates.judge_whole(Store(layout), run))


def send_back(layout: Layout, phase: str, reason: str) -> Run:
    """Reopen `phase`: by default the first that runs the tests, else the previous one."""
    with changing(layout) as store:
        run = require_latest(store)
        earlier = run.before(run.phase)
        tested = [key for key in earlier if gates.phase_of(store, run, key).runs_tests]
        event = _sending_back(store, run, phase or next(iter(tested or earlier[-1:]), ""), reason)
        run = engine.send_back(run, event, store.definition.max_attempts)
        store.save(run)
    return run


def _sending_back(store: Store, run: Run, target: str, reason: str) -> Event:
    """Return the event, with what has to change: the sender's report, and the target's work."""
    sender = run.phase or run.phases[-1]
    report = _fingerprints(store, run, sender)
    event = Event(engine.SENT_BACK, sender, now(), reason, target, artifacts=report)
    if target not in run.before(run.phase):
        return event
    event = event._replace(
        artifacts=tuple(dict(report + _fingerprints(store, run, target)).items())
    )
    phase = gates.phase_of(store, run, target)
    if phase.runs_tests and run.outcomes[target].code:
        # An edit that was made since the tests passed is already the change that is asked for.
        return _with_code_of(run.outcomes[target], event)
    if phase.runs_tests or phase.is_review or not phase.artifacts:
        return changes.recorded_in(event, store, changes.of_branch(store, run))
    return event


def _fingerprints(store: Store, run: Run, key: str) -> tuple[tuple[str, str], ...]:
    paths = gates.phase_of(store, run, key).artifacts
    return tuple(artifacts.fingerprints(store.root, paths).items())


def approve(layout: Layout, reason: str, name: str | None = None) -> tuple[Run, Finding]:
    """Grant the one thing that `status` shows as waiting, and return it."""
    with changing(layout) as store:
        run = _run_to_approve(store, name)
        findings = gates.judge_now(store, run)
        granted = gates.approvable(findings)
        if not granted:
            raise _nothing_to_approve(gates.unmet(findings))
        event = Event(engine.ACCEPTED, granted.phase, now(), reason)
        if granted.gate == gates.ATTEMPTS:
            event = event._replace(kind=engine.MORE_ATTEMPTS)
        elif granted.gate == gates.APPROVAL:
            seen = _fingerprints(store, run, granted.phase)
            event = event._replace(kind=engine.APPROVED, artifacts=seen)
        elif granted.gate == gates.REVIEW:
            event = changes.recorded_in(event, store, changes.of_branch(store, run))
        run = run.then(event)
        store.save(run)
    return run, granted


def _nothing_to_approve(unmet: list[Finding]) -> IsdlcError:
    waiting = {finding.phase for finding in unmet if finding.gate == gates.APPROVAL}
    for finding in unmet:
        if finding.gate == gates.ARTIFACT and finding.phase in waiting:
            cause = f"{finding.evidence}, so there is nothing to approve"
            return IsdlcError(cause, remedy=finding.remedy)
    return IsdlcError("nothing waits for approval", remedy="See `isdlc workflow status`.")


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
    if left_unfinished(store):
        return require_active(store)
    waiting = finished_and_waiting(store)
    if len(waiting) > 1:
        cause = f"several workflows wait for approval: {', '.join(run.name for run in waiting)}"
        raise IsdlcError(cause, remedy="Name one, as in `isdlc workflow approve NAME`.")
    return waiting[0] if waiting else require_active(store)


def finished_and_waiting(store: Store) -> list[Run]:
    """Return the finished runs, of any branch, whose artifacts changed after their approval."""
    waiting = []
    for run in store.records():
        # An old run may have phases that are no longer defined.
        with suppress(IsdlcError):
            if run.is_finished and gates.awaiting_approval(store, run):
                waiting.append(run)
    return waiting


def skip(layout: Layout, reason: str) -> Run:
    with changing(layout) as store:
        run = require_active(store)
        run = run.then(
            Event(engine.SKIPPED, run.phase, now(), reason, artifacts=_reports(store, run))
        )
        store.save(run)
    return run


def switch(layout: Layout, workflow: str, reason: str) -> Run:
    with changing(layout) as store:
        run, workflow = require_latest(store), store.definition.find_type(workflow)
        run = engine.switch(run, workflow, store.definition.phases_of(workflow), now(), reason)
        # A mistake in one of the new gates is better found now.
        for key in run.phases:
            gates.phase_of(store, run, key)
        store.save(run)
    return run


def cancel(layout: Layout, reason: str, name: str | None = None) -> Run:
    """End a run. This must always work, even if its record is damaged or on another branch."""
    with changing(layout) as store:
        run = _run_to_cancel(store, name)
        has_record = False
        if run == store.run_from_state:
            with suppress(IsdlcError):
                run, has_record = store.run_from_record or run, True
        if not run.is_open:
            raise _none_in_progress(store)
        run = run.then(Event(engine.CANCELLED, run.phase, now(), reason))
        if has_record:
            store.save(run)
        else:
            store.save_state(run, keep_copy=False)
    return run


def _run_to_cancel(store: Store, name: str | None) -> Run:
    runs, names = store.open_runs, [run.name for run in store.open_runs]
    if name is not None:
        runs = [run for run in runs if name.lower() in (run.name.lower(), run.branch.lower())]
        if not runs:
            raise IsdlcError(f"no workflow '{name}' is in progress", remedy=suggest(name, names))
    if store.run_from_state and store.run_from_state in runs:
        return store.run_from_state
    # On a branch with a run of its own, a bare `cancel` cannot mean another branch's.
    if len(runs) == 1 and (name or not (store.ended_on(store.branch) or left_unfinished(store))):
        return runs[0]
    if runs:
        cause = f"no workflow is in progress on this branch; others have {', '.join(names)}"
        raise IsdlcError(cause, remedy="Name one, as in `isdlc workflow cancel NAME`.")
    raise _none_in_progress(store)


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
    active = store.run_in_progress
    if active and (wanted == active.name.lower() or name == active.branch):
        return active
    for known in names.values():
        # The branch may be named in a damaged record, whose error says more than ours.
        store.record(known)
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
    start = "`isdlc workflow start TYPE TEXT`"
    if store.runs_elsewhere:
        other = store.runs_elsewhere[0]
        cause = f"no workflow is in progress here; '{other.name}' is on the branch {other.branch}"
        return IsdlcError(cause, remedy=f"Switch to that branch, or begin one here with {start}.")
    return IsdlcError("no workflow is in progress", remedy=f"Begin one with {start}.")


def _not_taken_up(store: Store, run: Run) -> IsdlcError:
    cause = f"the workflow '{run.name}' is unfinished, and not in progress in this checkout"
    return IsdlcError(cause, remedy=gates.resume_hint(store, run))
