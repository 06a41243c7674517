"""The files that Gemini CLI loads by itself."""

from isdlc_cache.clients.base import Reading
from isdlc_cache.clients.claude.autoloaded_files import with_imports
from isdlc_cache.clients.gemini import home
from isdlc_cache.context.sources import Sources
from isdlc_cache.errors import IsdlcError
from isdlc_cache.formats import jsoncomments, jsonfile


def describe(sources: Sources) -> Reading:
    added = []
    for path in filter(sources.watch, [str(home.folder() / "settings.json"), home.SETTINGS]):
        try:
            settings = jsoncomments.read_object(sources.full(path))
        except IsdlcError:
            # `doctor` names it.
            continue
        if named := jsonfile.lookup(settings, "context", "fileName"):
            added = list(jsonfile.strings(named))
    return Reading(with_imports(sources, list(filter(sources.watch, ["GEMINI.md", *added]))))
