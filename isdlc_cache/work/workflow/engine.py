"""Holds the rules of a workflow. A run's status follows from its events, and there is no I/O."""

from typing import NamedTuple

from isdlc_cache.base.errors import IsdlcError, suggest

PASSED = "passed"
FAILED = "failed"
APPROVED = "approved"
SKIPPED = "skipped"
SENT_BACK = "sent back"
MORE_ATTEMPTS = "more attempts"
# Marked as done in a state that the model wrote, so no command judged it.
UNCHECKED = "unchecked"
CANCELLED = "cancelled"
# The user let a phase stand: with no change after a sending back, or a change after its review.
ACCEPTED = "accepted"
SWITCHED = "switched"
KINDS = (
    *(PASSED, FAILED, APPROVED, SKIPPED, SENT_BACK, MORE_ATTEMPTS, UNCHECKED, CANCELLED),
    *(ACCEPTED, SWITCHED),
)


class Event(NamedTuple):
    kind: str
    phase: str
    at: str = ""
    reason: str = ""
    # The phase that the work was sent back to, or the type that the run was switched to.
    to: str = ""
    # The label and evidence of each gate of a pass, or of each unmet gate of a failure.
    gates: tuple[tuple[str, str], ...] = ()
    # Each artifact's path and fingerprint, as it was approved, reviewed or sent back.
    artifacts: tuple[tuple[str, str], ...] = ()
    # The code as it was judged: its base commit, each file that differs from that with its hash,
    # and a hash of each file's changed lines. See `changes`.
    code: tuple[tuple[str, str], ...] = ()
    files: tuple[tuple[str, str], ...] = ()
    edits: tuple[tuple[str, str], ...] = ()
    # The run's phases before a switch.
    former_phases: tuple[str, ...] = ()


class Run(NamedTuple):
    """One piece of work on its way through a workflow's phases."""

    type: str
    name: str
    description: str
    phases: tuple[str, ...]
    # Tells two runs of one name apart. Empty unless `workflow start` began it.
    started_at: str = ""
    branch: str = ""
    # The branch that `start` left in order to make this one.
    base: str = ""
    # A monorepo's member.
    project: str = ""
    events: tuple[Event, ...] = ()

    @property
    def outcomes(self) -> dict[str, Event]:
        """Return the event that ended each phase that is over."""
        return self._latest_events(PASSED, SKIPPED, UNCHECKED)

    @property
    def approvals(self) -> dict[str, Event]:
        return self._latest_events(APPROVED)

    @property
    def acceptances(self) -> dict[str, Event]:
        return self._latest_events(ACCEPTED)

    @property
    def phase(self) -> str:
        """Return the first phase that has not ended, or "" after the last."""
        outcomes = self.outcomes
        return next((phase for phase in self.phases if phase not in outcomes), "")

    @property
    def completed(self) -> list[str]:
        outcomes = self.outcomes
        return [p for p in self.phases if p in outcomes and outcomes[p].kind != SKIPPED]

    @property
    def skipped(self) -> list[str]:
        outcomes = self.outcomes
        return [p for p in self.phases if p in outcomes and outcomes[p].kind == SKIPPED]

    @property
    def is_cancelled(self) -> bool:
        return any(event.kind == CANCELLED for event in self.events)

    @property
    def is_open(self) -> bool:
        return bool(self.phase) and not self.is_cancelled

    @property
    def is_finished(self) -> bool:
        return not self.phase and not self.is_cancelled

    @property
    def failures(self) -> list[Event]:
        """Return the attempts at the current gate that count towards the limit."""
        return _failures(self.events_of(self.phase))

    @property
    def rework(self) -> Event | None:
        """Return the event that sent the work back, until the phase that sent it has ended."""
        outcomes = self.outcomes
        for event in reversed(self.events):
            is_due = event.phase in self.phases and event.phase not in outcomes
            if event.kind == SENT_BACK and is_due:
                return event
        return None

    def passing_attempt(self, phase: str) -> int:
        """Return the number of the attempt at which a phase last passed."""
        events = [event for event in self.events_of(phase) if event.kind != MORE_ATTEMPTS]
        last = max(index for index, event in enumerate(events) if event.kind == PASSED)
        return len(_failures(events[:last])) + 1

    def sent_back_to(self, phase: str) -> Event | None:
        """Return the event with which another phase reopened this one, until it ends again."""
        for event in reversed(self.events):
            if event.kind == SENT_BACK and event.to == phase != event.phase:
                return event
            if event.phase == phase and event.kind in (PASSED, SKIPPED):
                break
        return None

    def is_behind(self, other: "Run") -> bool:
        """Say whether `other` is this same run with more steps."""
        count = len(self.events)
        is_same = (self.name, self.started_at) == (other.name, other.started_at)
        return is_same and count < len(other.events) and other.events[:count] == self.events

    def events_of(self, phase: str) -> list[Event]:
        return [event for event in self.events if event.phase == phase]

    def before(self, phase: str) -> tuple[str, ...]:
        """Return the phases that come before this one, or all of them if it is unknown."""
        if phase not in self.phases:
            return self.phases
        return self.phases[: self.phases.index(phase)]

    def is_ahead(self, phase: str) -> bool:
        """Say whether working on `phase` now would jump a gate."""
        return self.is_open and phase in self.phases and self.phase in self.before(phase)

    def then(self, event: Event) -> "Run":
        return self._replace(events=(*self.events, event))

    def _latest_events(self, *kinds: str) -> dict[str, Event]:
        """Return each phase's latest event of these kinds, unless a sending back has undone it."""
        latest: dict[str, Event] = {}
        for index, event in enumerate(self.events):
            if event.kind in kinds:
                latest[event.phase] = event
            elif event.kind == SENT_BACK:
                phases = self._phases_at(index)
                for phase in phases[phases.index(event.to) :] if event.to in phases else ():
                    stays_skipped = phase in latest and latest[phase].kind == SKIPPED
                    if phase == event.to or not stays_skipped:
                        latest.pop(phase, None)
        return latest

    def _phases_at(self, index: int) -> tuple[str, ...]:
        """Return the phases that the run had at the time of an event."""
        switches = (event for event in self.events[index:] if event.kind == SWITCHED)
        return next((event.former_phases for event in switches), self.phases)


def _failures(events: list[Event]) -> list[Event]:
    failures: list[Event] = []
    for event in events:
        if event.kind == SENT_BACK and failures and failures[-1].kind == FAILED:
            # Sending the work back is the remedy for that failure, so they are one attempt.
            failures[-1] = event
        elif event.kind in (FAILED, SENT_BACK):
            failures.append(event)
        elif event.kind in (PASSED, MORE_ATTEMPTS):
            failures.clear()
    return failures


def is_out_of_attempts(run: Run, limit: int) -> bool:
    return len(run.failures) >= limit


def require_attempt(run: Run, limit: int) -> None:
    if is_out_of_attempts(run, limit):
        cause = f"the gate of {run.phase} has failed {len(run.failures)} times (max_gate_attempts)"
        remedy = (
            "The user can allow more attempts with `isdlc workflow approve`,"
            " or run `isdlc workflow skip --reason TEXT` or `isdlc workflow cancel`."
        )
        raise IsdlcError(cause, remedy=remedy)


def send_back(run: Run, event: Event, limit: int) -> Run:
    """Reopen `event.to` and the phases after it. This costs an attempt, so a loop ends."""
    require_attempt(run, limit)
    earlier = run.before(run.phase)
    if not earlier:
        raise IsdlcError(f"no phase comes before {run.phase}", remedy="Go on with this one.")
    if event.to not in earlier:
        cause = f"'{event.to}' is not a phase before {run.phase or 'the end'}"
        raise IsdlcError(cause, remedy=suggest(event.to, earlier))
    return run.then(event)


def switch(run: Run, workflow: str, phases: tuple[str, ...], at: str, reason: str) -> Run:
    """Give the run another type's phases. Those that it has already ended stay ended."""
    if (workflow, phases) == (run.type, run.phases):
        cause = f"'{run.name}' is a {workflow} workflow already"
        raise IsdlcError(cause, remedy="Name another type.")
    phase = run.phase or run.phases[-1]
    event = Event(SWITCHED, phase, at, reason, workflow, former_phases=run.phases)
    return run._replace(type=workflow, phases=phases).then(event)
