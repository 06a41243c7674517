"""The model calls an agent: its brief is appended to the prompt, so the parent does not grow."""

from isdlc_cache import hooklog, layout
from isdlc_cache.clients.events import Event, Reply
from isdlc_cache.context.items import SEPARATOR, canonical
from isdlc_cache.conversations import Conversation
from isdlc_cache.workflow import assignment, upstream
from isdlc_hooks import catalogs, notices


def handle(event: Event) -> Reply:
    if not event.root:
        return Reply()
    member = assignment.stated(event.prompt, "MONOREPO CONTEXT", "--project ")
    selected = layout.select(event.root, event.cwd, member)
    if selected.problem:
        raise selected.problem
    catalog = catalogs.current(selected)
    if canonical(event.agent) not in catalog.agents:
        return Reply()
    task = assignment.assign(selected, catalog, event.agent, event.prompt)
    for problem in task.problems:
        hooklog.record(event.root, "brief", str(problem))
    brief = assignment.brief(
        selected, catalog, task, event.client, is_built_in=event.is_built_in, held=event.prompt
    )
    prompt = ""
    if not brief.is_empty:
        prompt = event.prompt + SEPARATOR + upstream.mask(brief.text(), event.root, task.active)
    conversation = Conversation(event.opened_in, event.session)
    conversation.note_call(canonical(event.agent), prompt or event.prompt)
    return Reply(prompt=prompt, notices=notices.of_problems([*task.problems, *brief.problems()]))
