"""Past each stated limit comes a clear refusal, under a cap on memory and processor time."""

import os

import pytest

from tests.support.machine import write
from tests.support.projects import CONSTITUTION, markdown

PIPELINE = ".isdlc/pipelines/p.yaml"
REBUILD = ("cache", "rebuild")


def extra(project, *names):
    write(project / ".isdlc/isdlc.toml", f"[[cache.extra]]\nname = 'x'\nfiles = {list(names)}")


def copies(folder, count, content="x"):
    first = write(folder / "0.md", content)
    for number in range(1, count):
        os.link(first, folder / f"{number}.md")


def much_text(project):
    copies(project / "big", 17, "x" * 2_000_000)
    extra(project, "big")


def big_skill(project):
    copies(project / "s", 1_001)
    write(project / "s/SKILL.md", markdown(name="s", description="x"))


def big_prompt(project):
    copies(project / "big", 300, "x" * 2_000_000)
    write(project / PIPELINE, "- {stage: s, prompt: Read, cache: {file_dependencies: 'big/?.md'}}")


BOMB = "a: &a [x, x]\n" + "".join(
    f"{chr(98 + n)}: &{chr(98 + n)} [{f'*{chr(97 + n)}, ' * 9}]\n" for n in range(20)
)
CASES = {
    "over the limit of 2,000,000": (lambda p: os.truncate(p / CONSTITUTION, 10**10), REBUILD, 0),
    "nested over 100 deep. Flatten it": (
        lambda p: write(p / ".isdlc/config/workflows.json", "[" * 1_000_000),
        REBUILD,
        0,
    ),
    "folders nested over 100": (
        lambda p: write(p / ".claude/skills" / ("d/" * 120) / "SKILL.md", ""),
        REBUILD,
        0,
    ),
    "over 32,000,000 characters": (much_text, REBUILD, 1),
    "over 1,000 files": (big_skill, ("skill", "add", "s"), 1),
    "over the limit of 2,000.": (lambda p: None, ("session", "start", "x" * 100_000), 1),
    "over 20,000 values": (lambda p: write(p / PIPELINE, BOMB), ("run", "p"), 1),
    "over 4,000,000 characters": (big_prompt, ("run", "p"), 1),
    "larger than stages.max_bytes": (
        lambda p: write(p / ".isdlc/isdlc.toml", "[stages]\nmax_bytes = 1000"),
        ("stage", "run", "s", "--dep", CONSTITUTION, "--", "head", "-c", "600000000", "/dev/zero"),
        0,
    ),
}


@pytest.mark.parametrize("cause", CASES)
def test_each_limit(machine, mini, cause):
    prepare, command, status = CASES[cause]
    prepare(mini)
    machine.wrapper = ["sh", "-c", 'ulimit -v 400000; ulimit -t 20; exec "$@" >/dev/null', "sh"]
    assert cause in machine.isdlc(*command, status=status).stderr


def test_too_many_source_files(machine, mini):
    copies(mini / ".isdlc/personas", 101)
    # Reading as many as the real limit would take ten seconds.
    prelude = "from isdlc_cache.context import source_files; source_files.MAX_SOURCES = 100"
    assert "over 100 source files" in machine.isdlc(*REBUILD, prelude=prelude, status=1).stderr
