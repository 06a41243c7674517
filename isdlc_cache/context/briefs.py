"""One agent's share of the catalog, to append to its prompt."""

from __future__ import annotations

import re
from collections.abc import Iterator

from isdlc_cache import jsonfile
from isdlc_cache.context.delimiters import inert, inert_json, wrap
from isdlc_cache.context.sections import external_body, skill_legend
from isdlc_cache.context.upstream import JOINER
from isdlc_cache.context.workflow import Assignment, lookup, merge

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from isdlc_cache.context.model import Catalog

TAG = "[isdlc brief"
ROUNDTABLE_AGENTS = ("roundtable-analyst", "bug-roundtable-analyst")
# About half of the smallest context window; past it an item becomes a pointer.
MAX_CHARACTERS = 400_000

_ROUNDTABLE_BLOCKS = ("PERSONA_CONTEXT", "TOPIC_CONTEXT")


class _Block:
    """`proof` is what a prompt must hold for the block to be redundant."""

    def __init__(self, section: str, path: str, text: str, *proof: str) -> None:
        self.section = section
        self.path = path
        self.text = inert(text)
        self.proof = proof or (text,)


def recipients(catalog: Catalog) -> set[str]:
    """The framework's agents, and any other that an external skill names."""
    bound = {name for skill in catalog["external"] for name in skill["agents"]} - {"all"}
    roundtable = ROUNDTABLE_AGENTS if catalog["personas"] or catalog["topics"] else ()
    return {*catalog["agents"], *bound, *roundtable}


def compose(catalog: Catalog, task: Assignment, prompt: str = "") -> str:
    """The brief, less whatever `prompt` already holds. Empty if that is all of it."""
    held = _squeeze(prompt)
    sections: dict[str, list[str]] = {}
    paths: dict[str, None] = {}
    room = MAX_CHARACTERS
    for block in _blocks(catalog, task):
        if all(_squeeze(text) in held for text in block.proof) or _squeeze(block.text) in held:
            continue
        fits = len(block.text) <= room
        text = block.text if fits else f"Left out for size. Read `{block.path}`."
        if fits or _squeeze(text) not in held:
            sections.setdefault(block.section, []).append(text)
        if fits:
            paths[block.path] = None
            room -= len(text)
    if not sections:
        return ""
    head = [f"{TAG} for {task.agent}{f', phase {task.phase}' if task.phase else ''}]"]
    if named := [f"- {path}" for path in paths if path]:
        head += ["What you need from these files is below, and current. Do not read them:", *named]
    bodies = (_frame(catalog, name, texts) for name, texts in sections.items())
    return "\n\n".join(["\n".join(head), *bodies])


def _frame(catalog: Catalog, section: str, texts: list[str]) -> str:
    if section in _ROUNDTABLE_BLOCKS:
        return "\n".join([f"{section}:", *texts])
    if section.startswith("## Agent: "):
        return wrap("SKILL_INDEX", "\n".join([skill_legend(catalog), section, *texts]))
    return wrap(section, "\n\n".join(texts))


def _blocks(catalog: Catalog, task: Assignment) -> Iterator[_Block]:
    if constitution := catalog["constitution"]:
        yield _Block("CONSTITUTION", constitution["path"], constitution["text"])
    for section, value in _config_shares(catalog, task):
        text = inert_json(jsonfile.minify(value))
        yield _Block(section, catalog["configs"][section]["path"], text)
    for line in lookup(catalog["agents"], task.agent, "skills") or ():
        identifier, _, description = [*line.split(" | ", 2), ""][:3]
        proof = (line,) if identifier == "-" or not description else (identifier, description)
        yield _Block(f"## Agent: {task.agent}", catalog["skills_manifest"], line, *proof)
    for skill in catalog["external"]:
        targets = {name.lower() for name in (*skill["phases"], *skill["agents"])}
        if skill["mode"] == "always" and targets & {"all", task.agent.lower(), task.phase.lower()}:
            text = f"### External Skill: {skill['name']}\n{external_body(skill)}"
            path = skill["path"] if skill["text"] else ""
            yield _Block("EXTERNAL_SKILLS", path, text, _body(skill["text"]) or skill["path"])
    if task.agent in ROUNDTABLE_AGENTS:
        for persona in catalog["personas"]:
            text = f"--- persona-{persona['name']} ---\n{_undelimited(persona['text'])}"
            yield _Block("PERSONA_CONTEXT", persona["path"], text, _body(persona["text"]))
        for topic in catalog["topics"]:
            text = f"--- topic: {topic['id']} ---\n{_undelimited(topic['text'])}"
            yield _Block("TOPIC_CONTEXT", topic["path"], text, _body(topic["text"]))


def _config_shares(catalog: Catalog, task: Assignment) -> Iterator[tuple[str, Any]]:
    """Each config cut down to this workflow and phase, in the file's own shape."""
    workflows = lookup(catalog["configs"], "WORKFLOW_CONFIG", "value")
    if workflow := lookup(workflows, "workflows", task.workflow):
        yield (
            "WORKFLOW_CONFIG",
            {"workflows": {task.workflow: workflow}, **_pick(workflows, "rules")},
        )
    gates = lookup(catalog["configs"], "ITERATION_REQUIREMENTS", "value")
    override = lookup(gates, "workflow_overrides", task.workflow, task.phase)
    if gate := merge(lookup(gates, "phase_requirements", task.phase), override):
        rules = _pick(gates, "gate_blocking_rules", "escalation_rules")
        yield "ITERATION_REQUIREMENTS", {"phase_requirements": {task.phase: gate}, **rules}
    if artifacts := lookup(catalog["configs"], "ARTIFACT_PATHS", "value", "phases", task.phase):
        folder = jsonfile.minify(task.artifact_folder or "{artifact_folder}")[1:-1]
        filled = jsonfile.parse(jsonfile.minify(artifacts).replace("{artifact_folder}", folder))
        yield "ARTIFACT_PATHS", {"phases": {task.phase: filled}}
    elif task.phase and "ARTIFACT_PATHS" in catalog["configs"]:
        # Saying that there are none saves the agent from reading the file to find out.
        yield "ARTIFACT_PATHS", {"phases": {task.phase: {"paths": []}}}


def _pick(config: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: config[key] for key in keys if key in config}


def _body(text: str) -> str:
    """A parent that pastes a file often drops its frontmatter."""
    return text.partition("\n---\n")[2] or text if text.startswith("---\n") else text


def _undelimited(text: str) -> str:
    return re.sub(r"(?m)^(?=--- (?:persona-|topic:))", r"\\", text)


def _squeeze(text: str) -> str:
    return "".join(text.replace(JOINER, "").split())
