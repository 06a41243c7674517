"""Finds the agents and skills that a client passes over in silence, and how to fix each."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

from isdlc_cache.base import files, frontmatter
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.paths import OWN_COMMANDS
from isdlc_cache.clients import table
from isdlc_cache.clients.base import Client
from isdlc_cache.context.door import Origin
from isdlc_cache.context.source_files import Sources


class _Header(NamedTuple):
    """What a client demands of a definition's header, which must start on the first line."""

    fields: tuple[str, ...] = ()
    needs_strict_yaml: bool = False
    # It forgives a value that lacks quotes, if that is on one line.
    needs_loose_yaml: bool = False
    refuses_bom: bool = False
    ignores_case: bool = False


_BOTH = ("name", "description")
# A client that is not listed needs no header.
_AGENT_HEADERS = {
    "claude": _Header(_BOTH, needs_loose_yaml=True),
    "gemini": _Header(_BOTH, needs_strict_yaml=True, refuses_bom=True),
    "copilot": _Header(("description",), needs_strict_yaml=True),
}
_SKILL_HEADERS = {
    "codex": _Header(("description",), refuses_bom=True),
    "gemini": _Header(_BOTH, ignores_case=True),
    "copilot": _Header(needs_strict_yaml=True),
}
# Where a client finds skills besides its own folders.
_BORROWED_FOLDERS = {"copilot": (".claude/skills",)}
# A header that blank lines or headings have pushed down.
_LATE_HEADER = re.compile(r"((?:[ \t]*(?:#.*|<!--.*-->)?\n)+)(---[ \t]*\n(?s:.*?)\n---[ \t]*\n)")
_LOOSE_VALUE = re.compile(r"""(?m)^([\w-]+): +(?!(["']).*\2$).*(?:[][{}*&#!|>%@`]|: ).*""")
_NOT_DEFINITIONS = re.compile(r"(?i)_.*|(?:readme|index|changelog|license|agents|claude)\.md")


class Ignored(NamedTuple):
    path: str
    reason: str
    fix: str
    # The file's whole text once this is fixed, or "" if that takes a person.
    corrected: str = ""


def ignored(sources: Sources, client: Client) -> Iterator[Ignored]:
    of_agents, of_skills = _AGENT_HEADERS.get(client.name), _SKILL_HEADERS.get(client.name)
    for folder in client.agent_folders:
        # A folder such as src/claude/agents is a framework's, and the client never looks there.
        if folder.startswith(".") and of_agents:
            for path in sources.walk(folder):
                yield from _check(sources, path, of_agents, posixpath.dirname(path) == folder)
    for folder in client.skill_folders:
        for name in sources.names(folder):
            path = f"{folder}/{name}"
            if name.lower().endswith(".md") and not _NOT_DEFINITIONS.fullmatch(name):
                if sources.is_file(path):
                    fix = f"Move it to {path[:-3]}/SKILL.md."
                    yield Ignored(path, "a skill needs a folder of its own", fix)
            elif sources.watch(f"{path}/SKILL.md"):
                if of_skills:
                    yield from _check(sources, f"{path}/SKILL.md", of_skills, is_sure=True)
            elif misnamed := sources.locate([path], "SKILL.md"):
                yield Ignored(misnamed, "its name is not in capitals", "Rename it to SKILL.md.")


def repaired(path: str, text: str, client: Client) -> str:
    """Return the text of an ignored agent or skill, with each fix made that needs no person."""
    headers = _SKILL_HEADERS if path.endswith("/SKILL.md") else _AGENT_HEADERS
    found = _fault(path, text, headers[client.name])
    if found and found.corrected not in ("", text):
        return repaired(path, found.corrected, client)
    return text


def unlisted_skills(sources: Sources, client: Client) -> list[str]:
    """Return the skills that are only in other clients' folders."""
    borrowed = _BORROWED_FOLDERS.get(client.name, ())
    listed = _skills(sources, [*client.skill_folders, *borrowed]).keys() | OWN_COMMANDS
    for folder in client.command_folders:
        listed.update(posixpath.splitext(name)[0] for name in sources.names(folder))
    theirs = _skills(sources, chain(*(table.find(name).skill_folders for name in table.CLIENTS)))
    return [path for name, path in theirs.items() if name not in listed]


def _skills(sources: Sources, folders: Iterable[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for folder in folders:
        for name in sources.names(folder):
            if sources.watch(f"{folder}/{name}/SKILL.md"):
                found.setdefault(name, f"{folder}/{name}/SKILL.md")
    return found


def _check(sources: Sources, path: str, demands: _Header, is_sure: bool) -> Iterator[Ignored]:
    """Unless it `is_sure` to be a definition, a file with no header is taken for a document."""
    if _NOT_DEFINITIONS.fullmatch(posixpath.basename(path)):
        return
    try:
        data = sources.door.read_bytes(path, Origin.OWN)
        text = files.decode(data, path)
    except IsdlcError:
        # The build names a file that it cannot read.
        return
    mark, encoding = files.saved_as(data)
    if mark and (demands.refuses_bom or encoding != "utf-8"):
        yield Ignored(path, "it starts with a byte order mark", "Save it as UTF-8 without one.")
        return
    found = _fault(path, text, demands)
    if found and (is_sure or frontmatter.header(text) or found.corrected):
        yield found


def _fault(path: str, text: str, demands: _Header) -> Ignored | None:
    late = _LATE_HEADER.match(text)
    if late and frontmatter.split(late[2])[0].keys() & _BOTH:
        moved = late[2] + late[1].lstrip("\n") + text[late.end() :]
        return Ignored(path, "its header is not at the top", "Move it to line 1.", moved)
    header = frontmatter.header(text)
    if not header:
        fix = "Start it with `name:` and `description:` between two --- lines, or move it."
        return Ignored(path, "it has no header", fix)
    fields = frontmatter.split(text)[0]
    stem = posixpath.basename(path.removesuffix("/SKILL.md")).partition(".")[0]
    values = {key: frontmatter.text_of(fields, key).strip() for key in _BOTH}
    written = re.findall(r"(\w+)['\" ]*:", header.lower() if demands.ignores_case else header)
    missing = [key for key in demands.fields if not (values[key] and key in written)]
    if "description" in missing and not values["description"]:
        fix = "Add a `description:` line that says when to use it, and check the YAML."
        return Ignored(path, "it has no `description`", fix)
    values["name"] = values["name"] or stem
    if missing:
        key = missing[0]
        corrected = frontmatter.with_field(text, key, frontmatter.as_yaml(values[key]))
        return Ignored(path, f"it has no `{key}`", f"Add: {key}: {values[key]}", corrected)
    if not frontmatter.is_strict(text) and not _forgives(demands, header):
        quoted = frontmatter.update(text, {"description": values["description"]})
        reason = "its header is not valid YAML"
        if frontmatter.is_strict(quoted):
            return Ignored(path, reason, "Put the `description` in quotes.", quoted)
        return Ignored(path, reason, "Write a text of several lines indented, after `key: |`.")
    return None


def _forgives(demands: _Header, header: str) -> bool:
    """Check whether the client reads a header that is not strictly YAML."""
    import yaml

    if not demands.needs_loose_yaml:
        return not demands.needs_strict_yaml
    fields = header.strip()[3:-3].expandtabs()
    for attempt in (fields, _LOOSE_VALUE.sub(r'\1: ""', fields)):
        with suppress(yaml.YAMLError):
            return bool(list(yaml.parse(attempt)))
    return False
