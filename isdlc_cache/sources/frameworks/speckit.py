"""spec-kit: its constitution, for its commands and the project's agents."""

import re
from collections.abc import Iterator

from isdlc_cache.base.errors import Problem
from isdlc_cache.context.items import ALL, Audience, Item
from isdlc_cache.context.source_files import Sources
from isdlc_cache.sources.builder import CatalogBuilder, Folders
from isdlc_cache.sources.frameworks import own

TITLE = "spec-kit"
NOTE = "its commands get your constitution"
FOLDERS = Folders(always=(".specify/",), if_marked={".specify": "/specs/[0-9]*/"})

_FOLDER = ".specify/memory"
# Comments keep their examples, and record renamed placeholders, in a finished constitution.
_COMMENT = re.compile(r"(?s)<!--.{0,5000}?-->")
_PLACEHOLDER = re.compile(r"\[PRINCIPLE_1_(?:NAME|DESCRIPTION)\]")


def detect(sources: Sources) -> str:
    return sources.first(".specify/init-options.json", _FOLDER)


def collect(builder: CatalogBuilder) -> Iterator[Item]:
    builder.rules.withheld.extend(["specs", ".specify/feature.json"])
    builder.leave_to_framework("/speckit")
    path = builder.sources.locate([_FOLDER], "constitution.md")
    if not path:
        problem = Problem(
            f"{_FOLDER}/constitution.md", "it is missing", "Run /speckit-constitution."
        )
        builder.remark("sources", problem)
        return
    commands = tuple(name for name in builder.commands if name.startswith("speckit"))
    for item in own.constitution(builder, path, Audience(commands=commands, agents=(ALL,))):
        if _PLACEHOLDER.search(_COMMENT.sub("", item.body)):
            cause = "it is still the placeholder, so it is not sent"
            remedy = "Write it with /speckit-constitution, then run `isdlc update`."
            builder.remark("sources", Problem(path, cause, remedy))
        else:
            yield item._replace(label="spec-kit's constitution")
