"""A document that a definition is told to read arrives once, in each client's own requests."""

import pytest

from tests.support.machine import write
from tests.support.other_clients import NAMES, TASK, OtherClient
from tests.support.projects import markdown
from tests.support.reading import agent, documents
from tests.support.scripts import delegating, request_with

HAS_IT = "Do not read them:\n- "


def test_claude_code_agents_commands_and_skills(machine, project, fake_api):
    documents(project, "docs/agent.md", "docs/ship.md", "docs/maybe.md", ".claude/skills/pdf/a.md")
    documents(machine.home / ".claude", "notes.md")
    agent(project, "1. Read `docs/agent.md`.\n2. If in doubt, read `docs/maybe.md`.")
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
        ("reviewer", "First job."), ("mine", "Second job."), ("kit:helper", "Third job.")
    )
    requests = machine.claude("/ship")
    reviewer = request_with(requests, "First job.").text
    assert reviewer.count("The text of") == reviewer.count("The text of docs/agent.md.") == 1
    assert f"{HAS_IT}docs/agent.md" in reviewer
    assert request_with(requests, "Second job.").text.count("The text of notes.md.") == 1
    assert request_with(requests, "Third job.").text.count("The text of kit.md.") == 1
    main = requests[-1].text
    assert main.count("The text of") == main.count("The text of docs/ship.md.") == 1
    assert "do not read them" in main
    fake_api.respond = lambda request: "ok"
    assert machine.claude("/pdf")[-1].text.count("The text of .claude/skills/pdf/a.md.") == 1


@pytest.mark.parametrize("name", NAMES)
def test_the_other_clients(machine, project, name):
    documents(project, "docs/agent.md", "docs/ship.md")
    client = OtherClient(machine, name)
    client.driver.define_agent(project, "reviewer")
    [definition] = project.glob(".*/agents/check.*")
    write(definition, definition.read_text().replace("Reply ok.", "Read `docs/agent.md` first."))
    order = "Read `docs/ship.md` first."
    if name == "gemini":
        write(project / ".gemini/commands/ship.toml", f'prompt = "Ship {{{{args}}}}.\\n{order}"')
    else:
        skill = markdown(order, name="ship", description="x")
        write(project / ".agents/skills/ship/SKILL.md", skill)
    machine.git("init")
    machine.isdlc("init", "--client", name)
    typed = "$ship it" if name == "codex" else "/ship it"
    requests = client.run(typed, client.script(*client.driver.delegation("reviewer", TASK)))
    subagent = [request.text for request in requests if client.is_from_subagent(request)][-1]
    assert subagent.count("The text of docs/agent.md.") == 1
    assert f"{HAS_IT}docs/agent.md" in subagent
    assert requests[-1].text.count("The text of docs/ship.md.") == 1
    assert "The text of docs/agent.md." not in requests[-1].text
