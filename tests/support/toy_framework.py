"""A whole framework. Everything in `toy/` is for everyone, but `toy/builder.txt` for one agent."""

from isdlc_cache.context.items import ALL, ALWAYS, Audience, Section
from isdlc_cache.sources.builder import Folders

TITLE = "Toy"
NOTE = "its text files are sent"
FOLDERS = Folders(always=("/toy/",))


def detect(sources):
    return sources.first("toy")


def collect(builder):
    builder.agent("builder")
    for path in builder.sources.walk("toy", (".txt",)):
        audience = Audience(main=ALWAYS, agents=(ALL,))
        if path == "toy/builder.txt":
            audience = Audience(agents=("builder",))
        yield from builder.whole_files(Section("TOY"), audience, [path])
