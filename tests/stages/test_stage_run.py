"""`isdlc stage`, with real commands."""

import json
import re
import signal
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.machine import ISDLC, processes_in, wait_until, write

STORE = ".ai/cache/stages"


@pytest.fixture(autouse=True)
def _repository(machine):
    machine.git("init")


def stage(machine, script, *flags, name="s", arguments=(), **options):
    """Run `script` as a stage. Each real run adds a line to ~/runs."""
    command = ["sh", "-c", f'echo >>"$HOME/runs"; {script}', "sh", *arguments]
    return machine.isdlc("stage", "run", name, *flags, "--", *command, **options)


def runs(machine):
    return (machine.home / "runs").read_text().count("\n")


def entries(project):
    return sorted((project / STORE).glob("*.json"))


def test_a_hit_replays_every_byte_and_is_counted(machine, project):
    script = r'printf "\377\000\r\n%s" "$*"'
    first, second = (stage(machine, script, arguments=["--", "-x"], stdin=b"") for _ in range(2))
    assert first.stdout == second.stdout == b"\xff\0\r\n-- -x"
    assert (first.stderr, runs(machine)) == (b"isdlc: s: miss: new\n", 1)
    assert re.fullmatch(rb"isdlc: s: hit: replayed from .* did not run\n", second.stderr)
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
    assert json.loads(entry.read_text())["version"] == 2
    assert "TOP-SECRET" not in entry.read_text()
    assert machine.git("status", "--porcelain") == ""


def test_every_miss_says_why(machine, project):
    def why(script="true", value="1", *flags):
        flags = ("--dep", "src/**/*.py", "--input", f"k={value}", *flags)
        return (
            stage(machine, script, *flags).stderr.splitlines()[0].removeprefix("isdlc: s: miss: ")
        )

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
        "echo `cat d/n.md`",
        "echo http://x/#top; cat d/n.md",
        "cat <<END\nIt's\nEND\ncat d/n.md",
        "cat d/*.md",
        'cat "$PWD/d/n.md"',
        "cd d && cat n.md",
    ],
)
def test_a_file_that_a_script_names_counts(machine, project, script):
    write(project / "d/n.md", "old")
    stage(machine, script)
    write(project / "d/n.md", "new")
    assert "miss: d/n.md changed" in stage(machine, script).stderr


def test_likely_mistakes_are_pointed_out(machine):
    for _ in range(2):
        assert "'dcos/*.md' matches no file" in stage(machine, ":", "--dep", "dcos/*.md").stderr
    assert "--stdin" in stage(machine, ":", arguments=["/dev/fd/63"], status=1).stderr


@pytest.mark.parametrize("ending", ["", "; printf old >in.txt"], ids=["kept", "taken back"])
def test_a_dependency_that_changes_during_the_run_stores_nothing(machine, project, ending):
    write(project / "in.txt", "old")
    result = stage(machine, f"sleep 0.02; printf new >in.txt{ending}", "--dep", "*.txt")
    assert "not stored: in.txt changed during the run" in result.stderr
    assert entries(project) == []


def test_a_subfolder_shares_the_store_but_not_the_result(machine, project):
    for folder in ("a", "b"):
        write(project / folder / "name", folder)
        assert stage(machine, "cat *", cwd=project / folder).stdout == folder
    assert len(entries(project)) == 2


@pytest.mark.parametrize("damage", ["cut", "edited", "outputs lost", "empty"])
def test_a_damaged_entry_is_a_miss_and_is_removed(machine, project, damage):
    script = 'echo hi; [ -z "$FAIL" ]'
    stage(machine, script)
    (entry,) = entries(project)
    text = entry.read_text()
    lost = json.loads(text) | {"entry": json.loads(text)["entry"] | {"outputs": {}}}
    forms = {"cut": text[:-9], "edited": text.replace("hi\\n", "ho\\n"), "outputs lost": lost}
    write(entry, forms.get(damage, ""))
    result = stage(machine, script, env={"FAIL": "1"}, status=1)
    assert (result.stdout, result.stderr) == ("hi\n", "isdlc: s: miss: its entry was damaged\n")
    assert entries(project) == []


def test_an_unwritable_cache_still_runs_the_stage(machine, project):
    write(project / ".ai", "a file in the folder's place")
    result = stage(machine, "echo hi")
    assert result.stdout == "hi\n"
    assert "warning: the result cannot be cached" in result.stderr


def test_stdin_counts_only_when_asked_for(machine):
    assert [stage(machine, "cat", "--stdin", stdin=text).stdout for text in "aba"] == list("aba")
    assert runs(machine) == 2
    ignored = stage(machine, "cat", stdin="c")
    assert ignored.stdout == ""
    assert "Add --stdin" in ignored.stderr


def test_an_upgraded_program_is_a_miss(machine):
    for version in ("1", "22"):
        write(machine.bin / "tool", f"#!/bin/sh\necho {version}").chmod(0o755)
        assert machine.isdlc("stage", "run", "s", "--", "tool").stdout == f"{version}\n"


def test_eight_parallel_callers_cause_one_execution(machine, project):
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda _: stage(machine, "sleep 1; echo $$"), range(8)))
    assert (len({result.stdout for result in results}), runs(machine)) == (1, 1)
    assert [path.name for path in (project / STORE).rglob("*.lock")] == ["totals.lock"]


@pytest.mark.parametrize("name", ["SIGKILL", "SIGINT"])
def test_stopping_the_runner_hangs_no_other_caller(machine, project, name):
    stop = getattr(signal, name)
    script = 'if mkdir "$HOME/first"; then echo $$ >"$HOME/pid"; sleep 60 & wait; fi; echo done'
    command = [ISDLC, "stage", "run", "s", "--", "sh", "-c", script]
    options = {
        "env": machine.env,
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
