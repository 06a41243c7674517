"""Other tools' rules, memory banks, damaged installs, and a toy framework and client."""

import io
import json
import sys
import time

import pytest

from isdlc_cache import rebuild_session_cache
from isdlc_cache.clients import table
from isdlc_cache.sources import frameworks
from isdlc_hooks import runner
from tests.support import hooks, toy_framework
from tests.support.machine import write
from tests.support.projects import markdown, sections
from tests.support.reading import Report


def test_always_on_rules_are_whole_scoped_ones_left_out_and_a_broken_one_is_named(machine, project):
    contents = {
        ".cursorrules": "SHARED-TEXT",
        ".github/copilot-instructions.md": "SHARED-TEXT",
        ".cursor/rules/always.mdc": markdown("ALWAYS-TEXT", globs="", alwaysApply="True"),
        ".cursor/rules/web/ts.mdc": markdown("SCOPED-TEXT", globs="*.ts, *.tsx"),
        ".cursor/rules/manual.mdc": markdown("MANUAL-TEXT", alwaysApply="false"),
        ".cursor/rules/broken.mdc": markdown("BROKEN-TEXT", alwaysApply="true", globs="[a"),
        ".github/instructions/all.instructions.md": markdown("EVERY-TEXT", applyTo="'**'"),
        ".github/instructions/py.instructions.md": markdown("PYTHON-TEXT", applyTo="**/*.py"),
        ".claude/agents/reviewer.md": markdown(name="reviewer", description="x"),
    }
    for path, content in contents.items():
        write(project / path, content)
    assert "broken.mdc: the frontmatter is not valid YAML" in machine.isdlc("init").stderr
    texts = [hooks.start(machine), hooks.start(machine, "compact")]
    for text in (*texts, hooks.delegate(machine, "reviewer", "Go.")):
        assert [text.count(f"{word}-TEXT") for word in ("SHARED", "ALWAYS", "EVERY")] == [1, 1, 1]
        assert text.count("-TEXT") == 3
        assert "ts.mdc" not in text


@pytest.mark.posix
def test_rules_that_are_the_clients_own_memory_are_not_sent(project):
    write(project / "CLAUDE.md", "SHARED-TEXT")
    (project / ".cursorrules").symlink_to("CLAUDE.md")
    report = Report(project)
    assert (report.sent, report.suggested) == ({}, {})


def test_a_memory_bank_combines_with_isdlc_and_keeps_its_changing_files(mini):
    names = ["projectBrief", "productContext", "systemPatterns", "techContext"]
    for name in (*names, "activeContext", "progress"):
        write(mini / f"memory-bank/{name}.md", f"{name}-text")
    found = sections(rebuild_session_cache(mini).path.read_text())
    assert len(found) == 8
    assert found["MEMORY_BANK"][0].count("-text") == 4
    assert all(f"{name}-text" in found["MEMORY_BANK"][0] for name in names)


@pytest.mark.parametrize(
    ("path", "content", "cause"),
    [
        (".claude/gsd-file-manifest.json", "{}", "GSD's own files are not in this project"),
        (".bmad-core/core-config.yaml", "a: [", "invalid YAML"),
        (".bmad-core/core-config.yaml", "devLoadAlwaysFiles:\xa0\n  - a.md", "no-break space"),
        (".bmad-core/agents/dev.md", "x", "core-config.yaml: it is missing"),
        (".specify/init-options.json", "{", "constitution.md: it is missing"),
        (".kiro/steering/a.md", markdown(inclusion="often"), "`inclusion: often` is not known"),
        (".kiro/steering/a.md", b"\xff\0", "UTF-8"),
    ],
)
def test_a_half_installed_framework_costs_only_itself(mini, path, content, cause):
    write(mini / path, content)
    result = rebuild_session_cache(mini)
    assert len(result.sections) == 7
    assert cause in " ".join(result.warnings)


def test_a_new_profile_reaches_a_new_client(project, monkeypatch):
    monkeypatch.setitem(table.CLIENTS, "toy", "tests.support.toy_client:Toy")
    monkeypatch.setitem(sys.modules, f"{frameworks.__name__}.toy", toy_framework)
    monkeypatch.setattr(frameworks, "MODULES", [*frameworks.MODULES, "toy"])
    for name in ("everyone", "builder", "loaded"):
        write(project / f"toy/{name}.txt", f"{name}-text")
    (project / ".isdlc").mkdir()

    def run(hook, **fields):
        given = json.dumps({"chat": "1", "folder": str(project), **fields}).encode()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(given)))
        return sections(runner.answer(["--client", "toy", hook], time.monotonic()))["TOY"]

    assert run("hello") == ["### File: toy/everyone.txt\neveryone-text"]
    (brief,) = run("helper", helper="builder")
    assert "builder-text" in brief
    assert "everyone-text" in brief
    assert "loaded-text" not in brief
