"""The two real iSDLC installs and the starter, as Claude Code's requests show them."""

import json
import re

import pytest

from isdlc_cache.diagnose.drivers import tool_use
from tests.support import projects
from tests.support.machine import write
from tests.support.projects import (
    CACHE,
    CONSTITUTION,
    PHASE_AGENTS,
    SETTINGS,
    config,
    leaves,
    markdown,
    sections,
)
from tests.support.scripts import delegating, is_subagent, request_with
from tests.support.workflows import STATE

CONFIGS = {
    "WORKFLOW_CONFIG": "workflows.json",
    "ITERATION_REQUIREMENTS": "iteration-requirements.json",
    "ARTIFACT_PATHS": "artifact-paths.json",
}
# One agent that a skill is bound to by its phase, one by its name, and one with no such skill.
PHASES = ("04-design", "08-code-review", "06-implementation")


def roundtable_files(project):
    personas = [*project.glob(".claude/agents/persona-*.md"), *project.glob(".isdlc/personas/*.md")]
    topics = list(project.glob(".claude/skills/analysis-topics/*/*.md"))
    assert (len(personas) >= 3, len(topics)) == (True, 6)
    return personas + topics


def lines_lacking(paths, text):
    lines = (line.strip() for path in paths for line in path.read_text().splitlines())
    return [line for line in lines if line not in text]


def grow_constitution(project, characters):
    added = [f"Rule {n:03d}: ".ljust(99, "x") for n in range(characters // 100)]
    write(project / CONSTITUTION, "\n".join([(project / CONSTITUTION).read_text(), *added]))


def assert_whole(project, startup):
    assert "<persisted-output>" not in startup
    assert "Left out" not in startup
    assert lines_lacking([project / CONSTITUTION, *roundtable_files(project)], startup) == []
    found = sections(startup)
    for section, file in CONFIGS.items():
        sent = [json.loads(piece) for piece in found[section]]
        assert leaves(sent) == leaves(config(project, file))
    index = "\n".join(found["SKILL_INDEX"])
    skills = project / ".claude/skills"
    folders = {p.parent.relative_to(skills).as_posix() for p in skills.glob("*/**/SKILL.md")}
    unlisted = {folder for folder in folders if f"| {folder} |" not in index}
    assert len(folders) > 3
    assert unlisted <= {"start", "external/excalidraw-diagram"}


def assert_fallbacks_exist(project):
    for command in ("isdlc", "discover"):
        text = (project / f".claude/commands/{command}.md").read_text()
        assert "`isdlc-agent cache show SECTION`" in text
        rows = re.findall(r"(?m)^  \| [A-Z_, ]{9,} \|(.*)", text)
        assert len(rows) > 3
        for row in rows:
            assert any(any(project.glob(f"**/{path}")) for path in re.findall(r"`(.+?)`", row))


def begin_its_own_workflow(project):
    active = {"type": "upgrade", "phases": list(PHASE_AGENTS), "current_phase": "00-quick-scan"}
    state = json.loads((project / STATE).read_text()) | {"active_workflow": active}
    return write(project / STATE, state).read_bytes()


def assert_own_brief(project, startup, phase, brief):
    agent, found = PHASE_AGENTS[phase], sections(brief)
    assert found["CONSTITUTION"] == [(project / CONSTITUTION).read_text().strip("\n")]
    index = "\n".join(sections(startup)["SKILL_INDEX"])
    owned = dict(re.findall(r"(?m)^## Agent: (\S+)\n((?:.+\|.+\n?)+)", index))
    if agent in owned:
        listed = found["SKILL_INDEX"][0].split("\n")[1:]
        assert listed == [f"## Agent: {agent}", *owned[agent].splitlines()]
    else:
        assert "SKILL_INDEX" not in found
    gates = config(project, "iteration-requirements.json")["phase_requirements"]
    sent = json.loads(found["ITERATION_REQUIREMENTS"][0])["phase_requirements"]
    assert leaves(sent) == leaves({phase: gates[phase]})
    artifacts = config(project, "artifact-paths.json")["phases"]
    sent = json.loads(found["ARTIFACT_PATHS"][0])["phases"]
    assert sent == {phase: artifacts.get(phase, {"paths": []})}
    assert ("BOUND-TEXT" in brief) == (phase != "06-implementation")


@pytest.mark.parametrize(
    ("name", "growth"), [("starter", 20_000), ("february", 20_000), ("april", 8_000)]
)
def test_the_start_is_whole_after_it_has_grown_and_each_agent_gets_its_own_brief(
    machine, project, fake_api, name, growth
):
    projects.unpack(name, project)
    # The corpus has none of the scripts that its settings name.
    write(project / SETTINGS, {})
    state = name != "starter" and begin_its_own_workflow(project)
    machine.isdlc("init")
    bound = write(machine.home / "s.md", markdown("BOUND-TEXT", name="bound", description="x"))
    machine.isdlc("skill", "add", bound, "--phase", "04-design", "--agent", "qa-engineer")
    assert len((project / CACHE).read_text()) <= 128_000
    grow_constitution(project, growth)
    calls = [(PHASE_AGENTS[phase], f"Do {phase}.\nPhase key: {phase}") for phase in PHASES]
    calls += [("roundtable-analyst", "Weigh this idea."), ("general-purpose", "Look around.")]
    fake_api.respond = delegating(*calls)

    requests = machine.claude("go")

    assert_whole(project, requests[0].text)
    assert not any("[isdlc brief" in json.dumps(r.body) for r in requests if not is_subagent(r))
    for phase in PHASES:
        brief = request_with(requests, f"Do {phase}.").text
        assert_own_brief(project, requests[0].text, phase, brief)
    roundtable = request_with(requests, "Weigh this idea.").text
    assert lines_lacking(roundtable_files(project), roundtable) == []
    assert "[isdlc brief" not in request_with(requests, "Look around.").text
    if name != "starter":
        assert_fallbacks_exist(project)
        assert "[isdlc workflow" not in requests[0].text
        assert (project / STATE).read_bytes() == state


def test_lean_april_is_small_and_what_it_leaves_out_comes_by_command_or_by_page(
    machine, project, fake_api
):
    projects.unpack("april", project)
    write(project / SETTINGS, {})
    machine.isdlc("init", "--delivery", "lean")
    plain, analysis = machine.converse("hi", "/isdlc analyze an export")
    assert lines_lacking(roundtable_files(project), analysis.text) == []
    assert analysis.text.count("\n### Persona: Business Analyst\n") == 1
    assert set(sections(analysis.text)) == {"CONSTITUTION", "ROUNDTABLE_CONTEXT"}

    def read_every_page(request):
        results = request.blocks("tool_result")
        if not results:
            return [tool_use("Bash", command="isdlc-agent cache show ROUNDTABLE_CONTEXT")]
        following = re.search(r"`([^`]+ --page \d+)`\.\s*$", results[-1]["content"])
        return [tool_use("Bash", command=following[1])] if following else "done"

    fake_api.respond = read_every_page
    without_hooks, *_, last = machine.claude("hi", env={"ISDLC_HOOKS": "off"})
    assert len(plain.text) <= 1.3 * len(without_hooks.text)
    pages = [result["content"] for result in last.blocks("tool_result")]
    assert len(pages) > 2
    assert lines_lacking(roundtable_files(project), "\n".join(pages)) == []
