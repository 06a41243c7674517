"""The filter that picks a recipient's items, for startup context, command context and briefs."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from isdlc_cache.base.text import canonical
from isdlc_cache.context.catalog import Catalog
from isdlc_cache.context.items import ALL, ALWAYS, AT_START, IN_FULL, Audience, Item


class Recipient(NamedTuple):
    """Someone who is sent context: the main conversation, a command or an agent."""

    main: Collection[str] = ()
    commands: Collection[str] = ()
    # The agent's canonical name, and `all` unless the agent is built into the client.
    agents: Collection[str] = ()
    phase: str = ""
    workflow: str = ""
    # Files that its prompt requires, and files that its client loads or the user dropped.
    named: Collection[str] = ()
    has: Collection[str] = ()


EVERY_START = Recipient(main=(IN_FULL, AT_START, ALWAYS))
LEAN_START = Recipient(main=(AT_START, ALWAYS))
AFTER_COMPACTION = Recipient(main=(ALWAYS,))


def select(items: Iterable[Item], recipient: Recipient) -> list[Item]:
    """Return the recipient's items in the catalog's order, without duplicates."""
    chosen, named = [], []
    for item in items:
        if includes(item.audience, recipient):
            chosen.append(item)
        elif item.is_whole and item.path in recipient.named:
            named.append(item)
    return once_each(item for item in chosen + named if item.path not in recipient.has)


def includes(audience: Audience, recipient: Recipient) -> bool:
    if not _holds(audience.only_phase, recipient.phase):
        return False
    if not _holds(audience.only_workflow, recipient.workflow):
        return False
    if audience.main in recipient.main or set(recipient.commands).intersection(audience.commands):
        return True
    if set(recipient.agents).intersection(audience.agents):
        return True
    is_in_phase = ALL in audience.phases or recipient.phase.lower() in audience.phases
    return is_in_phase and ALL in recipient.agents


def once_each(items: Iterable[Item]) -> list[Item]:
    """Keep only the first of the items that share a key."""
    kept: dict[object, Item] = {}
    for position, item in enumerate(items):
        kept.setdefault(item.key or position, item)
    return list(kept.values())


def of_command(catalog: Catalog, name: str, arguments: str, client: str) -> Recipient:
    """Describe the command that a user typed. Its first argument may narrow what it gets."""
    name = name.strip().removeprefix("/").lower()
    words = arguments.lower().split()
    verb = words[0].strip("\"'") if words else ""
    names = [ALL, name, f"{name} {verb}"]
    has = {*catalog.native.get(client, ()), *catalog.dropped.get(canonical(f"/{name}"), ())}
    if command := catalog.commands.get(name):
        has.update(command.inlined)
        if verb not in command.verbs:
            names.append(f"{name} *")
    return Recipient(commands=names, has=has)


def of_agent(catalog: Catalog, name: str, client: str, *, is_built_in: bool = False) -> Recipient:
    """Describe an agent. One that no file defines gets something only if a setting names it."""
    name = canonical(name)
    agent = catalog.agents.get(name)
    if not agent:
        return Recipient()
    has = set(catalog.dropped.get(name, ()))
    if not agent.omits_instructions:
        has.update(catalog.native.get(subagents_of(client), ()))
    if is_built_in and not (agent.paths or agent.phase):
        return Recipient(agents=[name], has=has)
    return Recipient(agents=[name, ALL], has=has.union(agent.preloaded))


def subagents_of(client: str) -> str:
    """Return the key in `Catalog.native` for the files that a client loads for its subagents."""
    return f"{client} subagents"


def _holds(condition: str, value: str) -> bool:
    return bool(value) if condition == ALL else condition in ("", value)
