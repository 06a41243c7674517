"""The model calls an agent: check the workflow's gates, and add the brief to the agent's prompt."""

from isdlc_cache.base import hooklog, paths
from isdlc_cache.base.paths import Layout
from isdlc_cache.base.text import canonical
from isdlc_cache.clients.events import AgentCall, Reply
from isdlc_cache.context.items import SEPARATOR
from isdlc_cache.context.markers import escape_markers
from isdlc_cache.work import briefing
from isdlc_cache.work.workflow import status
from isdlc_cache.work.workflow.status import Ruling
from isdlc_hooks import catalogs, notices
from isdlc_hooks.hook import Hook

# iSDLC's own hooks on an agent's call, which only check it.
_ISDLC_HOOKS = ("/pre-task-dispatcher.cjs", "/persona-extension-composer-validator.cjs")


def handle(hook: Hook, event: AgentCall) -> Reply:
    if not hook.root:
        return Reply()
    agent, prompt = event.agent, event.prompt
    selected = paths.select(hook.root, hook.session.cwd, briefing.stated_project(prompt))
    if selected.problem:
        raise selected.problem
    ruling = check_gates(hook, selected, agent, prompt)
    if ruling.action == status.DENY:
        return Reply(refusal=ruling.message)
    warnings = [f"isdlc: {ruling.message}"] if ruling.message else []
    catalog = catalogs.for_hook(hook, selected)
    if canonical(agent) not in catalog.agents:
        return Reply(notices=warnings)
    if _may_be_rewritten(event):
        hook.conversation.note_call_without_brief(canonical(agent), prompt)
        return Reply(notices=warnings)
    brief, task = briefing.build(selected, catalog, hook.client, agent, prompt, already_sent=prompt)
    for problem in task.problems:
        hooklog.record(hook.root, "brief", str(problem))
    new_prompt = ""
    if not brief.is_empty:
        new_prompt = (
            prompt + SEPARATOR + briefing.mask_for_isdlc(brief.text(), hook.root, task.active)
        )
    hook.conversation.note_call(agent, new_prompt or prompt)
    # The gate check has already warned of a state file that cannot be read.
    problems = [p for p in task.problems if not (warnings and p.path.endswith(selected.state))]
    warnings += notices.of_problems([*problems, *brief.problems()])
    return Reply(prompt=new_prompt, notices=warnings)


def _may_be_rewritten(event: AgentCall) -> bool:
    """Of two hooks that rewrite a call, the client keeps only the last to finish.

    No one can tell what another hook will do, so then the brief waits for the agent's start.
    """
    return any(not command.endswith(_ISDLC_HOOKS) for command in event.other_hooks)


def check_gates(hook: Hook, selected: Layout, agent: str, prompt: str = "") -> Ruling:
    """Decide whether the workflow in progress lets this agent work now."""
    if not hook.has_own_install:
        return Ruling(status.ALLOW)
    stated_phase = briefing.stated(prompt, "Phase key")
    ruling = status.judge_delegation(selected, agent, stated_phase, hook.cli)
    return ruling._replace(message=escape_markers(ruling.message))
