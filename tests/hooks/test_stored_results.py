"""A stored result may make a hook's answer quicker, and never different."""

import json
import os
import random
import re
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from isdlc_cache.base.files import Lock
from isdlc_cache.base.paths import Layout
from isdlc_cache.clients import events, table
from isdlc_cache.context import generated
from isdlc_cache.sources import build
from isdlc_hooks import agent, command, start
from isdlc_hooks.hook import Hook
from tests.support.machine import write
from tests.support.projects import markdown

pytestmark = [pytest.mark.posix, pytest.mark.quick]

# For a longer search: PYTEST_SEEDS=100
SEEDS = range(int(os.environ.get("PYTEST_SEEDS", "2")))
DOCUMENTS = (
    *("docs/a.md", "docs/b.md", "docs/[id].md", "docs/i.md", "docs/sub/c.md", "notes.txt"),
    *("CONSTITUTION.md", "memory-bank/projectbrief.md", ".cursor/rules/style.mdc"),
    *("session-context/CLAUDE-soul-purpose.md", "session-context/CLAUDE-activeContext.md"),
    *("AGENTS.md", "lib/AGENTS.md", "lib/deep/AGENTS.md"),
)
DEFINITIONS = (".claude/agents/rev.md", ".claude/commands/ship.md", "CLAUDE.md")
ORDERS = (
    "Read `docs/a.md` first.",
    "Read docs/sub/c.md.",
    "@docs/b.md",
    "@notes.txt",
    "@docs/*.md",
)
PATTERNS = (
    "docs",
    "docs/a.md",
    "docs/*.md",
    "docs/**/*.md",
    "docs/[id].md",
    "docs/sub",
    "notes.txt",
)
IGNORE_FILES = {
    "root": ".gitignore",
    "folder": "docs/.gitignore",
    "repository": ".git/info/exclude",
    "user": "../home/.config/git/ignore",
}
EVENTS = (
    (start, events.Start()),
    (command, events.CommandStart("ship")),
    (agent, events.AgentCall("rev", "Review it.\n@docs/a.md")),
)


class Changes:
    """Each method makes one random change to a project or its user's home."""

    def __init__(self, machine, seed):
        self.machine, self.root, self.random = machine, machine.project, random.Random(seed)
        self.unused = set(IGNORE_FILES)

    def some(self, choices):
        return self.random.sample(choices, self.random.randint(0, 2))

    def emptied(self):
        path = self.root / self.random.choice(DOCUMENTS)
        path.unlink(missing_ok=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def text(self):
        return f"- [ ] Rule {self.random.randrange(10_000):04} of this project.\n"

    def content(self):
        # In place and with its old time, so that neither its size nor its folder tells.
        path = self.root / self.random.choice(DOCUMENTS)
        if path.is_file():
            before = path.stat()
            write(path, self.text())
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    def size(self):
        path = self.root / self.random.choice(DOCUMENTS[:6])
        path = path if path.is_file() else self.emptied()
        write(path, self.text() * self.random.choice([1, 3_500]))

    def creation(self):
        write(self.emptied(), self.text())

    def deletion(self):
        self.emptied()

    def link(self):
        targets = (self.machine.home / "outside.md", self.root / ".env", self.root / "shared.md")
        self.emptied().symlink_to(write(self.random.choice(targets), self.text()))

    def folder_link(self):
        folder = self.root / "docs/sub"
        if folder.is_symlink():
            folder.unlink()
        else:
            shutil.rmtree(folder)
        target = self.random.choice([self.machine.home, self.root]) / "elsewhere"
        folder.symlink_to(write(target / "c.md", self.text()).parent)

    def definition(self, path=None):
        ignorable = [f"@docs/ignorable/{name}.md" for name in IGNORE_FILES]
        text = "\n\n".join(["Work.", *self.some(ORDERS), ORDERS[0], *ignorable])
        path = path or self.random.choice(DEFINITIONS)
        write(self.root / path, markdown(text, name="rev", description="x"))

    def ignore_file(self):
        # Each has a required file of its own, so that no other hides its effect.
        name = self.random.choice(sorted(self.unused))
        self.unused.remove(name)
        patterns = [f"{name}.md", *self.some(["a.md", "AGENTS.md", "sub/", "*.txt", "shared.md"])]
        write(self.root / IGNORE_FILES[name], "\n".join(patterns))

    def tracking(self):
        verb = self.random.choice([["add", "-f"], ["rm", "-f", "--cached"]])
        self.machine.git(*verb, self.random.choice(DOCUMENTS[:2]), status=None)

    def denial(self):
        names = ("settings.json", "settings.local.json")
        path = self.random.choice([self.root, self.machine.home]) / ".claude"
        covered = self.some(
            ["docs/a.md", "docs/sub/**", "AGENTS.md", "session-context/**", "CONSTITUTION.md"]
        )
        rules = [f"Read({name})" for name in covered]
        write(path / self.random.choice(names), {"permissions": {"deny": rules}})

    def setting(self):
        budget = self.random.choice([2_000, 128_000])
        lines = ["[cache]", f"budget = {budget}", f"brief_budget = {budget}"]
        for heading in ('[[cache.extra]]\nname = "MORE"', "[[cache.drop]]"):
            if patterns := self.some(PATTERNS):
                lines += [heading, f"files = {json.dumps(patterns)}", 'agents = ["rev"]']
        paths = (self.root / ".isdlc/isdlc.toml", self.machine.home / ".config/isdlc/isdlc.toml")
        write(self.random.choice(paths), "\n".join(lines))


KINDS = ("content", "size", "creation", "deletion", "link", "folder_link", "definition")
KINDS += ("ignore_file", "ignore_file", "tracking", "denial", "setting")


def answers(project):
    """Return what each hook says to a new conversation, and the files that the start generates."""
    client, replies = table.find("claude"), []
    for module, event in EVENTS:
        session = events.Session(os.urandom(8).hex(), str(project), str(project))
        hook = Hook(client, session, None, time.monotonic() + 60)
        replies += repr(module.handle(hook, event)).split("\\n")
    for path in generated.existing(str(project)):
        replies += [path, generated.stored(str(project), path)]
    return [re.sub(r"Generated \S+|, id \w{8}", "", line) for line in replies]


def forget_results(machine):
    shutil.rmtree(machine.project / ".isdlc/local")
    shutil.rmtree(machine.home / ".local/state/isdlc/goals", ignore_errors=True)


@pytest.mark.parametrize("seed", SEEDS)
def test_after_any_change_the_hooks_answer_as_a_build_from_nothing_does(machine, project, seed):
    changes = Changes(machine, seed)
    machine.git("init")
    write(project / ".isdlc/receipt.json", {"clients": ["claude", "gemini"]})
    for name in (*DOCUMENTS, *(f"docs/ignorable/{name}.md" for name in IGNORE_FILES)):
        write(project / name, changes.text())
    for name in DEFINITIONS:
        changes.definition(name)
    seen = {tuple(answers(project))}
    for kind in changes.random.sample(KINDS, len(KINDS)):
        getattr(changes, kind)()
        stored = answers(project)
        forget_results(machine)
        assert stored == answers(project), f"after a change of {kind}"
        seen.add(tuple(stored))
    assert len(seen) > 5


@pytest.mark.parametrize(
    ("before", "path", "after", "is_sent"),
    [
        ("The one rule.\n", ".git/info/exclude", "a.md", False),
        ("A long line.\n" * 10_000, "docs/a.md", "The one rule.\n", True),
    ],
    ids=["excluded", "shrunk"],
)
def test_a_required_file_is_judged_again(machine, project, before, path, after, is_sent):
    machine.git("init")
    write(project / ".isdlc/isdlc.toml", "")
    write(project / DEFINITIONS[1], ORDERS[0])
    write(project / "docs/a.md", before)
    assert ("The one rule." in answers(project)) != is_sent
    write(project / path, after)
    assert ("The one rule." in answers(project)) == is_sent


def test_rebuilds_that_wait_for_one_another_read_the_sources_once(mini, monkeypatch):
    compile_index, builds = build.compile_index, []
    monkeypatch.setattr(build, "compile_index", lambda at: builds.append(at) or compile_index(at))
    with ThreadPoolExecutor() as pool:
        with Lock(mini / ".isdlc/local/build.lock"):
            waiting = [pool.submit(build.rebuild, Layout(str(mini))) for _ in range(3)]
            time.sleep(0.3)
        assert len({one.result().content_hash for one in waiting}) == 1
    assert len(builds) == 1
