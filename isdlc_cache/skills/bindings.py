"""Checking the phases and agents that a skill is bound to, and suggesting some."""

import re
from collections.abc import Collection
from typing import NamedTuple

from isdlc_cache.errors import IsdlcError, suggest

# Word stems that point at a phase, by the part of its key after the number.
_STEMS = {
    "requirements": "requirement|user stor|acceptance|stakeholder|glossary",
    "architecture": "architect|scalab|infrastructure|microservice",
    "design": "design|schema|interface|wireframe|openapi",
    "test-strategy": "test|coverage|fixture|mock",
    "implementation": "implement|coding|refactor|convention|component|framework|style guide",
    "quality-loop": "lint|type.check|static analysis",
    "code-review": "review|secur|vulnerab|accessib",
    "cicd": "continuous integration|ci/cd|github actions",
    "production": "deploy|release|rollback",
}
_MOST_SUGGESTED = 3


class Bindings(NamedTuple):
    phases: list[str]
    agents: list[str]
    delivery: str | None = None


def check(kind: str, names: list[str], known: Collection[str]) -> list[str]:
    """The names as the project spells them. Commas separate names too."""
    spelled = {name.lower(): name for name in (*known, "all")}
    given = [word.strip() for name in names for word in name.split(",")]
    for name in given:
        if name.lower() not in spelled:
            raise IsdlcError(f"no {kind} '{name}'", remedy=suggest(name, spelled.values()))
    return list(dict.fromkeys(spelled[name.lower()] for name in given))


def suggest_phases(summary: str, body: str, phases: Collection[str]) -> list[str]:
    """The phases that the skill's words point at; implementation if they point at none."""
    scores = {}
    for phase in phases:
        if stems := _STEMS.get(phase.partition("-")[2]):
            in_summary, in_body = (
                len(re.findall(rf"(?i)\b(?:{stems})", t)) for t in (summary, body)
            )
            scores[phase] = 3 * in_summary + in_body
    likely = sorted((p for p in scores if scores[p] >= 3), key=lambda phase: -scores[phase])
    fallback = [phase for phase in phases if phase.endswith("-implementation")] or ["all"]
    return sorted(likely[:_MOST_SUGGESTED]) or fallback
