"""Runs a project's registered hooks the way the client does, for what needs no client."""

import json
import re
import uuid
from concurrent.futures import ThreadPoolExecutor

from tests.support.projects import SETTINGS


def commands(project, event, source=""):
    entries = json.loads((project / SETTINGS).read_text("utf-8-sig"))["hooks"].get(event, [])
    return [
        hook["command"]
        for entry in entries
        if not source or re.fullmatch(entry.get("matcher", ".*"), source)
        for hook in entry["hooks"]
    ]


def fire(machine, event, *, project=None, env=None, session=None, **fields):
    """The output of each of the event's hooks that said anything."""
    project, session = project or machine.project, session or str(uuid.uuid4())
    stdin = json.dumps({"session_id": session, "cwd": str(project), **fields})
    env = {"CLAUDE_PROJECT_DIR": str(project), "CLAUDE_PID": "1", **(env or {})}

    def run(command):
        return machine.run("sh", "-c", command, cwd=project, env=env, stdin=stdin).stdout

    with ThreadPoolExecutor(32) as pool:
        return list(filter(None, pool.map(run, commands(project, event, fields.get("source")))))


def context(outputs):
    """What the model would get from these SessionStart outputs."""
    answers = (json.loads(o) if o.startswith("{") else o for o in outputs)
    return "\n".join(
        a if isinstance(a, str) else a.get("hookSpecificOutput", {}).get("additionalContext", "")
        for a in answers
    ).strip()


def start(machine, source="startup", **options):
    return context(fire(machine, "SessionStart", source=source, **options))


def delegate(machine, agent, prompt, **options):
    """The prompt that the agent would get."""
    call = {"subagent_type": agent, "prompt": prompt}
    outputs = fire(machine, "PreToolUse", tool_input=call, **options)
    if not outputs:
        return prompt
    return json.loads(outputs[0])["hookSpecificOutput"]["updatedInput"]["prompt"]
