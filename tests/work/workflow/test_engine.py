"""The engine's rules hold after any sequence of steps."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.schema import Fields
from isdlc_cache.work.workflow import engine, records
from isdlc_cache.work.workflow.engine import Event, Run

NEW = Run("feature", "csv", "Add it", ("design", "build", "check", "review"), "then")
STEPS = st.lists(st.tuples(st.sampled_from(engine.KINDS), st.sampled_from(NEW.phases), st.text()))
JSON = st.recursive(
    st.none() | st.integers() | st.text(),
    lambda values: st.lists(values) | st.dictionaries(st.sampled_from(Event._fields), values),
    max_leaves=8,
)


def play(steps):
    run = NEW
    for kind, target, reason in steps:
        if run.is_open and (kind != engine.SENT_BACK or target in run.before(run.phase)):
            run = run.then(Event(kind, run.phase, "now", reason, target, (("tests", reason),)))
    return run


@given(STEPS)
def test_no_phase_is_passed_ahead_of_the_current_one(steps):
    run = play(steps)
    assert set(run.completed) <= set(run.before(run.phase)) <= set(run.outcomes)


@given(STEPS)
def test_a_run_reads_back_as_it_was_written(steps):
    run = play(steps)
    assert records.parse(Fields(json.loads(json.dumps(records.dump(run))), "gates.json")) == run


@given(st.sampled_from(Run._fields), JSON)
def test_any_value_in_a_record_is_read_or_refused(key, value):
    try:
        run = records.parse(Fields(records.dump(NEW) | {key: value}, "gates.json"))
    except IsdlcError:
        return
    assert run.phase in run.phases


def test_sending_back_cannot_go_on_for_ever():
    def round_trip(run):
        while run.phase != "review":
            run = run.then(Event(engine.PASSED, run.phase))
        return engine.send_back(run, Event(engine.SENT_BACK, "review", to="build"), limit=2)

    run = round_trip(round_trip(NEW))
    with pytest.raises(IsdlcError, match="has failed 2 times"):
        round_trip(run)


def test_sending_back_reopens_approvals_but_not_skips():
    run = NEW._replace(
        events=(
            Event(engine.APPROVED, "design"),
            Event(engine.PASSED, "design"),
            Event(engine.SKIPPED, "build"),
            Event(engine.SENT_BACK, "check", to="design"),
        )
    )
    assert run.approvals == {}
    assert list(run.outcomes) == ["build"]
