"""PreToolUse on a delegation: appends the agent's brief to its prompt."""

import json

from isdlc_cache import layout
from isdlc_cache.context import briefs, store, upstream, workflow
from isdlc_hooks.event import Event

_BUILT_IN = ("general-purpose", "Explore", "Plan")


def handle(event: Event) -> str:
    call = event.fields.get("tool_input")
    agent, prompt = workflow.lookup(call, "subagent_type"), workflow.lookup(call, "prompt")
    if not (isinstance(call, dict) and isinstance(agent, str) and isinstance(prompt, str)):
        return ""
    if agent in _BUILT_IN or not event.has_project:
        return ""
    member = workflow.stated(prompt, "MONOREPO CONTEXT", "--project ")
    selected = layout.select(event.root, event.cwd, member)
    if selected.problem:
        raise selected.problem
    catalog = store.current(selected)["catalog"]
    if agent not in briefs.recipients(catalog):
        return ""
    task = workflow.Assignment(selected, catalog, agent, prompt)
    if task.problem:
        from isdlc_cache import hooklog

        hooklog.record(event.root, "brief", task.problem)
    brief = briefs.compose(catalog, task, prompt)
    if not brief:
        return ""
    updated = {**call, "prompt": f"{prompt}\n\n{upstream.quieten(brief, event.root, task.active)}"}
    return json.dumps(
        {"hookSpecificOutput": {"hookEventName": "PreToolUse", "updatedInput": updated}}
    )
