"""Checks the phases and agents that a skill is bound to, and suggests some."""

import re
from collections.abc import Collection
from typing import NamedTuple

from isdlc_cache.clients.claude import installed_agents
from isdlc_cache.errors import IsdlcError, suggest
from isdlc_cache.formats.text import canonical

# The word stems that suggest each phase. `design` stands for a key such as `04-design`.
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
# One word in the name or description suggests a phase, as do this many in the body.
_SUMMARY_WEIGHT = 3


class Bindings(NamedTuple):
    phases: list[str]
    agents: list[str]
    delivery: str | None = None

    @property
    def targets(self) -> list[str]:
        return _distinct([*self.phases, *self.agents])

    def plus(self, more: "Bindings") -> "Bindings":
        phases = _distinct([*self.phases, *more.phases])
        return Bindings(phases, _distinct([*self.agents, *more.agents]), more.delivery)

    def less(self, other: "Bindings") -> "Bindings":
        return Bindings(_without(self.phases, other.phases), _without(self.agents, other.agents))


def check_phases(typed: list[str], known: Collection[str]) -> list[str]:
    """Return the phases as the project spells them, and refuse an unknown one."""
    return _distinct([_spell("phase", word, known) for word in _words(typed)])


def check_agents(typed: list[str], in_project: Collection[str]) -> tuple[list[str], list[str]]:
    """Return the agents as the client spells them, and those that could not be checked.

    A plugin that is not installed here may be a teammate's, or loaded with `--plugin-dir`.
    """
    installed = installed_agents.names()
    known = [*in_project, *installed]
    plugins = {_plugin(name) for name in installed}
    agents, unchecked = [], []
    for word in _words(typed):
        if _plugin(word) in plugins:
            agents.append(_spell("agent", word, known))
        else:
            agents.append(word)
            unchecked.append(word)
    return _distinct(agents), unchecked


def suggest_bindings(summary: str, body: str, phases: Collection[str]) -> Bindings:
    """Suggest the phases that the skill's words match, else implementation, else every agent."""
    scores = {}
    for phase in phases:
        if stems := _STEMS.get(phase.partition("-")[2]):
            find = re.compile(rf"(?i)\b(?:{stems})").findall
            scores[phase] = _SUMMARY_WEIGHT * len(find(summary)) + len(find(body))
    likely = [phase for phase in scores if scores[phase] >= _SUMMARY_WEIGHT]
    likely.sort(key=lambda phase: scores[phase], reverse=True)
    if likely:
        return Bindings(sorted(likely[:_MOST_SUGGESTED]), [])
    if implementation := [phase for phase in phases if phase.endswith("-implementation")]:
        return Bindings(implementation, [])
    return Bindings(["all"], ["all"])


def _words(typed: list[str]) -> list[str]:
    """Split each flag's value at its commas."""
    return [word.strip() for word in ",".join(typed).split(",")] if typed else []


def _spell(kind: str, word: str, known: Collection[str]) -> str:
    names = ["all", *known]
    if word in names:
        return word
    for name in names:
        if canonical(name) == canonical(word):
            return name
    raise IsdlcError(f"no {kind} '{word}'", remedy=suggest(word, names))


def _plugin(agent: str) -> str:
    """Return the plugin in a name such as `kit:reviewer`, or "" if it has none."""
    plugin, _, name = canonical(agent).partition(":")
    return plugin if name else ""


def _distinct(names: list[str]) -> list[str]:
    """Remove repeated names, keeping the first spelling of each."""
    spellings: dict[str, str] = {}
    for name in names:
        spellings.setdefault(canonical(name), name)
    return list(spellings.values())


def _without(names: list[str], others: list[str]) -> list[str]:
    keys = set(map(canonical, others))
    return [name for name in names if canonical(name) not in keys]
