"""An agent's instructions and brief as text, for a client that cannot start that agent."""

import tomllib

from isdlc_cache.agents import briefing
from isdlc_cache.clients.base import Client
from isdlc_cache.context.catalog import Agent, Catalog
from isdlc_cache.context.door import Door
from isdlc_cache.context.items import SEPARATOR
from isdlc_cache.context.markers import escape_markers
from isdlc_cache.errors import Problem
from isdlc_cache.formats import frontmatter
from isdlc_cache.formats.text import canonical
from isdlc_cache.project.paths import Layout
from isdlc_cache.workflow.instructions import Step


def text_for(
    layout: Layout, catalog: Catalog, step: Step, client: Client
) -> tuple[str, list[Problem]]:
    """Return the agent's instructions, followed by the brief that it would have been given."""
    name = step.phase.agent
    if not name:
        return "", []
    agent = catalog.agents.get(canonical(name))
    if not agent:
        cause = f"No file defines {name}, the agent of {step.phase.key}, so it has no instructions"
        remedy = "Correct the name in workflow.agents, or under `phase_agents` in workflows.json."
        return "", [Problem("", cause, remedy)]
    built = briefing.build(layout, catalog, client, name, step.prompt)
    paragraphs = [_instructions(layout.root, agent), built.brief.text()]
    return SEPARATOR.join(filter(None, paragraphs)), built.problems


def _instructions(root: str, agent: Agent) -> str:
    if not agent.paths:
        return ""
    text = Door(root).read_listed(agent.paths[0])
    if agent.paths[0].endswith(".toml"):
        body = str(tomllib.loads(text).get("developer_instructions", ""))
    else:
        body = frontmatter.split(text)[1]
    return escape_markers(
        f"For this phase, follow the instructions of {agent.name}:\n\n{body.strip()}"
    )
