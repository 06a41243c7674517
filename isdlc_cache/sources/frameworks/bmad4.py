"""BMAD 4: the files that its persona commands are told to load before they begin."""

from collections.abc import Iterator

from isdlc_cache.base import frontmatter
from isdlc_cache.base.errors import IsdlcError, Problem, pasting_remedy
from isdlc_cache.context import references
from isdlc_cache.context.items import Audience, Item, Section
from isdlc_cache.context.source_files import Sources
from isdlc_cache.sources import required_files
from isdlc_cache.sources.builder import CatalogBuilder, Folders

TITLE = "BMAD 4"
NOTE = "each persona gets core-config.yaml, and the developer its devLoadAlwaysFiles"
FOLDERS = Folders(always=(".bmad-*/", ".ai/"))

_CONFIG = ".bmad-core/core-config.yaml"
_SECTION = Section("BMAD_CONTEXT")


def detect(sources: Sources) -> str:
    return sources.first(_CONFIG, ".bmad-core")


def collect(builder: CatalogBuilder) -> Iterator[Item]:
    builder.rules.withheld.extend(["docs/stories", "docs/qa", ".ai/debug-log.md"])
    if not builder.sources.watch(_CONFIG):
        builder.sources.warn(Problem(_CONFIG, "it is missing", "Run BMAD's installer again."))
        return
    builder.sources.own(_CONFIG)
    personas = [name for name in builder.commands if ":agents:" in f":{name}"]
    developers = tuple(name for name in personas if name.endswith(":dev"))
    yield from builder.whole_files(_SECTION, Audience(commands=tuple(personas)), [_CONFIG])
    yield from builder.whole_files(_SECTION, Audience(commands=developers), _always_loaded(builder))


def _always_loaded(builder: CatalogBuilder) -> Iterator[str]:
    sources = builder.sources
    for written in sources.facts(_CONFIG, "bmad", _listed_files) or ():
        path = references.places(written, sources.root, references.NO_RULES)[0]
        if not sources.watch(path):
            # BMAD's architect writes these files late, so a missing one is only a remark.
            cause = f"it names {written}, which does not exist"
            builder.remark(
                required_files.MISSING, Problem(_CONFIG, cause, "Write it, or take it out.")
            )
        else:
            yield path


def _listed_files(text: str) -> list[str]:
    config = frontmatter.parse_yaml(text, _CONFIG)
    if not isinstance(config, dict):
        raise IsdlcError("it is not a map of settings", remedy=pasting_remedy(text, "Correct it."))
    return frontmatter.list_of(config, "devLoadAlwaysFiles")
