"""A subagent of Claude Code's gets its brief, however it was started."""

import re

from isdlc_cache.diagnose.drivers import tool_use
from tests.support import hooks
from tests.support.machine import write
from tests.support.projects import CONSTITUTION, LOCAL_SETTINGS, markdown, sections
from tests.support.reading import agent, documents
from tests.support.scripts import (
    agent_call,
    delegating,
    in_turn,
    is_for_summary,
    is_subagent,
    request_with,
)

# Long enough to need several hooks.
LAW = [f"Rule {n:03d}: ".ljust(99, "x") for n in range(200)]


def test_a_brief_is_fresh_by_any_spelling_of_the_name_and_at_any_depth(
    machine, installed, fake_api
):
    names = ["System Designer", "SYSTEM_DESIGNER", "SystemDesigner"]

    def respond(request):
        if request.blocks("tool_result") or re.search("INNER|Job [12]", request.text):
            return "done"
        if is_subagent(request):
            return [agent_call("software-developer", "INNER")]
        write(installed / CONSTITUTION, "Edited after the start.")
        return [agent_call(name, f"Job {number}.") for number, name in enumerate(names)]

    fake_api.respond = respond
    requests = machine.claude("go")
    for number in range(len(names)):
        brief = request_with(requests, f"Job {number}.").text
        assert (brief.count("Shape APIs"), brief.count("Edited after the start.")) == (1, 1)
    inner = request_with(requests, "INNER").text
    assert ("Red, green" in inner, "Shape APIs" in inner) == (True, False)


def test_a_delegation_that_another_hook_rewrites_has_their_text_and_our_brief(
    machine, installed, fake_api
):
    write(installed / LOCAL_SETTINGS, hooks.rewriting_hook(machine))
    calls = [("system-designer", "JOB-1"), ("software-developer", "JOB-2\nPhase key: 04-design")]
    fake_api.respond = delegating(*calls)
    requests = machine.claude("go")
    for name, prompt in calls:
        text = request_with(requests, prompt).text
        assert f"{prompt} THEIR-TEXT" in text
        assert f"[isdlc brief for {name}, phase 04-design]" in text
        assert text.count("Test first.") == 1


def test_a_subagent_that_compacts_gets_its_brief_again_and_no_goal(machine, installed, fake_api):
    write(installed / CONSTITUTION, "\n".join(LAW))
    machine.isdlc("session", "start", "PARENT-GOAL")
    look = tool_use("Read", file_path=str(installed / ".isdlc/state.json"))
    long_turns = [
        [{"type": "text", "text": "word " * 30_000}, look | {"id": f"t{n}"}] for n in "123"
    ]

    def respond(request):
        if not is_subagent(request):
            return delegating(("system-designer", "TASK\nPhase key: 06-implementation"))(request)
        if is_for_summary(request):
            return "<summary>SUMMED-UP</summary>"
        return long_turns.pop() if long_turns and "SUMMED-UP" not in request.text else "done"

    fake_api.respond = respond
    requests = machine.claude("go", env={"CLAUDE_AUTOCOMPACT_PCT_OVERRIDE": "8"})
    text = request_with(requests, "SUMMED-UP").text
    assert [line for line in LAW if text.count(line) != 1] == []
    assert "Shape APIs" in text
    assert "code gate" in text
    assert not any("PARENT-GOAL" in request.text for request in requests if is_subagent(request))


def test_a_worktree_has_its_own_constitution_and_state(machine, installed, fake_api):
    machine.git("init")
    machine.git("add", "--all")
    machine.git("commit", "-m", "All")
    tree = installed / ".claude/worktrees/side"

    def work_there(request):
        write(tree / CONSTITUTION, "Law of the worktree.")
        state = {"active_workflow": {"current_phase": "06-implementation"}}
        write(tree / ".isdlc/state.json", state)
        return [agent_call("system-designer", "TASK")]

    fake_api.respond = in_turn([tool_use("EnterWorktree", name="side")], work_there)
    brief = request_with(machine.claude("go"), "TASK").text
    assert sections(brief)["CONSTITUTION"] == ["Law of the worktree."]
    assert "code gate" in brief


def test_a_skill_that_forks_into_an_agent_gives_it_every_part(machine, project, fake_api):
    lines = {"team.big": 900, "small": 5, "my-own": 1_100}
    for name, count in lines.items():
        folder = machine.home if name == "my-own" else project
        text = "\n".join(f"{name} {n:04d}: ".ljust(99, "x") for n in range(count))
        write(folder / f".claude/{name}.txt", text)
        agent(folder, f"@{'~/' if name == 'my-own' else ''}.claude/{name}.txt", name)
        skill = markdown("FORKED", name=f"run-{count}", description="x", context="fork", agent=name)
        write(project / f".claude/skills/run-{count}/SKILL.md", skill)
    machine.isdlc("init")
    # Only an agent with a large brief pays for many hooks.
    registered = {name: len(hooks.commands(project, "SubagentStart", name)) for name in lines}
    assert registered["small"] < 5 < 10 < registered["team.big"]
    requests = machine.converse(*(f"/run-{count}" for count in lines.values()))
    for name, count in lines.items():
        text = next(request.text for request in requests if f"{name} 0000" in request.text)
        assert sorted(map(int, re.findall(rf"{name} (\d{{4}}): ", text))) == list(range(count))
    assert machine.report("update")["changes"] == []


def test_a_conversation_that_runs_as_an_agent_gets_its_brief(machine, mini, fake_api):
    machine.install("--delivery", "lean")
    text = machine.claude("hi", "--agent", "system-designer")[0].text
    assert "[isdlc brief for system-designer, phase 04-design]" in text
    assert [text.count(part) for part in ("design gate", "Shape APIs", "Test first.")] == [1, 1, 1]


def test_each_kind_of_definition_gets_the_documents_that_it_must_read(machine, project, fake_api):
    documents(project, "docs/agent.md", "docs/ship.md", "docs/maybe.md", ".claude/skills/pdf/a.md")
    documents(project, "CLAUDE.md")
    documents(machine.home / ".claude", "notes.md")
    agent(project, "1. Read `docs/agent.md`.\n2. If in doubt, read `docs/maybe.md`.\n\n@CLAUDE.md")
    agent(machine.home, "Read `~/.claude/notes.md` first.", "mine")
    write(project / ".claude/commands/ship.md", "0. read docs/ship.md")
    write(project / ".claude/skills/pdf/SKILL.md", markdown("Read [it](a.md).", description="x"))
    machine.isdlc("init")
    market = machine.home / "market"
    listing = {"name": "market", "owner": {"name": "x"}}
    listing["plugins"] = [{"name": "kit", "source": "./kit"}]
    write(market / ".claude-plugin/marketplace.json", listing)
    write(market / "kit/.claude-plugin/plugin.json", {"name": "kit"})
    agent(market / "kit", "Read `${CLAUDE_PLUGIN_ROOT}/kit.md`.", "helper", "agents")
    documents(market / "kit", "kit.md")
    machine.run("claude", "plugin", "marketplace", "add", market)
    machine.run("claude", "plugin", "install", "kit@market")
    fake_api.respond = delegating(
        ("reviewer", "Job 1.\n@docs/maybe.md"), ("mine", "Job 2."), ("kit:helper", "Job 3.")
    )

    requests = machine.converse("/ship", "/pdf")

    def received(request):
        """List the documents but the memory, which the client itself sends to all."""
        found = re.findall(r"The text of (\S+)\.", request.text)
        found.remove("CLAUDE.md")
        return found

    for number, document in enumerate(["docs/agent.md", "notes.md", "kit.md"], 1):
        assert received(request_with(requests, f"Job {number}.")) == [document]
    assert received(requests[-1]) == ["docs/ship.md", ".claude/skills/pdf/a.md"]


def test_the_starter_is_light_and_its_agents_get_no_listings(machine, project, fake_api):
    machine.install()
    agent(project, "Be strict.")
    assert len(hooks.commands(project, "SessionStart", "startup")) <= 6
    # With the client's own framing, this stays under 11,000.
    assert len(hooks.start(machine)) <= 10_600
    names = ("qa-engineer", "reviewer")

    def respond(request):
        if request.blocks("tool_result"):
            return "done"
        if is_subagent(request):
            # The listing of agents comes only with the second request.
            return [tool_use("Bash", command="true")]
        return [agent_call(name, f"Task of {name}") for name in names]

    fake_api.respond = respond
    latest_first = machine.claude("hi")[::-1]
    ours, theirs = (request_with(latest_first, f"Task of {name}").text for name in names)
    for listed in ("- quick-scan-agent: ", "- isdlc: "):
        assert (listed in ours, listed in theirs) == (False, True)
