"""The listings of agents and skills, which Claude Code sends to any agent that may use them.

An agent keeps a tool if any text that it gets has a word for using the tool, names something in
the tool's listing, or is not in English.
"""

import functools
import re

from isdlc_cache.base import frontmatter
from isdlc_cache.base.frontmatter import Fields
from isdlc_cache.base.paths import OWN_COMMANDS

AGENT, SKILL = "Agent", "Skill"
# The characters of each tool's definition and of the client's own entries, on the pinned client.
OWN_CHARACTERS = {AGENT: 7_000, SKILL: 7_500}

# A noun, as in "your delegation prompt", speaks of how the agent itself was started.
_DELEGATES = re.compile(
    r"(?i:sub-?agent|delegat(?:e|ing)|spawn|dispatch|fan[- ]out|general-purpose"
    r"|\b(?:use|using|invok|call|launch|run|ask|start|consult|have|let|hand|send|pass|give)\w*"
    r"(?: \S+){0,5}?(?<! this) (?:agent|specialist)s?\b)"
    r"|\b(?:Task|Agent|Explore|Plan)(?:`|\(|\W{0,3}(?i:tool|agent))"
)
_USES_SKILLS = re.compile(r"(?i)skill|slash command|(?<![^\s`*(\"'])/[a-z][\w:-]*+(?![./]\w)")
_ENGLISH = re.compile(r"(?i)\b(?:the|and|of|your?|with|that|this|is|are|for|each|not|be|it)\b")


def unused_tools(fields: Fields, text: str, listed: dict[str, dict[str, int]]) -> list[str]:
    """Return which of the two tools an agent has by default and is never told to use.

    `text` is all that the agent gets, and `listed` has the lower-case names in each listing.
    """
    # An author who lists the tools has chosen them, and a preloaded skill may call for either.
    if frontmatter.list_of(fields, "tools") not in ([], ["*"]) or fields.get("skills"):
        return []
    denied = frontmatter.list_of(fields, "disallowedtools")
    words = set(re.findall(r"\w[\w-]*", text.lower()))
    # Its own name calls for nothing, and nor do the names of our commands.
    words -= {frontmatter.text_of(fields, "name").lower(), *OWN_COMMANDS}
    unused = []
    has_agent_tool = AGENT not in denied and "Task" not in denied
    if has_agent_tool and not _DELEGATES.search(text) and words.isdisjoint(listed[AGENT]):
        unused.append(AGENT)
    if SKILL not in denied and not _USES_SKILLS.search(text) and words.isdisjoint(listed[SKILL]):
        unused.append(SKILL)
    return unused


@functools.cache
def is_english(prose: str) -> bool:
    """Check that nearly all letters are ASCII, and that a longer text has the commonest words."""
    words = re.findall(r"[^\W\d_]+", prose)
    foreign = sum(len(word) for word in words if not word.isascii())
    return foreign <= 0.02 * len(prose) and len(_ENGLISH.findall(prose)) >= len(set(words)) // 20


def entry_characters(name: str, fields: Fields) -> int:
    """Estimate the length of one agent's or skill's entry in its listing."""
    if frontmatter.text_of(fields, "disable-model-invocation").lower() == "true":
        return 0
    about = frontmatter.text_of(fields, "description") + frontmatter.text_of(fields, "when_to_use")
    return len(f"- {name}: {about}\n")
