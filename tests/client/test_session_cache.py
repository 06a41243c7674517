"""The cache, as the real client's request shows it."""

import json
import os
import re
import shutil

import pytest

from tests.support import hooks, projects
from tests.support.machine import write
from tests.support.projects import CACHE, CONSTITUTION, SETTINGS, leaves, sections

CONFIGS = {
    "WORKFLOW_CONFIG": "workflows.json",
    "ITERATION_REQUIREMENTS": "iteration-requirements.json",
    "ARTIFACT_PATHS": "artifact-paths.json",
}

pytestmark = pytest.mark.usefixtures("fake_api")


def first_request(machine, *arguments, **options):
    return machine.claude("hi", *arguments, **options)[0].text


@pytest.mark.parametrize("name", projects.REAL)
def test_the_first_request_holds_everything(machine, project, name):
    projects.unpack(name, project)
    machine.isdlc("init")
    # April is the largest, so the real client proves that one.
    text = first_request(machine) if name == "april" else hooks.start(machine)

    assert "<persisted-output>" not in text
    assert "Left out" not in text
    assert len((project / CACHE).read_text()) <= 128_000
    personas = [*project.glob(".claude/agents/persona-*.md"), *project.glob(".isdlc/personas/*.md")]
    topics = list(project.glob(".claude/skills/analysis-topics/*/*.md"))
    assert (len(personas) >= 3, len(topics)) == (True, 6)
    for path in (project / CONSTITUTION, *personas, *topics):
        assert [line for line in path.read_text().splitlines() if line.strip() not in text] == []
    found = sections(text)
    for section, file in CONFIGS.items():
        expected = projects.config(project, file)
        assert leaves([json.loads(piece) for piece in found[section]]) == leaves(expected)
    index = "\n".join(found["SKILL_INDEX"])
    skills = project / ".claude/skills"
    folders = {p.parent.relative_to(skills).as_posix() for p in skills.glob("*/**/SKILL.md")}
    unlisted = {folder for folder in folders if f"| {folder} |" not in index}
    assert unlisted <= {"start", "external/excalidraw-diagram"}
    assert len(folders) > (3 if name == "starter" else 200)


def test_each_change_is_right_in_the_next_start(machine, installed):
    constitution, persona = installed / CONSTITUTION, installed / ".claude/agents/persona-new.md"
    before = constitution.stat()
    write(constitution, constitution.read_text().replace("Test first", "Test fresh"))
    os.utime(constitution, ns=(before.st_atime_ns, before.st_mtime_ns))
    write(persona, "A newcomer's view.")
    text = first_request(machine)
    assert "Test fresh" in text
    assert "Test first" not in text
    assert "A newcomer's view." in text

    persona.unlink()
    write(installed / CACHE, (installed / CACHE).read_text()[:200])
    text = hooks.start(machine)
    assert "newcomer" not in text
    assert len(sections(text)) == len(sections((installed / CACHE).read_text())) == 7


@pytest.mark.parametrize(
    ("name", "growth", "fits"),
    [
        ("starter", 20_000, True),
        ("february", 20_000, True),
        ("april", 9_000, True),
        ("april", 20_000, False),
    ],
)
def test_a_grown_source_arrives_whole_in_the_next_start(machine, project, name, growth, fits):
    projects.unpack(name, project)
    machine.isdlc("init")
    added = [f"Rule {n:03d}: ".ljust(99, "x") for n in range(growth // 100)]
    write(project / CONSTITUTION, "\n".join([(project / CONSTITUTION).read_text(), *added]))
    text = first_request(machine) if (name, fits) == ("april", True) else hooks.start(machine)
    assert [line for line in added if line not in text] == []
    assert ("Left out for size" not in text) == fits


def test_three_resumes_leave_one_copy_and_an_edit_replaces_its_part(machine, installed):
    first_request(machine)
    for _ in range(3):
        text = first_request(machine, "--continue")
    assert text.count("Test first.") == 1

    original = (installed / CONSTITUTION).read_text()
    write(installed / CONSTITUTION, "A new rule.")
    text = first_request(machine, "--continue")
    assert re.search(r"(?s)this replaces all earlier text of part 1.*A new rule\.", text)

    write(installed / CONSTITUTION, original)
    text = first_request(machine, "--continue")
    assert text.rindex("Test first.") > text.rindex("A new rule.")


@pytest.mark.parametrize("resend", [False, True])
def test_compaction_restores_the_guide_or_every_part(machine, installed, resend):
    machine.isdlc("config", "set", "cache.after_compact", str(resend))
    text = machine.converse("hi", "/compact", "next")[-1].text
    assert text.count("# isdlc guide") == 1
    assert ("Test first." in text) == resend


def test_lean_delivery_sends_the_guide_and_constitution(machine, installed):
    machine.isdlc("config", "set", "cache.delivery", "lean")
    text = hooks.start(machine)
    assert set(sections(text)) == {"CONSTITUTION"}
    assert "cache show SECTION" in text


@pytest.mark.parametrize("runtime", ["sh", "node"])
def test_a_path_full_of_shell_syntax_stays_a_path(machine, project, runtime):
    machine.use_tool("node")
    folder = projects.miniature(project / "it's $(echo x) `y` & z")
    machine.isdlc("init", folder, "--hook-runtime", runtime)
    assert len(sections(first_request(machine, cwd=folder))) == 7


def test_registered_in_two_files_it_is_delivered_once(machine, installed):
    shutil.copy(installed / SETTINGS, installed / ".claude/settings.local.json")
    assert first_request(machine).count("Test first.") == 1


def test_local_scope_delivers_without_touching_shared_settings(machine, project):
    projects.miniature(project)
    machine.isdlc("init", "--scope", "local")
    assert not (project / SETTINGS).exists()
    assert "Test first." in first_request(machine)
