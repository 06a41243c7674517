"""`isdlc stage`, with real commands."""

import json
import os
import re
import shutil
import signal
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from isdlc_cache.base import files
from tests.support.machine import ISDLC, processes_in, snapshot, wait_until, write

STORE = ".ai/cache/stages"


@pytest.fixture(autouse=True)
def _repository(machine, project):
    machine.git("init")
    write(project / "dep", "")


def stage(machine, script, *flags, deps=("dep",), arguments=(), **options):
    """Run `script` as a stage. Each real run adds a line to ~/runs."""
    command = ["sh", "-c", f'echo >>"$HOME/runs"; {script}', "sh", *arguments]
    declared = [f"--dep={glob}" for glob in deps]
    return machine.isdlc("stage", "run", "s", *declared, *flags, "--", *command, **options)


def runs(machine):
    return (machine.home / "runs").read_text().count("\n")


def entries(project):
    return sorted((project / STORE).glob("*.json"))


def test_a_hit_replays_every_byte_and_is_counted(machine, project):
    script = r'printf "\377\000\r\n%s" "$*"; echo report >&2'
    first, second = (stage(machine, script, arguments=["--", "-x"], stdin=b"") for _ in range(2))
    assert first.stdout == second.stdout == b"\xff\0\r\n-- -x"
    assert (first.stderr, runs(machine)) == (b"isdlc: s: miss: new\nreport\n", 1)
    assert re.fullmatch(rb"isdlc: s: hit: replayed from .* did not run\nreport\n", second.stderr)
    totals = machine.report("stage", "stats")
    assert (totals["hits"], totals["misses"], totals["entries"]) == (1, 1, 1)
    assert machine.isdlc("stage", "list").stdout.splitlines()[1].startswith("s ")
    assert machine.report("stage", "clear", "other") == {"removed": 0}
    assert machine.report("stage", "clear") == {"removed": 1}
    assert entries(project) == []


def test_entries_are_private_ignored_and_keep_no_input(machine, project):
    stage(machine, "echo hi", "--input", "token=TOP-SECRET")
    (entry,) = entries(project)
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (entry, entry.parent)]
    assert modes == [0o600, 0o700]
    assert json.loads(entry.read_text().splitlines()[0])["version"] == 3
    assert "TOP-SECRET" not in entry.read_text()
    assert machine.git("status", "--porcelain") == "?? dep"


def test_every_miss_says_why(machine, project):
    def why(script="true", value="1", *flags):
        flags = ("--dep", "src/**/*.py", "--input", f"k={value}", *flags)
        return (
            stage(machine, script, *flags).stderr.splitlines()[0].removeprefix("isdlc: s: miss: ")
        )

    write(project / "src/a.py", "1")
    assert why() == "new"
    write(project / "src/a/b.py", "1")
    assert why() == "src/a/b.py was added"
    write(project / "src/a/b.py", "2")
    assert why() == "src/a/b.py changed"
    assert why("true", "2") == "input k changed"
    assert why(":", "2") == "the command changed"
    (project / "src/a/b.py").unlink()
    assert why(":", "2") == "src/a/b.py was removed"
    assert why(":", "2", "--force") == "forced"
    machine.isdlc("config", "set", "--user", "stages.ttl_ms", "1")
    assert why(":", "2").startswith("expired")


def test_a_failure_passes_its_code_on_and_is_not_stored(machine, project):
    assert stage(machine, "echo partial; exit 7", status=7).stdout == "partial\n"
    stage(machine, "kill -9 $$", status=137)
    assert entries(project) == []
    assert "cannot run `nope`" in machine.isdlc("stage", "run", "s", "--", "nope", status=1).stderr
    assert "after --" in machine.isdlc("stage", "run", "s", status=2).stderr


@pytest.mark.parametrize(
    ("script", "arguments"),
    [('cat "$1"', ["a b.txt"]), ('cat "${1#*=}"', ["--in=a b.txt"]), ("cat 'a b.txt' | cat", [])],
)
def test_editing_a_file_given_as_an_argument_is_a_miss(machine, project, script, arguments):
    for content in ("one", "two"):
        write(project / "a b.txt", content)
        assert stage(machine, script, arguments=arguments).stdout == content


@pytest.mark.parametrize(
    "script",
    [
        'echo "Sum: $(cat d/n.md)"',
        "echo http://x/#top; cat d/n.md",
        "cat <<END\nIt's\nEND\ncat d/n.md",
        "f=d/n.md; cat $f",
        "cat <d/n.md",
        "cat --number=d/n.md || true",
    ],
)
def test_a_file_that_a_script_names_counts(machine, project, script):
    write(project / "d/n.md", "old")
    stage(machine, script)
    write(project / "d/n.md", "new")
    assert "miss: d/n.md changed" in stage(machine, script).stderr


def test_a_named_file_counts_as_the_run_left_it(machine, project):
    for _ in range(2):
        stage(machine, "echo built >report.txt")
    assert runs(machine) == 1
    (project / "report.txt").unlink()
    stage(machine, "echo built >report.txt")
    assert (project / "report.txt").read_text() == "built\n"


def test_a_variable_in_the_text_counts_and_so_does_a_file_that_an_input_names(machine, project):
    said = [stage(machine, "echo ${MODE:-none}", env={"MODE": mode}).stdout for mode in "aba"]
    assert (said, runs(machine)) == (["a\n", "b\n", "a\n"], 2)
    for content in "12":
        write(project / ".env", content)
        assert stage(machine, "cat .en?", "--input", "env=.env").stdout == content


def test_what_declares_nothing_runs_every_time(machine, project):
    for _ in range(2):
        result = stage(machine, "echo hi; exit 3", deps=(), status=3)
        assert (result.stdout, result.stderr.count("\n")) == ("hi\n", 1)
        assert "--dep" in result.stderr
    stage(machine, "true", "--out", "dep", deps=())
    assert (runs(machine), (project / ".ai").exists()) == (3, False)


@pytest.mark.parametrize("glob", ["scr", "dcos/*.md", "empty"])
def test_a_dependency_that_matches_nothing_is_an_error(machine, project, glob):
    (project / "empty").mkdir()
    result = stage(machine, "echo ran", "--dep", glob, status=1)
    assert (result.stdout, glob in result.stderr) == ("", True)


def test_a_process_substitution_is_refused(machine):
    assert "--stdin" in stage(machine, ":", arguments=["/dev/fd/63"], status=1).stderr


@pytest.mark.parametrize(
    ("glob", "edited", "counts"),
    [
        ("src/**", "src/new/.rc", True),
        ("s*", "src/.rc", True),
        ("src", "src/a.log", False),
        ("src/*.log", "src/a.log", True),
        ("src", "src/nested/b", True),
        ("src", "elsewhere/c", True),
        ("dist", "dist/a.log", True),
        (".", "src/.rc", True),
        (".", "dist/a.log", False),
    ],
)
def test_a_folder_stands_for_the_files_that_git_does_not_ignore(
    machine, project, glob, edited, counts
):
    write(project / ".gitignore", "*.log\ndist/\n")
    for name in ("src/.rc", "src/a.log", "src/nested/b", "elsewhere/c", "dist/a.log", "dist/kept"):
        write(project / name, "old")
    machine.git("add", "--force", "dist/kept")
    machine.git("init", "src/nested")
    (project / "src/link").symlink_to("../elsewhere")
    (project / "src/loop").symlink_to(".")
    stage(machine, "true", deps=[glob])
    write(project / edited, "new")
    stage(machine, "true", deps=[glob])
    assert runs(machine) == 1 + counts


def test_outside_git_a_folder_has_all_its_files_but_not_the_store(machine, project):
    shutil.rmtree(project / ".git")
    for content in "112":
        write(project / ".rc", content)
        stage(machine, "true", deps=["."])
    assert runs(machine) == 2


def test_a_formatter_never_loses_an_edit(machine, project):
    machine.use_tool("tr")
    formatter = write(machine.home / "fmt.sh", "t=$(tr a-z A-Z <src/a.py); echo $t >src/a.py")
    for text in ("one", "two", "one"):
        write(project / "src/a.py", text)
        for _ in range(2):
            stage(machine, f"sh '{formatter}'", "--out", "src/a.py", deps=["src"])
            assert (project / "src/a.py").read_text() == f"{text.upper()}\n"
    assert runs(machine) == 3


def test_a_hit_needs_the_output_files_as_the_run_left_them_and_writes_none(machine, project):
    def build():
        stage(machine, "rm -rf dist; mkdir dist; cp src/* dist", "--out", "dist", deps=["src"])
        assert snapshot(project / "dist") == snapshot(project / "src")
        return runs(machine)

    write(project / ".gitignore", "dist/")
    write(project / "src/a", "1")
    assert build() == 1
    before = files.current_stamp(str(project / "dist/a"))
    assert (build(), files.current_stamp(str(project / "dist/a"))) == (1, before)
    os.utime(project / "dist/a", (1, 1))
    assert build() == 1
    changes = [
        lambda: write(project / "src/b", "2"),
        (project / "src/b").unlink,
        lambda: write(project / "dist/a", "2"),
        lambda: write(project / "dist/.stray", ""),
        lambda: (project / "dist/a").chmod(0o755),
        lambda: shutil.rmtree(project / "dist"),
    ]
    for count, change in enumerate(changes, 2):
        change()
        assert build() == build() == count


def test_a_hit_leaves_alone_what_another_stage_writes_meanwhile(machine, project):
    first = ("echo a >dist/a", "--out", "dist")
    (project / "dist").mkdir()
    stage(machine, *first)
    script = "echo 1 >dist/b; until [ -e ~/go ]; do sleep 0.02; done; echo 2 >dist/b"
    with ThreadPoolExecutor(1) as pool:
        second = pool.submit(stage, machine, script, "--out", "dist")
        wait_until((project / "dist/b").exists)
        stage(machine, *first)
        write(machine.home / "go", "")
        second.result()
    stage(machine, *first)
    assert snapshot(project / "dist") == {"a": b"a\n", "b": b"2\n"}


def test_a_mistyped_output_stores_nothing(machine, project):
    assert "dsit" in stage(machine, "true", "--out", "dsit").stderr
    assert entries(project) == []


@pytest.mark.parametrize("ending", ["", "; printf old >in.txt"], ids=["kept", "taken back"])
def test_a_dependency_that_changes_during_the_run_stores_nothing(machine, project, ending):
    write(project / "in.txt", "old")
    result = stage(machine, f"sleep 0.02; printf new >in.txt{ending}", "--dep", "*.txt")
    assert "not stored: in.txt changed during the run" in result.stderr
    assert entries(project) == []


def test_a_subfolder_shares_the_store_but_not_the_result(machine, project):
    for folder in ("a", "b"):
        write(project / folder / "name", folder)
        assert stage(machine, "cat *", deps=["*"], cwd=project / folder).stdout == folder
    assert len(entries(project)) == 2


@pytest.mark.parametrize("damage", ["cut", "output edited", "record edited", "unsigned", "empty"])
def test_a_damaged_or_unsigned_entry_is_a_miss(machine, project, damage):
    stage(machine, "echo hi")
    (entry,) = entries(project)
    data = entry.read_bytes()
    forms = {
        "cut": data[:-1],
        "output edited": data.replace(b"hi\n", b"ho\n"),
        "record edited": data.replace(b'"tokens": 0', b'"tokens": 1'),
        "unsigned": re.sub(rb'3,"seal":"\w+"', b"1", data),
        "empty": b"",
    }
    write(entry, forms[damage])
    assert [stage(machine, "echo hi").stdout for _ in range(2)] == ["hi\n"] * 2
    assert runs(machine) == 2


def test_an_unwritable_cache_still_runs_the_stage(machine, project):
    write(project / ".ai", "a file in the folder's place")
    result = stage(machine, "echo hi")
    assert result.stdout == "hi\n"
    assert "warning: the result cannot be cached" in result.stderr


def test_piped_input_always_arrives_and_is_cached_only_when_asked_for(machine):
    assert [stage(machine, "cat", "--stdin", stdin=text).stdout for text in "aba"] == list("aba")
    assert runs(machine) == 2
    stage(machine, "cat")
    assert [stage(machine, "cat", stdin=text).stdout for text in "cc"] == list("cc")
    assert stage(machine, "cat", "--stdin", deps=(), stdin="d").stdout == "d"
    assert runs(machine) == 6


def test_a_slow_producers_input_arrives(machine):
    command = [ISDLC, "stage", "run", "s", "--dep", "dep", "--", "cat"]
    machine.run(*command)
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, env=machine.env, **pipes) as runner:
        assert b"--stdin" in runner.stderr.readline()
        assert runner.communicate(b"late")[0] == b"late"


def test_an_upgraded_program_is_a_miss(machine):
    for version in ("1", "22"):
        write(machine.bin / "tool", f"#!/bin/sh\necho {version}").chmod(0o755)
        assert (
            machine.isdlc("stage", "run", "s", "--dep", "dep", "--", "tool").stdout
            == f"{version}\n"
        )


def test_eight_parallel_callers_cause_one_execution(machine, project):
    with ThreadPoolExecutor(8) as pool:
        results = list(
            pool.map(lambda _: stage(machine, "echo $$ >>log; sleep 0.4; echo $$"), range(8))
        )
    assert (len({result.stdout for result in results}), runs(machine)) == (1, 1)
    assert list((project / STORE).rglob("*.lock")) == []


@pytest.mark.parametrize("name", ["SIGKILL", "SIGINT"])
def test_stopping_the_runner_hangs_no_other_caller(machine, project, name):
    stop = getattr(signal, name)
    script = 'if mkdir "$HOME/first"; then echo $$ >"$HOME/pid"; sleep 60 & wait; fi; echo done'
    command = [ISDLC, "stage", "run", "s", "--dep", "dep", "--", "sh", "-c", script]
    options = {
        "env": machine.env,
        "stdin": subprocess.DEVNULL,
        "stdout": subprocess.PIPE,
        "stderr": subprocess.PIPE,
        "text": True,
    }
    # A shell leaves SIGINT ignored in its background jobs, which the tests may be.
    options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, **options) as runner:
        wait_until(lambda: len(processes_in(project)) == 3)
        waiters = [subprocess.Popen(command, **options) for _ in range(3)]
        assert all("waiting" in waiter.stderr.readline() for waiter in waiters)
        runner.send_signal(stop)
        assert [waiter.communicate(timeout=30)[0] for waiter in waiters] == ["done\n"] * 3
    assert runner.returncode == (130 if stop == signal.SIGINT else -stop)
    wait_until(lambda: not processes_in(project), seconds=10)
