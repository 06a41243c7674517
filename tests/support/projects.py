"""Projects to test on: miniatures of each real layout, and the corpus."""

import json
import os
import re
from pathlib import Path

from tests.support.machine import missing, write
from tests.support.releases import extract

_CORPUS = os.environ.get("ISDLC_CORPUS")
_ARCHIVES = {"february": "isdlc-2026-02.tar.gz", "april": "isdlc-2026-04.tar.gz"}

REAL = ("starter", *_ARCHIVES)
FRAMEWORKS = {
    "gsd": "gsd-core-1.14.0",
    "kiro": "cc-sdd-agents-3.0.2",
    "spec-kit": "spec-kit-1.2.3",
    "bmad4": "bmad-method-4.44.3",
    "bmad6": "bmad-method-6.12.0",
    "openspec": "openspec-1.13.2",
}
# For each iSDLC layout, the folder of its configuration and the folder of Claude Code's files.
LAYOUTS = {
    "april": (".isdlc/config", ".claude"),
    "february": (".claude/hooks/config", ".claude"),
    "source": ("src/isdlc/config", "src/claude"),
}
CONSTITUTION = "docs/isdlc/constitution.md"
EXTERNAL_MANIFEST = "docs/isdlc/external-skills-manifest.json"
CACHE = ".isdlc/session-cache.md"
SETTINGS = ".claude/settings.json"
LOCAL_SETTINGS = ".claude/settings.local.json"
PHASE_AGENTS = {
    "00-quick-scan": "quick-scan-agent",
    "01-requirements": "requirements-analyst",
    "02-impact-analysis": "impact-analysis-orchestrator",
    "03-architecture": "solution-architect",
    "04-design": "system-designer",
    "05-test-strategy": "test-design-engineer",
    "06-implementation": "software-developer",
    "16-quality-loop": "quality-loop-engineer",
    "08-code-review": "qa-engineer",
}


def corpus_file(name):
    path = Path(_CORPUS or "", name)
    return path if _CORPUS and path.exists() else missing("the corpus: set ISDLC_CORPUS")


def unpack(name, project):
    """Unpack a corpus install into `project`. The starter needs an empty project."""
    if name != "starter":
        file = _ARCHIVES.get(name) or f"frameworks/{FRAMEWORKS[name]}.tar.gz"
        extract(corpus_file(file), project)


def markdown(body="Body.", **fields):
    return "---\n" + "".join(f"{k}: {v}\n" for k, v in fields.items()) + f"---\n{body}\n"


def skill(identifier, owner, description):
    return markdown(name="a-skill", skill_id=identifier, owner=owner, description=description)


def external(name, phases=(), agents=(), delivery="context", **more):
    bindings = {"phases": phases, "agents": agents, "injection_mode": "always"}
    bindings["delivery_type"] = delivery
    return {"name": name, "file": f"{name}.md", "source": "user", "bindings": bindings, **more}


def miniature(project, layout="april"):
    """Write a small iSDLC install that has something in each of the seven sections."""
    config, claude = LAYOUTS[layout]
    gates = {"04-design": {"gate": "design gate"}, "06-implementation": {"gate": "code gate"}}
    ownership = {
        "system-designer": {"phase": "04-design", "skills": ["DES-001"]},
        "software-developer": {"phase": "06-implementation", "skills": ["DEV-001"]},
    }
    contents = {
        ".isdlc/state.json": {"active_workflow": None},
        CONSTITUTION: "# Constitution\n\n<!-- a note -->\n### Article I: Café\nTest first.\n",
        f"{config}/workflows.json": {"workflows": {"feature": {"phases": list(gates)}}},
        f"{config}/iteration-requirements.json": {"phase_requirements": gates},
        f"{config}/artifact-paths.json": {
            "phases": {"04-design": {"paths": ["docs/{artifact_folder}/design.md"]}}
        },
        f"{config}/skills-manifest.json": {"ownership": ownership, "path_lookup": {"a": "b"}},
        f"{claude}/skills/design/api/SKILL.md": skill("DES-001", "system-designer", "Shape APIs"),
        f"{claude}/skills/dev/tdd/SKILL.md": skill("DEV-001", "software-developer", "Red, green"),
        f"{claude}/skills/analysis-topics/risk/risk.md": markdown("What breaks?", topic_id="risks"),
        f"{claude}/agents/persona-business-analyst.md": "Ask who benefits.\n",
        f"{claude}/commands/isdlc.md": markdown("The framework's own steps.", description="x"),
        f"{claude}/commands/discover.md": "The framework's own discovery.\n",
        **{
            f"{claude}/agents/{name}.md": markdown(name=name, description="x", owned_skills="[]")
            for name in (*ownership, "roundtable-analyst")
        },
        EXTERNAL_MANIFEST: {"version": "1.0.0", "skills": [external("house", ["04-design"])]},
        ".claude/skills/external/house.md": markdown("Use nouns.", name="house", description="x"),
    }
    for path, content in contents.items():
        write(project / path, content)
    return project


def config(project, name):
    places = (project / folder / name for folder in (".isdlc/config", ".claude/hooks/config"))
    return json.loads(next(path for path in places if path.exists()).read_text())


def sections(text):
    """Return the pieces of each section in `text`, finding them as iSDLC's commands do."""
    found = {}
    for name, body in re.findall(
        r"(?s)<!-- SECTION: (\w+) -->\n(.*?)\n<!-- /SECTION: \1 -->", text
    ):
        found.setdefault(name, []).append(body)
    return found


def leaves(value, path=()):
    """Return every scalar in a JSON value, with the keys that lead to it."""
    if isinstance(value, dict):
        return {leaf for key, member in value.items() for leaf in leaves(member, (*path, key))}
    if isinstance(value, list):
        return {leaf for member in value for leaf in leaves(member, path)}
    return {(path, value)}
