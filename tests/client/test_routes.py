"""Context reaches a conversation and an agent however they were started."""

import re

import pytest

from isdlc_cache.diagnose.claude import agent_call, tool_use
from tests.support import hooks, projects
from tests.support.machine import write
from tests.support.projects import CONSTITUTION, markdown, sections
from tests.support.scripts import delegating, in_turn, is_subagent, request_with

CLI = "isdlc-agent"
FORK = ("--continue", "--fork-session")

pytestmark = pytest.mark.usefixtures("fake_api")


def open_goal(machine, purpose, *options, **where):
    machine.isdlc("session", "start", purpose, *options, **where)


def test_a_fork_has_the_new_constitution_and_goal(machine, installed):
    open_goal(machine, "Old goal")
    machine.claude("hi")
    write(installed / CONSTITUTION, "New law.")
    open_goal(machine, "New goal", "--replace")
    text = machine.claude("fork", *FORK)[0].text
    assert text.rindex("New law.") > text.rindex("Test first.")
    assert text.rindex("New goal") > text.rindex("Old goal")
    current = text.partition("only these ids are current:")[2].partition(".")[0]
    old_id, new_id = re.findall(r"\[isdlc goal, id (\w+)\]", text)
    assert new_id in current
    assert old_id not in current


def test_a_fork_gets_no_second_copy_and_hears_that_the_goal_is_closed(machine, installed):
    open_goal(machine, "Old goal")
    machine.claude("hi")
    machine.isdlc("session", "close")
    text = machine.claude("fork", *FORK)[0].text
    assert text.count("Test first.") == 1
    assert re.search(r"only these ids are current: part 1 \w+\. Ignore", text)


def test_a_subagent_that_compacts_gets_its_brief_again_and_no_goal(machine, installed, fake_api):
    law = [f"Rule {n:03d}: ".ljust(99, "x") for n in range(200)]
    write(installed / CONSTITUTION, "\n".join(law))
    open_goal(machine, "PARENT-GOAL")
    look = tool_use("Read", file_path=str(installed / ".isdlc/state.json"))
    long_turns = [
        [{"type": "text", "text": "word " * 30_000}, look | {"id": f"t{n}"}] for n in "123"
    ]

    def respond(request):
        if not is_subagent(request):
            return delegating(("system-designer", "TASK\nPhase key: 06-implementation"))(request)
        if "<summary>" in request.text[-6_000:]:
            return "<summary>SUMMED-UP</summary>"
        return long_turns.pop() if long_turns and "SUMMED-UP" not in request.text else "done"

    fake_api.respond = respond
    requests = machine.claude("go", env={"CLAUDE_AUTOCOMPACT_PCT_OVERRIDE": "8"})
    text = request_with(requests, "SUMMED-UP").text
    assert [line for line in law if text.count(line) != 1] == []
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
        write(
            tree / ".isdlc/state.json", {"active_workflow": {"current_phase": "06-implementation"}}
        )
        return [agent_call(request, "system-designer", "TASK")]

    fake_api.respond = in_turn([tool_use("EnterWorktree", name="side")], work_there)
    requests = machine.claude("go")
    brief = request_with(requests, "TASK").text
    assert sections(brief)["CONSTITUTION"] == ["Law of the worktree."]
    assert "code gate" in brief


def test_each_spelling_of_a_name_gets_the_brief_once(machine, installed, fake_api):
    names = ["Software Developer", "SOFTWARE-DEVELOPER", "software_developer", "SoftwareDeveloper"]
    fake_api.respond = delegating(*((name, f"Job {n}.") for n, name in enumerate(names)))
    requests = machine.claude("go")
    for number in range(len(names)):
        assert request_with(requests, f"Job {number}.").text.count("Red, green") == 1


@pytest.mark.parametrize("runtime", ["sh", "node"])
def test_a_skill_that_forks_into_an_agent_gives_it_the_brief(machine, mini, runtime):
    machine.use_tool("node")
    law = [f"Rule {n:03d}: ".ljust(99, "x") for n in range(200)]
    write(mini / CONSTITUTION, "\n".join(law))
    skill = markdown(
        "FORKED", name="draw", description="x", context="fork", agent="system-designer"
    )
    write(mini / ".claude/skills/draw/SKILL.md", skill)
    machine.isdlc("init", "--hook-runtime", runtime)
    text = machine.claude("/draw")[0].text
    assert "FORKED" in text
    assert [line for line in law if text.count(line) != 1] == []
    assert "design gate" in text


def test_only_an_agent_with_a_large_brief_runs_many_hooks_and_it_gets_every_part(machine, project):
    lines = {"team.big": 900, "small": 5, "my-own": 1_100}
    for name, count in lines.items():
        folder = machine.home if name == "my-own" else project
        text = "\n".join(f"{name} {n:04d}: ".ljust(99, "x") for n in range(count))
        write(folder / f".claude/{name}.txt", text)
        body = f"@{'~/' if name == 'my-own' else ''}.claude/{name}.txt"
        write(folder / f".claude/agents/{name}.md", markdown(body, name=name, description="x"))
        skill = markdown("FORKED", name=f"run-{count}", description="x", context="fork", agent=name)
        write(project / f".claude/skills/run-{count}/SKILL.md", skill)
    machine.isdlc("init")
    registered = {name: len(hooks.commands(project, "SubagentStart", name)) for name in lines}
    assert registered["small"] == 4
    assert registered["team.big"] > 10
    for name, count in lines.items():
        text = machine.claude(f"/run-{count}")[0].text
        assert sorted(re.findall(rf"{name} (\d{{4}}): ", text)) == [
            f"{n:04d}" for n in range(count)
        ]
    assert machine.report("update")["changes"] == []


def test_a_conversation_that_runs_as_an_agent_gets_its_brief(machine, installed):
    machine.isdlc("config", "set", "cache.delivery", "lean")
    text = machine.claude("hi", "--agent", "system-designer")[0].text
    assert "[isdlc brief for system-designer, phase 04-design]" in text
    assert "design gate" in text
    assert "Shape APIs" in text
    assert text.count("Test first.") == 1


def test_the_model_reads_a_long_section_page_by_page_without_approval(machine, project, fake_api):
    projects.unpack("april", project)
    machine.isdlc("init")

    def respond(request):
        results = request.blocks("tool_result")
        if not results:
            return [tool_use("Bash", command=f"{CLI} cache show ROUNDTABLE_CONTEXT")]
        following = re.search(r"Next, run `(.+)`\.\s*$", results[-1]["content"])
        return [tool_use("Bash", command=following[1])] if following else "done"

    fake_api.respond = respond
    results = machine.claude("go", env={"ISDLC_HOOKS": "off"})[-1].blocks("tool_result")
    pages = "\n".join(result["content"] for result in results)
    whole = machine.isdlc("cache", "show", "ROUNDTABLE_CONTEXT").stdout
    assert len(results) > 2
    assert "[isdlc page" not in whole
    assert [line for line in whole.splitlines() if line.strip() not in pages] == []


def test_a_script_of_the_models_gets_a_section_whole(machine, installed, fake_api):
    write(installed / CONSTITUTION, "A long law.\n" * 5_000)
    command = f"{CLI} cache show CONSTITUTION 2>&1 | grep -c law"
    fake_api.respond = in_turn([tool_use("Bash", command=command)])
    (result,) = machine.claude("go", "--allowedTools", "Bash")[-1].blocks("tool_result")
    assert result["content"] == "5000"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("Закон.".encode("cp1251"), "--from-encoding"),
        ("<<<<<<< HEAD\nOurs.\n=======\nTheirs.\n>>>>>>> side\n", "merge conflict"),
    ],
)
def test_an_unreadable_constitution_is_named_and_not_sent(machine, installed, content, cause):
    write(installed / CONSTITUTION, content)
    shown = machine.run("claude", "-p", "hi", "--output-format=stream-json", "--verbose").stdout
    text = machine.fake_api.requests[0].text
    assert "CONSTITUTION" not in sections(text)
    assert f"`{CONSTITUTION}`: it could not be read" in text
    assert re.search(rf"systemMessage.*{CONSTITUTION}: .*{cause}", shown)
