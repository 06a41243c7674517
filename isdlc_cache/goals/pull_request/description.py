"""Writes the title and body of a goal's pull request, within GitHub's limits."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from isdlc_cache.formats import frontmatter
from isdlc_cache.formats.text import clip, one_line, units
from isdlc_cache.goals.document import escape
from isdlc_cache.system import files, git, secret_files

MAX_BODY = 65_536

_TEMPLATE_NAME = re.compile(r"(?i)pull[_-]request[_-]template(\.|$)")
_MAX_TITLE = 256
_MAX_ENTRY = 500
# Kept free in each block for its line ends and for "and N more".
_BLOCK_MARGIN = 32


@dataclass
class Summary:
    """Holds what a pull request needs of a goal. It is kept after the goal is archived."""

    purpose: str
    done_tasks: list[str]
    open_tasks: list[str]
    features: dict[str, int]
    decisions: list[str] = field(default_factory=list)
    # More sections for the body: Markdown by title.
    extra: dict[str, str] = field(default_factory=dict)
    draft: bool = False
    # A draft only because of `extra`, such as an unmet gate, which may be fixed before a retry.
    held_back: bool = False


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


def title(summary: Summary) -> str:
    return clip(one_line(summary.purpose.partition("\n")[0]), _MAX_TITLE)


def body(summary: Summary, commits: list[str], template: str = "") -> str:
    """Return the body. The repository's `template` comes last, for the author to fill in."""
    tasks = [f"[x] {escape(task)}" for task in summary.done_tasks]
    tasks += [f"[ ] {escape(task)}" for task in summary.open_tasks]
    blocks = [
        _section("Goal", escape(summary.purpose)),
        _listed("Commits", [escape(commit) for commit in commits]),
        _listed("Tasks", tasks),
        _listed("Decisions", [escape(decision) for decision in summary.decisions]),
        _section("Features verified", _verified(summary.features)),
        *(_section(name, text) for name, text in summary.extra.items()),
        _Block(template.strip()),
    ]
    blocks = [block for block in blocks if block.text]
    room = _fair_share([units(block.text) for block in blocks])
    return clip("\n\n".join(block.within(room) for block in blocks) + "\n", MAX_BODY)


def find_template(root: str) -> str:
    """Return the template that `gh` would use, or "" if there is none or no clear default."""
    top = Path(git.run(root, "rev-parse", "--show-toplevel")).resolve()
    named = []
    for name in (".github", ".", "docs"):
        named += sorted(path for path in (top / name).glob("*") if _TEMPLATE_NAME.match(path.name))
    found = [path for path in named if _is_publishable(path, top)][:1]
    if not found:
        for folder in named:
            found += [path for path in folder.glob("*.md") if _is_publishable(path, top)]
    if len(found) != 1:
        return ""
    _, text = frontmatter.split(files.read_text(found[0]))
    return text


def _is_publishable(path: Path, top: Path) -> bool:
    """Refuse links and secret files, since the template's text is posted to GitHub."""
    if path.is_symlink() or not path.is_file() or not files.is_inside(path, top):
        return False
    return not secret_files.is_secret(path.resolve().relative_to(top).as_posix())


def _fair_share(sizes: list[int]) -> int:
    """Return the size limit for one block: short blocks stay whole, long ones share the rest."""
    room = MAX_BODY - _BLOCK_MARGIN * len(sizes)
    for placed, size in enumerate(sorted(sizes)):
        share = room // (len(sizes) - placed)
        if size > share:
            return max(share, _BLOCK_MARGIN)
        room -= size
    return MAX_BODY


def _verified(features: dict[str, int]) -> str:
    total = sum(features.values())
    if not total:
        return "None recorded."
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
