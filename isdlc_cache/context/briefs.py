"""Selects and renders a brief: the items of the catalog that one agent needs."""

from collections.abc import Sequence
from typing import NamedTuple

from isdlc_cache.base.errors import Problem
from isdlc_cache.base.program import AGENT
from isdlc_cache.base.text import without_frontmatter, without_spaces
from isdlc_cache.context import audience, markers, packing
from isdlc_cache.context.audience import Recipient
from isdlc_cache.context.catalog import Catalog
from isdlc_cache.context.items import FOLDER_BLANK, PHASE_BLANK, SEPARATOR, Group, Item, grouped
from isdlc_cache.context.packing import Limits, Packed

TAG = "[isdlc brief"


class Brief(NamedTuple):
    agent: str
    phase: str
    groups: list[Group]
    over_budget: list[Item]
    # Lines for its head, after the list of files.
    notes: list[str]
    # Files that its prompt names and that could not be read.
    unreadable: Sequence[Problem] = ()

    def text(self) -> str:
        head = "\n".join([self._tag(), *_files(self.groups), *self.notes])
        return head + packing.render_groups(self.groups) if self.groups or self.notes else ""

    def pack(self, limits: Limits) -> Packed:
        """Split the brief into parts that each fit a size-limited hook."""

        def preface(sent: Sequence[Group]) -> str:
            lines = [self._tag(), packing.bounded(_files(sent)), packing.bounded(self.notes)]
            if any(group.pointers for group in sent):
                lines.append(packing.bounded(packing.lone_pointers(sent)))
                lines.append(f"For all of it, run `{AGENT} cache brief {self.agent} --page 1`.")
            return "\n".join(filter(None, lines))

        return packing.pack(self.groups, preface, limits) if self.groups or self.notes else Packed()

    def problems(self) -> list[Problem]:
        cause = f"The brief for {self.agent} is over its budget"
        too_large = packing.left_out(self.over_budget, cause, "Raise cache.brief_budget.")
        return [*self.unreadable, *too_large]

    def _tag(self) -> str:
        phase = markers.escape_markers(f", phase {self.phase}") if self.phase else ""
        return f"{TAG} for {markers.escape_markers(self.agent)}{phase}]"


def compose(
    catalog: Catalog, agent: str, recipient: Recipient, folder: str = "", already_sent: str = ""
) -> Brief:
    """Select the agent's items within the budget, leaving out what `already_sent` contains."""
    already_sent = without_spaces(already_sent)
    wanted = []
    for item in audience.select(catalog.items, recipient):
        if item.has_blanks:
            item = _filled(item, folder or FOLDER_BLANK, recipient.phase)
        if not already_sent or not _is_already_sent(item, already_sent):
            wanted.append(item)
    groups, over_budget = packing.fit_budget(grouped(wanted), catalog.options.brief_budget, ())
    notes = _pointers(catalog, recipient, {item.path for item in wanted})
    if without_spaces("".join(notes)) in already_sent:
        notes = []
    return Brief(agent, recipient.phase, groups, over_budget, notes)


def without_brief(prompt: str) -> str:
    return prompt.partition(f"{SEPARATOR}{TAG}")[0]


def _files(groups: Sequence[Group]) -> list[str]:
    paths = []
    for group in groups:
        # An item with a remedy of its own does not replace reading its file.
        paths += [item.path for item in group.items if item.path and not item.remedy]
    return listing("What you need from these files is below, and current. Do not read them:", paths)


def _pointers(catalog: Catalog, recipient: Recipient, sent: set[str]) -> list[str]:
    paths, known = [], sent.union(recipient.has)
    for name in catalog.agents.keys() & recipient.agents:
        paths += [path for path in catalog.agents[name].pointers if path not in known]
    return listing("Your instructions also name these. Read one when you need it:", paths)


def listing(lead: str, entries: Sequence[str]) -> list[str]:
    """Return the lines of a list for the head of a brief, or none if it is empty."""
    lines = [markers.escape_markers(f"- {entry}") for entry in dict.fromkeys(entries)]
    return [lead, *lines] if lines else []


def _filled(item: Item, folder: str, phase: str) -> Item:
    body = item.body.replace(FOLDER_BLANK, packing.dump(folder)[1:-1])
    return item._replace(body=body.replace(PHASE_BLANK, packing.dump(phase)[1:-1]))


def _is_already_sent(item: Item, already_sent: str) -> bool:
    # A file of a word or two would be found in any prompt by chance.
    if item.is_whole and len(item.body) < 20:
        return without_spaces(item.text) in already_sent
    # A model often drops the frontmatter when it pastes a file into a prompt.
    proof = item.proof or (without_frontmatter(item.body),)
    is_pasted = all(without_spaces(text) in already_sent for text in proof)
    return is_pasted or without_spaces(item.text) in already_sent
