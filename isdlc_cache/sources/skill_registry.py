"""Adds, wires, removes and lists external skills."""

import os
import posixpath
import re
import shlex
import shutil
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from isdlc_cache.base import files, frontmatter, jsonfile
from isdlc_cache.base.errors import IsdlcError, Problem, suggest
from isdlc_cache.base.files import Lock
from isdlc_cache.base.paths import Layout, local_dir
from isdlc_cache.base.text import canonical
from isdlc_cache.clients.claude import installed_agents
from isdlc_cache.context.door import Door, Origin
from isdlc_cache.sources import skill_files, skill_manifest
from isdlc_cache.sources.skill_files import Skill
from isdlc_cache.sources.skill_manifest import Entry, Manifest

# The word stems that suggest each phase. `design` stands for a key such as `04-design`.
_STEMS = {
    "requirements": "requirement|user stor|acceptance|stakeholder|glossary",
    "architecture": "architect|scalab|infrastructure|microservice",
    "design": "design|schema|interface|wireframe|openapi",
    "test-strategy": "test|coverage|fixture|mock",
    "implementation": "implement|coding|refactor|convention|component|framework|style guide",
    "quality-loop": "lint|type.check|static analysis",
    "code-review": "review|secur|vulnerab|accessib",
    "cicd": "continuous integration|ci/cd|github actions",
    "production": "deploy|release|rollback",
}
_MOST_SUGGESTED = 3
# One word in the name or description suggests a phase, as do this many in the body.
_SUMMARY_WEIGHT = 3


class Bindings(NamedTuple):
    phases: list[str]
    agents: list[str]
    delivery: str | None = None

    @property
    def targets(self) -> list[str]:
        return _distinct([*self.phases, *self.agents])

    def plus(self, more: "Bindings") -> "Bindings":
        phases = _distinct([*self.phases, *more.phases])
        return Bindings(phases, _distinct([*self.agents, *more.agents]), more.delivery)

    def less(self, other: "Bindings") -> "Bindings":
        return Bindings(_without(self.phases, other.phases), _without(self.agents, other.agents))


def check_phases(typed: list[str], known: Collection[str]) -> list[str]:
    """Return the phases as the project spells them, and refuse an unknown one."""
    return _distinct([_spell("phase", word, known) for word in _words(typed)])


def check_agents(typed: list[str], in_project: Collection[str]) -> tuple[list[str], list[str]]:
    """Return the agents as the client spells them, and those that could not be checked.

    A plugin that is not installed here may be a teammate's, or loaded with `--plugin-dir`.
    """
    installed = installed_agents.names()
    known = [*in_project, *installed]
    plugins = {_plugin(name) for name in installed}
    agents, unchecked = [], []
    for word in _words(typed):
        if _plugin(word) in plugins:
            agents.append(_spell("agent", word, known))
        else:
            agents.append(word)
            unchecked.append(word)
    return _distinct(agents), unchecked


def suggest_bindings(summary: str, body: str, phases: Collection[str]) -> Bindings:
    """Suggest the phases that the skill's words match, else implementation, else every agent."""
    scores = {}
    for phase in phases:
        if stems := _STEMS.get(phase.partition("-")[2]):
            find = re.compile(rf"(?i)\b(?:{stems})").findall
            scores[phase] = _SUMMARY_WEIGHT * len(find(summary)) + len(find(body))
    likely = [phase for phase in scores if scores[phase] >= _SUMMARY_WEIGHT]
    likely.sort(key=lambda phase: scores[phase], reverse=True)
    if likely:
        return Bindings(sorted(likely[:_MOST_SUGGESTED]), [])
    if implementation := [phase for phase in phases if phase.endswith("-implementation")]:
        return Bindings(implementation, [])
    return Bindings(["all"], ["all"])


def _words(typed: list[str]) -> list[str]:
    """Split each flag's value at its commas."""
    return [word.strip() for word in ",".join(typed).split(",")] if typed else []


def _spell(kind: str, word: str, known: Collection[str]) -> str:
    names = ["all", *known]
    if word in names:
        return word
    for name in names:
        if canonical(name) == canonical(word):
            return name
    raise IsdlcError(f"no {kind} '{word}'", remedy=suggest(word, names))


def _plugin(agent: str) -> str:
    """Return the plugin in a name such as `kit:reviewer`, or "" if it has none."""
    plugin, _, name = canonical(agent).partition(":")
    return plugin if name else ""


def _distinct(names: list[str]) -> list[str]:
    """Remove repeated names, keeping the first spelling of each."""
    spellings: dict[str, str] = {}
    for name in names:
        spellings.setdefault(canonical(name), name)
    return list(spellings.values())


def _without(names: list[str], others: list[str]) -> list[str]:
    keys = set(map(canonical, others))
    return [name for name in names if canonical(name) not in keys]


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
        path = skill_manifest.find(layout)
        # Check this first, so that the block never copies files that we then cannot record.
        files.require_inside(path, layout.root)
        original = _stored(path)
        listed = skill_manifest.parse(original, path)
        yield listed
        updated = jsonfile.update(original, listed.data)
        files.write_atomic(path, updated, inside=layout.root, locked=True)


def entries(layout: Layout) -> dict[str, Entry]:
    path = skill_manifest.find(layout)
    return skill_manifest.parse(_stored(path), path).entries()


def add(layout: Layout, skill: Skill, bindings: Bindings, source: str | None) -> Added:
    in_place = _in_place(layout, skill.file)
    copies, left_out = skill_files.Contents({}, []) if in_place else skill_files.contents(skill)
    with editing(layout) as listed:
        if taken := _matching_name(skill.name, listed.entries()):
            row = _row(layout, taken, listed.ensure(taken))
            has_files = row.path == in_place if in_place else skill_files.is_copied(layout, copies)
            # Repeating an `add` is no error, because the first may have stopped before its rebuild.
            if row.exists and has_files and _has_bindings(row, bindings, source):
                return Added(row, left_out)
            raise _already_registered(layout, taken)
        if not source and in_place:
            installed = skill_manifest.installed_by_skills_sh(layout.root)
            source = skill_manifest.SKILLS_SH if _matching_name(skill.name, installed) else None
        path = in_place or skill_files.copy_in(layout, skill, copies)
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
    for name, path in skill_manifest.installed_by_skills_sh(layout.root).items():
        if not _matching_name(name, listed):
            description = _description(door, path)
            listed[name] = {
                "description": description,
                "source": skill_manifest.SKILLS_SH,
                "path": path,
            }
    return [_row(layout, name, entry) for name, entry in listed.items()]


def find(layout: Layout, name: str) -> Row:
    listed = entries(layout)
    if name in listed:
        return _row(layout, name, listed[name])
    known = {row.name: row for row in rows(layout)}
    if matching := _matching_name(name, known):
        return known[matching]
    remedy = suggest(name, known)
    native = f"{skill_manifest.INSTALLED_FOLDERS[0]}/{name}"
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
        "delivery_type": bindings.delivery or skill_manifest.bindings(entry).delivery,
    }
    if "available_to" in entry:
        entry["available_to"] = bindings.agents


def _stored(path: str) -> bytes:
    return files.read_bytes(path) if os.path.lexists(path) else b""


def _matching_name(name: str, known: Iterable[str]) -> str | None:
    """Return the known name that matches `name`, apart from letter case and punctuation."""
    return next(
        (other for other in known if skill_files.slug(other) == skill_files.slug(name)), None
    )


def _description(door: Door, path: str) -> str:
    try:
        return skill_files.describe(*frontmatter.split(door.read(path, Origin.OWN)))
    except IsdlcError as error:
        return f"Cannot be read: {error.cause}"


def _row(layout: Layout, name: str, entry: Entry) -> Row:
    bound = skill_manifest.bindings(entry)
    try:
        path = skill_manifest.skill_path(layout, name, entry)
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
        path=skill_manifest.find(layout),
        remedy=f"Change its bindings with `isdlc skill wire {word}`, or replace it"
        f" after `isdlc skill remove {word} --delete`.",
    )


def _in_place(layout: Layout, file: Path) -> str | None:
    """Return the file's path from the root if it is already in a skills folder."""
    for folder in skill_manifest.skill_folders(layout):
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
