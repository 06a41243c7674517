"""Briefs, as the real client's subagent requests show them."""

import json
import re

import pytest

from isdlc_cache.diagnose.claude import agent_call
from tests.support import hooks, projects
from tests.support.machine import write
from tests.support.projects import CONSTITUTION, PHASE_AGENTS, config, leaves, markdown, sections
from tests.support.scripts import delegating, is_subagent, request_with


def delegate_in_client(machine, calls):
    """Return the startup context, and each agent's first request."""
    machine.fake_api.respond = delegating(*calls)
    requests = machine.claude("go")
    assert not any("[isdlc brief" in json.dumps(r.body) for r in requests if not is_subagent(r))
    return requests[0].text, {agent: request_with(requests, task).text for agent, task in calls}


def delegate_in_hooks(machine, calls):
    briefs = {agent: hooks.delegate(machine, agent, task) for agent, task in calls}
    return hooks.start(machine), briefs


@pytest.mark.parametrize("name", projects.REAL)
def test_each_agent_gets_its_own_brief_and_no_other(machine, project, fake_api, name):
    projects.unpack(name, project)
    machine.isdlc("init")
    bound = write(machine.home / "s.md", markdown("BOUND-TEXT", name="bound", description="x"))
    machine.isdlc("skill", "add", bound, "--phase", "04-design", "--agent", "qa-engineer")
    calls = [(agent, f"Job for {agent}.\nPhase key: {p}") for p, agent in PHASE_AGENTS.items()]
    others = [("roundtable-analyst", "Weigh this idea."), ("general-purpose", "Look around.")]
    delegate = delegate_in_client if name == "april" else delegate_in_hooks
    startup, received = delegate(machine, [*calls, *others])

    index = "\n".join(sections(startup)["SKILL_INDEX"])
    owned = dict(re.findall(r"(?m)^## Agent: (\S+)\n((?:.+\|.+\n?)+)", index))
    gates = config(project, "iteration-requirements.json")["phase_requirements"]
    artifacts = config(project, "artifact-paths.json")["phases"]
    for phase, agent in PHASE_AGENTS.items():
        text = received[agent]
        found = sections(text)
        assert found["CONSTITUTION"] == [(project / CONSTITUTION).read_text().strip("\n")]
        if name == "starter" and agent not in owned:
            assert "SKILL_INDEX" not in found
        else:
            listed = found["SKILL_INDEX"][0].split("\n")[1:]
            assert listed == [f"## Agent: {agent}", *owned[agent].splitlines()]
        if phase in gates:
            sent = json.loads(found["ITERATION_REQUIREMENTS"][0])["phase_requirements"]
            assert leaves(sent) == leaves({phase: gates[phase]})
        sent = json.loads(found["ARTIFACT_PATHS"][0])["phases"]
        assert sent == {phase: artifacts.get(phase, {"paths": []})}
        assert ("BOUND-TEXT" in text) == (agent in ("system-designer", "qa-engineer"))

    roundtable = received["roundtable-analyst"]
    for pattern in ("agents/persona-*.md", "../.isdlc/personas/*", "skills/analysis-topics/*/*.md"):
        assert all(p.read_text().strip() in roundtable for p in project.glob(f".claude/{pattern}"))
    assert roundtable.count("\n--- topic: ") == 6
    assert "[isdlc brief" not in received["general-purpose"]


def test_a_nested_delegation_gets_its_own_brief(machine, installed, fake_api):
    def respond(request):
        if request.blocks("tool_result") or "INNER" in request.text:
            return "done"
        if is_subagent(request):
            return [agent_call(request, "software-developer", "INNER")]
        return [agent_call(request, "system-designer", "OUTER")]

    fake_api.respond = respond
    inner = request_with(machine.claude("go"), "INNER").text
    assert "Red, green" in inner
    assert "Shape APIs" not in inner


def test_a_brief_is_fresh_at_the_moment_of_delegation(machine, installed, fake_api):
    script = delegating(("system-designer", "TASK"))

    def respond(request):
        write(installed / CONSTITUTION, "Edited after the start.")
        return script(request)

    fake_api.respond = respond
    assert "Edited after the start." in request_with(machine.claude("go"), "TASK").text


def test_the_starters_command_names_fallbacks_that_exist(machine, project):
    machine.isdlc("init")
    text = (project / ".claude/commands/isdlc.md").read_text()
    assert "`isdlc-agent workflow next`" in text
    fallback = re.search(r"cache show SECTION`,\s+or read `(.+)` and the files in `(.+)`", text)
    assert all((project / path).exists() for path in fallback.groups())


@pytest.mark.parametrize("name", ["february", "april"])
def test_each_command_reaches_the_model_with_fallbacks_that_exist(machine, project, fake_api, name):
    projects.unpack(name, project)
    machine.isdlc("init")
    for command in ("isdlc", "discover"):
        if name == "april":
            text = machine.claude(f"/{command} an export", env={"ISDLC_HOOKS": "off"})[0].text
        else:
            text = (project / f".claude/commands/{command}.md").read_text()
        assert "`isdlc-agent cache show SECTION`" in text
        paths = re.findall(r"(?m)^  \| [A-Z_]+ \| `([^`]+)`(?! if it exists)", text)
        assert len(paths) == 6
        assert all(any(project.glob(path)) for path in paths)
