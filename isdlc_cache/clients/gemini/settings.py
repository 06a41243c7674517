"""Where Gemini CLI keeps its settings, and which files they make it load by itself."""

import os
from pathlib import Path

from isdlc_cache.clients.base import Reading
from isdlc_cache.clients.shared.memory_imports import with_imports
from isdlc_cache.context.sources import Sources
from isdlc_cache.errors import IsdlcError
from isdlc_cache.formats import jsoncomments, jsonfile

PROJECT_FILE = ".gemini/settings.json"


def user_folder() -> Path:
    return Path(os.environ.get("GEMINI_CLI_HOME") or Path.home(), ".gemini")


def autoloaded_files(sources: Sources) -> Reading:
    added = []
    for path in filter(sources.watch, [str(user_folder() / "settings.json"), PROJECT_FILE]):
        try:
            settings = jsoncomments.read_object(sources.full(path))
        except IsdlcError:
            # `doctor` reports a damaged file.
            continue
        if named := jsonfile.lookup(settings, "context", "fileName"):
            added = list(jsonfile.strings(named))
    loaded = list(filter(sources.watch, ["GEMINI.md", *added]))
    return Reading(with_imports(sources, loaded))
