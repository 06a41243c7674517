"""What the product relies on in the client, so that a change there fails a test and not a user."""

import json
import shlex
import sys

import pytest

from tests.support.machine import write
from tests.support.projects import SETTINGS
from tests.support.scripts import delegating, is_subagent, request_with


@pytest.fixture
def printing(machine):
    """A hook command that prints the given text or JSON."""

    def command(content):
        path = write(machine.home / f"out{len(list(machine.home.glob('out*')))}", content)
        return f"cat {shlex.quote(str(path))}"

    return command


@pytest.fixture
def register(project, fake_api):
    def register(event, *commands, matcher=None, timeout=5):
        path = project / SETTINGS
        settings = json.loads(path.read_text()) if path.exists() else {"hooks": {}}
        entry = {"hooks": [{"type": "command", "command": c, "timeout": timeout} for c in commands]}
        entry |= {"matcher": matcher} if matcher else {}
        settings["hooks"].setdefault(event, []).append(entry)
        return write(path, settings)

    return register


def context(event, text):
    return {"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}}


def test_one_hook_carries_ten_thousand_utf16_units(machine, register, printing):
    fits, over, emoji = "a" * 10_000, "b" * 10_001, "😀" * 5_001
    escaped = '"' * 9_999 + "c"
    outputs = (fits, over, emoji, context("SessionStart", escaped))
    register("SessionStart", *map(printing, outputs))
    text = machine.claude("hi")[0].text
    assert fits in text
    assert escaped in text
    assert over not in text
    assert emoji not in text
    assert "<persisted-output>" in text


def test_the_cap_is_per_hook_and_a_repeated_command_runs_once(machine, register, printing):
    texts = [f"hook {n}:".ljust(9_500, "x") for n in range(14)]
    commands = [printing(text) for text in texts]
    register("SessionStart", *commands)
    register("SessionStart", commands[0])
    text = machine.claude("hi")[0].text
    assert [text.count(sent) for sent in texts] == [1] * 14


def test_hooks_arrive_in_the_order_they_finish(machine, register):
    register("SessionStart", "sleep 1; echo SLOW", "echo QUICK")
    text = machine.claude("hi")[0].text
    assert text.index("QUICK") < text.index("SLOW")


def test_resume_keeps_old_output_and_adds_changed_output(machine, register, printing):
    register("SessionStart", "echo STEADY", printing("OLD-TEXT"))
    machine.claude("hi")
    write(machine.home / "out0", "NEW-TEXT")
    text = machine.claude("again", "--continue")[0].text
    assert [text.count(word) for word in ("STEADY", "OLD-TEXT", "NEW-TEXT")] == [1, 1, 1]


def test_compaction_drops_output_and_takes_instructions(machine, register):
    register("SessionStart", "echo EARLY", matcher="startup")
    register("SessionStart", "echo RESTORED", matcher="compact")
    register("PreCompact", "echo KEEP-THIS")
    machine.claude("hi")
    assert "KEEP-THIS" in machine.claude("/compact", "--continue")[0].text
    text = machine.claude("next", "--continue")[0].text
    assert "RESTORED" in text
    assert "EARLY" not in text


def test_a_fork_keeps_earlier_output(machine, register):
    register("SessionStart", "echo EARLY", matcher="startup")
    machine.claude("hi")
    assert machine.claude("fork", "--continue", "--fork-session")[0].text.count("EARLY") == 1


def test_system_message_does_not_reach_the_model(machine, register, printing):
    answer = {"systemMessage": "FOR-USER", **context("SessionStart", "FOR-MODEL")}
    register("SessionStart", printing(answer))
    text = machine.claude("hi")[0].text
    assert "FOR-MODEL" in text
    assert "FOR-USER" not in text


def test_subagents_get_a_rewritten_prompt_and_no_start_output(
    machine, fake_api, register, printing
):
    long = "".join(f"line {n:07d} ".ljust(99, ".") + "\n" for n in range(1_000)).strip()
    call = {"subagent_type": "general-purpose", "description": "x", "prompt": long}
    call["run_in_background"] = False
    answer = {"hookSpecificOutput": {"hookEventName": "PreToolUse", "updatedInput": call}}
    register("PreToolUse", printing(answer), matcher="Task|Agent")
    register("SessionStart", "echo PARENT-ONLY")
    fake_api.respond = delegating(("general-purpose", "short"))
    requests = machine.claude("hi")
    assert "PARENT-ONLY" not in request_with(requests, long).text
    assert not any("line 0000001" in json.dumps(r.body) for r in requests if not is_subagent(r))


def test_timeout_is_in_seconds(machine, register):
    register("SessionStart", "sleep 0.2; echo IN-TIME", "sleep 4; echo TOO-LATE", timeout=2)
    text = machine.claude("hi")[0].text
    assert "IN-TIME" in text
    assert "TOO-LATE" not in text


def test_an_object_matcher_is_skipped(machine, register):
    register("SessionStart", "echo OBJECT", matcher={"type": "event", "event": "startup"})
    register("SessionStart", "echo STRING", matcher="startup")
    text = machine.claude("hi")[0].text
    assert "STRING" in text
    assert "OBJECT" not in text


def test_a_blocked_stop_costs_one_call_and_is_flagged_next_time(machine, register):
    script = write(
        machine.home / "stop.py",
        "import json, sys\n"
        "e = json.load(sys.stdin)\n"
        "reason = 'SAW ' + e['last_assistant_message']\n"
        "if not e['stop_hook_active']:\n"
        "    print(json.dumps({'decision': 'block', 'reason': reason}))",
    )
    register("Stop", shlex.join([sys.executable, str(script)]))
    requests = machine.claude("hi")
    assert ["SAW ok" in request.text for request in requests] == [False, True]


def test_input_fields_and_environment(machine, project, register):
    variables = 'printf "%s\\n%s" "$CLAUDE_PROJECT_DIR" "$CLAUDE_CODE_SESSION_ID" >"$HOME/env"'
    register("SessionStart", f'cat >"$HOME/input"; {variables}')
    machine.claude("hi")
    fields = json.loads((machine.home / "input").read_text())
    assert fields["cwd"] == str(project)
    assert (fields["hook_event_name"], fields["source"]) == ("SessionStart", "startup")
    assert fields["transcript_path"].endswith(".jsonl")
    assert (machine.home / "env").read_text().split("\n") == [str(project), fields["session_id"]]


@pytest.mark.parametrize(("prefix", "runs"), [("\ufeff", True), ("// note\n", False)])
def test_settings_may_have_a_bom_but_no_comment(machine, register, prefix, runs):
    path = register("SessionStart", "echo HOOK-RAN")
    write(path, prefix + path.read_text())
    assert ("HOOK-RAN" in machine.claude("hi")[0].text) == runs
