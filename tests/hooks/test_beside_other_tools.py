"""A brief still arrives when another tool's hook rewrites the delegation."""

import pytest

from tests.support import hooks
from tests.support.machine import write
from tests.support.projects import LOCAL_SETTINGS


def call_and_start(machine, agent_id, prompt):
    """Call the designer, which must leave the prompt alone, and return what its start sends."""
    assert hooks.delegate(machine, "system-designer", prompt, session="s") == prompt
    fields = {"session": "s", "agent_id": agent_id, "agent_type": "system-designer"}
    return hooks.context(hooks.fire(machine, "SubagentStart", **fields))


@pytest.mark.parametrize("place", ["user", "plugin"])
def test_hooks_outside_the_project_count_too(machine, installed, place):
    home, theirs = machine.home / ".claude", hooks.rewriting_hook(machine, matcher="")
    if place == "plugin":
        write(home / "p/hooks/hooks.json", theirs)
        installs = {"p@m": [{"installPath": str(home / "p")}]}
        write(home / "plugins/installed_plugins.json", {"plugins": installs})
        write(home / "settings.json", {"enabledPlugins": {"p@m": False}})
        assert "[isdlc brief" in hooks.delegate(machine, "system-designer", "It is turned off.")
        theirs = {"enabledPlugins": {"p@m": True}}
    write(home / "settings.json", theirs)
    assert "design gate" in call_and_start(machine, "a", "Go.")


def test_a_later_call_does_not_inherit_an_earlier_prompt(machine, installed):
    write(installed / LOCAL_SETTINGS, hooks.rewriting_hook(machine))
    assert "code gate" in call_and_start(machine, "a", "Phase key: 06-implementation")
    assert "design gate" in call_and_start(machine, "b", "Go.")
