"""The listings of agents and skills, which Claude Code sends to any agent that may use them."""

import re
from collections.abc import Collection

from isdlc_cache.base import frontmatter
from isdlc_cache.base.frontmatter import Fields

AGENT, SKILL = "Agent", "Skill"
# The characters of each tool's definition and of the client's own entries, on the pinned client.
OWN_CHARACTERS = {AGENT: 7_000, SKILL: 7_500}

_USE = r"\b(?:use|using|invok|call|launch|run|ask|load|appl|start|consult)\w*\b[^.\n]{0,40}?"
_DELEGATES = re.compile(
    r"(?i:sub-?agent|\bdelegat|\bspawn|\borchestrat|\bdispatch)"
    r"|\b(?:Task|Agent)(?:`|\(|\W{0,3}tool)"
    rf"|(?i:{_USE}(?<!this )\bagents?\b)"
)
_USES_SKILLS = re.compile(rf"\bSkill(?:`|\(|\W{{0,3}}tool)|(?i:{_USE}\bskills?\b)")
_NAMED = re.compile(rf"(?i)(?=({_USE}[`*@/]([\w:-]+)))")


def unused_tools(
    fields: Fields, body: str, agents: Collection[str], skills: Collection[str]
) -> list[str]:
    """Return which of the two tools an agent has by default and is never told to use.

    `agents` and `skills` are the lower-case names in the listings.
    """
    # An author who lists the tools has chosen them.
    if frontmatter.list_of(fields, "tools") not in ([], ["*"]):
        return []
    denied = frontmatter.list_of(fields, "disallowedtools")
    named = {match[2].lower() for match in _NAMED.finditer(body)}
    unused = []
    if not ({AGENT, "Task"} & set(denied) or _DELEGATES.search(body) or named & set(agents)):
        unused.append(AGENT)
    if not (SKILL in denied or _USES_SKILLS.search(body) or named & set(skills)):
        unused.append(SKILL)
    return unused


def entry_characters(name: str, fields: Fields) -> int:
    """Estimate the length of one agent's or skill's entry in its listing."""
    if frontmatter.text_of(fields, "disable-model-invocation").lower() == "true":
        return 0
    about = [frontmatter.text_of(fields, key) for key in ("description", "when_to_use")]
    return len(f"- {name}: {''.join(about)}\n")
