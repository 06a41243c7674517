"""An item: one piece of static text, with its section, its file and its audience."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from isdlc_cache.base.text import one_line
from isdlc_cache.context.markers import escape_markers

SEPARATOR = "\n\n"
ALL = "all"
# The section of the files that `isdlc context add` names.
ADDED = "ADDED_FILES"
# When the main conversation gets an item: only with full delivery, at every start, or after
# compaction too.
IN_FULL, AT_START, ALWAYS = "full", "start", "always"
# Placeholders in an item's JSON, which are filled in for each brief.
FOLDER_BLANK, PHASE_BLANK = "{artifact_folder}", "{isdlc:phase}"


class Audience(NamedTuple):
    """Who gets an item. Anyone who is named gets it, if all the `only_` conditions hold."""

    main: str = ""
    # A name, or a name and its first argument, as in `isdlc analyze`.
    commands: tuple[str, ...] = ()
    agents: tuple[str, ...] = ()
    phases: tuple[str, ...] = ()
    only_phase: str = ""
    only_workflow: str = ""


class Section(NamedTuple):
    """A named block of the cache, and how its items are joined and delimited."""

    name: str
    preamble: str = ""
    is_json: bool = False
    joint: str = SEPARATOR
    # A section without delimiters opens with `NAME:` and has no end mark.
    is_delimited: bool = True
    # Whether the guide and `cache show` offer it. Sections that only briefs use are not listed.
    is_listed: bool = True

    def frame(self, texts: Iterable[str]) -> str:
        body = self.joint.join(filter(None, [self.preamble, *texts]))
        if self.is_delimited:
            return f"<!-- SECTION: {self.name} -->\n{body}\n<!-- /SECTION: {self.name} -->"
        return f"{self.name}:\n{body}"


# The files that an agent's definition or prompt requires.
REQUIRED_READING = Section("REQUIRED_READING", is_listed=False)


class Item(NamedTuple):
    """A text that is either sent whole or replaced by a pointer to it. See `new_item`."""

    section: Section
    audience: Audience
    label: str
    body: str
    path: str = ""
    heading: str = ""
    # If several items share a key, a recipient gets only the first.
    key: str = ""
    # Whether the body is the whole file, and so can be sent to anyone who requires the file.
    is_whole: bool = False
    # How to get it when it is left out, if not by reading `path`.
    remedy: str = ""
    # A prompt that contains all of these need not get the item. The default is the body.
    proof: tuple[str, ...] = ()
    has_blanks: bool = False

    @property
    def text(self) -> str:
        return f"{self.heading}\n{self.body}" if self.heading else self.body

    @property
    def pointer(self) -> str:
        """Return the line that is sent in the item's place if there is no room for it."""
        remedy = self.remedy or f"Read `{self.path}`."
        return escape_markers(f"Left out for size: {self.label}. {remedy}")


class Group(NamedTuple):
    """The items of one section for one recipient, and pointers to those that were left out."""

    section: Section
    items: list[Item]
    pointers: list[str]

    def keeping(self, kept: set[Item]) -> "Group":
        """Replace each item that is not in `kept` with its pointer."""
        pointers = [item.pointer for item in self.items if item not in kept]
        items = [item for item in self.items if item in kept]
        return Group(self.section, items, self.pointers + pointers)

    def render(self) -> str:
        # A framework stops reading a section's files once it sees the section's delimiters, so
        # pointers alone are sent without them.
        if not self.items:
            return SEPARATOR.join(self.pointers)
        return self.section.frame([*(item.text for item in self.items), *self.pointers])


def new_item(section: Section, audience: Audience, label: str, body: str, **more: Any) -> Item:
    """Make an item, escaping any text that looks like one of our delimiters or tags."""
    item = Item(section, audience, one_line(label), escape_markers(body), **more)
    if item.is_whole and not item.key:
        item = item._replace(key=item.path)
    return item._replace(heading=escape_markers(item.heading))


def file_item(section: Section, audience: Audience, path: str, text: str) -> Item:
    """Make an item of a whole file, under a heading with its path."""
    heading = f"### File: {path}"
    return new_item(section, audience, path, text, path=path, heading=heading, is_whole=True)


def grouped(items: Iterable[Item]) -> list[Group]:
    groups: dict[Section, Group] = {}
    for item in items:
        groups.setdefault(item.section, Group(item.section, [], [])).items.append(item)
    return list(groups.values())
