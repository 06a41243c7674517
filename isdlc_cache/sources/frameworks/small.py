"""The frameworks that have a few static files or none: spec-kit, BMAD, OpenSpec, a memory bank."""

import re
from collections.abc import Iterator

from isdlc_cache.base import config, frontmatter
from isdlc_cache.base.errors import IsdlcError, Problem, pasting_remedy
from isdlc_cache.context import references
from isdlc_cache.context.items import ALL, ALWAYS, Audience, Item, Section, new_item
from isdlc_cache.sources.builder import CatalogBuilder, Profile

_BMAD_CONFIG = ".bmad-core/core-config.yaml"
_MEMORY_FILES = ("projectbrief.md", "productContext.md", "systemPatterns.md", "techContext.md")
_LOADS_ITSELF = "it already loads what it needs, so nothing of its own is sent"


def _spec_kit(builder: CatalogBuilder) -> Iterator[Item]:
    path = builder.sources.locate([".specify/memory"], "constitution.md")
    text = path and builder.document(builder.sources.own(path))
    # Comments keep their examples, and record renamed placeholders, in a finished constitution.
    uncommented = re.sub(r"(?s)<!--.{0,5000}?-->", "", text or "")
    if not path or re.search(r"\[PRINCIPLE_1_(?:NAME|DESCRIPTION)\]", uncommented):
        cause = "it is missing or still the placeholder, so it is not sent"
        remedy = "Write it with /speckit-constitution, then run `isdlc update`."
        builder.remark(Problem(".specify/memory/constitution.md", cause, remedy))
    elif text:
        section = Section(config.CONSTITUTION)
        audience = Audience(commands=builder.commands_like("speckit"), agents=(ALL,))
        yield new_item(section, audience, "spec-kit's constitution", text, path=path, is_whole=True)


def _bmad_4(builder: CatalogBuilder) -> Iterator[Item]:
    sources, section = builder.sources, Section("BMAD_CONTEXT")
    if not sources.watch(sources.own(_BMAD_CONFIG)):
        sources.warn(Problem(_BMAD_CONFIG, "it is missing", "Run BMAD's installer again."))
        return
    personas = builder.commands_like("(.*:)?agents:")
    developers = builder.commands_like("(.*:)?agents:dev$")
    yield from builder.whole_files(section, Audience(commands=personas), [_BMAD_CONFIG])
    for written in sources.facts(_BMAD_CONFIG, "bmad", _always_loaded) or ():
        path = references.places(written, sources.root, references.NO_RULES)[0]
        if sources.watch(path):
            yield from builder.whole_files(section, Audience(commands=developers), [path])
        else:
            # BMAD's architect writes these files late, so only `doctor` names a missing one.
            cause = f"it names {written}, which does not exist"
            builder.remark(Problem(_BMAD_CONFIG, cause, "Write it, or take it out."), "mentions")


def _always_loaded(text: str) -> list[str]:
    settings = frontmatter.parse_yaml(text, _BMAD_CONFIG)
    if not isinstance(settings, dict):
        raise IsdlcError("it is not a map of settings", remedy=pasting_remedy(text, "Correct it."))
    return frontmatter.list_of(settings, "devLoadAlwaysFiles")


def _memory_bank(builder: CatalogBuilder) -> Iterator[Item]:
    section, everyone = Section("MEMORY_BANK"), Audience(main=ALWAYS, agents=(ALL,))
    for name in _MEMORY_FILES:
        if path := builder.sources.locate(["memory-bank"], name):
            yield from builder.whole_files(section, everyone, [builder.sources.own(path)])


PROFILES = [
    Profile(
        "spec-kit",
        "its commands get your constitution",
        lambda sources: sources.first(".specify/init-options.json", ".specify/memory"),
        _spec_kit,
        withheld=("specs", ".specify/feature.json"),
        not_scanned=("/speckit",),
    ),
    Profile(
        "BMAD 4",
        "each persona gets core-config.yaml, and the developer its devLoadAlwaysFiles",
        lambda sources: sources.first(_BMAD_CONFIG, ".bmad-core"),
        _bmad_4,
        withheld=("docs/stories", "docs/qa", ".ai/debug-log.md"),
    ),
    Profile(
        "BMAD 6",
        _LOADS_ITSELF,
        lambda sources: sources.first("_bmad/_config/manifest.yaml"),
        withheld=("_bmad", "_bmad-output"),
        not_scanned=("/bmad-",),
    ),
    Profile(
        "OpenSpec",
        _LOADS_ITSELF,
        lambda sources: sources.first("openspec/config.yaml", "openspec/changes"),
        withheld=("openspec",),
        not_scanned=("/openspec-", "/opsx:"),
    ),
    Profile(
        "a memory bank",
        "its four static files go to everyone",
        lambda sources: sources.locate(["memory-bank"], _MEMORY_FILES[0]) or "",
        _memory_bank,
        withheld=("memory-bank/activeContext.md", "memory-bank/progress.md"),
    ),
]
