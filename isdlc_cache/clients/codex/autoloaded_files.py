"""The instruction files that Codex loads by itself."""

import json
import os
import posixpath
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any

from isdlc_cache.clients.base import Reading
from isdlc_cache.clients.shared import autoloading
from isdlc_cache.context.memory_imports import loadable
from isdlc_cache.context.sources import Sources
from isdlc_cache.errors import IsdlcError
from isdlc_cache.formats import jsonfile
from isdlc_cache.system import files, git

# Codex loads no more of all the files together, unless its settings say so.
DEFAULT_BYTES = 32_768
_CONFIG = ".codex/config.toml"


def describe(sources: Sources, started_in: str) -> Reading:
    """Codex loads one file from each folder, from the top of the checkout down to the start."""
    config = settings(sources)
    room = config.get("project_doc_max_bytes", DEFAULT_BYTES)
    room = room if isinstance(room, int) else 0
    fallbacks = list(jsonfile.strings(config.get("project_doc_fallback_filenames")))
    deciding = f"project_doc_max_bytes = {room}\n"
    deciding += f"project_doc_fallback_filenames = {json.dumps(fallbacks)}\n"
    names = ["AGENTS.override.md", "AGENTS.md", *fallbacks]
    top = git.top_of_checkout(sources.root)
    above = [
        one.as_posix() for one in Path(sources.root).parents if top and one.is_relative_to(top)
    ]
    chain, _ = autoloading.split_folders((), started_in)
    loaded: list[str] = []
    cut: list[str] = []
    for folder in [*reversed(above), *(chain if top else chain[-1:])]:
        path = sources.first(*(posixpath.join(folder, name) for name in names))
        room -= sources.size(path)
        if folder in chain:
            (loaded if room >= 0 else cut).extend(loadable(sources, [path]))
    return Reading(loaded, cut=cut, settings={_CONFIG: deciding})


def settings(sources: Sources) -> dict[str, Any]:
    """Return the user's settings, with the project's over them."""
    user_folder = os.environ.get("CODEX_HOME") or os.path.expanduser("~/.codex")
    found: dict[str, Any] = {}
    for path in (os.path.join(user_folder, "config.toml"), _CONFIG):
        # Codex does not start with a damaged file, and `doctor` reports it.
        with suppress(IsdlcError, ValueError, RecursionError):
            found |= (
                tomllib.loads(files.read_text(sources.full(path))) if sources.watch(path) else {}
            )
    return found
