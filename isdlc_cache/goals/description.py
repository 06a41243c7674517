"""The title and body of a goal's pull request, within GitHub's limits."""

from dataclasses import dataclass

from isdlc_cache.goals.markup import escape
from isdlc_cache.text import clip, one_line

_MAX_TITLE = 256
# Three such blocks stay under the body's limit of 65,536.
_BLOCK_ROOM = 20_000


@dataclass
class Summary:
    """What a pull request needs of a goal, kept after the goal is archived."""

    purpose: str
    done_tasks: list[str]
    open_tasks: list[str]
    features: dict[str, int]


def title(summary: Summary) -> str:
    return clip(one_line(summary.purpose.partition("\n")[0]), _MAX_TITLE)


def body(summary: Summary, commits: list[str]) -> str:
    tasks = [f"[x] {escape(task)}" for task in summary.done_tasks]
    tasks += [f"[ ] {escape(task)}" for task in summary.open_tasks]
    total, failed = sum(summary.features.values()), summary.features["failed"]
    verified = f"{summary.features['verified']} of {total}{f', {failed} failed' if failed else ''}"
    blocks = {
        "Goal": clip(escape(summary.purpose), _BLOCK_ROOM),
        "Commits": _listed([escape(commit) for commit in commits]),
        "Tasks": _listed(tasks),
        "Features verified": verified if total else "None recorded.",
    }
    return "\n".join(f"## {name}\n\n{text}\n" for name, text in blocks.items() if text)


def _listed(entries: list[str]) -> str:
    text = "".join(f"- {clip(entry, 500)}\n" for entry in entries)
    shown = clip(text, _BLOCK_ROOM).split("\n")[:-1]
    more = [f"- and {len(entries) - len(shown):,} more"] if len(shown) < len(entries) else []
    return "\n".join([*shown, *more])
