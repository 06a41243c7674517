"""The built-in workflows and the slim starter, as each client's own requests show them."""

import re

import pytest

from isdlc_cache.diagnose.claude import agent_call, tool_use
from isdlc_cache.diagnose.driver import Turn
from tests.support import hooks
from tests.support.machine import ISDLC, write
from tests.support.other_clients import NAMES, TASK, OtherClient
from tests.support.projects import markdown, sections
from tests.support.scripts import is_subagent
from tests.support.workflows import commit

REVIEWER = markdown("Be strict.", name="reviewer", description="Looks for faults")
PLAN = ".isdlc/work/csv/plan.md"


def install(machine, *options):
    machine.git("init")
    write(machine.project / ".claude/agents/reviewer.md", REVIEWER)
    machine.isdlc("init", *options)
    commit(machine)


def test_a_plain_conversation_pays_only_for_three_lines_in_a_listing(machine, fake_api):
    machine.git("init")
    write(machine.project / ".claude/agents/reviewer.md", REVIEWER)
    [before] = machine.claude("hi")
    machine.isdlc("init")
    commit(machine)
    [after] = machine.claude("hi")
    assert "- isdlc: " in after.text
    assert len(after.text) - len(before.text) < 500


def test_in_claude_code_the_command_leads_to_the_first_phase(machine, project, fake_api):
    install(machine)

    def respond(request):
        cli = re.search(r"`(\S+) workflow start", request.text)[1]
        commands = [f"{cli} workflow start change 'Add CSV' --name csv", f"{cli} workflow next"]
        remaining = commands[len(request.blocks("tool_result")) :]
        return [tool_use("Bash", command=remaining[0])] if remaining else "ok"

    fake_api.respond = respond
    last = machine.claude("/isdlc Add CSV")[-1].text
    assert "Do this phase yourself" in last
    assert PLAN in last


@pytest.mark.parametrize("name", NAMES)
def test_in_another_client_the_skill_and_a_phase_arrive(machine, name):
    install(machine, "--client", name)
    machine.isdlc("workflow", "start", "change", "Add CSV", "--name", "csv")
    client = OtherClient(machine, name)
    (machine.bin / "isdlc-cache").symlink_to(ISDLC.with_name("isdlc-cache"))
    # Codex's login shell resets PATH, and Copilot CLI asks about a path outside the project.
    steps = [client.shell(f"{ISDLC if name == 'codex' else 'isdlc-cache'} workflow next")]
    if name != "codex":
        tool, key = ("skill", "skill") if name == "copilot" else ("activate_skill", "name")
        steps.insert(0, Turn(tool=tool, arguments={key: "isdlc"}))
    prompt = "$isdlc resume" if name == "codex" else "Go on."
    flags = ["--sandbox", "workspace-write"] if name == "codex" else []
    last = client.run(prompt, client.script(*steps), flags=flags)[-1]
    assert "never run one unasked" in last.text
    assert "Do this phase yourself" in last.text
    assert PLAN in last.text


def test_a_codex_subagent_is_told_that_the_workflow_is_its_parents(machine, project):
    install(machine, "--client", "codex")
    machine.isdlc("workflow", "start", "change", "Add CSV")
    client = OtherClient(machine, "codex")
    client.driver.define_agent(project, "helper")
    delegation = client.driver.delegation("helper", TASK)
    delegation[0].arguments.pop("fork_turns", None)
    requests = client.run("hi", client.script(*delegation))
    subagent = [request.text for request in requests if client.is_from_subagent(request)][-1]
    assert subagent.index("parent's job") > subagent.rindex("from the project's root and do as")
    assert "parent's job" not in requests[-1].text


def test_the_starter_is_light_and_its_agents_get_no_listings(machine, project, fake_api):
    machine.isdlc("init")
    write(project / ".claude/agents/reviewer.md", REVIEWER)
    startup = hooks.start(machine)
    assert len(startup) <= 10_600  # With the client's own framing, that stays under 11,000.
    assert len(sections(startup)) == 6

    def respond(request):
        if request.blocks("tool_result"):
            return "done"
        if is_subagent(request):
            # The listing of agents comes only with the second request.
            return [tool_use("Bash", command="true")]
        return [
            agent_call(request, name, f"Task of {name}") for name in ("qa-engineer", "reviewer")
        ]

    fake_api.respond = respond
    requests = [request for request in machine.claude("hi") if is_subagent(request)]
    ours, theirs = (
        [request.text for request in requests if f"Task of {name}" in request.text][-1]
        for name in ("qa-engineer", "reviewer")
    )
    for listed in ("Sizes a request in a few minutes", "Take a change through a plan"):
        assert listed in theirs
        assert listed not in ours
