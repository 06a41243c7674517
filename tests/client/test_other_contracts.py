"""What we rely on in Codex, Gemini CLI and Copilot CLI, shown with plain hooks and without us.

Run this first when you raise a version in tests/package.json.
"""

import json
import re

import pytest

from isdlc_cache.clients import table
from isdlc_cache.context.source_files import Sources
from isdlc_cache.diagnose.driver import Turn
from tests.support.machine import write
from tests.support.other_clients import TASK, OtherClient

LONG = "".join(f"Line {number}.\n" for number in range(12_000)).strip()
INSTRUCTIONS = {
    "AGENTS.md": "@docs/a.md",
    "CLAUDE.md": "@docs/c.md",
    "GEMINI.md": "@docs/g.md",
    ".github/copilot-instructions.md": "@../docs/p.md",
    **dict.fromkeys(["docs/a.md", "docs/c.md", "docs/g.md", "docs/p.md"], ""),
    **dict.fromkeys([".cursorrules", ".claude/rules/r.md", ".claude/CLAUDE.md", "TEAM.md"], ""),
    ".github/instructions/all.instructions.md": '---\napplyTo: "**"\n---',
}


class Hooks:
    """Makes handlers that record their input and print a fixed answer."""

    def __init__(self, folder):
        self._folder = folder

    def handler(self, name, answer=None, *, then="", **fields):
        write(self._folder / f"{name}.answer", answer or "")
        place = f"'{self._folder / name}'"
        noted = f"{{ cat; echo; }} >>{place}.inputs; env >{place}.env"
        script = write(self._folder / f"{name}.sh", f"{noted}\n{then}\ncat {place}.answer\n")
        return {"type": "command", "command": f"sh '{script}'", **fields}

    def inputs(self, name):
        path = self._folder / f"{name}.inputs"
        lines = path.read_text().splitlines() if path.exists() else []
        return [json.loads(line) for line in lines if line]

    def variables(self, name):
        lines = (self._folder / f"{name}.env").read_text().splitlines()
        return dict(line.partition("=")[::2] for line in lines)

    def block_once(self, name):
        """Make a stop hook that keeps the model going after its first reply."""
        mark = f"'{self._folder / name}.done'"
        once = f"[ -e {mark} ] && exit; echo >{mark}"
        return self.handler(name, {"decision": "block", "reason": "Go <on>."}, then=once)


@pytest.fixture
def hooks(machine, project):
    machine.git("init")
    (project / "sub").mkdir()
    for path, head in INSTRUCTIONS.items():
        write(project / path, f"{head}\nLoaded({path})\n")
    return Hooks(machine.home / "hooks")


def added(event, text):
    return {"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}}


def grouped(**handlers):
    return {"hooks": {event: [{"hooks": listed}] for event, listed in handlers.items()}}


def loaded_in(request):
    return set(re.findall(r"Loaded\((.*?)\)", request.text))


def declared(project, name):
    """Return the files that we expect the client to load: for a parent, and for a subagent."""
    reading = table.find(name).reading(Sources(str(project)))
    return set(reading.loaded), set(reading.loaded if reading.reaches_subagents else ())


def test_codex(machine, project, hooks):
    client = OtherClient(machine, "codex")
    client.driver.define_agent(project, "helper")
    whole = hooks.handler("whole", added("SessionStart", LONG), additionalContextLimit=0)
    cut = hooks.handler("cut", added("SessionStart", LONG.replace("Line", "Row")))
    brief = hooks.handler("brief", added("SubagentStart", "A brief."))
    listed = grouped(
        SessionStart=[whole, cut], SubagentStart=[brief], Stop=[hooks.block_once("stop")]
    )
    write(project / ".codex/hooks.json", listed)
    spawn, wait = client.driver.delegation("helper", TASK)
    inheriting = spawn._replace(arguments={**spawn.arguments, "fork_turns": "all"})
    script = client.script(client.shell("echo id=$CODEX_SESSION_ID"), inheriting, wait)

    requests = client.run("hi", script, cwd=project / "sub")
    subagent, last = next(filter(client.is_from_subagent, requests)), requests[-1].text
    assert LONG in requests[0].text
    assert "Row 6000." not in requests[0].text
    assert hooks.variables("whole")["PWD"] == str(project / "sub")
    assert str(project) not in hooks.variables("whole").values()
    assert f"id={hooks.inputs('whole')[0]['session_id']}" in last
    assert LONG in subagent.text
    assert "A brief." in subagent.text
    assert "A brief." not in last
    assert "Go &lt;on&gt;." in last
    assert (loaded_in(requests[0]), loaded_in(subagent)) == declared(project, "codex")

    def edit_after_approval():
        cut["timeout"] = 9
        write(project / ".codex/hooks.json", listed)
        hooks.handler("whole", added("SessionStart", LONG), then=": another script")

    resumed = client.run("again", resume=True, cwd=project / "sub", before=edit_after_approval)
    assert resumed[0].text.count(LONG) == 2
    assert len(hooks.inputs("cut")) == 1


def test_gemini(machine, project, hooks):
    client = OtherClient(machine, "gemini")
    client.driver.define_agent(project, "helper")
    call = {"agent_name": "helper", "prompt": f"{TASK} A <brief>."}
    listed = grouped(
        BeforeAgent=[
            hooks.handler("prompt", added("BeforeAgent", f"<b> &lt; {LONG}")),
            hooks.handler("slow", added("BeforeAgent", "In time."), then="sleep 0.5", timeout=100),
        ],
        BeforeTool=[hooks.handler("call", {"hookSpecificOutput": {"tool_input": call}})],
        AfterTool=[hooks.handler("result")],
        AfterAgent=[hooks.block_once("stop")],
    )
    listed["hooks"]["BeforeTool"][0]["matcher"] = "^invoke_agent$"
    listed["context"] = {"fileName": ["TEAM.md"]}
    write(project / ".gemini/settings.json", f"// A comment.\n{json.dumps(listed)}")
    turns = [*client.driver.delegation("helper", TASK), Turn("ok"), client.shell("env")]

    requests = client.run("hi", client.script(*turns))
    subagent, last = next(filter(client.is_from_subagent, requests)), requests[-1].text
    assert "&lt;b&gt; &lt; Line 0." in json.dumps(requests[0].body)
    assert LONG in requests[0].text
    assert "In time." not in requests[0].text
    assert hooks.variables("prompt")["PWD"] == str(project)
    assert "A <brief>." in subagent.text
    assert LONG not in subagent.text
    assert "A <brief>." not in last
    assert [given["stop_hook_active"] for given in hooks.inputs("stop")] == [False, False]
    of_subagent, of_parent, _ = hooks.inputs("result")
    assert of_subagent.keys() == of_parent.keys()
    assert "GEMINI_CLI=1" in last
    assert hooks.inputs("prompt")[0]["session_id"] not in last.partition("GEMINI_CLI=1")[2]
    assert (loaded_in(requests[0]), loaded_in(subagent)) == declared(project, "gemini")

    assert LONG not in client.run("hi", cwd=project / "sub")[0].text


def test_copilot(machine, project, hooks):
    client = OtherClient(machine, "copilot")
    client.driver.define_agent(project, "helper")
    shown = json.dumps({"type": "progress", "message": "For the user."})
    listed = {
        "sessionStart": hooks.handler("start", {"additionalContext": LONG}, then=f"echo '{shown}'"),
        "userPromptSubmitted": hooks.handler("prompt", {"additionalContext": "With a prompt."}),
        "subagentStart": hooks.handler("brief", {"additionalContext": "A brief."}),
        "preToolUse": hooks.handler("failing", then="exit 1", matcher="view"),
        "postToolUse": hooks.handler("result", {"additionalContext": LONG.replace("Line", "Row")}),
        "agentStop": hooks.handler("stop"),
    }
    hook_file = {"version": 1, "hooks": {event: [one] for event, one in listed.items()}}
    write(project / ".github/hooks/plain.json", hook_file)
    claudes = hooks.handler("claude", added("SessionStart", "For Claude Code."))
    write(project / ".claude/settings.json", grouped(SessionStart=[claudes]))
    turns = [client.shell("env"), Turn(tool="view", arguments={"path": str(project / "TEAM.md")})]
    script = client.script(*turns, *client.driver.delegation("helper", TASK))
    config = machine.home / ".copilot/config.json"

    def trust_the_parent():
        write(config, {"trustedFolders": [str(project.parent)]})

    run = client.whole_run("hi", script, cwd=project / "sub", before=trust_the_parent)
    first, last = run.requests[0], run.requests[-1].text
    subagent = next(filter(client.is_from_subagent, run.requests))
    assert LONG in first.text
    assert "With a prompt." in first.text
    assert "For the user." in run.said
    assert hooks.variables("start")["PWD"] == str(project)
    assert hooks.variables("claude")["COPILOT_PROJECT_DIR"] == str(project)
    assert "For Claude Code." not in first.text
    assert f"COPILOT_AGENT_SESSION_ID={hooks.inputs('start')[0]['sessionId']}" in last
    assert "COPILOT_PROJECT_DIR" not in last
    assert "Row 950." in last
    assert "Row 1200." not in last
    assert "Denied by preToolUse hook" in last
    assert "A brief." in subagent.text
    assert LONG not in subagent.text
    assert "A brief." not in last
    assert ["agentId" in given for given in hooks.inputs("stop")] == [True, False]
    assert (loaded_in(first), loaded_in(subagent)) == declared(project, "copilot")

    untrusted = client.run("again", resume=True, before=config.unlink)[0].text
    assert len(hooks.inputs("start")) == 1
    assert LONG not in untrusted
    assert "With a prompt." in untrusted
