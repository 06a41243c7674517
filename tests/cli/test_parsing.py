"""The command line as a whole: help, wrong usage, completion, and who may make a decision."""

import shlex
import subprocess

import click
import pytest

from isdlc_cache.cli import parsing
from tests.support.machine import AGENT, ISDLC, snapshot, write

IN_CLAUDE_CODE = {"CLAUDECODE": "1"}


def commands(command, path):
    yield command, path
    for name, child in getattr(command, "commands", {}).items():
        if not child.hidden:
            yield from commands(child, [*path, name])


def test_every_command_has_an_example_that_parses():
    for name in parsing.COMMANDS:
        for command, path in commands(parsing.load(name), [name]):
            words = shlex.split(command.example)
            while isinstance(command, click.Group) and words:
                command = command.commands[words.pop(0)]
            assert not command.make_context("", words, obj=parsing.Invocation([])).args, path


def test_wrong_usage_exits_two_and_does_nothing(machine, project):
    lines = ["nope", "cache", "session start Two words", "stage run s echo a", "stats --since x"]
    lines += ["stage run s --de a -- echo", "stage run s --input a -- echo", "cache show --page 0"]
    for line in lines:
        result = machine.isdlc(*line.split(), status=2)
        assert (result.stdout, bool(result.stderr)) == ("", True), line
    assert not snapshot(project)


def test_the_folder_goes_before_or_after_any_word_and_text_may_follow_two_dashes(machine, project):
    machine.isdlc("session", "start", "--", "--json")
    for line in ("-C {} session status", "session -C {} status", "session status -C{}"):
        words = [word.format(project) for word in line.split()]
        assert machine.report(*words, cwd=machine.home)["purpose"] == "--json"


def test_a_text_with_a_space_may_begin_with_a_dash(machine):
    machine.isdlc("session", "start", "-v is slow", "--replace")
    status = machine.report("session", "status", "--directive", "- go on")
    assert status["purpose"] == "-v is slow"


@pytest.mark.posix
def test_a_stage_is_the_same_with_and_without_click(machine, project):
    write(project / "a", "")
    stage = ["stage", "run", "s", "--dep", "a", "--input", "k=v=w", "--", "echo", "--", "--force"]
    for before in ([], ["-C", "."]):
        assert machine.isdlc(*before, *stage).stdout == "-- --force\n"
    totals = machine.report("stage", "stats")
    assert (totals["misses"], totals["hits"]) == (1, 1)


@pytest.mark.posix
def test_bash_completes_commands_flags_and_choices(machine):
    (machine.bin / "isdlc").symlink_to(ISDLC)
    script = """
        eval "$(_ISDLC_COMPLETE=bash_source isdlc)"
        try() {
            COMP_WORDS=(isdlc "$@") COMP_CWORD=$# COMPREPLY=()
            _isdlc_completion isdlc; echo "${COMPREPLY[*]}"
        }
        try wor; try -C . workflow submit --dr; try init --delivery ""
    """
    assert machine.run("bash", "-c", script).stdout.splitlines() == [
        "workflow",
        "--draft --dry-run",
        "full lean",
    ]


def test_no_spelling_that_a_clients_rules_would_miss_makes_a_decision(machine, project):
    machine.isdlc("session", "start", "First")
    before = snapshot(project)
    for line, status in {
        "session start Second --rep": 2,
        "session start Second -replace": 2,
        "session clo": 2,
        "session -- close": 2,
        "-- session close": 2,
        "session -C . close": 1,
        "session -C. start Second --replace": 1,
    }.items():
        machine.isdlc(*line.split(), env=IN_CLAUDE_CODE, status=status)
    machine.isdlc("session", "close", env=IN_CLAUDE_CODE | {"ISDLC_LAUNCHER": "1"}, status=1)
    assert snapshot(project) == before
    machine.isdlc("-C", ".", "session", "start", "Second", "--replace", env=IN_CLAUDE_CODE)
    assert machine.report("session", "status")["purpose"] == "Second"


@pytest.mark.posix
def test_the_models_program_runs_no_stage_and_names_the_command_to_ask_for(machine, project):
    write(project / "a", "")
    words = ["stage", "run", "s", "--dep", "a", "--", "rm", "a"]
    assert f"isdlc-cache {shlex.join(words)}" in machine.run(AGENT, *words, status=1).stderr
    assert (project / "a").exists()


@pytest.mark.posix
def test_a_closed_pipe_ends_it_quietly(machine, project):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([ISDLC, "config", "get"], cwd=project, env=machine.env, **pipes) as run:
        run.stdout.close()
        assert (run.stderr.read(), run.wait()) == (b"", 141)
