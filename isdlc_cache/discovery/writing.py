"""Turns findings into project skills, keeping whatever the user or the model has added."""

import hashlib
import re
from pathlib import Path
from typing import NamedTuple

from isdlc_cache import files, frontmatter
from isdlc_cache.discovery.scan import Findings
from isdlc_cache.layout import Layout
from isdlc_cache.skills import manifest, registry
from isdlc_cache.skills.bindings import Bindings

_END = "<!-- /isdlc:scan -->"
_BLOCK = re.compile(rf"(?s)<!-- isdlc:scan (\w+)[^\n]*\n(.*?)\n{_END}")


class Outcome(NamedTuple):
    name: str
    path: str
    # created, updated, unchanged, or kept (the user has made it theirs).
    action: str


def write_skills(layout: Layout, findings: Findings) -> list[Outcome]:
    drafts = {
        "project-stack": ("This project's languages, frameworks and commands", _stack(findings)),
        "project-layout": ("Where this project keeps its code", _layout(findings)),
        "project-style": ("The conventions that this project's code follows", _style(findings)),
    }
    outcomes: list[Outcome] = []
    is_known = any(row["name"] in drafts for row in registry.rows(layout))
    if not is_known and not any(facts for _, facts in drafts.values()):
        return outcomes
    with registry.editing(layout) as listed:
        for name, (description, facts) in drafts.items():
            entry = listed.entries().get(name)
            if not facts and not entry:
                continue
            path = manifest.skill_path(layout, name, entry or {})
            # A file without an entry was removed on purpose, or was never ours.
            exists = Path(layout.root, path).exists()
            is_theirs = entry.get("source") != "discover" if entry else exists
            header = frontmatter.update("", {"name": name, "description": description})
            action = "kept" if is_theirs else _refresh(Path(layout.root, path), header, facts)
            if not entry and action != "kept":
                registry.register(layout, listed, name, description, path, "discover")
                registry.bind(listed.ensure(name), Bindings(["all"], ["all"], "context"))
            outcomes.append(Outcome(name, path, action))
    return outcomes


def _refresh(path: Path, header: str, facts: str) -> str:
    facts = facts.replace("<!--", "&lt;!--").encode(errors="replace").decode()
    opening = f"<!-- isdlc:scan {_digest(facts)} (add your own text below this block) -->"
    block = f"{opening}\n{facts}\n{_END}"
    if not path.exists():
        files.write_atomic(path, f"{header}\n{block}\n".encode(), locked=True)
        return "created"
    original = files.read_bytes(path)
    text = files.decode(original, path)
    match = _BLOCK.search(text)
    if not match or match[1] != _digest(match[2]):
        return "kept"
    if match[2] == facts:
        return "unchanged"
    text = text[: match.start()] + block + text[match.end() :]
    files.write_atomic(path, files.encode_like(text, original), locked=True)
    return "updated"


def _digest(facts: str) -> str:
    return hashlib.sha256(facts.encode()).hexdigest()[:8]


def _stack(findings: Findings) -> str:
    lines = [f"Languages: {', '.join(findings.languages)}."] if findings.languages else []
    for package in findings.packages:
        place = "the root" if package.folder == "." else f"`{package.folder}/`"
        uses = f", with {', '.join(package.frameworks)}" if package.frameworks else ""
        lines += ["", f"{package.ecosystem} in {place}{uses}:"]
        lines += [f"- {kind}: `{command}`" for kind, command in package.commands.items()]
    return "\n".join(lines).strip()


def _layout(findings: Findings) -> str:
    lines = [f"- `{folder}/`: {count}" for folder, count in findings.layout.items()]
    return "\n".join(["Source files in the main folders:", *lines]) if lines else ""


def _style(findings: Findings) -> str:
    return "\n".join(f"- {convention}" for convention in findings.conventions)
