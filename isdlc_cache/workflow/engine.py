"""Holds the rules of a workflow. A run's status follows from its events, and there is no I/O."""

from typing import NamedTuple

from isdlc_cache.errors import IsdlcError, suggest

PASSED = "passed"
FAILED = "failed"
APPROVED = "approved"
SKIPPED = "skipped"
SENT_BACK = "sent back"
MORE_ATTEMPTS = "more attempts"
# Marked as done in a state that the model wrote, so no command judged it.
UNCHECKED = "unchecked"
CANCELLED = "cancelled"
KINDS = (PASSED, FAILED, APPROVED, SKIPPED, SENT_BACK, MORE_ATTEMPTS, UNCHECKED, CANCELLED)


class Event(NamedTuple):
    kind: str
    phase: str
    at: str = ""
    reason: str = ""
    # The phase that the work was sent back to.
    to: str = ""
    # The label and evidence of each gate of a pass, or of each unmet gate of a failure.
    gates: tuple[tuple[str, str], ...] = ()
    # Each artifact's path and fingerprint, as it was approved or sent back.
    artifacts: tuple[tuple[str, str], ...] = ()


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
        failures: list[Event] = []
        for event in self.events_of(self.phase):
            if event.kind in (FAILED, SENT_BACK):
                failures.append(event)
            elif event.kind in (PASSED, MORE_ATTEMPTS):
                failures.clear()
        return failures

    @property
    def rework(self) -> Event | None:
        """Return the event that sent the work back, until the phase that sent it has ended."""
        outcomes = self.outcomes
        for event in reversed(self.events):
            if event.kind == SENT_BACK and event.phase not in outcomes:
                return event
        return None

    def passing_attempt(self, phase: str) -> int:
        """Return the number of the attempt at which a phase last passed."""
        kinds = [(event.kind, event.phase) for event in self.events]
        last = max(index for index, kind in enumerate(kinds) if kind == (PASSED, phase))
        return len(self._replace(events=self.events[:last]).failures) + 1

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
        for event in self.events:
            if event.kind in kinds:
                latest[event.phase] = event
            elif event.kind == SENT_BACK:
                for phase in self.phases[len(self.before(event.to)) :]:
                    stays_skipped = phase in latest and latest[phase].kind == SKIPPED
                    if phase == event.to or not stays_skipped:
                        latest.pop(phase, None)
        return latest


def is_out_of_attempts(run: Run, limit: int) -> bool:
    return len(run.failures) >= limit


def require_attempt(run: Run, limit: int) -> None:
    if is_out_of_attempts(run, limit):
        cause = f"the gate of {run.phase} has failed {len(run.failures)} times (max_gate_attempts)"
        remedy = (
            "Ask the user, who can allow more attempts with `isdlc workflow approve`,"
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
        cause = f"'{event.to}' is not a phase before {run.phase}"
        raise IsdlcError(cause, remedy=suggest(event.to, earlier))
    return run.then(event)
