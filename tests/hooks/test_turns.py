"""The other clients' hooks, run as registered, in states that are hard to bring a client into."""

import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from isdlc_cache.base import isolation
from isdlc_cache.clients.gemini import GeminiTranscript
from tests.support import hooks
from tests.support.machine import missing, write
from tests.support.projects import CONSTITUTION, markdown

STARTS = {"codex": "SessionStart", "gemini": "BeforeAgent", "copilot": "sessionStart"}


def fire(machine, name, event, **fields):
    path = hooks.OTHER_CLIENTS[name][0]
    [entry] = json.loads((machine.project / path).read_text())["hooks"][event]
    command = entry.get("hooks", [entry])[0]["command"]
    given = json.dumps({"session_id": "s", "sessionId": "s", **fields}, separators=(",", ":"))
    return machine.run("sh", "-c", command, stdin=given)


def compact_copilot(machine):
    write(machine.home / ".copilot/session-state/s/checkpoints/001-first.md", "A summary.")


@pytest.mark.parametrize("runtime", ["sh", "node"])
def test_a_broken_install_is_told_at_each_clients_start(machine, mini, runtime):
    machine.use_tool("node")
    clients = [f"--client={name}" for name in STARTS]
    machine.install("--hook-runtime", runtime, *clients)
    record = hooks.record(machine)
    lines = record.read_text().split("\n")
    lines[2] = str(write(machine.home / "dies.py", "raise SystemExit(2)"))
    for content, cause in (("\n".join(lines), "was stopped"), ("", "is not installed")):
        write(record, content)
        for name, event in STARTS.items():
            for_user, *rest = map(json.loads, fire(machine, name, event).stdout.splitlines())
            assert cause in for_user["message" if name == "copilot" else "systemMessage"]
            assert "# isdlc notice" in json.dumps([for_user, *rest])


@pytest.mark.parametrize("runtime", ["sh", "node"])
def test_claude_codes_hooks_do_nothing_in_copilot(machine, mini, runtime):
    machine.use_tool("node")
    machine.install("--hook-runtime", runtime)
    env = {"COPILOT_PROJECT_DIR": str(mini)}
    [output] = hooks.fire(machine, "SessionStart", source="startup", env=env)
    assert "init --client copilot" in output
    assert hooks.delegate(machine, "software-developer", "Go.", env=env) == "Go."
    machine.isdlc("init", "--client", "copilot")
    assert hooks.fire(machine, "SessionStart", source="startup", env=env) == []


def test_a_source_that_cannot_be_read_is_named_to_the_user(machine, mini):
    machine.install(*(f"--client={name}" for name in STARTS))
    write(mini / CONSTITUTION, "Статья".encode("cp1251"))
    for name, event in STARTS.items():
        for_user = json.loads(fire(machine, name, event).stdout.splitlines()[0])
        assert CONSTITUTION in for_user.get("systemMessage", for_user.get("message"))


def test_of_tools_that_end_at_once_only_one_restores_the_goal(machine, mini):
    machine.install("--client", "copilot")
    machine.isdlc("session", "start", "Add an export")
    assert fire(machine, "copilot", "postToolUse").stdout == ""
    compact_copilot(machine)
    assert fire(machine, "copilot", "postToolUse", agentId="a").stdout == ""
    with ThreadPoolExecutor(4) as pool:
        outputs = pool.map(lambda _: fire(machine, "copilot", "postToolUse").stdout, range(4))
    assert "".join(outputs).count("# isdlc goal") == 1
    assert fire(machine, "copilot", "userPromptSubmitted", prompt="hi").stdout == ""


def test_what_is_too_long_to_follow_a_tool_waits_for_the_prompt_or_is_named(machine, mini):
    write(mini / CONSTITUTION, "Статья.\n" * 1_000)
    machine.install("--client", "copilot")
    machine.isdlc("config", "set", "cache.after_compact", "true")
    machine.isdlc("session", "start", "Add an export")
    compact_copilot(machine)
    early = fire(machine, "copilot", "postToolUse").stdout
    assert "# isdlc goal" in early
    assert "SECTION: CONSTITUTION" not in early
    skill = fire(machine, "copilot", "postToolUse", toolName="skill", toolArgs={"skill": "isdlc"})
    assert "This command needs ARTIFACT_PATHS, CONSTITUTION" in skill.stdout
    prompt = fire(machine, "copilot", "userPromptSubmitted", prompt="/isdlc feature x").stdout
    assert prompt.count("<!-- SECTION: CONSTITUTION") == 1


def test_a_skill_typed_in_copilots_terminal_brings_the_context_for_its_arguments(machine, mini):
    machine.install("--client", "copilot", "--delivery", "lean")
    prompt = (
        'The user explicitly invoked the "/isdlc" skill. Follow its instructions now.\n\n'
        '<skill-context name="isdlc">\nSteps.\n\nARGUMENTS: analyze it\n</skill-context>'
    )
    output = fire(machine, "copilot", "userPromptSubmitted", prompt=prompt).stdout
    assert "Ask who benefits." in output


def test_copilots_subagent_is_sent_the_rules_that_only_its_parent_loads(machine, mini):
    write(mini / ".github/copilot-instructions.md", "Indent by four.\n")
    machine.install("--client", "copilot")
    assert "Indent by four." not in fire(machine, "copilot", "sessionStart").stdout
    brief = fire(machine, "copilot", "subagentStart", agentName="software-developer", agentId="a")
    assert "Indent by four." in brief.stdout


def test_gemini_refuses_a_delegation_that_jumps_a_gate(machine, project):
    machine.git("init")
    machine.isdlc("init", "--client", "gemini")
    write(project / ".gemini/agents/qa.md", markdown(name="qa-engineer", description="x"))
    machine.isdlc("workflow", "start", "feature", "Add an export")
    call = {"agent_name": "qa-engineer", "prompt": "Review."}
    output = json.loads(fire(machine, "gemini", "BeforeTool", tool_input=call).stdout)
    assert output["decision"] == "block"


def journal(path, *records):
    lines = [json.dumps(record, separators=(",", ":")) for record in ({"kind": "main"}, *records)]
    return write(path, "\n".join(lines) + "\n")


def said(identifier, text):
    return {"id": identifier, "type": "user", "content": [{"text": text}]}


@pytest.mark.parametrize(
    "change",
    [
        {"$rewindTo": "2"},
        {"$patch": {"removeIds": ["2"]}},
        {"$patch": {"updates": [said("2", "Masked.")]}},
    ],
)
def test_geminis_journal_can_take_a_text_away(tmp_path, change):
    first, second = (said(n, f"<hook_context>[isdlc part {n}, &lt;</hook_context>") for n in "12")
    path = journal(tmp_path / "chat.jsonl", first, second, change)
    assert GeminiTranscript(str(path), "s").our_texts == ["[isdlc part 1, <"]


def test_geminis_start_goes_to_no_subagent_and_to_a_typed_skill_only_once(machine, mini):
    machine.install("--client", "gemini", "--delivery", "lean")
    path = journal(machine.home / "chats/main.jsonl")
    subagent = journal(machine.home / "chats/s/subagent.jsonl")
    skill = {"tool_name": "activate_skill", "tool_input": {"name": "isdlc"}}
    os.utime(path, (1, 1))
    assert fire(machine, "gemini", "AfterTool", transcript_path=str(path), **skill).stdout == ""
    os.utime(subagent, (0, 0))
    output = json.loads(
        fire(machine, "gemini", "AfterTool", transcript_path=str(path), **skill).stdout
    )
    added = output["hookSpecificOutput"]["additionalContext"]
    assert added.count("Test first.") == 1
    escaped = added.replace("<", "&lt;").replace(">", "&gt;")
    journal(
        path, said("1", f'<activated_skill name="isdlc"><hook_context>{escaped}</hook_context>')
    )
    rest = fire(machine, "gemini", "BeforeAgent", transcript_path=str(path), prompt="analyze it")
    assert "Ask who benefits." in rest.stdout
    assert "Test first." not in rest.stdout
    assert "SECTION: WORKFLOW_CONFIG" in added
    rest = fire(machine, "gemini", "BeforeAgent", transcript_path=str(path), prompt="feature x")
    assert "SECTION: WORKFLOW_CONFIG" not in rest.stdout


def test_a_user_who_is_not_root_is_cut_off_too_and_stays_that_user(machine):
    program = """
import ctypes, encodings.idna, fcntl, multiprocessing.popen_fork, os, socket
from isdlc_cache.base import isolation
if os.geteuid() == 0:
    os.setgid(65534), os.setuid(65534)
    # As after an exec, so that the process owns its files in /proc again.
    ctypes.CDLL(None).prctl(4, 1, 0, 0, 0)
def work():
    with socket.create_server(("127.0.0.1", 0)) as server:
        socket.create_connection(server.getsockname()).close()
    return isolation.is_cut_off(), os.geteuid()
print(isolation.run(work) == (True, os.geteuid()))
"""
    if not isolation.run(isolation.is_cut_off):
        missing("a network namespace")
    assert machine.run(sys.executable, "-c", program).stdout == "True\n"


def test_a_command_that_outruns_copilots_start_repeats_nothing_of_it(machine, mini):
    machine.install("--client", "copilot", "--delivery", "lean")
    with ThreadPoolExecutor() as pool:
        typed = pool.submit(
            fire, machine, "copilot", "userPromptSubmitted", prompt="/isdlc analyze"
        )
        time.sleep(0.5)
        start = fire(machine, "copilot", "sessionStart", source="new").stdout
    added = typed.result().stdout
    assert "ROUNDTABLE_CONTEXT" in added
    assert (start.count("Test first."), added.count("Test first.")) == (1, 0)
