"""`isdlc stats`, on transcripts that the real client wrote."""

import tomllib

from isdlc_cache.clients.claude.standin import agent_call, tool_use
from tests.support.machine import write
from tests.support.projects import CONSTITUTION
from tests.support.scripts import is_subagent


def test_reads_parts_briefs_and_prompts_are_counted(machine, installed, standin):
    notes, code = write(installed / "notes.md", "Notes."), write(installed / "app.py", "")

    def respond(request):
        if request.blocks("tool_result"):
            return "done"
        reads = [
            tool_use("Read", file_path=str(p)) for p in (installed / CONSTITUTION, notes, code)
        ]
        if is_subagent(request):
            return reads
        return [
            *reads,
            tool_use("Bash", command="cd docs/isdlc && cat *.md | head -1"),
            tool_use("Write", file_path=str(code), content="x"),
            agent_call(request, "system-designer", "x" * 100),
            agent_call(request, "general-purpose", "y" * 20),
        ]

    standin.respond = respond
    machine.claude("go")
    standin.respond = lambda request: "ok"
    machine.claude("quiet", env={"ISDLC_HOOKS": "off"})
    machine.claude("a neighbour", cwd=write(installed.with_name("My Project (é)") / "x", "").parent)
    for transcript in machine.home.glob(".claude/projects/*/*.jsonl"):
        write(transcript, transcript.read_text() + '{"type":"assistant","tool_use"')

    report = machine.report("stats")
    quiet, busy = report["conversations"]
    assert (quiet["reads"], quiet["parts"]) == (0, 0)
    assert busy["static_files"] == {CONSTITUTION: 4}
    assert (busy["static_reads"], busy["reads"], busy["delegation_characters"]) == (4, 10, 120)
    assert (busy["subagents"], busy["briefs"]) == (2, 1)
    assert busy["parts"] == machine.report("cache", "status")["parts"]
    assert report["suggestions"] == [{"path": "notes.md", "reads": 3}]
    snippet = machine.isdlc("stats").stdout.rpartition("\n\n")[2]
    assert tomllib.loads(snippet)["cache"]["extra"][0]["files"] == ["notes.md"]


def test_a_project_without_conversations_says_so(machine):
    assert machine.isdlc("stats").stdout.startswith("No conversation")
