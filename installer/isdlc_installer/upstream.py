"""Recognises an install of iSDLC, edits its skill manifests, and reverts those edits."""

import os
from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import Path

from isdlc_cache.base import files, frontmatter, jsonfile, paths
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.sources import skill_manifest
from isdlc_cache.sources.frameworks import isdlc_files
from isdlc_installer.plan import Plan

_LOOKUPS = ("path_lookup", "skill_paths")


def signs(root: Path) -> Iterator[str]:
    """Yield the project's files that an iSDLC install has. The starter has some of them too."""
    configs = (*isdlc_files.CONFIG_FILES.values(), isdlc_files.SKILLS_MANIFEST)
    places = [f"{folder}/{name}" for name, folder in product(configs, isdlc_files.CONFIG_FOLDERS)]
    places += [f"{folder}/isdlc.md" for folder in isdlc_files.COMMAND_FOLDERS]
    for place in (*places, ".isdlc/installed-files.json", paths.MONOREPO):
        if (root / (path := files.name_as_saved(root, place))).is_file():
            yield path


def plan_manifests(plan: Plan) -> None:
    """Drop the lookup tables that the cache replaces, and give each external skill a source."""
    root = plan.target.root
    for path in existing(root, isdlc_files.CONFIG_FOLDERS, isdlc_files.SKILLS_MANIFEST):
        data = plan.read(path) or b""
        content = jsonfile.parse_object(files.decode(data, path), path)
        if any(key in content for key in _LOOKUPS):
            kept = {key: value for key, value in content.items() if key not in _LOOKUPS}
            plan.patch(path, jsonfile.update(data, kept), _restore_lookups)
    for member, path in _external_manifests(root):
        data = plan.read(path) or b""
        listed = skill_manifest.parse(data, path)
        unsourced = {name: e for name, e in listed.entries.items() if not e.get("source")}
        for name, entry in unsourced.items():
            entry["source"] = _infer_source(member, name, entry)
        if unsourced:
            plan.patch(path, jsonfile.update(data, listed.data), lambda edited, backup: edited)


def revert_manifests(plan: Plan) -> None:
    root = plan.target.root
    for path in existing(root, isdlc_files.CONFIG_FOLDERS, isdlc_files.SKILLS_MANIFEST):
        plan.unpatch(path, _restore_lookups)
    for _, path in _external_manifests(root):
        # Once the user has edited a manifest, its `source` fields are theirs too.
        plan.unpatch(path, lambda edited, backup: edited)


def _external_manifests(root: Path) -> Iterator[tuple[paths.Layout, str]]:
    homes = (Path(files.find_file(root, "docs/isdlc/projects")), root / ".isdlc/projects")
    members = {name for home in homes if home.is_dir() for name in os.listdir(home)}
    for name in ["", *sorted(members)]:
        member = paths.Layout(str(root), name)
        for path in existing(root, member.manifest_folders, paths.EXTERNAL_MANIFEST):
            yield member, path


def existing(root: Path, folders: Iterable[str], name: str) -> Iterator[str]:
    """Yield the file of this name in each folder, unless it links outside the project."""
    for folder in folders:
        path = files.name_as_saved(root, f"{folder}/{name}")
        if (root / path).is_file() and files.is_inside(root / path, root):
            yield path


def _infer_source(member: paths.Layout, name: str, entry: dict[str, object]) -> str:
    if entry.get("sourcePhase") or str(entry.get("skill_id")).startswith("PROJ-"):
        return "discover"
    try:
        if name in skill_manifest.locked_names(member.root) or "skills.sh" in str(entry.get("url")):
            return "skills.sh"
        path = Path(member.root, skill_manifest.skill_path(member, name, entry))
        fields = frontmatter.split(files.read_text(path))[0]
    except IsdlcError:
        # The build that follows reports what is wrong with it.
        return "unknown"
    return "discover" if fields.get("owner") == "discover-orchestrator" else "unknown"


def _restore_lookups(data: bytes, original: bytes | None) -> bytes:
    try:
        now = jsonfile.parse_object(files.decode(data))
        before = jsonfile.parse_object(files.decode(original or b""))
    except IsdlcError:
        return data
    dropped = {key: before[key] for key in _LOOKUPS if key in before and key not in now}
    return jsonfile.update(data, now | dropped)
