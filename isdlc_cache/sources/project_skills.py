"""Turns findings into project skills, keeping whatever the user or the model has added."""

import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from isdlc_cache.base import files, frontmatter
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.paths import Layout
from isdlc_cache.sources import skill_files, skill_manifest, skill_registry
from isdlc_cache.sources.scan import Findings
from isdlc_cache.sources.skill_manifest import Entry, Manifest
from isdlc_cache.sources.skill_registry import Bindings

_SOURCE = "discover"
_SCANNED = {
    "project-stack": "This project's languages, frameworks and commands",
    "project-layout": "Where this project keeps its code",
    "project-style": "The conventions that this project's code follows",
}


class Found(NamedTuple):
    before: str
    text: str
    after: str
    is_edited: bool


@dataclass(frozen=True)
class Block:
    """A marked part of a project skill. It carries a digest, which shows whether it was edited."""

    kind: str
    hint: str

    def wrap(self, text: str) -> str:
        # The text must not be able to end its block, or to open another.
        text = re.sub(r"<(?=!-- /?isdlc:)", "&lt;", text).encode(errors="replace").decode()
        opening = f"<!-- isdlc:{self.kind} {_digest(text)} ({self.hint}) -->"
        return f"{opening}\n{text}\n<!-- /isdlc:{self.kind} -->"

    def find(self, content: str) -> Found | None:
        head, closing, after = content.partition(f"\n<!-- /isdlc:{self.kind} -->")
        opening = re.search(rf"<!-- isdlc:{self.kind} (\w+).*\n?", head)
        if not closing or not opening:
            return None
        text = head[opening.end() :]
        return Found(head[: opening.start()], text, after, is_edited=opening[1] != _digest(text))

    def unwrap(self, content: str) -> str:
        """Remove this block's marks from `content`, and keep the text between them."""
        return re.sub(rf"(?m)^<!-- /?isdlc:{self.kind} .*-->$\n?", "", content)

    def drop(self, content: str) -> str:
        """Remove this block from `content`, with its text."""
        found = self.find(content)
        return found.before + found.after if found else content


SCAN = Block("scan", "add your own text below this block")
NOTES = Block("notes", "the next save replaces this block, unless you edit it")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]


class WrittenSkill(NamedTuple):
    name: str
    path: str
    # created, updated, unchanged, or kept (the user has made it theirs).
    action: str


def write_skills(layout: Layout, findings: Findings) -> list[WrittenSkill]:
    drafts = {
        "project-stack": _stack(findings),
        "project-layout": _layout(findings),
        "project-style": "\n".join(f"- {convention}" for convention in findings.conventions),
    }
    if not any(drafts.values()) and drafts.keys().isdisjoint(skill_registry.entries(layout)):
        return []
    written = []
    with skill_registry.editing(layout) as listed:
        for name, facts in drafts.items():
            entry = listed.entries().get(name)
            if not facts and not entry:
                continue
            path = _path_of(layout, name, entry)
            action = "kept"
            if _is_ours(layout, path, entry):
                action = _refresh(layout, path, name, facts)
                _register(layout, listed, name, _SCANNED[name], path)
            written.append(WrittenSkill(name, path, action))
    return written


def save_notes(layout: Layout, name: str, text: str, description: str = "") -> WrittenSkill:
    """Put `text` in the project skill `name`, in place of what was last saved there."""
    if not name or name != skill_files.slug(name):
        remedy = "Use up to 64 lower-case letters, digits and single hyphens."
        raise IsdlcError(f"'{name[:80]}' cannot name a skill", remedy=remedy)
    fields, notes = frontmatter.split(text)
    # A model may hand back the whole file that it has read.
    notes = NOTES.unwrap(SCAN.drop(notes)).strip("\n")
    if not notes.strip():
        raise IsdlcError("no text to save", remedy="Give it on standard input, or with --text.")
    description = description or frontmatter.text_of(fields, "description")
    with skill_registry.editing(layout) as listed:
        entry = listed.entries().get(name)
        path = _path_of(layout, name, entry)
        if not _is_ours(layout, path, entry):
            cause = "this skill is not discovery's own, or was removed"
            raise IsdlcError(cause, path=path, remedy="Save under another name.")
        summary = description or _SCANNED.get(name) or skill_files.describe({}, notes)
        content = _read(layout, path) or _new_skill(name, summary)
        if description:
            content = frontmatter.update(content, {"description": description})
        action = _write(layout, path, _with_notes(content, notes))
        _register(layout, listed, name, summary, path)
        if description:
            listed.ensure(name)["description"] = description
    return WrittenSkill(name, path, action)


def _path_of(layout: Layout, name: str, entry: Entry | None) -> str:
    """Return a skill's path. A new one goes to the spare folder if the usual one is read-only."""
    path = skill_manifest.skill_path(layout, name, entry or {})
    file, spare = Path(layout.root, path), f"{skill_manifest.SPARE_FOLDER}/{name}.md"
    if entry or layout.member or os.path.lexists(file):
        return path
    nearest = next(folder for folder in file.parents if folder.exists())
    is_writable = nearest.is_dir() and os.access(nearest, os.W_OK)
    return path if is_writable and not Path(layout.root, spare).exists() else spare


def _is_ours(layout: Layout, path: str, entry: Entry | None) -> bool:
    if entry:
        return entry.get("source") == _SOURCE
    # A file without an entry was removed on purpose, or was never ours.
    return not os.path.lexists(os.path.join(layout.root, path))


def _register(layout: Layout, listed: Manifest, name: str, description: str, path: str) -> None:
    """Register a new skill and bind it to every agent. A registered one keeps its bindings."""
    if name not in listed.entries():
        entry = skill_registry.register(layout, listed, name, description, path, _SOURCE)
        skill_registry.bind(entry, Bindings(["all"], ["all"], "context"))


def _new_skill(name: str, description: str) -> str:
    header = frontmatter.update("", {"name": name, "description": description})
    return f"{header}\n{SCAN.wrap('')}\n" if name in _SCANNED else header


def _refresh(layout: Layout, path: str, name: str, facts: str) -> str:
    content = _read(layout, path) or _new_skill(name, _SCANNED[name])
    block = SCAN.find(content)
    if not block or block.is_edited:
        return "kept"
    # The facts include file names, which could contain anything.
    facts = facts.replace("<!--", "&lt;!--")
    return _write(layout, path, block.before + SCAN.wrap(facts) + block.after)


def _with_notes(content: str, notes: str) -> str:
    block = NOTES.find(content)
    if block and not block.is_edited:
        return block.before + NOTES.wrap(notes) + block.after
    # Notes that the user has edited are theirs from now on.
    kept = NOTES.unwrap(content).rstrip("\n")
    return f"{kept}\n\n{NOTES.wrap(notes)}\n"


def _read(layout: Layout, path: str) -> str:
    """Read a project skill, or return "". Refuse a link that would redirect the coming write."""
    file = Path(layout.root, path)
    files.require_inside(file, layout.root)
    homes = (Path(layout.root, folder) for folder in skill_manifest.skill_folders(layout))
    if file.resolve().suffix.lower() != ".md" or not any(files.is_inside(file, h) for h in homes):
        cause = "not a Markdown file in a skills folder"
        raise IsdlcError(cause, path=path, remedy="Remove the skill, and run this again.")
    text = files.read_text(file) if file.exists() else ""
    files.refuse_conflict(text, path)
    return text


def _write(layout: Layout, path: str, content: str) -> str:
    file = Path(layout.root, path)
    original = files.read_bytes(file) if file.exists() else b""
    if content == files.decode(original, file):
        return "unchanged"
    files.write_atomic(file, files.encode_like(content, original), inside=layout.root, locked=True)
    return "updated" if original else "created"


def _stack(findings: Findings) -> str:
    lines = [f"Languages: {', '.join(findings.languages)}."] if findings.languages else []
    for package in findings.packages:
        uses = f", with {', '.join(package.frameworks)}" if package.frameworks else ""
        lines += ["", f"{package.ecosystem} in the root{uses}:"]
        lines += [f"- {kind}: `{command}`" for kind, command in package.commands.items()]
    return "\n".join(lines).strip()


def _layout(findings: Findings) -> str:
    lines = [f"- `{folder}/`: {count}" for folder, count in findings.layout.items()]
    return "\n".join(["Source files in the main folders:", *lines]) if lines else ""
