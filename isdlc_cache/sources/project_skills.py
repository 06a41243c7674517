"""Writes the skills of `isdlc discover`, keeping whatever the user or the model has added."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from isdlc_cache.base import files, frontmatter
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.paths import Layout
from isdlc_cache.context.source_files import digest
from isdlc_cache.sources import skill_manifest, skill_registry
from isdlc_cache.sources.scan import ScanResult
from isdlc_cache.sources.skill_manifest import Bindings, Manifest, skill_folders

_SOURCE = "discover"
_SCANNED = {
    "project-stack": "This project's languages, frameworks and commands",
    "project-layout": "Where this project keeps its code",
    "project-style": "The conventions that this project's code follows",
}


class MarkedBlock(NamedTuple):
    """A marked part of a project skill. It carries a digest, which shows whether it was edited."""

    kind: str
    hint: str

    def wrap(self, text: str) -> str:
        # The text must not be able to end its block, or to open another.
        text = re.sub(r"<(?=!-- /?isdlc:)", "&lt;", text).encode(errors="replace").decode()
        opening = f"<!-- isdlc:{self.kind} {digest(text)[:8]} ({self.hint}) -->"
        return f"{opening}\n{text}\n<!-- /isdlc:{self.kind} -->"

    def find(self, content: str) -> re.Match[str] | None:
        opening = rf"<!-- isdlc:{self.kind} (?P<digest>\w+)[^\n]*"
        return re.search(rf"(?s){opening}\n(?P<text>.*?)\n<!-- /isdlc:{self.kind} -->", content)

    def replace(self, content: str, text: str) -> str | None:
        """Return `content` with new text in this block, or None if it is missing or was edited."""
        found = self.find(content)
        if not found or found["digest"] != digest(found["text"])[:8]:
            return None
        return content[: found.start()] + self.wrap(text) + content[found.end() :]

    def unwrap(self, content: str) -> str:
        """Remove this block's marks from `content`, and keep the text between them."""
        return re.sub(rf"(?m)^<!-- /?isdlc:{self.kind} .*-->$\n?", "", content)


SCAN = MarkedBlock("scan", "add your own text below this block")
NOTES = MarkedBlock("notes", "the next save replaces this block, unless you edit it")


class WrittenSkill(NamedTuple):
    name: str
    path: str
    # created, updated, unchanged, or kept (the user has made it theirs).
    action: str


def write_skills(layout: Layout, found: ScanResult) -> list[WrittenSkill]:
    registered = skill_manifest.load(layout).entries
    written = []
    for name, facts in _drafts(found).items():
        if facts or name in registered:
            with skill_manifest.editing(layout) as manifest:
                path, action = _path_of(layout, manifest, name), "kept"
                if _is_ours(layout, manifest, name, path):
                    content = _open(layout, manifest, name, path, _SCANNED[name])
                    # The facts include file names, which could contain anything.
                    if content := SCAN.replace(content, facts.replace("<!--", "&lt;!--")) or "":
                        action = _write(layout, path, content)
            written.append(WrittenSkill(name, path, action))
    return written


def save_notes(layout: Layout, name: str, text: str, description: str = "") -> WrittenSkill:
    """Put `text` in the project skill `name`, in place of what was last saved there."""
    if not name or name != skill_registry.slug(name):
        remedy = "Use up to 64 lower-case letters, digits and single hyphens."
        raise IsdlcError(f"'{name[:80]}' cannot name a skill", remedy=remedy)
    fields, notes = frontmatter.split(text)
    # A model may hand back the whole file that it has read.
    if scanned := SCAN.find(notes):
        notes = notes.replace(scanned[0], "")
    notes = NOTES.unwrap(notes).strip("\n")
    if not notes.strip():
        raise IsdlcError("no text to save", remedy="Give it on standard input, or with --text.")
    description = description or frontmatter.text_of(fields, "description")
    with skill_manifest.editing(layout) as manifest:
        path = _path_of(layout, manifest, name)
        if not _is_ours(layout, manifest, name, path):
            cause = "this skill is not discovery's own, or was removed"
            raise IsdlcError(cause, path=path, remedy="Save under another name.")
        summary = _SCANNED.get(name) or skill_registry.describe({}, notes)
        content = _open(layout, manifest, name, path, summary)
        if description:
            content = frontmatter.update(content, {"description": description})
            manifest.entries[name]["description"] = description
        # Notes that the user has edited are theirs from now on, and a new block follows them.
        appended = NOTES.unwrap(content).rstrip("\n") + f"\n\n{NOTES.wrap(notes)}\n"
        action = _write(layout, path, NOTES.replace(content, notes) or appended)
    return WrittenSkill(name, path, action)


def _drafts(found: ScanResult) -> dict[str, str]:
    """Return the facts for each of the scanned skills."""
    stack = ""
    if found.languages:
        stack = f"Languages: {', '.join(found.languages)}."
    for package in found.packages:
        uses = f", with {', '.join(package.frameworks)}" if package.frameworks else ""
        stack += f"\n\n{package.ecosystem} in the root{uses}:"
        for kind, command in package.commands.items():
            stack += f"\n- {kind}: `{command}`"
    layout = "".join(f"\n- `{folder}/`: {count}" for folder, count in found.layout.items())
    style = "\n".join(f"- {convention}" for convention in found.conventions)
    layout = layout and f"Source files in the main folders:{layout}"
    return {"project-stack": stack.strip(), "project-layout": layout, "project-style": style}


def _path_of(layout: Layout, manifest: Manifest, name: str) -> str:
    """Return a skill's path. A new one goes to the spare folder if the usual one is read-only."""
    path = skill_manifest.skill_path(layout, name, manifest.entries.get(name, {}))
    file, spare = Path(layout.root, path), f"{skill_manifest.SPARE_FOLDER}/{name}.md"
    if name in manifest.entries or layout.member or os.path.lexists(file):
        return path
    nearest = next(filter(Path.exists, file.parents))
    is_writable = nearest.is_dir() and os.access(nearest, os.W_OK)
    return path if is_writable and not Path(layout.root, spare).exists() else spare


def _is_ours(layout: Layout, manifest: Manifest, name: str, path: str) -> bool:
    if name in manifest.entries:
        return manifest.entries[name].get("source") == _SOURCE
    # A file without an entry was removed on purpose, or was never ours.
    return not os.path.lexists(os.path.join(layout.root, path))


def _open(layout: Layout, manifest: Manifest, name: str, path: str, description: str) -> str:
    """Return a skill's text. Register a new one for every agent, and return its first text."""
    file = Path(layout.root, path)
    # A link must not redirect the coming write.
    files.require_inside(file, layout.root)
    is_inside = any(files.is_inside(file, Path(layout.root, one)) for one in skill_folders(layout))
    if not is_inside or file.resolve().suffix.lower() != ".md":
        cause = "not a Markdown file in a skills folder"
        raise IsdlcError(cause, path=path, remedy="Remove the skill, and run this again.")
    if name not in manifest.entries:
        manifest.register(layout, name, description, path, _SOURCE)
        manifest.bind(name, Bindings(["all"], ["all"]))
    if file.exists() and (text := files.read_text(file)):
        files.refuse_conflict(text, path)
        return text
    header = frontmatter.update("", {"name": name, "description": description})
    return f"{header}\n{SCAN.wrap('')}\n" if name in _SCANNED else header


def _write(layout: Layout, path: str, content: str) -> str:
    file = Path(layout.root, path)
    original = files.read_bytes(file) if file.exists() else b""
    if content == files.decode(original, file):
        return "unchanged"
    files.write_atomic(file, files.encode_like(content, original), inside=layout.root, locked=True)
    return "updated" if original else "created"
