"""Writes the title and body of a pull request, within GitHub's limits."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from isdlc_cache.base import frontmatter, git
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.text import clip, one_line, units, visible
from isdlc_cache.context.door import Door
from isdlc_cache.work.goals.document import Document, escape, join
from isdlc_cache.work.goals.storage import fingerprint

_NAME = re.compile(r"(?i)pull[_-]request[_-]template(\.|$)")
_ASKS_FOR_SUMMARY = re.compile(r"(?i)summary|descri(be|ption)|overview|^\W*(what|changes)\b")
# Nothing, or a bullet or checkbox that still waits for its text.
_BLANK_LINE = re.compile(r"[\s>*+_-]*(\d+[.)]\s*)?(\[ \])?")


def find(root: str) -> Path | None:
    """Return the template that `gh` would use, unless there is no clear default."""
    top = Path(git.run(root, "rev-parse", "--show-toplevel")).resolve()
    named = []
    for name in (".github", ".", "docs"):
        named += sorted(path for path in (top / name).glob("*") if _NAME.match(path.name))
    found = [path for path in named if _is_publishable(path, top)][:1]
    if not found:
        for folder in named:
            found += [path for path in folder.glob("*.md") if _is_publishable(path, top)]
    return found[0] if len(found) == 1 else None


def read(path: Path | None) -> str:
    return frontmatter.split(Door(path.parent).read(path))[1] if path else ""


def with_summary(template: str, summary: str) -> str:
    """Put the summary under the heading that asks for one. Return "" if none does."""
    document = Document(template)
    for heading in document.headings:
        if _ASKS_FOR_SUMMARY.search(heading.title):
            above, below = (
                document.lines[: heading.lines.stop],
                document.lines[heading.lines.stop :],
            )
            return "\n".join([*above, "", summary, "", "\n".join(below).lstrip("\n")])
    return ""


def is_followed(template: str, body: str) -> bool:
    """Check that the body has one of the template's headings, if the template has any."""
    asked = {heading.title.casefold() for heading in Document(template).headings}
    given = {heading.title.casefold() for heading in Document(body).headings}
    return not asked or bool(asked & given)


def without_empty_sections(text: str) -> str:
    """Drop each heading under which a reader would see nothing, and close an open code fence."""
    document = Document(Document(text).with_fence_closed())
    dropped: set[int] = set()
    end = len(document.lines)
    # The level of the nearest heading below that is kept.
    level_below = 0
    for heading in reversed(document.headings):
        shown = document.visible[heading.lines.stop : end]
        if level_below > heading.level or not all(map(_BLANK_LINE.fullmatch, shown)):
            level_below = heading.level
        else:
            dropped.update(range(heading.lines.start, end))
            level_below = min(level_below, heading.level)
        end = heading.lines.start
    if not any(line for index, line in enumerate(document.visible) if index not in dropped):
        return ""
    kept = [line for index, line in enumerate(document.lines) if index not in dropped]
    return "\n".join(kept).strip("\n")


def _is_publishable(path: Path, top: Path) -> bool:
    return path.is_file() and not path.is_symlink() and not Door(top).refusal(path)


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


@dataclass
class Summary:
    """Holds what a pull request needs of a goal or workflow. It is stored for a retry."""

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
    # The base that the user named, and the branch that the workflow began on.
    chosen_base: str = ""
    recorded_base: str = ""
    # The commit that `extra` was written for.
    judged: str = ""


@dataclass
class _Block:
    text: str
    is_list: bool = False

    def within(self, room: int) -> str:
        if units(self.text) <= room:
            return self.text
        if not self.is_list:
            return Document(clip(self.text, room)).with_fence_closed().rstrip()
        shown = clip(self.text, room).split("\n")[:-1]
        left_out = self.text.count("\n") + 1 - len(shown)
        return "\n".join([*shown, f"- and {left_out:,} more"])


def checked_title(text: str) -> str:
    text = one_line(text)
    _require_size("title", text, _MAX_TITLE)
    return text


def checked_body(text: str, source: str) -> str:
    _require_size("body", text, MAX_WRITTEN, source)
    text = without_empty_sections(text)
    _require_size("body", text, MAX_WRITTEN, source)
    return text


def title(summary: Summary) -> str:
    text = summary.title or one_line(summary.purpose.partition("\n")[0])
    return clip(visible(text), _MAX_TITLE)


def body(summary: Summary, commits: list[str], form: str = "") -> str:
    """Return the author's text and the gates. With no text, fill in `form`, the template."""
    text = visible(summary.body or _from_goal(summary, commits, form))
    return with_gates(clip(text, MAX_WRITTEN), summary.extra)


def with_gates(text: str, sections: dict[str, str]) -> str:
    """Put these sections in place of the ones that we wrote before, or else at the end."""
    if not sections:
        return text
    before, added, after = text, [], ""
    if old := _GATES.search(text):
        ours = old["ours"].split()
        added = [line for line in old["text"].splitlines() if fingerprint(line) not in ours]
        before, after = text[: old.start()], text[old.end() :]
    theirs = "\n".join(line for line in added if line.strip())
    blocks = []
    for name, content in sections.items():
        # A plan may quote our markers.
        blocks.append(_section(name, visible(content).replace("<!-- isdlc:", "&lt;!-- isdlc:")))
    room = MAX_BODY - units(before + theirs + after) - _BLOCK_MARGIN
    share = MAX_BODY
    # The fingerprints take room too, the more so the shorter the lines are.
    while units(block := _marked(_fitted(blocks, share))) > room and share > 0:
        share = share * 3 // 4
    return join(before.rstrip(), block, theirs, after.lstrip("\r\n"))


def _marked(text: str) -> str:
    marks = dict.fromkeys(fingerprint(line) for line in text.splitlines() if line.strip())
    return f"{GATES_START}\n{text}\n<!-- isdlc:end {' '.join(marks)} -->"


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
    if filled := with_summary(form, purpose):
        blocks.insert(0, _Block(without_empty_sections(filled)))
    else:
        blocks = [_section("Goal", purpose), *blocks, _Block(without_empty_sections(form))]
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
