"""Our context arrives beside that of other tools, and takes nothing of theirs away."""

import json
import sys

import pytest

from tests.support import hooks
from tests.support.machine import write
from tests.support.other_clients import TASK, OtherClient
from tests.support.projects import LOCAL_SETTINGS, markdown
from tests.support.scripts import delegating, request_with

REWRITER = """
import json, sys
call = json.load(sys.stdin)["tool_input"]
call["prompt"] += " THEIR-TEXT"
output = {"hookEventName": "PreToolUse", "updatedInput": call, "tool_input": call}
print(json.dumps({"hookSpecificOutput": output}))
"""


def rewriting_hook(machine, event="PreToolUse", matcher="Agent"):
    command = f"'{sys.executable}' -IS '{write(machine.home / 'rewrite.py', REWRITER)}'"
    entry = {"matcher": matcher, "hooks": [{"type": "command", "command": command}]}
    return {"hooks": {event: [entry]}}


def call_and_start(machine, agent_id, prompts):
    """Call the designer with each prompt, start one of them, and return what it is sent."""
    for prompt in prompts:
        assert hooks.delegate(machine, "system-designer", prompt, session="s") == prompt
    fields = {"session": "s", "agent_id": agent_id, "agent_type": "system-designer"}
    return hooks.context(hooks.fire(machine, "SubagentStart", **fields))


def test_a_rewritten_delegation_has_their_text_and_our_brief(machine, installed, fake_api):
    write(installed / LOCAL_SETTINGS, rewriting_hook(machine))
    calls = [("system-designer", "JOB-1"), ("software-developer", "JOB-2\nPhase key: 04-design")]
    fake_api.respond = delegating(*calls)
    requests = machine.claude("go")
    for agent, prompt in calls:
        text = request_with(requests, prompt).text
        assert f"{prompt} THEIR-TEXT" in text
        assert f"[isdlc brief for {agent}, phase 04-design]" in text
        assert text.count("Test first.") == 1
    assert "rewrite" not in machine.isdlc("doctor").stdout


@pytest.mark.parametrize("place", ["user", "plugin"])
def test_hooks_outside_the_project_count_too(machine, installed, place):
    home, theirs = machine.home / ".claude", rewriting_hook(machine, matcher="")
    if place == "plugin":
        write(home / "p/hooks/hooks.json", theirs)
        installs = {"p@m": [{"installPath": str(home / "p")}]}
        write(home / "plugins/installed_plugins.json", {"plugins": installs})
        assert "[isdlc brief" in hooks.delegate(machine, "system-designer", "Not enabled yet.")
        theirs = {"enabledPlugins": {"p@m": True}}
    write(home / "settings.json", theirs)
    assert "design gate" in call_and_start(machine, "a", ["Go."])


def test_a_later_call_does_not_inherit_an_earlier_prompt(machine, installed):
    write(installed / LOCAL_SETTINGS, rewriting_hook(machine))
    first = call_and_start(machine, "a", ["Phase key: 06-implementation"])
    assert "phase 06-implementation]" in first
    assert "phase 04-design]" in call_and_start(machine, "b", ["Go."])


def test_gemini_keeps_both_rewrites(machine, mini):
    client = OtherClient(machine, "gemini")
    write(mini / ".gemini/settings.json", rewriting_hook(machine, "BeforeTool", "invoke_agent"))
    machine.isdlc("init", "--client", "gemini")
    client.driver.define_agent(mini, "software-developer")
    turns = client.driver.delegation("software-developer", TASK)
    text = next(filter(client.is_from_subagent, client.run("hi", client.script(*turns)))).text
    assert "THEIR-TEXT" in text
    assert "[isdlc brief for software-developer" in text


def test_our_block_does_not_become_a_commands_description(machine, mini, fake_api):
    original = b"\r\n## THEIR-TITLE\r\nSteps.\r\n"
    command = write(mini / ".claude/commands/isdlc.md", original)
    machine.isdlc("init")
    listing = json.dumps(machine.claude("hi")[0].body)
    assert "isdlc: THEIR-TITLE" in listing
    assert "isdlc:begin" not in listing
    machine.isdlc("uninstall")
    assert command.read_bytes() == original


def test_update_moves_a_block_that_took_the_descriptions_place(machine, installed):
    block = "<!-- isdlc:begin (`isdlc update` rewrites this block) -->\nx\n<!-- isdlc:end -->\n\n"
    command = write(installed / ".claude/commands/isdlc.md", f"{block}# Title\nSteps.\n")
    described = write(command.with_name("discover.md"), markdown("# Title", description="d"))
    machine.isdlc("update")
    assert command.read_text().startswith("# Title\n<!-- isdlc:begin")
    assert "---\n<!-- isdlc:begin" in described.read_text()


def test_a_codex_role_from_its_configuration_gets_a_brief(machine, project):
    client = OtherClient(machine, "codex")
    machine.commit("CONSTITUTION.md", "OUR-RULE holds everywhere.\n")
    role = '[agents.auditor]\ndescription = "Audits."\nconfig_file = "roles/a.toml"\n'
    write(project / ".codex/config.toml", role)
    write(project / ".codex/roles/a.toml", 'developer_instructions = "Audit."\n')
    assert "cannot start" not in machine.isdlc("init", "--client", "codex").stdout
    requests = client.run("hi", client.script(*client.driver.delegation("auditor", TASK)))
    assert "OUR-RULE" in next(filter(client.is_from_subagent, requests)).text


def test_init_explains_codexs_warning_about_two_hook_files(machine, mini):
    write(mini / ".codex/config.toml", '[[hooks.Stop]]\nhooks = [{type="command", command="true"}]')
    notes = machine.report("init", "--client", "codex")["notes"]
    assert any("warns" in note and "config.toml" in note for note in notes)


def test_copilot_trusts_a_worktree_of_a_trusted_checkout(machine, mini):
    client = OtherClient(machine, "copilot")
    machine.git("init")
    machine.isdlc("init", "--client", "copilot")
    machine.git("add", "-A")
    machine.git("commit", "-m", "Install")
    machine.git("worktree", "add", worktree := machine.home / "worktree")
    machine.isdlc("update", cwd=worktree)
    assert "Test first." in client.run("hi", cwd=worktree)[0].text
    assert "trusts this folder" in machine.isdlc("doctor", cwd=worktree).stdout
