"""Reads the external skills manifest, and the lock file of `npx skills add`."""

import os
import posixpath
import re
from typing import Any, NamedTuple

from isdlc_cache.base import files, jsonfile
from isdlc_cache.base import paths as docs_site
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.paths import EXTERNAL_MANIFEST, SKILL_FOLDERS, Layout

Entry = dict[str, Any]

SKILLS_SH = "skills.sh"
SOURCES = ("user", "discover", SKILLS_SH)
DELIVERIES = ("context", "instruction", "reference")
INSTALLED_FOLDERS = (".claude/skills", ".agents/skills")
# Where `discover` writes if it cannot write under `.claude/skills`, as in Claude Code's sandbox.
SPARE_FOLDER = ".isdlc/skills"
SKILLS_LOCK = "skills-lock.json"


class StoredBindings(NamedTuple):
    """Who gets a skill, and how, as its entry says."""

    phases: list[str]
    agents: list[str]
    mode: str
    delivery: str


class Manifest:
    """The manifest, whose `skills` is a list or an object. Edits keep any unknown keys."""

    def __init__(self, data: Any, path: object) -> None:
        remedy = "Correct it by hand; nothing was changed."
        skills = data.setdefault("skills", []) if isinstance(data, dict) else None
        if not isinstance(skills, (list, dict)):
            raise IsdlcError("`skills` is not a list or an object", path=path, remedy=remedy)
        self.data: dict[str, Any] = data
        self._skills = skills
        self.problems = [
            IsdlcError(f"skill entry {key} is not an object with a name", path=path, remedy=remedy)
            for key, entry in self._by_key().items()
            if not _is_named(key, entry)
        ]

    def entries(self) -> dict[str, Entry]:
        if isinstance(self._skills, dict):
            return {name: entry for name, entry in self._skills.items() if isinstance(entry, dict)}
        return {entry["name"]: entry for entry in self._skills if _is_named(None, entry)}

    def ensure(self, name: str) -> Entry:
        if isinstance(self._skills, dict):
            self._skills.setdefault(name, {"name": name})
        elif name not in self.entries():
            self._skills.append({"name": name})
        return self.entries()[name]

    def remove(self, name: str) -> None:
        if isinstance(self._skills, dict):
            del self._skills[name]
        else:
            self._skills[:] = [entry for entry in self._skills if entry["name"] != name]

    def _by_key(self) -> dict[Any, Any]:
        """Key the entries by name if they are in an object, and by position if in a list."""
        return self._skills if isinstance(self._skills, dict) else dict(enumerate(self._skills, 1))


def find(layout: Layout) -> str:
    """Return the path of the existing manifest, or else the path for a new one."""
    names = (f"{folder}/{EXTERNAL_MANIFEST}" for folder in layout.manifest_folders)
    paths = [files.find_file(layout.root, name) for name in names]
    is_published = docs_site.is_published(lambda p: os.path.exists(files.find_file(layout.root, p)))
    return next(filter(os.path.lexists, paths), paths[1] if is_published else paths[0])


def parse(data: bytes, path: str) -> Manifest:
    """Parse a manifest for editing, and refuse one with a damaged entry."""
    content = jsonfile.parse_object(files.decode(data, path), path) or {"version": "1.0.0"}
    manifest = Manifest(content, path)
    if manifest.problems:
        raise manifest.problems[0]
    return manifest


def bindings(entry: Entry) -> StoredBindings:
    written = entry.get("bindings")
    if not isinstance(written, dict):
        written = {"agents": entry.get("available_to")}
    delivery = str(written.get("delivery_type")).strip().lower()
    return StoredBindings(
        phases=_names(written.get("phases")),
        agents=_names(written.get("agents")),
        mode=str(written.get("injection_mode") or "always").strip().lower(),
        delivery=delivery if delivery in DELIVERIES else "context",
    )


def skill_path(layout: Layout, name: str, entry: Entry) -> str:
    """Return an entry's file or folder from the root. It must be in a skills folder."""
    written = str(entry.get("file") or entry.get("path") or f"{name}.md").replace("\\", "/")
    allowed = tuple(f"{folder}/" for folder in skill_folders(layout))
    base = "" if written.removeprefix("./").startswith(allowed) else layout.external_folder
    path = posixpath.normpath(posixpath.join(base, written))
    if not path.startswith(allowed) or "\0" in path:
        cause = f"external skill '{name}' points outside the skills folder ({written})"
        raise IsdlcError(cause, path=EXTERNAL_MANIFEST, remedy="Add it with `isdlc skill add`.")
    return path


def skill_folders(layout: Layout) -> tuple[str, ...]:
    return (layout.external_folder, SPARE_FOLDER, *INSTALLED_FOLDERS, *SKILL_FOLDERS)


def locked_names(root: str) -> list[str]:
    """List the skills that `npx skills add` has installed."""
    path = os.path.join(root, SKILLS_LOCK)
    if not os.path.exists(path):
        return []
    skills = jsonfile.read_object(path).get("skills")
    return list(skills) if isinstance(skills, dict) else []


def installed_by_skills_sh(root: str) -> dict[str, str]:
    """Map each name in the lock file to the path of its SKILL.md from the root."""
    return {name: path for name in locked_names(root) if (path := _locate_installed(root, name))}


def _locate_installed(root: str, name: str) -> str | None:
    # This is how `npx skills add` names a skill's folder.
    folder_name = re.sub(r"[^a-z0-9._]+", "-", name.lower()).strip(".-")[:255] or "unnamed-skill"
    for home in INSTALLED_FOLDERS:
        folder = files.find_file(os.path.join(root, home), folder_name)
        file = files.find_file(folder, "SKILL.md")
        if os.path.isfile(file):
            return os.path.relpath(file, root).replace(os.sep, "/")
    return None


def _is_named(key: object, entry: object) -> bool:
    return isinstance(entry, dict) and isinstance(entry.get("name", key), str)


def _names(value: object) -> list[str]:
    listed = value if isinstance(value, list) else [value]
    return [name.strip() for name in listed if isinstance(name, str) and name.strip()]
