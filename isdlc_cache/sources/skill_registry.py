"""Adds, wires, removes and lists external skills. It reads a skill as leniently as the client."""

import os
import re
import shlex
import shutil
import stat
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from isdlc_cache.base import files, frontmatter
from isdlc_cache.base.errors import IsdlcError, Problem, pasting_remedy, suggest
from isdlc_cache.base.paths import Layout
from isdlc_cache.base.text import canonical, clip, one_line
from isdlc_cache.clients import table
from isdlc_cache.context.catalog import Catalog
from isdlc_cache.context.door import Door, Origin, Refused, is_document
from isdlc_cache.sources import skill_manifest
from isdlc_cache.sources.skill_manifest import SKILLS_SH, Bindings, SkillRow, distinct

MAX_FILES = 1_000
MAX_TOTAL_BYTES = 50_000_000
_NOT_COPIED = (".git", "node_modules", "__pycache__", ".venv")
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


class NewSkill(NamedTuple):
    name: str
    description: str
    body: str
    file: Path
    # Whether the other files of its folder belong to it.
    has_folder: bool
    warnings: list[str]


def read(path: Path, root: str) -> NewSkill:
    """Read the skill at `path`, which the user has named for the project in `root`."""
    path = Path(os.path.abspath(path))
    file = Path(files.find_file(path, "SKILL.md")) if path.is_dir() else path
    text = Door(root).around(file).read(file, Origin.NAMED)
    files.refuse_conflict(text, file)
    fields, body = frontmatter.split(text)
    warnings = []
    if text.lstrip().startswith("---") and not fields:
        remedy = pasting_remedy(text, "Put valid `key: value` lines between two --- lines.")
        warnings.append(f"{file}: its header cannot be read. {remedy}")
    if not fields and not is_document(file.name):
        raise IsdlcError("not a Markdown file", path=file, remedy="Name a .md file or a folder.")
    is_main_file = file.name.lower() == "skill.md"
    declared = slug(frontmatter.text_of(fields, "name"))
    name = declared or slug(file.parent.name if is_main_file else file.stem)
    if not name or not describe(fields, body):
        remedy = "Write it, and name it in its header."
        raise IsdlcError("the skill is empty or has no name", path=file, remedy=remedy)
    # Take the folder around a SKILL.md only if it is clearly the skill's, unlike ~/Downloads.
    is_own_folder = declared == slug(file.parent.name) or file.parent.parent.name == "skills"
    has_folder = path.is_dir() or (is_main_file and is_own_folder)
    if is_main_file and not has_folder and len(os.listdir(file.parent)) > 1:
        warnings.append("only SKILL.md is taken. Name its folder to take the files beside it.")
    return NewSkill(name, describe(fields, body), body, file, has_folder, warnings)


def slug(name: str) -> str:
    """Return a safe file name, such as `react-components` for `react:components`."""
    return re.sub(r"[^\w.]+", "-", name.lower()).strip(".-")[:64].rstrip(".-")


def describe(fields: frontmatter.Fields, body: str) -> str:
    """Return the header's description, or else the first line that has words."""
    if described := one_line(frontmatter.text_of(fields, "description")):
        return described
    first = re.search(r"(?m)^.*\w.*", body)
    return clip(one_line(first[0].lstrip("# \t")), 200) if first else ""


def choose_bindings(
    asked: Bindings, summary: str, catalog: Catalog, warn: Callable[[str], object]
) -> Bindings:
    """Spell the names as the project does, and refuse an unknown one. With none, suggest some."""
    if not asked.targets:
        return _suggested(summary, catalog.phases)._replace(delivery=asked.delivery)
    phases = [_spell("phase", word, catalog.phases) for word in _words(asked.phases)]
    known = [agent.name for agent in catalog.agents.values()]
    known += table.find(table.DEFAULT).built_in_agents
    plugins = {name.partition(":")[0] for name, agent in catalog.agents.items() if agent.paths}
    agents = []
    for word in _words(asked.agents):
        # A plugin that is not installed here may be a teammate's, or loaded with `--plugin-dir`.
        if ":" in word and canonical(word).partition(":")[0] not in plugins:
            warn(f"no installed plugin has the agent '{word}', so its spelling is unchecked.")
            known.append(word)
        agents.append(_spell("agent", word, known))
    return Bindings(phases, agents, asked.delivery)


def _words(typed: list[str]) -> list[str]:
    return distinct(",".join(typed).split(","))


def _suggested(text: str, phases: Collection[str]) -> Bindings:
    """Suggest the phases that a skill's name and description speak of, else who writes the code."""
    likely = []
    for phase in phases:
        stems = _STEMS.get(phase.partition("-")[2])
        if stems and re.search(rf"(?i)\b(?:{stems})", text):
            likely.append(phase)
    likely = likely or [phase for phase in phases if phase.endswith("-implementation")]
    return Bindings(likely, []) if likely else Bindings(["all"], ["all"])


def _spell(kind: str, word: str, known: Collection[str]) -> str:
    for name in ("all", *known):
        if canonical(name) == canonical(word):
            return name
    raise IsdlcError(f"no {kind} '{word}'", remedy=suggest(word, ["all", *known]))


def rows(layout: Layout) -> list[SkillRow]:
    """List the registered skills, then those that skills.sh installed and nobody has wired."""
    entries = skill_manifest.load(layout).entries
    for name in skill_manifest.locked_names(layout.root):
        if not _matching(name, entries) and (path := _installed_file(layout.root, name)):
            try:
                about = describe(*frontmatter.split(Door(layout.root).read(path, Origin.OWN)))
            except IsdlcError as error:
                about = f"Cannot be read: {error.cause}"
            entries[name] = {"description": about, "source": SKILLS_SH, "path": path}
    return [skill_manifest.row(layout, name, entry) for name, entry in entries.items()]


def find(layout: Layout, name: str) -> SkillRow:
    known = {row.name: row for row in rows(layout)}
    if found := known.get(name) or known.get(_matching(name, known)):
        return found
    remedy = suggest(name, known)
    if path := _installed_file(layout.root, name):
        remedy = f"Add it first, with `isdlc skill add {shlex.quote(path)}`."
    raise IsdlcError(f"no external skill '{name}'", remedy=remedy)


def add(layout: Layout, skill: NewSkill, bindings: Bindings, source: str | None) -> list[Problem]:
    """Copy the skill in, unless it is in a skills folder, and bind it. Return what was left out."""
    path, left_out = _in_place(layout, skill.file), []
    if path and _matching(skill.name, skill_manifest.locked_names(layout.root)):
        source = source or SKILLS_SH
    with skill_manifest.editing(layout) as manifest:
        if taken := _matching(skill.name, manifest.entries):
            row = skill_manifest.row(layout, taken, manifest.entries[taken])
            wanted = bindings._replace(delivery=bindings.delivery or row.delivery)
            # Repeating an `add` is no error, because the first may have stopped before its rebuild.
            if (row.path, row.bindings) != (path or _home_of(layout, skill), wanted):
                remedy = "Use `isdlc skill wire`, or first `isdlc skill remove --delete`."
                raise IsdlcError(f"the skill '{taken}' is already registered", remedy=remedy)
        if not path:
            path = _home_of(layout, skill)
            left_out = _copy(layout.root, skill, Path(layout.root, path))
        if not taken:
            manifest.register(layout, skill.name, skill.description, path, source or "user")
            manifest.bind(skill.name, bindings)
    return left_out


def wire(layout: Layout, name: str, bindings: Bindings, *, keep: bool) -> Bindings:
    """Replace a skill's bindings, or with `keep` add to them. Return those that it lost."""
    with skill_manifest.editing(layout) as manifest:
        row = find(layout, name)
        phases, agents = bindings.phases, bindings.agents
        if keep:
            phases, agents = distinct(row.phases + phases), distinct(row.agents + agents)
        if row.name not in manifest.entries:
            manifest.register(layout, row.name, row.description, row.path, row.source)
        manifest.bind(row.name, Bindings(phases, agents, bindings.delivery))
    # Whatever `distinct` keeps after the new names is an old one that is not among them.
    lost_phases = distinct(phases + row.phases)[len(phases) :]
    return Bindings(lost_phases, distinct(agents + row.agents)[len(agents) :])


def remove(layout: Layout, name: str, *, delete: bool) -> SkillRow:
    with skill_manifest.editing(layout) as manifest:
        row = find(layout, name)
        if row.name not in manifest.entries:
            remedy = f"`npx skills remove {shlex.quote(row.name)}` uninstalls it."
            raise IsdlcError(f"'{name}' is not wired, so there is nothing to remove", remedy=remedy)
        own_copy = _own_copy(layout, row) if delete else None
        manifest.remove(row.name)
    if own_copy and own_copy.is_dir() and not own_copy.is_symlink():
        shutil.rmtree(own_copy)
    elif own_copy:
        files.remove(own_copy)
    return row


def _matching(name: str, known: Iterable[str]) -> str:
    """Return the known name that is `name` apart from letter case and punctuation, or ""."""
    return next((other for other in known if slug(other) == slug(name)), "")


def _installed_file(root: str, name: str) -> str:
    """Return the path from the root of the SKILL.md that `npx skills add` would write, or ""."""
    folder = re.sub(r"[^a-z0-9._]+", "-", name.lower()).strip(".-")[:255] or "unnamed-skill"
    for home in skill_manifest.INSTALLED_FOLDERS:
        path = files.name_as_saved(root, f"{home}/{folder}/SKILL.md")
        if os.path.isfile(os.path.join(root, path)):
            return path
    return ""


def _in_place(layout: Layout, file: Path) -> str:
    """Return the file's path from the root if it is already in a skills folder, or else ""."""
    for folder in skill_manifest.skill_folders(layout):
        home = Path(layout.root, folder)
        for inner, outer in ((file, home), (file.resolve(), home.resolve())):
            if inner.is_relative_to(outer):
                return f"{folder}/{inner.relative_to(outer).as_posix()}"
    return ""


def _home_of(layout: Layout, skill: NewSkill) -> str:
    ending = f"/{skill.file.name}" if skill.has_folder else ".md"
    return f"{layout.external_folder}/{skill.name}{ending}"


def _copy(root: str, skill: NewSkill, main_copy: Path) -> list[Problem]:
    """Copy the files that pass the door, and return the others. Check all before writing any."""
    door, top = Door(root).around(skill.file), skill.file.parent
    found = _files_in(top) if skill.has_folder else [skill.file]
    door.prepare(found)
    copies, left_out = {}, []
    for file in found:
        target, origin = main_copy.parent / file.relative_to(top), Origin.OTHER
        if file == skill.file:
            target, origin = main_copy, Origin.NAMED
        try:
            data = door.read_bytes(file, origin, MAX_TOTAL_BYTES)
        except Refused as error:
            left_out.append(Problem(file.relative_to(top).as_posix(), error.cause, error.remedy))
            continue
        files.require_inside(target, root)
        # An identical file is fine, because an interrupted `add` leaves those behind.
        if os.path.lexists(target) and not (target.is_file() and target.read_bytes() == data):
            remedy = "Delete it, or add that file instead."
            raise IsdlcError("a different file is already there", path=target, remedy=remedy)
        copies[target] = data, stat.S_IMODE(file.stat().st_mode) & 0o755 | 0o600
    for target, (data, mode) in copies.items():
        files.write_atomic(target, data, inside=root, mode=mode, locked=True)
    return left_out


def _files_in(top: Path) -> list[Path]:
    """List the files and links below a folder, and refuse a folder that is too large."""
    found: list[Path] = []
    size = 0
    for folder, subfolders, names in os.walk(top):
        subfolders[:] = sorted(set(subfolders).difference(_NOT_COPIED))
        for name in (*sorted(names), *subfolders):
            path = Path(folder, name)
            if name not in _NOT_COPIED and (path.is_file() or path.is_symlink()):
                found.append(path)
                size += path.stat().st_size if path.is_file() else 0
        if len(found) > MAX_FILES or size > MAX_TOTAL_BYTES:
            cause = f"over {MAX_FILES:,} files or {MAX_TOTAL_BYTES:,} bytes"
            raise IsdlcError(cause, path=top, remedy="Name just the skill's own folder.")
    return found


def _own_copy(layout: Layout, row: SkillRow) -> Path:
    """Return the skill's own file or folder, and refuse one that is shared or not our copy."""
    home, path = Path(layout.root, layout.external_folder), Path(layout.root, row.path)
    if path.name.lower() == "skill.md" and path.parent != home:
        path = path.parent
    others = [Path(layout.root, one.path) for one in rows(layout) if one.name != row.name]
    is_ours = files.is_inside(path.parent, home) and files.is_inside(home, layout.root)
    if not is_ours or any(other.is_relative_to(path) for other in others):
        cause = f"not this skill's own copy in {layout.external_folder}"
        remedy = "Remove it without --delete, then delete its files yourself."
        raise IsdlcError(cause, path=path, remedy=remedy)
    return path
