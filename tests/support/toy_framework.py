"""A whole framework. Everything in `toy/` is for everyone, but `toy/builder.txt` for one agent."""

from isdlc_cache.context.items import ALL, ALWAYS, Audience, Section
from isdlc_cache.sources.builder import Profile


def collect(builder):
    builder.agent("builder")
    for path in builder.sources.walk("toy", (".txt",)):
        audience = Audience(main=ALWAYS, agents=(ALL,))
        if path == "toy/builder.txt":
            audience = Audience(agents=("builder",))
        yield from builder.whole_files(Section("TOY"), audience, [path])


PROFILES = [Profile("Toy", "its text files are sent", lambda files: files.first("toy"), collect)]
