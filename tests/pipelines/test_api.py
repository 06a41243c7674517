"""Tests of `cached_stage`, and through it of the store's rules."""

import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from isdlc_cache import cached_stage
from isdlc_cache.base import config
from isdlc_cache.pipelines.caching import Call, Result
from isdlc_cache.pipelines.keys import Stage
from isdlc_cache.pipelines.store import StageStore
from tests.support.machine import write

NAMES = st.sampled_from(["d/a.md", "d/b.md", "d/e/a.md", "d/c.txt", "one.txt", "given"])
EDITS = st.tuples(
    st.sampled_from(["write", "delete", "rename"]), NAMES, NAMES, st.sampled_from("xy")
)


@settings(max_examples=15)
@given(st.lists(EDITS, min_size=3, max_size=10))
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
    @cached_stage("s", file_dependencies=[], cache_key_inputs=["value"])
    def show(value, client=None):
        return repr(value)

    values = [1, True, 1.0, "1", [1], (1,), {"1": 1}, {1: 1}, Path("1"), b"1", None]
    assert [show(value, object()) for value in values] == [repr(value) for value in values]
    assert "isdlc: s: miss: input value changed" in capsys.readouterr().err
    assert (show(value=1), capsys.readouterr().err) == ("1", "")
    first, second = object(), object()
    assert (show([first]), show([second])) == (repr([first]), repr([second]))


def test_a_function_that_declares_nothing_runs_every_time(project):
    said = []
    listing = cached_stage("s", report=said.append)(lambda client: sorted(os.listdir(project)))
    assert listing(object()) == []
    write(project / "a", "")
    assert (listing(object()), len(said)) == (["a"], 2)


def test_functions_that_share_an_id_are_told_apart():
    decorate = cached_stage("s", file_dependencies=[])

    def make(prompt):
        return decorate(lambda: f"{prompt}!")

    assert [make("a")(), make("b")(), decorate(lambda: "c")()] == ["a!", "b!", "c"]


def test_a_path_to_a_folder_counts_by_its_files(project):
    listing = cached_stage("s", file_dependencies=[])(lambda path: sorted(os.listdir(path)))
    write(project / "d/a", "")
    assert listing(Path("d")) == ["a"]
    write(project / "d/b", "")
    assert listing(Path("d")) == ["a", "b"]


def test_a_method_is_cached_only_if_its_object_is_plain_data(machine):
    class Writer:
        @cached_stage("s", file_dependencies=[])
        def ask(self):
            return self.prompt

    @dataclass
    class Plain(Writer):
        prompt: str = ""

    for writer in (Writer(), Plain()):
        for writer.prompt in "aba":
            assert writer.ask() == writer.prompt
    assert machine.report("stage", "stats")["hits"] == 1


JOB = """
import pathlib, sys
from isdlc_cache import cached_stage
import early

@cached_stage("s", file_dependencies=[])
def job():
    import late
    return early.TEXT + late.TEXT

if sys.argv[1:]:
    pathlib.Path("early.py").write_text(sys.argv[1])
print(job())
"""


def test_the_source_of_every_loaded_module_counts(machine, project):
    def run(*arguments):
        return machine.run(sys.executable, "-B", "job.py", *arguments).stdout.strip()

    write(project / "job.py", JOB)
    for early, late in ("aa", "aa", "ba", "bb"):
        write(project / "early.py", f"TEXT = '{early}'")
        write(project / "late.py", f"TEXT = '{late}'")
        write(project / "unused.py", os.urandom(4).hex())
        assert run() == early + late
    assert machine.report("stage", "stats")["hits"] == 1
    # A process that still runs the old code must not store its result for the new code.
    assert (run("TEXT = 'c'"), run()) == ("bb", "cb")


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
        cached_stage("s", file_dependencies=[])(lambda: 1 / 0)()
    assert cached_stage("s", file_dependencies=[])(lambda: (1, 2))() == (1, 2)
    assert "not stored" in capsys.readouterr().err
    assert list(project.rglob("*-*.json")) == []


def fill(project, names, size=1, **limits):
    """Call each named stage in turn, and return those that missed."""
    store = StageStore(
        str(project), config.load(None) | {f"stages.{k}": v for k, v in limits.items()}
    )
    missed = ""
    for name in names:
        call = Call(store, Stage(name, str(project), {}, {}), len)
        _, lookup = call.run(lambda: Result({"a": "x" * size}))
        if not lookup.found:
            missed += name
    return missed


@pytest.mark.parametrize("limit", [{"max_entries": 2}, {"max_bytes": 25_000}])
def test_the_least_recently_used_entry_is_evicted(project, limit):
    foreign = write(project / ".ai/cache/stages/another-tool.json", "{}")
    assert fill(project, "abacab", 10_000, **limit) == "abcb"
    assert foreign.exists()


def test_an_oversized_result_evicts_nothing(project):
    assert fill(project, "a") + fill(project, "bb", 9_000, max_bytes=5_000) == "abb"
    assert fill(project, "a") == ""
