"""The short guide that tells the model what it has and where to get the rest."""

from collections.abc import Sequence

from isdlc_cache.context.delimiters import inert
from isdlc_cache.context.sections import Section

_LIST_LIMIT = 1_500
_BRIEFS = (
    "A framework agent gets its skills, gate, artifact paths, constitution and external skills"
    " (the roundtable also its personas and topics) appended to its prompt by a hook. Do not"
    " paste them: give the task and a line `Phase key: KEY`."
)


def at_start(sent: Sequence[Section], elsewhere: Sequence[Section], cli: str) -> str:
    lines = [
        "# isdlc guide",
        "This project's static context is in this conversation, whole and current, in numbered"
        " parts that arrive in any order. A section can have several pieces; together they are"
        " the section. Use it from here and do not read its files, except to edit one. Where a"
        " part appears twice, the later text replaces the earlier.",
        _bounded([f"- {_describe(section)}" for section in sent if section.items]),
    ]
    pointers = [pointer for section in sent if not section.items for pointer in section.pointers]
    if missing := [*(f"- {_describe(section)}" for section in elsewhere), *pointers]:
        lines += ["Not in this conversation:", _bounded(missing)]
    return inert("\n".join(filter(None, [*lines, _fallback(cli), _BRIEFS])))


def after_compaction(sections: Sequence[Section], cli: str) -> str:
    lines = [
        "# isdlc guide",
        "Compaction removed this project's static context from the conversation. Its sections:",
        _bounded([f"- {_describe(section)}" for section in sections]),
    ]
    return inert("\n".join([*lines, _fallback(cli), _BRIEFS]))


def _fallback(cli: str) -> str:
    return (
        f"When you need a section or piece that is missing, run `{cli} cache show SECTION` from"
        " the project's root. If that fails, read its files."
    )


def _describe(section: Section) -> str:
    paths = [item.path for item in section.items if item.path]
    if len(paths) > 2:
        folders = ("/".join(path.split("/")[:-1][:3]) for path in paths)
        paths = [f"files in {folder or '.'}/" for folder in dict.fromkeys(folders)]
    return f"{section.name}: {', '.join(paths[:3]) or 'each agent, its skills and their files'}"


def _bounded(lines: list[str]) -> str:
    text = "\n".join(lines)
    if len(text) <= _LIST_LIMIT:
        return text
    return text[:_LIST_LIMIT].rpartition("\n")[0] + "\n- and more"
