"""An agent has started: its brief, unless its prompt already has it."""

from isdlc_cache import layout
from isdlc_cache.clients.events import Event, Reply
from isdlc_cache.context import briefs, starts, tags
from isdlc_cache.context.items import canonical
from isdlc_cache.conversations import Conversation, Held
from isdlc_cache.workflow import assignment
from isdlc_hooks import catalogs, notices


def handle(event: Event) -> Reply:
    if not event.root:
        return Reply()
    conversation = Conversation(event.opened_in, event.session, event.agent_id)
    is_resumed = bool(event.agent_id and conversation.held())
    if is_resumed or conversation.claim_call(canonical(event.agent)):
        return Reply()
    return brief_again(event)


def brief_again(event: Event) -> Reply:
    """The whole brief, in parts. Its first prompt, if known, still says what the task is."""
    if not event.root:
        return Reply()
    prompt = briefs.without_brief(event.prompt)
    member = assignment.stated(prompt, "MONOREPO CONTEXT", "--project ")
    selected = layout.select(event.root, event.cwd, member)
    catalog = catalogs.current(selected)
    task = assignment.assign(selected, catalog, event.agent, prompt)
    brief = assignment.brief(selected, catalog, task, event.client, is_built_in=event.is_built_in)
    packed = brief.pack(event.cli, event.limits)
    parts = tags.label_share(packed.parts)
    if event.agent_id:
        Conversation(event.opened_in, event.session, event.agent_id).record(Held(parts, {}))
    problems = [*task.problems, *brief.problems(), *starts.packing_shortfalls(packed)]
    return Reply(parts, notices=notices.of_problems(problems))
