"""Adds, wires, removes and lists external skills."""

import os
import posixpath
import shlex
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from isdlc_cache.context.door import Door, Origin
from isdlc_cache.errors import IsdlcError, Problem, suggest
from isdlc_cache.formats import frontmatter, jsonfile
from isdlc_cache.project.paths import Layout
from isdlc_cache.project.root import local_dir
from isdlc_cache.skills import copying, manifest, skillfile
from isdlc_cache.skills.bindings import Bindings
from isdlc_cache.skills.manifest import Entry, Manifest
from isdlc_cache.skills.skillfile import Skill
from isdlc_cache.system import files
from isdlc_cache.system.locks import Lock


@dataclass(frozen=True)
class Row:
    """A skill as `isdlc skill list` reports it."""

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


class Added(NamedTuple):
    row: Row
    left_out: list[Problem]


class Wired(NamedTuple):
    row: Row
    removed: Bindings


@contextmanager
def editing(layout: Layout) -> Iterator[Manifest]:
    """Lock the manifest against other commands, and save it if the block succeeds."""
    with Lock(os.path.join(local_dir(layout.root), "skills.lock")):
        path = manifest.find(layout)
        # Check this first, so that the block never copies files that we then cannot record.
        files.require_inside(path, layout.root)
        original = _stored(path)
        listed = manifest.parse(original, path)
        yield listed
        updated = jsonfile.update(original, listed.data)
        files.write_atomic(path, updated, inside=layout.root, locked=True)


def entries(layout: Layout) -> dict[str, Entry]:
    path = manifest.find(layout)
    return manifest.parse(_stored(path), path).entries()


def add(layout: Layout, skill: Skill, bindings: Bindings, source: str | None) -> Added:
    in_place = _in_place(layout, skill.file)
    copies, left_out = copying.Contents({}, []) if in_place else copying.contents(skill)
    with editing(layout) as listed:
        if taken := _matching_name(skill.name, listed.entries()):
            row = _row(layout, taken, listed.ensure(taken))
            has_files = row.path == in_place if in_place else copying.is_copied(layout, copies)
            # Repeating an `add` is no error, because the first may have stopped before its rebuild.
            if row.exists and has_files and _has_bindings(row, bindings, source):
                return Added(row, left_out)
            raise _already_registered(layout, taken)
        if not source and in_place:
            installed = manifest.installed_by_skills_sh(layout.root)
            source = manifest.SKILLS_SH if _matching_name(skill.name, installed) else None
        path = in_place or copying.copy_in(layout, skill, copies)
        entry = register(layout, listed, skill.name, skill.description, path, source or "user")
        bind(entry, bindings)
    return Added(_row(layout, skill.name, entry), left_out)


def wire(layout: Layout, name: str, bindings: Bindings, *, keep: bool = False) -> Wired:
    """Replace a skill's bindings, or with `keep` add to them."""
    with editing(layout) as listed:
        before = find(layout, name)
        if before.name not in listed.entries():
            register(layout, listed, before.name, before.description, before.path, before.source)
        entry = listed.ensure(before.name)
        bind(entry, before.bindings.plus(bindings) if keep else bindings)
    after = _row(layout, before.name, entry)
    return Wired(after, before.bindings.less(after.bindings))


def remove(layout: Layout, name: str, *, delete: bool) -> Row:
    with editing(layout) as listed:
        row = find(layout, name)
        if row.name not in listed.entries():
            remedy = f"`npx skills remove {shlex.quote(row.name)}` uninstalls it."
            raise IsdlcError(f"'{name}' is not wired, so there is nothing to remove", remedy=remedy)
        to_delete = _deletable(layout, listed, row) if delete else None
        listed.remove(row.name)
    if to_delete and to_delete.is_dir() and not to_delete.is_symlink():
        shutil.rmtree(to_delete)
    elif to_delete:
        files.remove(to_delete)
    return row


def rows(layout: Layout) -> list[Row]:
    """List the registered skills, then those that skills.sh installed and nobody has wired."""
    listed, door = entries(layout), Door(layout.root)
    for name, path in manifest.installed_by_skills_sh(layout.root).items():
        if not _matching_name(name, listed):
            description = _description(door, path)
            listed[name] = {"description": description, "source": manifest.SKILLS_SH, "path": path}
    return [_row(layout, name, entry) for name, entry in listed.items()]


def find(layout: Layout, name: str) -> Row:
    listed = entries(layout)
    if name in listed:
        return _row(layout, name, listed[name])
    known = {row.name: row for row in rows(layout)}
    if matching := _matching_name(name, known):
        return known[matching]
    remedy = suggest(name, known)
    native = f"{manifest.INSTALLED_FOLDERS[0]}/{name}"
    if Path(layout.root, native, "SKILL.md").is_file():
        remedy = f"Add it first, with `isdlc skill add {shlex.quote(native)}`."
    raise IsdlcError(f"no external skill '{name}'", remedy=remedy)


def register(
    layout: Layout, listed: Manifest, name: str, description: str, path: str, source: str
) -> Entry:
    entry = listed.ensure(name)
    entry["description"] = description
    entry["file"] = posixpath.relpath(path, layout.external_folder)
    if isinstance(listed.data["skills"], dict):
        entry |= {"path": path, "available_to": []}
    entry |= {"added_at": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()), "source": source}
    return entry


def bind(entry: Entry, bindings: Bindings) -> None:
    kept = entry["bindings"] if isinstance(entry.get("bindings"), dict) else {}
    entry["bindings"] = kept | {
        "phases": bindings.phases,
        "agents": bindings.agents,
        "injection_mode": "always",
        "delivery_type": bindings.delivery or manifest.bindings(entry).delivery,
    }
    if "available_to" in entry:
        entry["available_to"] = bindings.agents


def _stored(path: str) -> bytes:
    return files.read_bytes(path) if os.path.lexists(path) else b""


def _matching_name(name: str, known: Iterable[str]) -> str | None:
    """Return the known name that matches `name`, apart from letter case and punctuation."""
    return next((other for other in known if skillfile.slug(other) == skillfile.slug(name)), None)


def _description(door: Door, path: str) -> str:
    try:
        return skillfile.describe(*frontmatter.split(door.read(path, Origin.OWN)))
    except IsdlcError as error:
        return f"Cannot be read: {error.cause}"


def _row(layout: Layout, name: str, entry: Entry) -> Row:
    bound = manifest.bindings(entry)
    try:
        path = manifest.skill_path(layout, name, entry)
    except IsdlcError:
        # List it anyway, so that the user can see it and remove it.
        path = ""
    return Row(
        name=name,
        description=str(entry.get("description") or ""),
        source=str(entry.get("source") or "unknown"),
        path=path,
        exists=bool(path) and Path(layout.root, path).exists(),
        phases=bound.phases,
        agents=bound.agents,
        injection_mode=bound.mode,
        delivery=bound.delivery,
    )


def _has_bindings(row: Row, bindings: Bindings, source: str | None) -> bool:
    wanted = bindings._replace(delivery=bindings.delivery or row.delivery)
    return wanted == row.bindings and source in (None, row.source)


def _already_registered(layout: Layout, name: str) -> IsdlcError:
    word = shlex.quote(name)
    return IsdlcError(
        f"the skill '{name}' is already registered",
        path=manifest.find(layout),
        remedy=f"Change its bindings with `isdlc skill wire {word}`, or replace it"
        f" after `isdlc skill remove {word} --delete`.",
    )


def _in_place(layout: Layout, file: Path) -> str | None:
    """Return the file's path from the root if it is already in a skills folder."""
    for folder in manifest.skill_folders(layout):
        home = Path(layout.root, folder)
        for inner, outer in ((file, home), (file.resolve(), home.resolve())):
            if inner.is_relative_to(outer):
                return f"{folder}/{inner.relative_to(outer).as_posix()}"
    return None


def _deletable(layout: Layout, listed: Manifest, row: Row) -> Path:
    """Return the skill's own file or folder, and refuse one that is shared or not our copy."""
    home, path = Path(layout.root, layout.external_folder), Path(layout.root, row.path)
    if path.name.lower() == "skill.md" and path.parent != home:
        path = path.parent
    everyone = [_row(layout, name, entry) for name, entry in listed.entries().items()]
    others = [Path(layout.root, other.path) for other in everyone if other.name != row.name]
    is_shared = any(other.is_relative_to(path) for other in others)
    is_ours = files.is_inside(path.parent, home) and files.is_inside(home, layout.root)
    if is_shared or not is_ours:
        cause = f"not this skill's own copy in {layout.external_folder}"
        remedy = "Remove it without --delete, then delete its files yourself."
        raise IsdlcError(cause, path=path, remedy=remedy)
    return path
