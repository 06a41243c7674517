"""The short guide that tells the model what it has and where to get the rest."""

from collections.abc import Sequence

from isdlc_cache.context import fallback
from isdlc_cache.context.catalog import Catalog
from isdlc_cache.context.delimiters import escape_markers
from isdlc_cache.context.items import Group

_LIST_LIMIT = 1_500


def at_start(catalog: Catalog, sent: Sequence[Group], elsewhere: Sequence[Group]) -> str:
    lines = ["# isdlc guide"]
    if present := [_describe(group) for group in sent if group.items]:
        lines.append(
            "This project's static context is in this conversation, whole and current, in"
            " numbered parts that arrive in any order. A section can have several pieces; together"
            " they are the section. Use it from here and do not read its files, except to edit"
            " one. Where a part appears twice, the later text replaces the earlier."
        )
        lines.append(bounded(present))
    missing = [*(_with_commands(group) for group in elsewhere), *lone_pointers(sent)]
    missing += [f"- `{path}`: it could not be read." for path in catalog.unreadable]
    if missing:
        lines += ["Not in this conversation:", bounded(missing)]
    return escape_markers("\n".join([*lines, fallback.advice(catalog.cli), *catalog.advice]))


def after_compaction(catalog: Catalog, dropped: Sequence[Group]) -> str:
    lines = [
        "# isdlc guide",
        "Compaction removed this project's static context from the conversation. Its sections:",
        bounded([_with_commands(group) for group in dropped]),
    ]
    return escape_markers("\n".join([*lines, fallback.advice(catalog.cli), *catalog.advice]))


def lone_pointers(groups: Sequence[Group]) -> list[str]:
    """The pointers of sections that have no item left to stand beside."""
    return [pointer for group in groups if not group.items for pointer in group.pointers]


def bounded(lines: list[str]) -> str:
    text = "\n".join(lines)
    if len(text) <= _LIST_LIMIT:
        return text
    return text[:_LIST_LIMIT].rpartition("\n")[0] + "\n- and more"


def _describe(group: Group) -> str:
    paths = [item.path for item in group.items if item.path]
    if len(paths) > 2:
        folders = ("/".join(path.split("/")[:-1][:3]) for path in paths)
        paths = [f"files in {folder or '.'}/" for folder in dict.fromkeys(folders)]
    where = ", ".join(paths[:3]) or "each agent, its skills and their files"
    return f"- {group.section.name}: {where}"


def _with_commands(group: Group) -> str:
    if any(item.audience.commands for item in group.items):
        return f"{_describe(group)} (for the commands that need it)"
    return _describe(group)
