"""`isdlc discover save`."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from isdlc_cache.diagnose.drivers import tool_use
from isdlc_cache.sources import project_skills
from tests.support.machine import snapshot, write
from tests.support.projects import CACHE, EXTERNAL_MANIFEST, external, markdown

STACK = ".claude/skills/external/project-stack.md"
NOTES = '## Flow\n\nIt\'s `a.py`, then "$HOME" | $(b) > c; {d,e}\n# Traps\n```sh\nrm -r out\n```'


def save(machine, name, text, **options):
    return machine.isdlc("discover", "save", name, stdin=text, **options)


def test_the_command_that_the_model_is_taught_needs_no_approval(machine, installed, fake_api):
    def respond(request):
        if request.blocks("tool_result"):
            return "done"
        taught = re.search(r"(?s)```sh\n([^\n]* discover save .*?)\n```", request.text)[1]
        command = taught.replace("NAME", "flow").replace("Your Markdown.", NOTES)
        return [tool_use("Bash", command=command)]

    fake_api.respond = respond
    machine.claude("/discover", "--permission-mode", "default")
    assert NOTES in machine.isdlc("cache", "brief", "system-designer").stdout


def test_a_save_replaces_only_the_last_one_and_survives_a_scan(machine, mini):
    save(machine, "project-stack", "First notes.")
    write(mini / STACK, (mini / STACK).read_text() + "\nMy own words.\n")
    save(machine, "project-stack", "Second notes.")
    write(mini / "a.py", "")
    machine.isdlc("discover")
    cache = (mini / CACHE).read_text()
    assert "First notes." not in cache
    assert cache.index("Python") < cache.index("Second notes.") < cache.index("My own words.")


def test_notes_that_the_user_edited_are_kept_as_they_were_saved(machine, mini):
    save(machine, "project-stack", "First notes.")
    edited = (mini / STACK).read_text().replace("First", "Corrected")
    write(mini / STACK, edited.replace("\n", "\r\n").encode("utf-8-sig"))
    save(machine, "project-stack", "Second notes.")
    save(machine, "project-stack", "Third notes.")
    saved = (mini / STACK).read_bytes()
    assert b"Corrected notes.\r\n" in saved
    assert b"Second" not in saved
    assert b"Third notes.\r\n" in saved


def test_a_new_skill_is_bound_to_all_and_takes_only_the_description_from_a_header(machine, mini):
    text = markdown("Words.", description="The domain", hooks="x")
    machine.isdlc("discover", "save", "glossary", f"--text={text}")
    skill = machine.report("skill", "list")["skills"][-1]
    assert skill["source"] == "discover"
    assert skill["agents"] == ["all"]
    assert skill["description"] == "The domain"
    assert "hooks" not in (mini / skill["path"]).read_text()


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("../../settings", "x", "cannot name a skill"),
        ("house", "x", "not discovery's own"),
        ("linked", "x", "not a Markdown file in a skills folder"),
        ("notes", " \n", "no text"),
        pytest.param("notes", "x" * 200_001, "over 200,000 bytes", id="too long"),
    ],
)
def test_bad_input_changes_nothing(machine, mini, name, text, cause):
    listed = [external("house"), external("linked", source="discover")]
    write(mini / EXTERNAL_MANIFEST, {"skills": listed})
    (mini / ".claude/skills/external/linked.md").symlink_to(write(mini / "CLAUDE.md", "Mine."))
    before = snapshot(mini)
    assert cause in save(machine, name, text, status=1).stderr
    assert {k: v for k, v in snapshot(mini).items() if "/local/" not in k} == before


PIECES = st.sampled_from(
    ["\n", "text", "<!-- /isdlc:notes -->", project_skills.SCAN.wrap("x"), "<!--"]
)


@given(st.lists(PIECES).map("".join))
def test_no_text_can_break_out_of_its_block(text):
    content = f"Before.\n{project_skills.NOTES.wrap(text)}\nAfter."
    replaced = project_skills.NOTES.replace(content, "New.")
    assert replaced == f"Before.\n{project_skills.NOTES.wrap('New.')}\nAfter."
    assert project_skills.SCAN.find(content) is None
