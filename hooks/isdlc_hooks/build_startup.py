"""Packs what a conversation opens with. A start that finds it stored does not load this module."""

from isdlc_cache.clients.events import Event
from isdlc_cache.context import startup
from isdlc_cache.context.limits import Limits
from isdlc_cache.errors import Problem
from isdlc_cache.project.paths import Layout
from isdlc_hooks import agent_start, catalogs, notices
from isdlc_hooks.startup_cache import Opening

_NO_COMMAND_HOOKS = Problem(
    "",
    "Some context arrives only with a command, and no hook for a typed one is registered",
    "Run `isdlc update`, with Claude Code 2.1.150 or newer.",
)


def pack(event: Event, selected: Layout, limits: Limits) -> Opening:
    catalog = catalogs.current(selected, event.deadline)
    is_compacted = event.source == "compact"
    start = startup.plan(catalog, event.client, limits, is_compacted=is_compacted)
    parts = start.packed.parts
    problems = startup.shortfalls(catalog, start, most=3)
    status = ""
    if is_compacted and not parts:
        status = startup.guide_after_compaction(catalog, event.client)
    if not is_compacted:
        problems += catalog.problems
    if not event.hears_commands and startup.relies_on_commands(catalog):
        problems.append(_NO_COMMAND_HOOKS)
    if event.agent:
        brief, its_problems = agent_start.beside_start(event, selected, catalog, parts)
        parts, problems = parts + brief, problems + its_problems
    return Opening(catalog.identity, parts, status, notices.of_problems(problems))
