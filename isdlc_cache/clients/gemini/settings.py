"""Where Gemini CLI keeps its settings, and which files they make it load by itself."""

import json
import os
import posixpath
from collections.abc import Sequence
from pathlib import Path

from isdlc_cache.clients.base import Reading
from isdlc_cache.clients.shared import autoloading
from isdlc_cache.context.memory_imports import with_imports
from isdlc_cache.context.sources import Sources
from isdlc_cache.errors import IsdlcError
from isdlc_cache.formats import jsoncomments, jsonfile
from isdlc_cache.system import git

PROJECT_FILE = ".gemini/settings.json"
# A folder's files come with a tool's result, which is cut at 64 KiB.
ON_TOUCH_BYTES = 60_000


def user_folder() -> Path:
    return Path(os.environ.get("GEMINI_CLI_HOME") or Path.home(), ".gemini")


def autoloaded_files(sources: Sources, folders: Sequence[str], started_in: str) -> Reading:
    added = []
    # Started in a subfolder, it does not find the project's settings.
    paths = [str(user_folder() / "settings.json"), posixpath.join(started_in, PROJECT_FILE)]
    for path in filter(sources.watch, paths):
        try:
            settings = jsoncomments.read_object(sources.full(path))
        except IsdlcError:
            # `doctor` reports a damaged file.
            continue
        if named := jsonfile.lookup(settings, "context", "fileName"):
            added = list(jsonfile.strings(named))
    chain, below = autoloading.split_folders(folders, started_in)
    if not git.top_of_checkout(sources.root):
        chain = chain[-1:]
    names = ["GEMINI.md", *added]

    def files_of(folders: list[str]) -> list[str]:
        found = []
        for path in autoloading.named(sources, folders, names):
            found += with_imports(sources, path, trips_on_bom=True)
        return found

    on_touch, cut = [], []
    for folder in below:
        found = files_of([folder])
        if sum(map(sources.size, found)) > ON_TOUCH_BYTES:
            cut += found
        else:
            on_touch += found
    deciding = {paths[-1]: json.dumps({"context": {"fileName": names}})} if added else {}
    return Reading(files_of(chain), on_touch, cut, settings=deciding)
