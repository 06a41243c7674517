"""The model calls an agent: its brief is appended to the prompt, so the parent does not grow."""

from isdlc_cache.agents import briefing, masking
from isdlc_cache.clients import table
from isdlc_cache.clients.events import Event, Reply
from isdlc_cache.context.items import SEPARATOR
from isdlc_cache.context.markers import escape_markers
from isdlc_cache.formats.text import canonical
from isdlc_cache.project import hooklog, paths
from isdlc_cache.project.conversations import Conversation
from isdlc_cache.project.paths import Layout
from isdlc_cache.workflow import quick_check
from isdlc_cache.workflow.quick_check import Ruling
from isdlc_hooks import catalogs, notices


def handle(event: Event) -> Reply:
    if not event.root:
        return Reply()
    member = briefing.stated(event.prompt, "MONOREPO CONTEXT", "--project ")
    selected = paths.select(event.root, event.cwd, member)
    if selected.problem:
        raise selected.problem
    ruling = judge(event, selected)
    if ruling.action == quick_check.DENY:
        return Reply(refusal=ruling.message)
    warnings = [f"isdlc: {ruling.message}"] if ruling.message else []
    catalog = catalogs.current(selected, event.deadline)
    if canonical(event.agent) not in catalog.agents:
        return Reply(notices=warnings)
    brief, task = briefing.build(
        selected, catalog, table.find(event.client), event.agent, event.prompt, event.prompt
    )
    for problem in task.problems:
        hooklog.record(event.root, "brief", str(problem))
    prompt = ""
    if not brief.is_empty:
        prompt = event.prompt + SEPARATOR + masking.mask(brief.text(), event.root, task.active)
    conversation = Conversation(event.opened_in, event.session)
    conversation.note_call(canonical(event.agent), prompt or event.prompt)
    # A state that cannot be read is reported once.
    problems = [p for p in task.problems if not (warnings and p.path.endswith(selected.state))]
    warnings += notices.of_problems([*problems, *brief.problems()])
    return Reply(prompt=prompt, notices=warnings)


def judge(event: Event, selected: Layout) -> Ruling:
    """Whether the workflow in progress lets this agent work now."""
    if not event.has_own_install or not quick_check.may_be_in_progress(selected):
        return Ruling(quick_check.ALLOW)
    # Only a project with a workflow in progress pays for the workflow engine.
    from isdlc_cache.workflow import status

    stated_phase = briefing.stated(event.prompt, "Phase key")
    ruling = status.judge_delegation(selected, event.agent, stated_phase, event.cli)
    return ruling._replace(message=escape_markers(ruling.message))
