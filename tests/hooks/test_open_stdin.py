"""A hook answers as soon as it has the client's JSON, even if the client leaves stdin open."""

import json
import subprocess
import time
import uuid

from tests.support import hooks, releases
from tests.support.machine import ISDLC

LAUNCHER = ".claude/hooks/session-hooks.sh"
CALL = {"subagent_type": "system-designer", "prompt": "Go."}
# For each hook: its input, and some text of its answer.
ANSWERS = {
    "part 1": ({"source": "startup"}, "Test first."),
    "session-start": ({"source": "startup"}, "Ship it"),
    "subagent 1": ({"agent_type": "system-designer", "agent_id": "a"}, "Shape APIs"),
    "command 1": ({"command_name": "isdlc"}, "SECTION"),
    "brief": ({"tool_input": CALL}, "Shape APIs"),
    "pre-compact": ({}, "Ship it"),
    "--client codex SessionStart": ({"source": "startup"}, "Test first."),
    "--client codex UserPromptSubmit": ({"prompt": "$isdlc"}, "SECTION"),
    "--client gemini BeforeAgent": ({"prompt": "hi"}, "Test first."),
    "--client gemini AfterTool": ({"tool_name": "activate_skill", "tool_input": {}}, ""),
    "--client copilot sessionStart": ({"source": "new"}, "Test first."),
    "--client copilot userPromptSubmitted": ({"prompt": "hi"}, ""),
    "--client copilot postToolUse": ({"toolName": "skill"}, ""),
}


def answer(machine, command, fields, ending="", cut=0):
    """Write the input, in two pieces if `cut` is given, and read the output with stdin open."""
    session = str(uuid.uuid4())
    event = {"session_id": session, "sessionId": session, "cwd": str(machine.project), **fields}
    data = (json.dumps(event, separators=(",", ":"), ensure_ascii=False) + ending).encode()
    env = machine.env | {"CLAUDE_PROJECT_DIR": str(machine.project), "CLAUDE_PID": "1"}
    with open(machine.home / "output", "w+b") as output:
        pipes = {"stdin": subprocess.PIPE, "stdout": output, "stderr": subprocess.PIPE}
        with subprocess.Popen(command, env=env, bufsize=0, **pipes) as hook:
            if cut:
                hook.stdin.write(data[:cut])
                time.sleep(0.3)
            hook.stdin.write(data[cut:])
            assert hook.wait(20) == 0
            # A client waits for the streams to close too. Python prints here if its time ran out.
            assert hook.stderr.read() == b""
    return (machine.home / "output").read_text()


def test_every_hook_answers(machine, mini):
    clients = [f"--client={name}" for name in ("claude", *hooks.OTHER_CLIENTS)]
    machine.install("--delivery", "lean", *clients)
    machine.isdlc("session", "start", "Ship it")
    for hook, (fields, expected) in ANSWERS.items():
        command = ["sh", LAUNCHER, *hook.split()]
        assert expected in answer(machine, command, fields), hook
    for hook in ("part 1", "--client codex UserPromptSubmit"):
        fields, expected = ANSWERS[hook]
        big = {"padding": "é}" * 50_000, **fields}
        assert expected in answer(machine, ["sh", LAUNCHER, *hook.split()], big, "\n"), hook
    assert not (mini / ".isdlc/local/hooks.log").exists()


def test_input_that_pauses_after_a_brace_is_read_whole(machine, installed):
    fields = {"source": "startup", "padding": "}" * 500}
    assert "Test first." in answer(machine, ["sh", LAUNCHER, "part", "1"], fields, cut=400)


def test_the_node_launcher_and_the_program_itself_answer(machine, mini):
    machine.use_tool("node")
    machine.install("--hook-runtime", "node")
    for start in (["node", ".claude/hooks/inject-session-cache.cjs"], [ISDLC, "hook"]):
        assert "Test first." in answer(machine, [*start, "part", "1"], {"source": "startup"})


def test_an_earlier_releases_launcher_answers(machine, mini):
    environment = machine.home / "venv"
    isdlc = releases.install(releases.source_of("887004e", machine.home / "release"), environment)
    machine.run(*isdlc, "init")
    releases.install(releases.ROOT, environment)
    machine.run(*isdlc, "cache", "rebuild")
    assert "Test first." in answer(machine, ["sh", LAUNCHER, "part", "1"], {"source": "startup"})
