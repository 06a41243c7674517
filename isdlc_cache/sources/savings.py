"""Finds what a project could stop sending, and edits its files so. Every other byte stays."""

import difflib
import io
import os
import re
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

from isdlc_cache.base import config, files, frontmatter
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.text import canonical, tokens
from isdlc_cache.clients.base import Client
from isdlc_cache.clients.claude import listings
from isdlc_cache.context.catalog import MAIN, Catalog, Explanation
from isdlc_cache.context.door import Door
from isdlc_cache.sources import deliveries, report

LISTINGS, LEAN = "listings", "lean"

_KEY = "disallowedTools"
_UNSAFE = "its header cannot be edited safely"


class Saving(NamedTuple):
    kind: str
    recipient: str
    # In each of the recipient's requests.
    tokens: int
    reason: str
    # For LISTINGS: the agent's file, the tools that it denies already, and those to add.
    path: str = ""
    denied: tuple[str, ...] = ()
    unused: tuple[str, ...] = ()

    @property
    def disallowed(self) -> str:
        return ", ".join([*self.denied, *self.unused])


def lean(catalog: Catalog, client: Client) -> list[Saving]:
    if catalog.options.delivery == "lean" or not report.delivery_advice(catalog, client):
        return []
    saved = deliveries.main(catalog, client).tokens - deliveries.main(catalog, client, LEAN).tokens
    return [Saving(LEAN, MAIN, saved, "lean delivery sends it with the commands that need it")]


class Listings:
    """Finds the agents that get a listing and never use it. Only Claude Code can turn one off."""

    def __init__(self, door: Door, catalog: Catalog, explanation: Explanation) -> None:
        self._door = door
        self._catalog = catalog
        self._explanation = explanation
        self._read = cache(self._read_file)

    def unused(self, client: Client, everyone: list[deliveries.Delivery]) -> list[Saving]:
        if client.name != "claude":
            return []
        listed: dict[str, dict[str, int]] = {listings.AGENT: {}, listings.SKILL: {}}
        for one in everyone:
            if one.definition:
                name = one.plain_name.lstrip("/").lower()
                tool = listings.AGENT if one.kind == deliveries.AGENT else listings.SKILL
                listed[tool][name] = listings.entry_characters(name, self._fields(one))
        found = []
        for one in everyone:
            # A plugin's agent has a colon in its name, and is not the user's to edit.
            if one.kind != deliveries.AGENT or ":" in one.name or not (fields := self._fields(one)):
                continue
            text = self._all_text(one)
            if text is not None and (unused := listings.unused_tools(fields, text, listed)):
                size = tokens(
                    sum(listings.OWN_CHARACTERS[t] + sum(listed[t].values()) for t in unused)
                )
                what = " and ".join(f"{tool.lower()}s" for tool in unused)
                reason = f"gets the listing of {what}, and is never told to use them"
                denied = tuple(frontmatter.list_of(fields, "disallowedtools"))
                found.append(
                    Saving(LISTINGS, one.name, size, reason, one.definition, denied, tuple(unused))
                )
        return found

    def _all_text(self, agent: deliveries.Delivery) -> str | None:
        """Join what the agent is sent or may read, or return None if some is not in English."""
        named = list(self._catalog.agents[canonical(agent.name)].pointers)
        for suggestion in self._explanation.suggestions:
            if canonical(agent.name) in map(canonical, suggestion.recipients):
                named.append(suggestion.path)
        texts = {path: self._read(path) for path in named}
        texts[agent.definition] = frontmatter.split(self._read(agent.definition))[1]
        for item in agent.items:
            texts[item.path] = f"{texts.get(item.path, '')}\n{item.body}"
        for path, text in texts.items():
            if not path.lower().endswith(".json") and not listings.is_english(text):
                return None
        return "\n".join(texts.values())

    def _fields(self, one: deliveries.Delivery) -> frontmatter.Fields:
        return frontmatter.split(self._read(one.definition))[0]

    def _read_file(self, path: str) -> str:
        try:
            return self._door.read_listed(path)
        except IsdlcError:
            # The build has reported it.
            return ""


class Edit(NamedTuple):
    path: str
    before: bytes
    after: bytes

    @property
    def text(self) -> str:
        return files.decode(self.after)

    def diff(self) -> str:
        old, new = files.decode(self.before).split("\n"), self.text.split("\n")
        return "\n".join(difflib.unified_diff(old, new, self.path, self.path, n=0, lineterm=""))


class Edits:
    """Collects edits in memory, so that a dry run shows exactly what would be written."""

    def __init__(self, root: str) -> None:
        self._root = root
        # By real path, since several links may lead to one file.
        self._edits: dict[str, Edit] = {}
        self.refused: dict[str, IsdlcError] = {}

    @property
    def all(self) -> list[Edit]:
        return sorted(self._edits.values())

    def change(self, path: str, edit: Callable[[str], str]) -> None:
        """Edit a definition's text, or note why that cannot be done."""
        real = os.path.realpath(os.path.join(self._root, path))
        # A personal agent serves other projects too.
        if path in self.refused or not files.is_inside(real, self._root):
            return
        try:
            earlier = self._edits.get(real)
            before = earlier.before if earlier else files.read_bytes(real)
            old = earlier.text if earlier else files.decode(before, path)
            files.refuse_conflict(old, path)
            text = edit(old)
            frontmatter.parse(text, path)
            if frontmatter.is_strict(old) and not frontmatter.is_strict(text):
                raise IsdlcError(_UNSAFE, path=path, remedy="Write one field on each line.")
        except IsdlcError as error:
            self.refused[path] = error
        else:
            if text != old:
                self._edits[real] = Edit(path, before, _saved_like(text, before))

    def save(self, saving: Saving) -> None:
        if saving.kind != LEAN:
            self.change(saving.path, partial(_deny, saving))
            return
        path = os.path.join(self._root, config.PROJECT_FILE)
        before = files.read_bytes(path) if os.path.exists(path) else b""
        text = files.decode(config.with_value(before, path, "cache.delivery", LEAN))
        self._edits[path] = Edit(config.PROJECT_FILE, before, _saved_like(text, before))

    def door(self) -> Door:
        """Return a door that reads the project as if the edits were written."""
        door = Door(self._root)
        door.unsaved = {path: edit.after for path, edit in self._edits.items()}
        return door

    def write(self) -> None:
        for path, edit in self._edits.items():
            files.write_atomic(path, edit.after, inside=self._root)


def _deny(saving: Saving, text: str) -> str:
    """Add the unused tools to the agent's `disallowedTools`, in the form that the field has."""
    field = frontmatter.find_field(text, _KEY)
    if field and saving.denied:
        # Blanking the comments keeps each position as it is.
        code = re.sub(r"(?<=\s)#.*", lambda comment: " " * len(comment[0]), field[0])
        end = field.start() + len(code.rstrip(" \t\n,]") if "[" in code else code.rstrip())
        if entry := re.search(r"\n[ \t]*- +", code):
            end, separator = text.index("\n", end), entry[0]
        elif "[" not in code and text[end - 1] in "\"'":
            end, separator = end - 1, ", "
        else:
            separator = ", "
        edited = separator.join([text[:end], *saving.unused]) + text[end:]
    else:
        edited = frontmatter.with_field(text, _KEY, saving.disallowed)
    before, after = frontmatter.split(text)[0], frontmatter.split(edited)[0]
    is_denied = frontmatter.list_of(after, _KEY.lower()) == [*saving.denied, *saving.unused]
    if not is_denied or before | {_KEY.lower(): None} != after | {_KEY.lower(): None}:
        remedy = f"Write this line yourself: {_KEY}: {saving.disallowed}"
        raise IsdlcError(_UNSAFE, path=saving.path, remedy=remedy)
    return edited


def _saved_like(text: str, original: bytes) -> bytes:
    """Encode `text` as `original` is. Each line that stays keeps its own line end."""
    exact = io.StringIO(files.decode_exactly(original), newline="").readlines()
    old = io.StringIO(files.decode(original)).readlines()
    new = io.StringIO(text).readlines()
    lines = []
    for kind, start, end, first, last in difflib.SequenceMatcher(None, old, new).get_opcodes():
        if kind == "equal":
            lines += exact[start:end]
        else:
            beside = "".join(exact[start : start + 1] or exact[-1:])
            ending = "\r\n" if beside.endswith("\r\n") else "\n"
            lines += [line.replace("\n", ending) for line in new[first:last]]
    mark, encoding = files.saved_as(original)
    return mark + "".join(lines).encode(encoding)
