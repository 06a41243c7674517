"""A phase's agent as text, for a model whose client has no such agent to delegate to."""

import os
import tomllib

from isdlc_cache.context.agent_names import canonical
from isdlc_cache.context.catalog import Agent, Catalog
from isdlc_cache.context.delimiters import escape_markers
from isdlc_cache.context.items import SEPARATOR
from isdlc_cache.errors import Problem
from isdlc_cache.formats import frontmatter
from isdlc_cache.project.paths import Layout
from isdlc_cache.system import files
from isdlc_cache.workflow import assignment
from isdlc_cache.workflow.instructions import Step


def stand_in_for(
    layout: Layout, catalog: Catalog, step: Step, client: str
) -> tuple[str, list[Problem]]:
    """The agent's instructions, then the brief that a delegation would have brought it."""
    name = step.phase.agent
    agent = catalog.agents.get(canonical(name))
    if not agent:
        cause = f"No agent is defined for {step.phase.key}, so it has no instructions or brief"
        return "", [Problem("", cause, "Name one under `phase_agents` in workflows.json.")]
    task = assignment.assign(layout, catalog, name, step.prompt)
    brief = assignment.brief(layout, catalog, task, client)
    paragraphs = [_instructions(layout.root, agent), brief.text()]
    return SEPARATOR.join(filter(None, paragraphs)), [*task.problems, *brief.problems()]


def _instructions(root: str, agent: Agent) -> str:
    if not agent.paths:
        return ""
    text = files.read_text(os.path.join(root, agent.paths[0]))
    if agent.paths[0].endswith(".toml"):
        body = str(tomllib.loads(text).get("developer_instructions", ""))
    else:
        body = frontmatter.split(text)[1]
    return escape_markers(
        f"For this phase, follow the instructions of {agent.name}:\n\n{body.strip()}"
    )
