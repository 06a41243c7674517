"""Reads which packages a workspace declares, and which of them its own commands cover."""

import re

from wcmatch import glob

from isdlc_cache.discovery import python
from isdlc_cache.discovery.packages import Folder
from isdlc_cache.formats.jsonfile import lookup, members

_SYNTAX = glob.GLOBSTAR | glob.BRACE | glob.NEGATE | glob.FORCEUNIX
_RECURSIVE_SCRIPT = re.compile(
    r"\bpnpm\b.* (?:-r|--recursive)\b| -ws\b|workspaces\b|\b(?:turbo|lerna|nx)\b"
)
_NARROWED_SCRIPT = re.compile(r" (?:--filter|-F|--scope|--projects|--since|affected)\b")


def is_member(folder: Folder, manifest: str) -> bool | None:
    """Check whether the nearest workspace above declares `folder`. Return None if there is none."""
    for above in folder.upwards()[1:]:
        if patterns := _member_patterns(above, manifest):
            return glob.globmatch(folder.path.removeprefix(above.prefix), patterns, flags=_SYNTAX)
    return None


def covers_members(folder: Folder, ecosystem: str, command: str) -> bool:
    """Check whether this command, run in `folder`, also runs for the packages below it."""
    match ecosystem:
        case "Python":
            has_members = bool(members(folder.parsed("pyproject.toml"), "tool", "uv", "workspace"))
            return has_members and "testpaths" not in folder.text("pyproject.toml", "pytest.ini")
        case "Node":
            # When in doubt, running a member's tests twice is better than leaving them out.
            script = str(lookup(folder.parsed("package.json"), "scripts", command.split()[-1]))
            return bool(_RECURSIVE_SCRIPT.search(script)) and not _NARROWED_SCRIPT.search(script)
        case "Rust":
            return "workspace" in folder.parsed("Cargo.toml")
        case "Java (Maven)":
            return "<modules>" in folder.text("pom.xml")
        case "Java (Gradle)":
            return folder.has("settings.gradle", "settings.gradle.kts")
    return False


def _member_patterns(folder: Folder, manifest: str) -> list[str]:
    """Return the globs of the members with such a manifest. One that begins with `!` excludes."""
    if manifest == "package.json":
        declared = folder.parsed("package.json").get("workspaces")
        in_pnpm = folder.parsed("pnpm-workspace.yaml").get("packages")
        return _globs(in_pnpm or lookup(declared, "packages") or declared)
    if manifest == "go.mod":
        uses = r'(?m)^\s*(?:use\s+)?"?(\.[^\s"]*|[\w./-]+(?=\s*$))'
        return _globs(re.findall(uses, folder.text("go.work")))
    table = {}
    if manifest == "Cargo.toml":
        table = members(folder.parsed("Cargo.toml"), "workspace")
    elif manifest in python.MANIFESTS:
        table = members(folder.parsed("pyproject.toml"), "tool", "uv", "workspace")
    return _globs(table.get("members")) + [f"!{name}" for name in _globs(table.get("exclude"))]


def _globs(listed: object) -> list[str]:
    if not isinstance(listed, list):
        return []
    return [re.sub(r"^(!?)\./", r"\1", str(pattern)).rstrip("/") for pattern in listed]
