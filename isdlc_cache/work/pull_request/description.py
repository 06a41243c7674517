"""Writes the title and body of a pull request, within GitHub's limits."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from isdlc_cache.base import frontmatter, git
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.text import clip, one_line, units, visible
from isdlc_cache.context.door import Door
from isdlc_cache.work.goals.document import Document, escape, join
from isdlc_cache.work.goals.storage import fingerprint

MAX_BODY = 65_536
# The rest is kept free for the gates.
MAX_WRITTEN = 60_000
GATES_START = "<!-- isdlc:gates -->"

_MAX_TITLE = 256
# The end marker lists the fingerprints of our lines, to tell them from any that people add.
_GATES = re.compile(
    rf"(?ms)^{GATES_START}(?P<text>(?:(?!^{GATES_START}).)*?)^<!-- isdlc:end(?P<ours>[ \w]*)-->"
)
_TEMPLATE = re.compile(r"(?i)pull[_-]request[_-]template(\.|$)")
_ASKS_FOR_SUMMARY = re.compile(r"(?i)summary|descri(be|ption)|overview|^\W*(what|changes)\b")
# Nothing, or a bullet or checkbox that still waits for its text.
_BLANK_LINE = re.compile(r"[\s>*+_-]*(\d+[.)]\s*)?(\[ \])?")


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


def checked_title(text: str) -> str:
    return _checked("title", one_line(text), _MAX_TITLE)


def checked_body(text: str, source: str) -> str:
    text = without_empty_sections(_checked("body", text, MAX_WRITTEN, source))
    return _checked("body", text, MAX_WRITTEN, source)


def title(summary: Summary) -> str:
    return clip(visible(summary.title or one_line(summary.purpose.partition("\n")[0])), _MAX_TITLE)


def body(root: str, summary: Summary, commits: list[str]) -> str:
    """Return the author's text and the gates. With no text, fill in the repository's template."""
    template = ""
    # A template that cannot be read must not cost the request.
    with suppress(IsdlcError):
        if path := find_template(root):
            template = frontmatter.split(Door(path.parent).read(path))[1]
    text = visible(summary.body or _from_goal(summary, commits, template))
    return with_gates(clip(text, MAX_WRITTEN), summary.extra)


def with_gates(text: str, sections: dict[str, str]) -> str:
    """Put these sections in place of the ones that we wrote before, or else at the end."""
    if not sections:
        return text
    before, added, after = text, [], ""
    if old := _GATES.search(text):
        before, after = text[: old.start()], text[old.end() :]
        for line in old["text"].splitlines():
            if line.strip() and fingerprint(line) not in old["ours"].split():
                added.append(line)

    def whole(ours: str) -> str:
        marks = dict.fromkeys(map(fingerprint, filter(str.strip, ours.splitlines())))
        block = f"{GATES_START}\n{ours}\n<!-- isdlc:end {' '.join(marks)} -->"
        return join(before.rstrip(), block, "\n".join(added), after.lstrip("\r\n"))

    blocks = []
    for name, content in sections.items():
        # A plan may quote our markers.
        blocks.append(_section(name, visible(content).replace("<!-- isdlc:", "&lt;!-- isdlc:")))
    return _fitted(blocks, MAX_BODY, whole)


def find_template(root: str) -> Path | None:
    """Return the template that `gh` would use, unless there is no clear default."""
    top = Path(git.top_of_checkout(root) or root)
    named: list[Path] = []
    for folder in (".github", ".", "docs"):
        named += filter(lambda path: _TEMPLATE.match(path.name), sorted((top / folder).glob("*")))

    def is_publishable(path: Path) -> bool:
        return path.is_file() and not path.is_symlink() and not Door(top).refusal(path)

    in_folders = [path for each in named for path in each.glob("*.md")]
    found = list(filter(is_publishable, named))[:1] or list(filter(is_publishable, in_folders))
    return found[0] if len(found) == 1 else None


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


def _from_goal(summary: Summary, commits: list[str], template: str) -> str:
    tasks = _bullets("- [x]", summary.done_tasks) + _bullets("- [ ]", summary.open_tasks)
    verified = ""
    if total := sum(summary.features.values()):
        verified = f"{summary.features['verified']} of {total}, {summary.features['failed']} failed"
    blocks = [
        _section("Commits", _bullets("-", commits)),
        _section("Tasks", tasks),
        _section("Decisions", _bullets("-", summary.decisions)),
        _section("Features verified", verified.removesuffix(", 0 failed")),
    ]
    form, purpose = Document(template), escape(summary.purpose)
    for heading in form.headings:
        if _ASKS_FOR_SUMMARY.search(heading.title):
            above, below = form.lines[: heading.lines.stop], form.lines[heading.lines.stop :]
            filled = "\n".join([*above, "", purpose, "", "\n".join(below).lstrip("\n")])
            return _fitted([without_empty_sections(filled), *blocks], MAX_WRITTEN)
    blocks = [_section("Goal", purpose), *blocks, without_empty_sections(template)]
    return _fitted(blocks, MAX_WRITTEN)


def _fitted(blocks: list[str], room: int, finish: Callable[[str], str] = str) -> str:
    """Join the blocks. Until the finished text fits, the longest ones are cut ever shorter."""
    blocks, share = list(filter(None, blocks)), room
    while units(text := finish("\n\n".join(blocks) + "\n")) > room and share:
        share = share * 3 // 4
        for index, block in enumerate(blocks):
            if units(block) > share:
                blocks[index] = Document(clip(block, share)).with_fence_closed().rstrip()
    return text


def _checked(what: str, text: str, limit: int, source: str | None = None) -> str:
    if not text:
        raise IsdlcError(f"the {what} is empty", path=source, remedy="Write one, or give none.")
    if units(text) > limit:
        cause = f"the {what} has {units(text):,} characters, over the limit of {limit:,}"
        raise IsdlcError(cause, path=source, remedy="Shorten it.")
    return text


def _bullets(mark: str, entries: list[str]) -> str:
    return "".join(f"{mark} {escape(entry)}\n" for entry in entries)


def _section(name: str, text: str) -> str:
    return text.strip() and f"## {one_line(name)}\n\n{text.rstrip()}"
