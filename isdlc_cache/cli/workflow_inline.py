"""`isdlc workflow next --inline`."""

from isdlc_cache.agents import inline
from isdlc_cache.cache import fresh
from isdlc_cache.cli import output
from isdlc_cache.clients import table
from isdlc_cache.project.paths import Layout
from isdlc_cache.workflow import instructions


def stand_in(selected: Layout, step: instructions.Step, client_name: str | None) -> str:
    client = table.find(client_name or table.DEFAULT)
    text, problems = inline.text_for(selected, fresh.catalog(selected), step, client)
    for problem in problems:
        output.warn(problem)
    return text
