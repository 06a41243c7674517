"""Small projects whose agents and commands name files, and what the catalog makes of them."""

from isdlc_cache.base import paths
from isdlc_cache.clients import table
from isdlc_cache.sources import build, deliveries
from tests.support.machine import write
from tests.support.projects import markdown


def agent(folder, body, name="reviewer", within=".claude/agents"):
    return write(folder / within / f"{name}.md", markdown(body, name=name, description="x"))


def documents(folder, *names):
    """Write files that each have a text of their own."""
    for name in names:
        write(folder / name, f"The text of {name}.")


class Report:
    def __init__(self, project, client="claude"):
        self.catalog, _, self.explanation = build.compile_index(paths.Layout(str(project)))
        everyone = deliveries.everyone(self.catalog, table.find(client))
        self.sent = {one.name: one.files for one in everyone if one.files}
        self.suggested = {one.path: one.reason for one in self.explanation.suggestions}
        self.refused = {one.path: one.reason for one in self.explanation.refused}
        self.problems = " ".join(map(str, self.catalog.problems))
