import pytest

from tests.support.machine import write
from tests.support.projects import markdown
from tests.support.scripts import delegating, request_with


def agent(name):
    return markdown(name=name, description="x")


@pytest.fixture
def plugin(machine, fake_api):
    """Install the plugin `kit` with the client, and add a personal agent."""
    market = machine.home / "market"
    listing = {"name": "market", "owner": {"name": "x"}}
    listing["plugins"] = [{"name": "kit", "source": "./kit"}]
    write(market / ".claude-plugin/marketplace.json", listing)
    write(market / "kit/.claude-plugin/plugin.json", {"name": "kit"})
    write(market / "kit/agents/a.md", agent("checker"))
    write(market / "kit/agents/deep/unnamed.md", "Text.")
    write(machine.home / ".claude/agents/mine/a.md", agent("my-own"))
    machine.run("claude", "plugin", "marketplace", "add", market)
    machine.run("claude", "plugin", "install", "kit@market")


def test_every_agent_that_the_client_offers_is_known(machine, mini, fake_api, plugin):
    fake_api.respond = delegating(("nobody", "Go."))
    refusal = machine.claude("Go")[-1].blocks("tool_result")[0]["content"]
    offered = set(refusal.partition("Available agents: ")[2].split(", "))
    assert {"kit:deep:unnamed", "my-own"} < offered
    wired = machine.report("skill", "wire", "house", "--agent", ",".join(offered))
    assert set(wired["agents"]) == offered
    refused = machine.isdlc("skill", "wire", "house", "--agent", "kit:cheker", status=1)
    assert "Did you mean 'kit:checker'" in refused.stderr


def test_a_wired_skill_reaches_plugin_personal_and_built_in_agents(
    machine, installed, fake_api, plugin
):
    wired = machine.report("skill", "wire", "house", "--agent", "KIT:Checker, My Own,explore")
    assert wired["agents"] == ["kit:checker", "my-own", "Explore"]
    fake_api.respond = delegating(*((name, f"Task of {name}.") for name in wired["agents"]))
    requests = machine.claude("Go")
    for name in wired["agents"]:
        assert "Use nouns." in request_with(requests, f"Task of {name}.").text


@pytest.mark.parametrize("typed", ["Software Developer", "software_developer"])
def test_an_agent_is_stored_as_the_project_spells_it(machine, mini, typed):
    wired = machine.report("skill", "wire", "house", "--agent", typed)
    assert wired["agents"] == ["software-developer"]


def test_an_agent_of_an_absent_plugin_is_taken_with_a_warning(machine, mini):
    assert "unchecked" in machine.isdlc("skill", "wire", "house", "--agent", "kit:checker").stderr
    assert machine.report("skill", "list")["skills"][0]["agents"] == ["kit:checker"]
    assert "unchecked" in machine.isdlc("skill", "wire", "house", "--agent", "kit:other").stderr


def test_a_project_without_phases_suggests_every_agent(machine, project):
    (project / ".isdlc").mkdir(exist_ok=True)
    skill = write(machine.home / "schema.md", "Schema design")
    assert machine.report("skill", "add", skill)["agents"] == ["all"]
