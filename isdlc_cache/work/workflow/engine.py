"""Describes a run of a workflow. Its status follows from its events, and there is no I/O."""

from enum import StrEnum
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct
from msgspec.structs import replace


class EventKind(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    APPROVED = "approved"
    SKIPPED = "skipped"
    SENT_BACK = "sent back"
    MORE_ATTEMPTS = "more attempts"
    # The phase was marked as done by hand, so no command judged it.
    UNCHECKED = "unchecked"
    CANCELLED = "cancelled"
    # The user let a phase stand: with no change after a sending back, or a change after its review.
    ACCEPTED = "accepted"
    SWITCHED = "switched"


class GateResult(NamedTuple):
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


class Code(Struct, frozen=True, omit_defaults=True):
    """The project's code, as the files that differ from one commit. See `changes`."""

    # A commit, or "" outside git.
    base: str = ""
    # The mode and hash of each file that differs from the base, by its path in the repository.
    files: dict[str, str] = {}
    # The untracked files that do not count. They are not recorded.
    left_out: list[str] = []
    # In a record: a hash of the changed lines of each edited text file.
    edits: dict[str, str] = {}
    # In a converted record, in place of the files: see `migrations.matches_old_digests`.
    old_digests: dict[str, str] = {}


class Event(Struct, frozen=True, omit_defaults=True):
    kind: EventKind
    phase: str
    at: str = ""
    reason: str = ""
    # The phase that the work was sent back to, or the type that the run was switched to.
    to: str = ""
    # The evidence by label: for each gate of a pass, or each unmet gate of a failure.
    gates: dict[str, str] = {}
    # Each artifact's fingerprint by path, as it was approved, reviewed or sent back.
    artifacts: dict[str, str] = {}
    code: Code | None = None
    # The run's phases before a switch.
    former_phases: tuple[str, ...] = ()

    def findings(self, phase: str, gates: tuple[str, ...], form: str) -> list[GateResult]:
        """Return the recorded findings of these gates, with the evidence put into `form`."""
        findings, holds = [], self.kind != EventKind.FAILED
        for label, evidence in self.gates.items():
            gate, _, subject = label.partition(" ")
            if gate in gates:
                findings.append(GateResult(phase, gate, holds, form.format(evidence), "", subject))
        return findings


class Run(Struct, frozen=True, kw_only=True):
    """One piece of work on its way through a workflow's phases."""

    type: str
    # A state may come with a clone, and the name says where a record is written.
    name: Annotated[str, Meta(pattern=r"^(?!/|.*\.\.)[^\\:\x00-\x1f]+\Z")]
    description: str = ""
    phases: Annotated[tuple[str, ...], Meta(min_length=1)]
    # Tells two runs of one name apart. Empty unless `workflow start` began it.
    started_at: str = ""
    branch: str = ""
    # The branch that `start` left in order to make this one.
    base: str = ""
    # A monorepo's member.
    project: str = ""
    events: tuple[Event, ...]

    @property
    def outcomes(self) -> dict[str, Event]:
        """Return the event that ended each phase that is over."""
        return self.latest(EventKind.PASSED, EventKind.SKIPPED, EventKind.UNCHECKED)

    @property
    def phase(self) -> str:
        """Return the first phase that has not ended, or "" after the last."""
        outcomes = self.outcomes
        return next((phase for phase in self.phases if phase not in outcomes), "")

    @property
    def completed(self) -> list[str]:
        return self.ended_as(EventKind.PASSED, EventKind.UNCHECKED)

    @property
    def is_cancelled(self) -> bool:
        return bool(self.latest(EventKind.CANCELLED))

    @property
    def is_open(self) -> bool:
        return bool(self.phase) and not self.is_cancelled

    @property
    def is_finished(self) -> bool:
        return not self.phase and not self.is_cancelled

    @property
    def rework(self) -> Event | None:
        """Return the event that sent the work back, until the phase that sent it has ended."""
        due = set(self.phases).difference(self.outcomes)
        for event in reversed(self.events):
            if event.kind == EventKind.SENT_BACK and event.phase in due:
                return event
        return None

    def latest(self, *kinds: EventKind) -> dict[str, Event]:
        """Return each phase's latest event of these kinds, unless a sending back has undone it."""
        latest: dict[str, Event] = {}
        for index, event in enumerate(self.events):
            if event.kind in kinds:
                latest[event.phase] = event
            elif event.kind == EventKind.SENT_BACK:
                latest.pop(event.to, None)
                for phase in self._phases_after(event.to, index):
                    if phase in latest and latest[phase].kind != EventKind.SKIPPED:
                        del latest[phase]
        return latest

    def ended_as(self, *kinds: EventKind) -> list[str]:
        outcomes = self.outcomes
        return [key for key in self.phases if key in outcomes and outcomes[key].kind in kinds]

    @property
    def failures(self) -> list[Event]:
        """Return the attempts at the current gate that count towards the limit."""
        failures: list[Event] = []
        for event in [event for event in self.events if event.phase == self.phase]:
            if event.kind in (EventKind.PASSED, EventKind.MORE_ATTEMPTS):
                failures.clear()
            elif event.kind == EventKind.SENT_BACK and failures and not failures[-1].to:
                # Sending the work back is the remedy for that failure, so they are one attempt.
                failures[-1] = event
            elif event.kind in (EventKind.FAILED, EventKind.SENT_BACK):
                failures.append(event)
        return failures

    def sent_back_to(self, phase: str) -> Event | None:
        """Return the event with which another phase reopened this one, until it ends again."""
        for event in reversed(self.events):
            if event.kind == EventKind.SENT_BACK and event.to == phase != event.phase:
                return event
            if event.phase == phase and event.kind in (EventKind.PASSED, EventKind.SKIPPED):
                break
        return None

    def is_same(self, other: "Run") -> bool:
        return (self.name, self.started_at) == (other.name, other.started_at)

    def is_behind(self, other: "Run") -> bool:
        """Say whether `other` is this same run with more steps."""
        count = len(self.events)
        return self.is_same(other) and self.events == other.events[:count] != other.events

    def before(self, phase: str) -> tuple[str, ...]:
        """Return the phases that come before this one, or all of them if it is unknown."""
        if phase not in self.phases:
            return self.phases
        return self.phases[: self.phases.index(phase)]

    def then(self, event: Event) -> "Run":
        return replace(self, events=(*self.events, event))

    def _phases_after(self, phase: str, index: int) -> tuple[str, ...]:
        """Return the phases that followed this one at the time of an event."""
        phases = self.phases
        for event in reversed(self.events[index:]):
            phases = event.former_phases or phases
        return phases[phases.index(phase) + 1 :] if phase in phases else ()
