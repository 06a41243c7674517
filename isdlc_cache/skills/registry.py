"""Adding, wiring, removing and listing external skills."""

import os
import posixpath
import shutil
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from isdlc_cache import files, frontmatter, jsonfile
from isdlc_cache.errors import IsdlcError, suggest
from isdlc_cache.layout import Layout
from isdlc_cache.locks import Lock
from isdlc_cache.project import local_dir
from isdlc_cache.skills import manifest, skillfile
from isdlc_cache.skills.bindings import Bindings
from isdlc_cache.skills.manifest import Manifest
from isdlc_cache.skills.skillfile import Skill

Row = dict[str, Any]


@contextmanager
def editing(layout: Layout) -> Iterator[Manifest]:
    """The manifest, locked against other commands, and saved if the block succeeds."""
    with Lock(os.path.join(local_dir(layout.root), "skills.lock")):
        path, original, listed = _load(layout)
        yield listed
        files.write_atomic(path, jsonfile.update(original, listed.data), locked=True)


def add(layout: Layout, skill: Skill, bindings: Bindings, source: str | None) -> Row:
    with editing(layout) as listed:
        if skill.name in listed.entries():
            row = _row(layout, skill.name, listed.ensure(skill.name))
            if _is_repeat(layout, row, skill, bindings) and source in (None, row["source"]):
                return row
            raise IsdlcError(
                f"the skill '{skill.name}' is already registered",
                path=manifest.find(layout),
                remedy=f"Change its bindings with `isdlc skill wire {skill.name}`, or replace it"
                f" after `isdlc skill remove {skill.name} --delete`.",
            )
        in_place = _in_place(layout, skill.file)
        is_locked = in_place and skill.name in manifest.locked_names(layout.root)
        path = in_place or _copy_in(layout, skill)
        source = source or ("skills.sh" if is_locked else "user")
        register(layout, listed, skill.name, skill.description, path, source)
        bind(listed.ensure(skill.name), bindings)
    return _row(layout, skill.name, listed.ensure(skill.name))


def wire(layout: Layout, name: str, bindings: Bindings) -> Row:
    with editing(layout) as listed:
        if name not in listed.entries():
            row = find(layout, name)
            register(layout, listed, name, row["description"], row["path"], "skills.sh")
        bind(listed.ensure(name), bindings)
    return _row(layout, name, listed.ensure(name))


def remove(layout: Layout, name: str, *, delete: bool) -> Row:
    with editing(layout) as listed:
        row = find(layout, name)
        if name not in listed.entries():
            remedy = f"`npx skills remove {name}` uninstalls it."
            raise IsdlcError(f"'{name}' is not wired, so there is nothing to remove", remedy=remedy)
        doomed = _deletable(layout, listed, row) if delete else None
        listed.remove(name)
    if doomed and doomed.is_dir() and not doomed.is_symlink():
        shutil.rmtree(doomed)
    elif doomed:
        files.remove(doomed)
    return row


def rows(layout: Layout) -> list[Row]:
    """Every registered skill, then those that skills.sh installed and nobody has wired."""
    entries = _load(layout)[2].entries()
    for name in manifest.locked_names(layout.root):
        homes = (f"{folder}/{name}/SKILL.md" for folder in manifest.INSTALLED_FOLDERS)
        path = next((home for home in homes if Path(layout.root, home).is_file()), None)
        if path and name not in entries:
            fields = frontmatter.split(files.read_text(Path(layout.root, path)))[0]
            about = {"description": fields.get("description"), "source": "skills.sh"}
            entries[name] = {**about, "path": path}
    return [_row(layout, name, entry) for name, entry in entries.items()]


def find(layout: Layout, name: str) -> Row:
    known = {row["name"]: row for row in rows(layout)}
    if name not in known:
        raise IsdlcError(f"no external skill '{name}'", remedy=suggest(name, known))
    return known[name]


def register(
    layout: Layout, listed: Manifest, name: str, description: str, path: str, source: str
) -> None:
    entry = listed.ensure(name)
    entry["description"] = description
    entry["file"] = posixpath.relpath(path, layout.external_folder)
    if isinstance(listed.data["skills"], dict):
        entry |= {"path": path, "available_to": []}
    entry |= {"added_at": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()), "source": source}


def bind(entry: dict[str, Any], bindings: Bindings) -> None:
    kept = entry["bindings"] if isinstance(entry.get("bindings"), dict) else {}
    entry["bindings"] = kept | {
        "phases": bindings.phases,
        "agents": bindings.agents,
        "injection_mode": "always",
        "delivery_type": bindings.delivery or manifest.bindings(entry)[3],
    }
    if "available_to" in entry:
        entry["available_to"] = bindings.agents


def _load(layout: Layout) -> tuple[str, bytes, Manifest]:
    path = manifest.find(layout)
    original = files.read_bytes(path) if os.path.lexists(path) else b""
    return path, original, manifest.parse(original, path)


def _row(layout: Layout, name: str, entry: dict[str, Any]) -> Row:
    phases, agents, mode, delivery = manifest.bindings(entry)
    try:
        path = manifest.skill_path(layout, name, entry)
    except IsdlcError:
        # Listed all the same, so that it can be seen and removed.
        path = ""
    return {
        "name": name,
        "description": str(entry.get("description") or ""),
        "source": str(entry.get("source") or "unknown"),
        "path": path,
        "exists": bool(path) and Path(layout.root, path).exists(),
        "phases": phases,
        "agents": agents,
        "injection_mode": mode,
        "delivery": delivery,
    }


def _is_repeat(layout: Layout, row: Row, skill: Skill, bindings: Bindings) -> bool:
    """Whether this very `add` has been done, as when one was cut off before its rebuild."""
    wanted = bindings._replace(delivery=bindings.delivery or row["delivery"])
    if not row["exists"] or wanted != (row["phases"], row["agents"], row["delivery"]):
        return False
    home = Path(layout.root, layout.external_folder)
    return bool(_in_place(layout, skill.file) == row["path"]) or all(
        (home / name).is_file() and (home / name).read_bytes() == path.read_bytes()
        for name, path in skillfile.contents(skill).items()
    )


def _in_place(layout: Layout, file: Path) -> str | None:
    """The path from the root of a skill that is already in a skills folder."""
    for folder in manifest.skill_folders(layout):
        home = Path(layout.root, folder)
        for inner, outer in ((Path(os.path.abspath(file)), home), (file.resolve(), home.resolve())):
            if inner.is_relative_to(outer):
                return f"{folder}/{inner.relative_to(outer).as_posix()}"
    return None


def _copy_in(layout: Layout, skill: Skill) -> str:
    home = Path(layout.root, layout.external_folder)
    contents = skillfile.contents(skill)
    copies = {name: files.read_bytes(p, skillfile.MAX_TOTAL_BYTES) for name, p in contents.items()}
    for name, data in copies.items():
        # Identical files are what an interrupted `add` leaves, and are no obstacle.
        if (home / name).exists() and (home / name).read_bytes() != data:
            remedy = "Delete it, or add that file instead."
            raise IsdlcError("a different file is already there", path=home / name, remedy=remedy)
    for name, data in copies.items():
        mode = stat.S_IMODE(contents[name].stat().st_mode) & 0o755 | 0o600
        files.write_atomic(home / name, data, mode=mode, locked=True)
    inner = f"{skill.name}/{skill.file.name}" if skill.folder else f"{skill.name}.md"
    return f"{layout.external_folder}/{inner}"


def _deletable(layout: Layout, listed: Manifest, row: Row) -> Path:
    home, path = Path(layout.root, layout.external_folder), Path(layout.root, row["path"])
    if path.name.lower() == "skill.md" and path.parent != home:
        path = path.parent
    others = (_row(layout, n, e)["path"] for n, e in listed.entries().items() if n != row["name"])
    is_shared = any(Path(layout.root, other).is_relative_to(path) for other in others)
    if (
        is_shared
        or not files.is_inside(path.parent, home)
        or not files.is_inside(home, layout.root)
    ):
        remedy = "Remove it without --delete, then delete its files yourself."
        raise IsdlcError(
            f"not this skill's own copy in {layout.external_folder}", path=path, remedy=remedy
        )
    return path
