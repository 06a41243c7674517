"""Briefs, as the real client's subagent requests show them."""

import json
import re

import pytest

from isdlc_cache.livecheck.claude_api import agent_call
from tests.support import projects
from tests.support.machine import write
from tests.support.projects import CONSTITUTION, PHASE_AGENTS, config, leaves, markdown, sections
from tests.support.scripts import delegating, is_subagent, request_with


@pytest.mark.parametrize("name", projects.REAL)
def test_each_agent_gets_its_share_and_no_other(machine, project, fake_api, name):
    projects.unpack(name, project)
    machine.isdlc("init")
    bound = write(machine.home / "s.md", markdown("BOUND-TEXT", name="bound", description="x"))
    machine.isdlc("skill", "add", bound, "--phase", "04-design", "--agent", "qa-engineer")
    calls = [(agent, f"Job for {agent}.\nPhase key: {p}") for p, agent in PHASE_AGENTS.items()]
    others = [("roundtable-analyst", "Weigh this idea."), ("general-purpose", "Look around.")]
    fake_api.respond = delegating(*calls, *others)
    requests = machine.claude("go")

    index = "\n".join(sections(requests[0].text)["SKILL_INDEX"])
    owned = dict(re.findall(r"(?m)^## Agent: (\S+)\n((?:.+\|.+\n?)+)", index))
    gates = config(project, "iteration-requirements.json")["phase_requirements"]
    artifacts = config(project, "artifact-paths.json")["phases"]
    for phase, agent in PHASE_AGENTS.items():
        text = request_with(requests, f"Job for {agent}.").text
        found = sections(text)
        assert found["CONSTITUTION"] == [(project / CONSTITUTION).read_text().strip("\n")]
        assert found["SKILL_INDEX"][0].split("\n")[1:] == [
            f"## Agent: {agent}",
            *owned[agent].splitlines(),
        ]
        if phase in gates:
            sent = json.loads(found["ITERATION_REQUIREMENTS"][0])["phase_requirements"]
            assert leaves(sent) == leaves({phase: gates[phase]})
        sent = json.loads(found["ARTIFACT_PATHS"][0])["phases"]
        assert sent == {phase: artifacts.get(phase, {"paths": []})}
        assert ("BOUND-TEXT" in text) == (agent in ("system-designer", "qa-engineer"))

    roundtable = request_with(requests, "Weigh this idea.").text
    for pattern in ("agents/persona-*.md", "../.isdlc/personas/*", "skills/analysis-topics/*/*.md"):
        assert all(p.read_text().strip() in roundtable for p in project.glob(f".claude/{pattern}"))
    assert roundtable.count("\n--- topic: ") == 6
    assert "[isdlc brief" not in request_with(requests, "Look around.").text
    assert not any("[isdlc brief" in json.dumps(r.body) for r in requests if not is_subagent(r))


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


@pytest.mark.parametrize("name", projects.REAL)
@pytest.mark.parametrize("command", ["/isdlc analyze an export", "/discover"])
def test_each_command_reaches_the_model_with_fallbacks_that_exist(
    machine, project, fake_api, name, command
):
    projects.unpack(name, project)
    machine.isdlc("init")
    text = machine.claude(command, env={"ISDLC_HOOKS": "off"})[0].text
    assert "`sh .claude/hooks/session-hooks.sh cli cache show SECTION`" in text
    paths = re.findall(r"(?m)^  \| [A-Z_]+ \| `([^`]+)`(?! if it exists)", text)
    assert len(paths) == 6
    assert all(any(project.glob(path)) for path in paths)
