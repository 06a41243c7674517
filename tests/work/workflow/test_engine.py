"""The engine's rules hold after any sequence of steps."""

import msgspec
from hypothesis import given
from hypothesis import strategies as st

from isdlc_cache.work.workflow.engine import Event, EventKind, Run

PHASES = ("design", "build", "check", "review")
STEPS = st.lists(st.tuples(st.sampled_from(EventKind), st.sampled_from(PHASES), st.just("Why")))


def run_with(*events):
    return Run(type="feature", name="csv", phases=PHASES, events=events)


@given(STEPS)
def test_no_phase_is_passed_ahead_of_the_current_one_and_the_run_reads_back(steps):
    run = run_with()
    for kind, target, reason in steps:
        if run.is_open and (kind != EventKind.SENT_BACK or target in run.before(run.phase)):
            run = run.then(Event(kind, run.phase, "now", reason, target, {"tests": reason}))
    assert set(run.completed) <= set(run.before(run.phase)) <= set(run.outcomes)
    assert msgspec.convert(msgspec.to_builtins(run), Run) == run


def test_each_sending_back_is_an_attempt_so_that_a_loop_ends():
    passes = [Event(EventKind.PASSED, phase) for phase in PHASES[:3]]
    back = Event(EventKind.SENT_BACK, "review", to="design")
    assert len(run_with(*passes, back, *passes, back, *passes).failures) == 2


def test_sending_back_reopens_approvals_but_not_skips():
    run = run_with(
        Event(EventKind.APPROVED, "design"),
        Event(EventKind.PASSED, "design"),
        Event(EventKind.SKIPPED, "build"),
        Event(EventKind.SENT_BACK, "check", to="design"),
    )
    assert run.latest(EventKind.APPROVED) == {}
    assert list(run.outcomes) == ["build"]
