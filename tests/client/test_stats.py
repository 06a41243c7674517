"""`isdlc stats`, on transcripts that the real client wrote."""

import functools
import re
import shlex

import pytest

from isdlc_cache.diagnose import drivers
from isdlc_cache.diagnose.drivers import tool_use
from isdlc_cache.diagnose.pricing import PRICES
from tests.support.machine import write
from tests.support.projects import CONSTITUTION
from tests.support.scripts import agent_call, delegating, in_turn, is_subagent


def input_tokens(requests):
    """Return the token count that the fake API server reported for these requests."""
    return sum(len(request.text) // 4 for request in requests)


def reading(path):
    def respond(request):
        return "done" if request.blocks("tool_result") else [tool_use("Read", file_path=str(path))]

    return respond


def test_every_price_is_the_clients_own(machine, fake_api, monkeypatch):
    usage = {"input_tokens": 700, "output_tokens": 900, "cache_creation_input_tokens": 9_000}
    usage["cache_creation"] = {
        "ephemeral_1h_input_tokens": 2_000,
        "ephemeral_5m_input_tokens": 7_000,
    }
    message_for = drivers.message_for
    monkeypatch.setattr(drivers, "message_for", lambda *a: message_for(*a) | {"usage": usage})
    steps = []
    for model, cache_reads in [*((m, 120_000) for m in PRICES), ("claude-haiku-5-5", 50_000)]:
        steps.append({"subtype": "set_model", "model": model})
        steps += [functools.partial(usage.update, cache_read_input_tokens=cache_reads), "go"]
    requests = machine.converse(*steps, env={"DISABLE_AUTO_COMPACT": "1"})
    assert {request.body["model"] for request in requests} == set(PRICES)
    billed = machine.last_result["total_cost_usd"]
    report = machine.report("stats")
    assert report["unpriced_models"] == []
    assert report["cost_usd"]["recorded"] == pytest.approx(billed, rel=1e-9)


def test_reads_parts_briefs_and_prompts_are_counted(machine, installed, fake_api):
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
            agent_call("system-designer", "x" * 100),
            agent_call("general-purpose", "y" * 20),
        ]

    fake_api.respond = respond
    machine.claude("go")
    fake_api.respond = lambda request: "ok"
    machine.claude("quiet", env={"ISDLC_HOOKS": "off"})
    machine.claude("a neighbour", cwd=write(installed.with_name("My Project (é)") / "x", "").parent)
    for transcript in machine.home.glob(".claude/projects/*/*.jsonl"):
        write(transcript, transcript.read_text() + '{"type":"assistant","tool_use"')

    report = machine.report("stats")
    quiet, busy = report["conversations"]
    assert quiet["reads"] == 0
    assert quiet["parts"] == 0
    assert busy["static_files"] == {CONSTITUTION: 4}
    assert busy["static_reads"] == 4
    assert busy["reads"] == 10
    assert busy["delegation_characters"] == 120
    assert busy["subagents"] == 2
    assert busy["briefs"] == 1
    assert busy["requests"] + quiet["requests"] == len(fake_api.requests) - 1
    assert report["tokens"]["input"] == input_tokens(fake_api.requests[:-1])
    assert busy["parts"] == machine.report("cache", "status")["parts"]


def test_a_file_that_an_agent_reads_in_every_run_is_added_by_the_printed_command(
    machine, installed, fake_api
):
    notes = write(installed / "docs/My Notes.md", "Dates are in UTC.")
    parent = delegating(*[("system-designer", "Go.")] * 3, ("qa-engineer", "Go."))
    fake_api.respond = lambda one: (reading(notes) if is_subagent(one) else parent)(one)
    machine.claude("go")
    [suggestion] = machine.report("stats")["suggestions"]
    assert (suggestion["for"], suggestion["reads"]) == (["system-designer"], 3)

    machine.isdlc(*shlex.split(machine.isdlc("stats").stdout.splitlines()[-1])[1:])
    assert machine.report("stats")["suggestions"] == []
    assert "Dates are in UTC." in machine.isdlc("cache", "brief", "system-designer").stdout


def test_what_forks_inherit_counts_once_and_for_the_original(machine, installed, fake_api):
    fake_api.respond = reading(installed / CONSTITUTION)
    machine.claude("go")
    [original] = machine.report("stats")["conversations"]
    machine.claude("on", "--resume", original["id"], "--fork-session")
    report = machine.report("stats")
    assert [conversation["reads"] for conversation in report["conversations"]] == [0, 1]
    assert report["conversations"][-1] == original
    assert report["tokens"]["input"] == input_tokens(fake_api.requests)


def test_a_read_in_a_worktree_is_a_read_of_the_projects_file(machine, mini, fake_api):
    machine.commit(CONSTITUTION, "Test first.")
    fake_api.respond = reading(mini / ".claude/worktrees/feature" / CONSTITUTION)
    machine.claude("go", "-w", "feature")
    assert machine.report("stats")["conversations"][0]["static_files"] == {CONSTITUTION: 1}


def test_our_tokens_are_what_the_hooks_add_to_each_request(machine, installed, fake_api):
    write(installed / CONSTITUTION, "Test first, and then again.\n" * 300)
    fake_api.respond = delegating(("system-designer", "Design it."))
    without = input_tokens(machine.claude("go", env={"ISDLC_HOOKS": "off"}))
    added = input_tokens(machine.claude("go")) - without
    on, off = machine.report("stats")["conversations"]
    assert off["our_tokens_estimate"]["input"] == 0
    assert on["our_tokens_estimate"]["input"] == pytest.approx(added, rel=0.05)


def needed_by(report):
    return {section["name"]: section["needed_by"] for section in report["sections"]}


def test_what_conversations_need_decides_the_delivery(machine, installed, fake_api):
    assert machine.report("stats")["conversations"] == []
    fake_api.respond = delegating(("Roundtable Analyst", "Go."), ("system-designer", "Go."))
    machine.claude("A question.")
    report = machine.report("stats")
    # A subagent has its own copy, which is no need of the conversation's.
    assert report["conversations"][0]["briefs"] == 2
    unneeded = report["conversations"][0]["unneeded_sections"]
    assert {"SKILL_INDEX", "ROUNDTABLE_CONTEXT", "WORKFLOW_CONFIG"} <= set(unneeded)
    assert "CONSTITUTION" not in unneeded
    assert report["delivery"]["recommended"] == "lean"

    command = re.search(r"`(isdlc config set .*?)`", machine.isdlc("stats").stdout)[1]
    fake_api.respond = in_turn()
    machine.claude("/isdlc feature Export")
    assert needed_by(machine.report("stats"))["WORKFLOW_CONFIG"] == ["/isdlc"]

    machine.isdlc(*shlex.split(command)[1:])
    call = tool_use("Skill", skill="isdlc", args="analyze it")
    fake_api.respond = in_turn([call])
    last = machine.claude("Go.", "--allowedTools", "Skill")[-1].text
    report = machine.report("stats")
    assert report["delivery"]["current"] == "lean"
    assert report["conversations"][0]["shares"] == last.count("[isdlc share ") == 1
