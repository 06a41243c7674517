"""What the product relies on in the client, so that a change there fails a test and not a user."""

import json
import re
import shlex

import pytest

from tests.support.machine import write
from tests.support.projects import SETTINGS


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


def test_each_hook_carries_ten_thousand_utf16_units(machine, register, printing):
    fitting = [f"hook {n}:".ljust(10_000, "x") for n in range(14)]
    over, emoji, escaped = "b" * 10_001, "😀" * 5_001, '"' * 9_999 + "c"
    commands = list(map(printing, [*fitting, over, emoji, context("SessionStart", escaped)]))
    register("SessionStart", *commands)
    # A command that is registered twice runs once.
    register("SessionStart", commands[0])
    text = machine.claude("hi")[0].text
    assert [text.count(sent) for sent in (*fitting, escaped)] == [1] * 15
    assert (over in text, emoji in text, "<persisted-output>" in text) == (False, False, True)


def test_whose_output_reaches_the_model(machine, register, printing):
    answer = {"systemMessage": "SAID-TO-USER", **context("SessionStart", "SAID-TO-MODEL")}
    register("SessionStart", printing(answer), matcher="startup")
    register("SessionStart", "echo SAID-BY-OBJECT", matcher={"type": "event", "event": "startup"})
    register("SessionStart", "sleep 0.2; echo SAID-IN-TIME")
    register("SessionStart", "sleep 3; echo SAID-TOO-LATE", timeout=1)
    said = re.findall(r"SAID-([A-Z-]+)", machine.claude("hi")[0].text)
    assert sorted(said) == ["IN-TIME", "TO-MODEL"]


@pytest.mark.parametrize(("prefix", "runs"), [("\ufeff", True), ("// note\n", False)])
def test_settings_may_have_a_bom_but_no_comment(machine, register, prefix, runs):
    path = register("SessionStart", "echo HOOK-RAN")
    write(path, prefix + path.read_text())
    assert ("HOOK-RAN" in machine.claude("hi")[0].text) == runs
