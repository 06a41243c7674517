"""Writes the title and body of a goal's pull request, within GitHub's limits."""

import re
from dataclasses import dataclass, field

from isdlc_cache.errors import IsdlcError
from isdlc_cache.formats.text import clip, one_line, units
from isdlc_cache.goals.document import escape, join
from isdlc_cache.goals.pull_request import template
from isdlc_cache.goals.state import fingerprint

MAX_BODY = 65_536
# The rest is kept free for the gates.
MAX_WRITTEN = 60_000
GATES_START = "<!-- isdlc:gates -->"

_MAX_TITLE = 256
_MAX_ENTRY = 500
# Kept free in each block for its line ends and for "and N more".
_BLOCK_MARGIN = 32
# The end marker lists the fingerprints of our lines, to tell them from any that people add.
_GATES = re.compile(
    rf"(?ms)^{GATES_START}(?P<text>(?:(?!^{GATES_START}).)*?)^<!-- isdlc:end(?P<ours>[ \w]*)-->"
)
# Release 0.2.0 wrote no markers.
_UNMARKED_GATES = re.compile(
    r"(?ms)^## Workflow\s+(?P<text>(?:The \S+ workflow, recorded|This branch holds).*?)"
    r"^No command checks the phases' [^.]*\.(?: The gates were judged [^.]*\.)?"
)
_UNMARKED_LINE = re.compile(
    r"\||The \S+ workflow, recorded|This branch holds|Every gate holds|Its own gates hold"
    r"|\*\*(?:Not every gate|The gates in)|- (?:\d|(?:Approved|Skipped|Sent|Allowed|Cancelled) )"
)


@dataclass
class Summary:
    """Holds what a pull request needs of a goal. It is kept after the goal is archived."""

    purpose: str = ""
    done_tasks: list[str] = field(default_factory=list)
    open_tasks: list[str] = field(default_factory=list)
    features: dict[str, int] = field(default_factory=dict)
    decisions: list[str] = field(default_factory=list)
    # More sections for the body: Markdown by title.
    extra: dict[str, str] = field(default_factory=dict)
    draft: bool = False
    # A draft only because of `extra`, such as an unmet gate, which may be fixed before a retry.
    held_back: bool = False
    # As the author wrote them. Where one is empty, it is made from the goal.
    title: str = ""
    body: str = ""


@dataclass
class _Block:
    text: str
    is_list: bool = False

    def within(self, room: int) -> str:
        if units(self.text) <= room or not self.is_list:
            return clip(self.text, room)
        shown = clip(self.text, room).split("\n")[:-1]
        left_out = self.text.count("\n") + 1 - len(shown)
        return "\n".join([*shown, f"- and {left_out:,} more"])


def checked_title(text: str) -> str:
    text = one_line(text)
    _require_size("title", text, _MAX_TITLE)
    return text


def checked_body(text: str, source: str) -> str:
    _require_size("body", text, MAX_WRITTEN, source)
    text = template.without_empty_sections(text)
    _require_size("body", text, MAX_WRITTEN, source)
    return text


def title(summary: Summary) -> str:
    return summary.title or clip(one_line(summary.purpose.partition("\n")[0]), _MAX_TITLE)


def body(summary: Summary, commits: list[str], form: str = "") -> str:
    """Return the author's text and the gates. With no text, fill in `form`, the template."""
    return with_gates(summary.body or _from_goal(summary, commits, form), summary.extra)


def with_gates(text: str, sections: dict[str, str]) -> str:
    """Put these sections in place of the ones that we wrote before, or else at the end."""
    if not sections:
        return text
    before, added, after = text, [], ""
    if old := _GATES.search(text):
        ours = old["ours"].split()
        added = [line for line in old["text"].splitlines() if fingerprint(line) not in ours]
    elif old := _UNMARKED_GATES.search(text):
        added = [line for line in old["text"].splitlines() if not _UNMARKED_LINE.match(line)]
    if old:
        before, after = text[: old.start()], text[old.end() :]
    theirs = "\n".join(line for line in added if line.strip())
    # Half of the room is left for the fingerprints.
    room = (MAX_BODY - units(before + theirs + after)) // 2
    gates = _fitted([_section(name, content) for name, content in sections.items()], room)
    marks = " ".join(fingerprint(line) for line in gates.splitlines() if line.strip())
    block = f"{GATES_START}\n{gates}\n<!-- isdlc:end {marks} -->"
    return join(before.rstrip(), block, theirs, after.lstrip("\r\n"))


def _from_goal(summary: Summary, commits: list[str], form: str) -> str:
    purpose = escape(summary.purpose)
    tasks = [f"[x] {escape(task)}" for task in summary.done_tasks]
    tasks += [f"[ ] {escape(task)}" for task in summary.open_tasks]
    blocks = [
        _listed("Commits", [escape(commit) for commit in commits]),
        _listed("Tasks", tasks),
        _listed("Decisions", [escape(decision) for decision in summary.decisions]),
        _section("Features verified", _verified(summary.features)),
    ]
    if filled := template.with_summary(form, purpose):
        blocks.insert(0, _Block(template.without_empty_sections(filled)))
    else:
        blocks = [_section("Goal", purpose), *blocks, _Block(template.without_empty_sections(form))]
    return _fitted(blocks, MAX_WRITTEN)


def _require_size(what: str, text: str, limit: int, source: str | None = None) -> None:
    if not text:
        raise IsdlcError(f"the {what} is empty", path=source, remedy="Write one, or give none.")
    if units(text) > limit:
        cause = f"the {what} has {units(text):,} characters, over the limit of {limit:,}"
        raise IsdlcError(cause, path=source, remedy="Shorten it.")


def _fitted(blocks: list[_Block], room: int) -> str:
    blocks = [block for block in blocks if block.text]
    share = _fair_share([units(block.text) for block in blocks], room)
    return "\n\n".join(block.within(share) for block in blocks) + "\n"


def _fair_share(sizes: list[int], room: int) -> int:
    """Return the size limit for one block: short blocks stay whole, long ones share the rest."""
    room -= _BLOCK_MARGIN * len(sizes)
    for placed, size in enumerate(sorted(sizes)):
        share = room // (len(sizes) - placed)
        if size > share:
            return max(share, _BLOCK_MARGIN)
        room -= size
    return MAX_BODY


def _verified(features: dict[str, int]) -> str:
    total = sum(features.values())
    if not total:
        return ""
    text = f"{features['verified']} of {total}"
    if features["failed"]:
        text += f", {features['failed']} failed"
    return text


def _section(name: str, text: str) -> _Block:
    if not text.strip():
        return _Block("")
    return _Block(f"## {one_line(name)}\n\n{text.rstrip()}")


def _listed(name: str, entries: list[str]) -> _Block:
    lines = "\n".join(f"- {clip(entry, _MAX_ENTRY)}" for entry in entries)
    return _Block(_section(name, lines).text, is_list=True)
