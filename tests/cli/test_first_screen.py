import re

from hypothesis import given
from hypothesis import strategies as st

from isdlc_cache.cli import output, parsing
from tests.support.machine import write
from tests.support.projects import SETTINGS, markdown


def test_before_an_install_it_says_how_to_begin(machine):
    said = machine.isdlc().stdout
    assert said.startswith("My Project (ü): isdlc is not installed\n")
    assert "isdlc context" in said


def test_init_ends_with_the_same_lines_and_says_when_no_document_is_named(machine, project):
    write(project / ".claude/agents/a.md", markdown("Review.", name="a", description="A."))
    installed = machine.isdlc("init").stdout
    alone = machine.isdlc().stdout
    assert installed.endswith(f"\n{alone}")
    assert alone.startswith("My Project (ü): ready for Claude Code\n")
    assert "names no documents" in alone


def test_it_counts_the_instruction_files_that_only_isdlc_delivers(machine, project):
    for path in ("CLAUDE.md", "pay/AGENTS.md", "ship/AGENTS.md"):
        write(project / path, f"Follow the rules of {path}.")
    assert "would send 3 instruction files" in machine.isdlc().stdout
    assert re.search("Context +2 instruction files", machine.isdlc("init").stdout)


def test_every_command_gives_one_size_for_a_conversation(machine, mini):
    commands = (["init"], [], ["cache", "status"], ["cache", "rebuild"], ["doctor"])
    said = [machine.isdlc(*command, status=None).stdout for command in commands]
    size = machine.report("context")["recipients"][0]["tokens_estimate"]
    assert size > 0
    for text in said:
        assert re.findall(r"([\d,]+) tokens a conversation", text) == [f"{size:,}"]
        assert "characters" not in text


def test_it_shows_the_checks_and_what_waits_for_approval(machine, project):
    machine.commit("app.py", "")
    machine.isdlc("init")
    machine.isdlc("config", "set", "workflow.test_command", "make test")
    machine.isdlc("config", "set", "workflow.checks", "make lint")
    machine.git("add", ".")
    machine.git("commit", "-m", "Install")
    machine.isdlc("workflow", "start", "change", "Add export", "--name", "export")
    [plan] = machine.report("workflow", "next")["gate"]["artifacts"]
    write(project / plan, "The plan.")
    assert machine.isdlc().stdout.splitlines()[-3:] == [
        "Checks    make test · make lint",
        "Work      export, phase 1 of 3: waiting for your approval",
        f"Next      to approve {plan}: isdlc workflow approve",
    ]
    machine.isdlc("workflow", "approve")
    machine.isdlc("workflow", "advance")
    for _ in ("build", "review"):
        machine.isdlc("workflow", "skip", "--reason", "Not today")
    assert machine.isdlc().stdout.endswith("pull request: isdlc workflow submit\n")
    write(project / plan, "Another plan.")
    assert "export: finished, but a gate no longer holds" in machine.isdlc().stdout


def test_an_install_that_lost_its_hooks_is_not_called_ready(machine, installed):
    write(installed / SETTINGS, {})
    said = machine.isdlc().stdout
    assert "ready" not in said
    assert "isdlc update" in said


def test_output_fits_a_narrow_terminal(machine, mini):
    commands = [["init"], [], ["--help"], ["context"], ["cache", "status"]]
    commands += [["session", "start", "A long goal " * 20], ["session", "status"], ["init", "-h"]]
    for command in commands:
        result = machine.isdlc(*command, env={"COLUMNS": "70"}, status=None)
        for line in (result.stdout + result.stderr).splitlines():
            # Only a path or a command may be longer, as it is never broken.
            assert len(line) <= 70 or line.lstrip().startswith(("/", "`", "isdlc ")), (
                command,
                line,
            )


def test_help_lists_every_command_but_the_two_for_old_scripts(machine):
    listed = set(re.findall(r"(?m)^  ([a-z-]+)  ", machine.isdlc("--help").stdout))
    assert set(parsing.COMMANDS) - listed == {"hook-activate", "hook-deactivate"}


@given(words=st.lists(st.sampled_from(["a", "word", "longer-word,", "`isdlc config get x`."])))
def test_wrapping_keeps_every_word_and_never_breaks_a_command(monkeypatch, words):
    monkeypatch.setenv("COLUMNS", "30")
    wrapped = output.wrap(" ".join(words), "Label  ")
    assert wrapped.split() == ["Label", *" ".join(words).split()]
    assert all(len(line) <= 30 and line.count("`") % 2 == 0 for line in wrapped.split("\n"))
