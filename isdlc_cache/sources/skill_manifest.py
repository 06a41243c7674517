"""Reads and edits the manifest of external skills, which says where each is and who gets it."""

import os
import posixpath
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from isdlc_cache.base import files, jsonfile, paths
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.paths import EXTERNAL_MANIFEST, Layout
from isdlc_cache.base.text import canonical

Entry = dict[str, Any]

SKILLS_SH = "skills.sh"
SOURCES = ("user", "discover", SKILLS_SH)
DELIVERIES = ("context", "instruction", "reference")
INSTALLED_FOLDERS = (".claude/skills", ".agents/skills")
# Where `discover` writes if it cannot write under `.claude/skills`, as in Claude Code's sandbox.
SPARE_FOLDER = ".isdlc/skills"
# As in iSDLC, a longer skill is delivered as a reference. An instruction is always sent whole.
MAX_INLINE_SKILL = 10_000


class Bindings(NamedTuple):
    """Who gets a skill, and how. With no `delivery`, a skill keeps the one that it has."""

    phases: list[str]
    agents: list[str]
    delivery: str | None = None

    @property
    def targets(self) -> list[str]:
        return distinct([*self.phases, *self.agents])


class SkillRow(NamedTuple):
    """A skill's entry, as `isdlc skill list` reports it. `path` is empty if it points outside."""

    name: str
    description: str
    source: str
    path: str
    exists: bool
    phases: list[str]
    agents: list[str]
    injection_mode: str
    delivery: str

    @property
    def bindings(self) -> Bindings:
        return Bindings(self.phases, self.agents, self.delivery)


class Manifest:
    """The manifest, whose `skills` is a list or an object. Edits keep any unknown keys."""

    def __init__(self, data: Any, path: object) -> None:
        self.data = data
        self.entries: dict[str, Entry] = {}
        self.problems: list[IsdlcError] = []
        remedy = "Correct it by hand; nothing was changed."
        skills = data.setdefault("skills", []) if isinstance(data, dict) else None
        if isinstance(skills, dict):
            named = list(skills.items())
        elif isinstance(skills, list):
            named = [(jsonfile.lookup(entry, "name"), entry) for entry in skills]
        else:
            named = [(None, skills)]
        for number, (name, entry) in enumerate(named, 1):
            if isinstance(name, str) and isinstance(entry, dict):
                self.entries[name] = entry
            else:
                cause = f"entry {number} of `skills` is not an object with a name"
                self.problems.append(IsdlcError(cause, path=path, remedy=remedy))

    def register(self, layout: Layout, name: str, description: str, path: str, source: str) -> None:
        entry: Entry = {"name": name, "description": description}
        entry["file"] = posixpath.relpath(path, layout.external_folder)
        if isinstance(skills := self.data["skills"], dict):
            skills[name] = entry
            entry.update(path=path, available_to=[])
        else:
            skills.append(entry)
        entry.update(added_at=time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()), source=source)
        self.entries[name] = entry

    def bind(self, name: str, bindings: Bindings) -> None:
        entry = self.entries[name]
        written = entry["bindings"] = jsonfile.members(entry, "bindings")
        written.update(phases=bindings.phases, agents=bindings.agents, injection_mode="always")
        written["delivery_type"] = bindings.delivery or written.get("delivery_type") or "context"
        if "available_to" in entry:
            entry["available_to"] = bindings.agents

    def remove(self, name: str) -> None:
        del self.entries[name]
        if isinstance(skills := self.data["skills"], dict):
            del skills[name]
        else:
            skills[:] = [entry for entry in skills if entry["name"] != name]


def find(layout: Layout) -> str:
    """Return the path of the existing manifest, or else the path for a new one."""
    folders = layout.manifest_folders
    places = [files.find_file(layout.root, f"{one}/{EXTERNAL_MANIFEST}") for one in folders]
    is_published = paths.is_published(lambda p: os.path.exists(files.find_file(layout.root, p)))
    return next(filter(os.path.lexists, places), places[is_published])


def stored(layout: Layout) -> bytes:
    path = find(layout)
    return files.read_bytes(path) if os.path.lexists(path) else b""


def load(layout: Layout) -> Manifest:
    return parse(stored(layout), find(layout))


def parse(data: bytes, path: str) -> Manifest:
    """Parse a manifest for editing, and refuse one with a damaged entry."""
    content = jsonfile.parse_object(files.decode(data, path), path) or {"version": "1.0.0"}
    manifest = Manifest(content, path)
    if manifest.problems:
        raise manifest.problems[0]
    return manifest


@contextmanager
def editing(layout: Layout) -> Iterator[Manifest]:
    """Lock the manifest against other commands, and save it if the block succeeds."""
    with files.Lock(os.path.join(paths.local_dir(layout.root), "skills.lock")):
        path = find(layout)
        # Check this first, so that the block never copies files that we then cannot record.
        files.require_inside(path, layout.root)
        manifest = load(layout)
        yield manifest
        updated = jsonfile.update(stored(layout), manifest.data)
        files.write_atomic(path, updated, inside=layout.root, locked=True)


def row(layout: Layout, name: str, entry: Entry) -> SkillRow:
    written = jsonfile.members(entry, "bindings") or {"agents": entry.get("available_to")}
    delivery = str(written.get("delivery_type")).strip().lower()
    path = skill_path(layout, name, entry)
    return SkillRow(
        name=name,
        description=str(entry.get("description") or ""),
        source=str(entry.get("source") or "unknown"),
        path=path,
        exists=bool(path) and os.path.exists(os.path.join(layout.root, path)),
        phases=distinct(list(jsonfile.strings(written.get("phases")))),
        agents=distinct(list(jsonfile.strings(written.get("agents")))),
        injection_mode=str(written.get("injection_mode") or "always").strip().lower(),
        delivery=delivery if delivery in DELIVERIES else "context",
    )


def skill_path(layout: Layout, name: str, entry: Entry) -> str:
    """Return an entry's file or folder from the root, or "" if it is in no skills folder."""
    written = str(entry.get("file") or entry.get("path") or f"{name}.md").replace("\\", "/")
    allowed = tuple(f"{folder}/" for folder in skill_folders(layout))
    for base in ("", layout.external_folder):
        path = posixpath.normpath(posixpath.join(base, written))
        if path.startswith(allowed) and "\0" not in path:
            return path
    return ""


def skill_folders(layout: Layout) -> tuple[str, ...]:
    return (layout.external_folder, SPARE_FOLDER, *INSTALLED_FOLDERS, *paths.SKILL_FOLDERS)


def locked_names(root: str) -> list[str]:
    """List the skills that `npx skills add` has installed."""
    path = os.path.join(root, "skills-lock.json")
    if not os.path.exists(path):
        return []
    return list(jsonfile.members(jsonfile.read_object(path), "skills"))


def distinct(names: list[str]) -> list[str]:
    """Remove blank and repeated names, keeping the first spelling of each."""
    spellings: dict[str, str] = {}
    for name in filter(None, map(str.strip, names)):
        spellings.setdefault(canonical(name), name)
    return list(spellings.values())
