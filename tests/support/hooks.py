"""Runs a project's registered hooks as a client would, which is quicker than starting one."""

import json
import re
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from isdlc_cache.base import launchers
from tests.support.machine import write
from tests.support.projects import LOCAL_SETTINGS, SETTINGS

# Each client's hook file, then its events for a conversation's start, an agent's start and a stop.
OTHER_CLIENTS = {
    "codex": (".codex/hooks.json", "SessionStart", "SubagentStart", "Stop"),
    "gemini": (".gemini/settings.json", "BeforeAgent", "BeforeTool", "AfterAgent"),
    "copilot": (".github/hooks/isdlc.json", "sessionStart", "subagentStart", "agentStop"),
}
_LAUNCHER = re.compile(r"session-hooks\.sh|inject-session-cache\.cjs")
_REWRITER = """
import json, sys
call = json.load(sys.stdin)["tool_input"]
call["prompt"] += " THEIR-TEXT"
output = {"hookEventName": "PreToolUse", "updatedInput": call, "tool_input": call}
print(json.dumps({"hookSpecificOutput": output}))
"""


def record(machine):
    """Return the project's interpreter record, and remove the one that would replace it."""
    (machine.home / launchers.STATE_FOLDER / "interpreter").unlink(missing_ok=True)
    return Path(launchers.path(machine.project))


def commands(project, event, source="", settings=SETTINGS):
    """Return the commands that a settings file registers for an event's source or agent."""
    entries = json.loads((project / settings).read_text("utf-8-sig"))["hooks"].get(event, [])
    return [
        hook["command"]
        for entry in entries
        if not source or re.fullmatch(entry.get("matcher", ".*"), source)
        for hook in entry["hooks"]
    ]


def fire(
    machine,
    event,
    *,
    project=None,
    folder=None,
    env=None,
    session=None,
    settings=SETTINGS,
    **fields,
):
    """Run our hooks for an event all at once, and return the outputs that are not empty.

    `folder` is where the client was started, if that is not the project's root.
    """
    project, session = project or machine.project, session or str(uuid.uuid4())
    if folder:
        settings = LOCAL_SETTINGS
    folder = folder or project
    stdin = json.dumps({"session_id": session, "cwd": str(folder), **fields})
    env = {"CLAUDE_PROJECT_DIR": str(folder), "CLAUDE_PID": "1", **(env or {})}

    machine.use_shell()

    def run(command):
        return machine.run("sh", "-c", command, cwd=folder, env=env, stdin=stdin).stdout

    registered = commands(
        project, event, fields.get("source") or fields.get("agent_type"), settings
    )
    # The corpus also registers hooks of its own, whose scripts it does not hold.
    ours = [command for command in registered if _LAUNCHER.search(command)]
    with ThreadPoolExecutor(32) as pool:
        return list(filter(None, pool.map(run, ours)))


def fire_other(machine, client, event, session="s", **fields):
    """Run the hook of Codex, Gemini CLI or Copilot CLI for an event, and return its output."""
    path = machine.project / OTHER_CLIENTS[client][0]
    [entry] = json.loads(path.read_text("utf-8"))["hooks"][event]
    command = entry.get("hooks", [entry])[0]["command"]
    fields |= {"session_id": session, "sessionId": session}
    machine.use_shell()
    return machine.run("sh", "-c", command, stdin=json.dumps(fields, separators=(",", ":"))).stdout


def context(outputs):
    """Return the text that the model would get from these outputs."""
    answers = (json.loads(o) if o.startswith("{") else o for o in outputs)
    return "\n".join(
        a if isinstance(a, str) else a.get("hookSpecificOutput", {}).get("additionalContext", "")
        for a in answers
    ).strip()


def start(machine, source="startup", **options):
    return context(fire(machine, "SessionStart", source=source, **options))


def start_and_type(machine, prompt):
    """Return what the model would get in a new conversation that begins with a typed command."""
    name, _, arguments = prompt.removeprefix("/").partition(" ")
    fields = {"session": str(uuid.uuid4()), "transcript_path": str(machine.home / "none.jsonl")}
    texts = [start(machine, **fields)]
    fields |= {"command_name": name, "command_args": arguments}
    texts.append(context(fire(machine, "UserPromptExpansion", settings=LOCAL_SETTINGS, **fields)))
    return "\n".join(texts)


def delegate(machine, agent, prompt, **options):
    """Return the prompt that the agent would get."""
    call = {"subagent_type": agent, "prompt": prompt}
    outputs = fire(machine, "PreToolUse", tool_input=call, **options)
    if not outputs:
        return prompt
    return json.loads(outputs[0])["hookSpecificOutput"]["updatedInput"]["prompt"]


def rewriting_hook(machine, event="PreToolUse", matcher="Agent"):
    """Return settings with another tool's hook, which adds THEIR-TEXT to a delegation."""
    command = f"'{sys.executable}' -IS '{write(machine.home / 'rewrite.py', _REWRITER)}'"
    entry = {"matcher": matcher, "hooks": [{"type": "command", "command": command}]}
    return {"hooks": {event: [entry]}}
