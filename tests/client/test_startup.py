"""The startup context and the goal, in each way that a conversation of Claude Code's can begin."""

import os
import re

import pytest

from tests.support import projects
from tests.support.machine import snapshot, write
from tests.support.projects import CACHE, CONSTITUTION, markdown, sections
from tests.support.scripts import is_for_summary

GOAL = 'Export "CSV" $(now) 🎉\n---\nfor everyone'
AWKWARD = "it's $(echo x) `y` & z"

pytestmark = pytest.mark.usefixtures("fake_api")


def first_request(machine, *arguments, **options):
    return machine.claude("hi", *arguments, **options)[0].text


def test_a_resume_repeats_nothing_and_hears_of_each_change(machine, installed):
    machine.isdlc("session", "start", GOAL)
    first_request(machine)
    text = first_request(machine, "--continue")
    assert (text.count("Test first."), text.count("# isdlc goal")) == (1, 1)

    original = (installed / CONSTITUTION).read_text()
    write(installed / CONSTITUTION, "A new rule.")
    machine.isdlc("session", "task", "add", "A later task")
    text = first_request(machine, "--continue")
    assert re.search(r"(?s)this replaces all earlier text of part 1.*A new rule\.", text)
    assert "A later task" in text.partition("this replaces all earlier text of goal")[2]

    write(installed / CONSTITUTION, original)
    machine.isdlc("session", "close")
    text = first_request(machine, "--continue")
    assert text.rindex("Test first.") > text.rindex("A new rule.")
    assert "The goal has been closed" in text


def test_a_fork_gets_only_what_has_changed_and_is_told_what_is_current(machine, installed):
    machine.isdlc("session", "start", "Old goal")
    first_request(machine)
    machine.isdlc("session", "start", "New goal", "--replace")
    text = first_request(machine, "--continue", "--fork-session")
    assert text.count("Test first.") == 1
    current = text.partition("only these ids are current:")[2].partition(".")[0]
    old_id, new_id = re.findall(r"\[isdlc goal, id (\w+)\]", text)
    assert (old_id in current, new_id in current) == (False, True)

    write(installed / CONSTITUTION, "New law.")
    machine.isdlc("session", "close")
    text = first_request(machine, "--continue", "--fork-session")
    assert text.rindex("New law.") > text.rindex("Test first.")
    assert re.search(r"only these ids are current: part 1 \w+\. Ignore", text)


def test_the_goal_survives_compaction_and_all_returns_after_clear(machine, installed):
    machine.isdlc("session", "start", GOAL)
    machine.isdlc("session", "task", "add", "Quote the cells")
    machine.isdlc("session", "note", "Header is written")
    machine.isdlc("session", "note", "--decision", "Dates are ISO")

    def resend_everything():
        machine.isdlc("config", "set", "cache.after_compact", "true")

    prompts = ("hi", "/compact", "next", "/clear", "hi", resend_everything, "/compact", "next")
    requests = machine.converse(*prompts)
    summary = next(filter(is_for_summary, requests)).text
    first, compacted, cleared, resent = (r.text for r in requests if not is_for_summary(r))
    for text in (GOAL, "Quote the cells", "Header is written", "Dates are ISO"):
        assert text in first
    assert f"Goal: {GOAL}\n\nOpen tasks (1):\n- Quote the cells" in summary
    for text, copies in ((compacted, 0), (cleared, 1), (resent, 1)):
        assert (text.count("# isdlc goal"), text.count("# isdlc guide")) == (1, 1)
        assert text.count("Test first.") == copies


def test_a_start_is_fresh_under_a_path_full_of_shell_syntax(machine, project):
    folder = projects.miniature(project / AWKWARD)
    machine.isdlc("init", folder, "--scope", "local")
    assert not (folder / projects.SETTINGS).exists()
    constitution = folder / CONSTITUTION
    before = constitution.stat()
    write(constitution, constitution.read_text().replace("Test first", "Test fresh"))
    os.utime(constitution, ns=(before.st_atime_ns, before.st_mtime_ns))
    write(folder / ".claude/agents/persona-new.md", "A newcomer's view.")
    write(folder / CACHE, (folder / CACHE).read_text()[:200])

    text = first_request(machine, cwd=folder)
    assert (text.count("Test fresh"), text.count("Test first")) == (1, 0)
    assert "A newcomer's view." in text
    assert len(sections(text)) == len(sections((folder / CACHE).read_text())) == 7


def test_the_node_launcher_delivers_under_that_path_too(machine, project):
    machine.use_tool("node")
    folder = projects.miniature(project / AWKWARD)
    machine.isdlc("init", folder, "--hook-runtime", "node")
    machine.isdlc("session", "start", GOAL, cwd=folder)
    text = first_request(machine, cwd=folder)
    assert len(sections(text)) == 7
    assert (text.count("Test first."), text.count(GOAL)) == (1, 1)


def test_an_install_for_the_user_serves_any_project_and_writes_nothing_there(machine, project):
    machine.isdlc("init", "--scope", "user")
    assert "# isdlc" not in first_request(machine)
    assert snapshot(project) == {}
    machine.isdlc("session", "start", GOAL)
    assert first_request(machine).count("# isdlc goal") == 1


def test_in_a_plain_repository_a_conversation_pays_only_for_three_lines(machine, project):
    machine.git("init")
    write(project / ".claude/agents/a.md", markdown("Be strict.", name="a", description="x"))
    before = first_request(machine)
    machine.isdlc("init")
    machine.git("add", "--all")
    machine.git("commit", "-m", "Install")
    after = first_request(machine)
    assert "- isdlc: " in after
    assert len(after) - len(before) < 500


def test_an_unreadable_source_is_named_to_the_model_and_the_user(machine, installed, fake_api):
    persona = ".claude/agents/persona-business-analyst.md"
    write(installed / CONSTITUTION, "Закон.".encode("cp1251"))
    write(installed / persona, "<<<<<<< HEAD\nOurs.\n=======\nTheirs.\n>>>>>>> side\n")
    shown = machine.run("claude", "-p", "hi", "--output-format=stream-json", "--verbose").stdout
    text = fake_api.requests[0].text
    assert "CONSTITUTION" not in sections(text)
    assert "Theirs." not in text
    assert f"`{CONSTITUTION}`" in text
    assert re.search(rf"systemMessage.*{CONSTITUTION}: .*--from-encoding", shown)
    assert re.search(rf"systemMessage.*{persona}: .*merge conflict", shown)
