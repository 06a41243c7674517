"""The installed commands from end to end, with nothing that only one system has."""

import json
import shlex
import sys

import pytest

from tests.support import hooks
from tests.support.machine import snapshot, write
from tests.support.projects import CONSTITUTION
from tests.support.workflows import DOCUMENTS, configure, document


def run_hooks(machine, event, **fields):
    """Run an event's hooks through the Node launcher, without a shell, and join their output."""
    project = str(machine.project)
    stdin = json.dumps({"session_id": "one", "cwd": project, "hook_event_name": event, **fields})
    outputs = []
    for command in hooks.commands(machine.project, event, fields.get("source")):
        words = shlex.split(command.splitlines()[-1].removesuffix("; exit 0"))
        words = [word.replace("${CLAUDE_PROJECT_DIR}", project) for word in words]
        result = machine.run(*words, env={"CLAUDE_PROJECT_DIR": project}, stdin=stdin)
        assert result.stderr == ""
        outputs.append(result.stdout)
    return "".join(outputs)


def reach_test_gate(machine, command):
    """Start a quick workflow, and stop at the phase whose gate runs `command`."""
    machine.install()
    configure(machine.project, test_command=command)
    machine.isdlc("workflow", "start", "quick", "Add CSV export", "--name", "csv")
    for phase in DOCUMENTS:
        document(machine.project, phase)
    while machine.report("workflow", "status")["workflow"]["phase"] != "06-implementation":
        machine.isdlc("workflow", "advance")


def test_uninstall_undoes_init(machine, mini):
    before = snapshot(mini)
    clients = ("claude", "codex", "gemini", "copilot")
    machine.isdlc("init", *(f"--client={name}" for name in clients))
    assert "Article I: Café" in machine.isdlc("cache", "show").stdout
    machine.isdlc("uninstall")
    assert snapshot(mini) == before


def test_each_kind_of_hook_answers(machine, project):
    machine.use_tool("node")
    write(project / CONSTITUTION, "# Constitution\n\nServe café → 日本.\n")
    machine.isdlc("init", "--starter", "--delivery", "lean", "--hook-runtime", "node")
    machine.isdlc("session", "start", "Export the invoices")

    startup = run_hooks(machine, "SessionStart", source="startup")
    assert "Serve café → 日本." in startup
    assert "Export the invoices" in startup
    agent = "software-developer"
    assert "isdlc brief" in run_hooks(machine, "SubagentStart", agent_type=agent, agent_id="a")
    call = {"subagent_type": agent, "prompt": "Write it."}
    assert "Write it." in run_hooks(machine, "PreToolUse", tool_name="Agent", tool_input=call)
    # A command sends only what its conversation lacks, so this one runs in a new conversation.
    skill = {"skill": "isdlc", "args": "analyze invoices"}
    assert "Serve caf" in run_hooks(machine, "PostToolUse", session_id="two", tool_input=skill)
    assert "Export the invoices" in run_hooks(machine, "PreCompact", trigger="manual")
    machine.isdlc("hook-activate", "--soul-purpose", "Export the invoices")
    assert "Export the invoices" in run_hooks(machine, "Stop")


def test_a_stage_is_replayed_until_its_input_changes(machine, project):
    write(project / "job.py", "import uuid; print(uuid.uuid4())\n")
    stage = ("stage", "run", "job", "--dep", "job.py", "--", sys.executable, "job.py")
    first = machine.isdlc(*stage).stdout
    assert machine.isdlc(*stage).stdout == first
    write(project / "job.py", "print('changed')\n")
    assert machine.isdlc(*stage).stdout.strip() == "changed"


def test_a_gate_follows_its_command(machine, project):
    write(project / "check.py", "raise SystemExit('2 tests failed')\n")
    reach_test_gate(machine, f'"{sys.executable}" check.py')
    refusal = machine.isdlc("workflow", "advance", status=1)
    assert "2 tests failed" in refusal.stdout + refusal.stderr
    write(project / "check.py", "print('all green')\n")
    machine.isdlc("workflow", "advance")


def test_a_failing_command_in_single_quotes_fails_the_gate(machine):
    reach_test_gate(machine, f"\"{sys.executable}\" -c 'raise(SystemExit(1))'")
    refusal = machine.isdlc("workflow", "advance", status=1)
    assert "exited 1" in refusal.stdout + refusal.stderr


def test_a_pipeline_passes_the_same_text_on(machine, project):
    first = {"stage": "first", "command": f'"{sys.executable}" -c \'print("a b")\''}
    show = [sys.executable, "-c", "import sys; print(sys.argv[1:])", "$STAGE_first.output"]
    write(project / ".isdlc/pipelines/p.yaml", [first, {"stage": "second", "command": show}])
    assert machine.isdlc("run", "p").stdout == "['a b']\n"


@pytest.mark.posix
def test_a_stage_follows_a_folder_and_its_output(machine, project):
    machine.commit("job.py", "open('report.txt', 'w').write(open('data').read())\n")
    stage = ("stage", "run", "job", "--dep=.", "--out=report.txt", "--", sys.executable, "job.py")
    for content, said in (("1", "miss: new"), ("1", "hit: "), ("2", "miss: data changed")):
        write(project / "data", content)
        assert said in machine.isdlc(*stage).stderr
        assert (project / "report.txt").read_text() == content
