"""The instruction files that Claude Code loads by itself."""

import itertools
import json
import os
import posixpath
from collections.abc import Sequence

from isdlc_cache.base import jsonfile, paths
from isdlc_cache.clients import autoloading
from isdlc_cache.clients.base import Reading
from isdlc_cache.clients.claude import settings
from isdlc_cache.context.instruction_files import names_for, with_imports
from isdlc_cache.context.source_files import Sources

# Any of these at or above the start turns every AGENTS.md off.
_MEMORY_FILES = [name for name in names_for("claude") if name != "AGENTS.md"]
_PLUGIN = "agents-md@builtin"
_MODE = ("pluginConfigs", _PLUGIN, "options", "instructionFiles")
_BOTH = "claude-md-and-agents-md"


def describe(sources: Sources, folders: Sequence[str] = (), started_in: str = "") -> Reading:
    chain, below = autoloading.down_to(started_in), autoloading.below(started_in, folders)
    excluded, mode = _settings(sources)
    is_off_above = any(_has_memory(sources, one) for one in autoloading.above(sources.root))
    is_off = is_off_above or any(_has_memory(sources, folder) for folder in chain)

    def files_of(folder: str) -> list[str]:
        names = list(_MEMORY_FILES)
        if mode == _BOTH or not (mode or is_off or _has_memory(sources, folder)):
            names.append("AGENTS.md")
        return autoloading.without_copies(sources, autoloading.named(sources, [folder], names))

    def is_excluded(path: str) -> bool:
        return bool(excluded) and _matches(sources.full(path), excluded)

    def is_followed(path: str) -> bool:
        # It drops an import that lies outside the folder where it started.
        return path.startswith(posixpath.join(started_in, "")) and not is_excluded(path)

    def expanded(folders: list[str], rules: list[str]) -> list[str]:
        found = []
        for path in itertools.chain(*map(files_of, folders), rules):
            if not is_excluded(path):
                found += with_imports(sources, path, is_followed)
        return list(dict.fromkeys(found))

    always, scoped = autoloading.claude_rules(sources)
    chosen: dict[str, object] = {"claudeMdExcludes": excluded}
    if mode:
        chosen["pluginConfigs"] = {_PLUGIN: {"options": {"instructionFiles": mode}}}
    deciding = {"~/.claude/settings.json": json.dumps(chosen)}
    if is_off_above:
        deciding["../CLAUDE.md"] = "A parent folder's instructions."
    reading = Reading(expanded(chain, always), expanded(below, scoped), settings=deciding)
    return reading._replace(agents_without=("Explore", "Plan"), is_excluded=is_excluded)


def _has_memory(sources: Sources, folder: str) -> bool:
    places = [posixpath.join(folder, name) for name in _MEMORY_FILES]
    # The user's own file is no project's.
    personal = f"{paths.claude_folder()}/CLAUDE.md".replace(os.sep, "/")
    return any(sources.watch(place) for place in places if place != personal)


def _matches(path: str, patterns: list[str]) -> bool:
    # Few projects exclude anything, and every start would pay for this import.
    from wcmatch import glob

    flags = glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE | glob.EXTGLOB
    return bool(glob.globfilter([path, os.path.realpath(path)], patterns, flags=flags))


def _settings(sources: Sources) -> tuple[list[str], str]:
    """Return the patterns of `claudeMdExcludes`, and the user's choice about AGENTS.md, or ""."""
    for scope in settings.SCOPES:
        for path in paths.claude_settings_files(scope):
            sources.watch(path)
    excluded: list[str] = []
    mode = ""
    for file in settings.read(sources.root):
        excluded += jsonfile.strings(file.content.get("claudeMdExcludes"))
        if file.scope not in settings.PROJECT_SCOPES:
            mode = str(jsonfile.lookup(file.content, *_MODE) or mode)
    return excluded, "" if mode == "claude-md-or-agents-md" else mode
