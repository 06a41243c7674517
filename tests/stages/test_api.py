"""Tests of `cached_stage`, and through it of the store's rules."""

import os
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from isdlc_cache import IsdlcError, cached_stage, config
from isdlc_cache.stages.caching import Call, Result
from isdlc_cache.stages.keys import Stage
from isdlc_cache.stages.store import Store
from tests.support.machine import write

NAMES = st.sampled_from(["d/a.md", "d/b.md", "d/e/a.md", "d/c.txt", "one.txt", "given"])
EDITS = st.tuples(
    st.sampled_from(["write", "delete", "rename"]), NAMES, NAMES, st.sampled_from("xy")
)


@given(st.lists(EDITS, max_size=12))
def test_no_sequence_of_edits_yields_a_stale_hit(project, edits):
    for path in project.iterdir():
        shutil.rmtree(path) if path.is_dir() else path.unlink()

    def read(given):
        paths = [*Path("d").rglob("*.md"), Path("one.txt"), Path(given)]
        return {str(path): path.read_text() for path in sorted(paths) if path.exists()}

    misses = []
    cached = cached_stage("s", file_dependencies=["d/**/*.md", "one.txt"], report=misses.append)(
        read
    )
    for kind, name, other, content in edits:
        if kind == "write":
            # Neither the size nor the time gives this edit away.
            os.utime(write(project / name, content), (1, 1))
        elif (project / name).exists() and kind == "delete":
            (project / name).unlink()
        elif (project / name).exists():
            (project / other).parent.mkdir(parents=True, exist_ok=True)
            (project / name).replace(project / other)
        assert cached("given") == read("given")
        count = len(misses)
        assert (cached("given"), len(misses)) == (read("given"), count)


def test_arguments_count_by_type_and_can_be_narrowed(capsys):
    @cached_stage("s", cache_key_inputs=["value"])
    def show(value, client=None):
        return repr(value)

    values = [1, True, 1.0, "1", [1], (1,), {"1": 1}, {1: 1}, Path("1"), b"1", None]
    assert [show(value, object()) for value in values] == [repr(value) for value in values]
    assert "isdlc: s: miss: input value changed" in capsys.readouterr().err
    assert (show(value=1), capsys.readouterr().err) == ("1", "")
    with pytest.raises(IsdlcError, match="`value` holds the type object"):
        show([object()])


def test_the_code_and_its_constants_are_in_the_key():
    def make(prompt):
        return cached_stage("s")(lambda: f"{prompt}!")

    assert [make("a")(), make("b")(), cached_stage("s")(lambda: "c")()] == ["a!", "b!", "c"]


def test_nested_constants_count_but_the_functions_own_counter_does_not(project):
    class Prompts:
        system = "old"

    messages, file, calls = [{"content": "old"}], write(project / "p.txt", "old"), []

    @cached_stage("s")
    def ask():
        calls.append(1)
        return [Prompts.system.strip(), messages[0]["content"], file.read_text()]

    assert ask() == ask() == ["old"] * 3
    Prompts.system = "new"
    assert ask() == ["new", "old", "old"]
    messages[0]["content"] = "new"
    assert ask() == ["new", "new", "old"]
    write(file, "new")
    assert ask() == ask() == ["new"] * 3
    assert len(calls) == 4


def test_dependencies_are_found_from_a_subfolder(project, monkeypatch):
    (project / ".isdlc").mkdir()
    monkeypatch.chdir(write(project / "apps/api/x", "").parent)
    read = cached_stage("s", file_dependencies=["spec.md"])(
        lambda: Path("../../spec.md").read_text()
    )
    for content in ("one", "two"):
        write(project / "spec.md", content)
        assert read() == content


def test_failures_and_results_that_json_would_alter_are_not_stored(project, capsys):
    with pytest.raises(ZeroDivisionError):
        cached_stage("s")(lambda: 1 / 0)()
    assert cached_stage("s")(lambda: (1, 2))() == (1, 2)
    assert "not stored" in capsys.readouterr().err
    assert list(project.rglob("*-*.json")) == []


def fill(project, names, size=1, outputs=("a",), **limits):
    """Call each named stage in turn, and return those that missed."""
    store = Store(str(project), config.load(None) | {f"stages.{k}": v for k, v in limits.items()})
    calls = (Call(store, Stage(name, str(project), {}, {}), outputs, len) for name in names)
    results = ((c.stage.id, c.run(lambda: Result({"a": "x" * size}))[1]) for c in calls)
    return "".join(name for name, lookup in results if not lookup.entry)


@pytest.mark.parametrize("limit", [{"max_entries": 2}, {"max_bytes": 25_000}])
def test_the_least_recently_used_entry_is_evicted(project, limit):
    foreign = write(project / ".ai/cache/stages/another-tool.json", "{}")
    assert fill(project, "abacab", 10_000, **limit) == "abcb"
    assert foreign.exists()


def test_an_oversized_result_evicts_nothing(project):
    assert fill(project, "a") + fill(project, "bb", 9_000, max_bytes=5_000) == "abb"
    assert fill(project, "a") == ""


def test_a_sound_entry_without_a_needed_output_is_a_miss(project):
    assert fill(project, "a") + fill(project, "a", outputs=("a", "b")) == "aa"
