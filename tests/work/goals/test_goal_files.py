import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from isdlc_cache.work.goals import document, editing, storage
from isdlc_cache.work.goals.goal import NO_PURPOSE, Goal
from tests.support.machine import snapshot, write

PURPOSE, ACTIVE = f"session-context/{storage.PURPOSE}", f"session-context/{storage.ACTIVE}"
STATE = ".claude/session-lifecycle.local.md"
THEIR_PURPOSE = """# Soul Purpose
<!-- kept
by hand -->

Ship the café menu

---

## [CLOSED] — 2026-01-02

An older goal
"""
THEIR_ACTIVE = """# Active Context

**Last Updated**: Monday

## Progress
- [ ] [Task 1]
- [X] Draw it
* [ ] Price it
  with tax

## Notes
My own words.
```
- [ ] an example, not a task
```

## [CHECKPOINT] 10:00
Half way.
"""

_PIECES = ("#", "## [CLOSED] — x", "---", "<!--", "-->", "- [ ] ", "```", "\\", "[a]", "\n", " ")
_TRICKY = ("'", '"', "$(x)", "🎉", "<<<<<<< ", ">>>>>>> ", "<\\!--", "\u2028", "\x85", "\t")
texts = st.lists(st.sampled_from(_PIECES + _TRICKY) | st.text(max_size=3), min_size=1).map("".join)


def closed(project):
    (path,) = project.glob("session-context/closed/*.md")
    return path.read_text("utf-8")


@given(texts)
def test_escaping_is_undone_exactly(text):
    assert document.unescape(document.escape(text)) == text


@settings(max_examples=8)
@given(texts, texts, texts)
def test_any_text_stays_text_through_a_whole_goal(project, purpose, task, note):
    assume(all(text.replace("\0", "").strip() for text in (purpose, task, note)))
    root = str(project)
    shutil.rmtree(project / "session-context", ignore_errors=True)
    editing.start(root, purpose, replace=True)
    editing.add_note(root, note, is_decision=False)
    added = editing.add_task(root, task)
    editing.add_note(root, note, is_decision=False)

    current, expected = Goal(root), editing.clean(purpose, "goal")
    assert current.purpose == expected
    assert current.open_tasks == [added]
    assert len(current.notes) == 2
    assert next(yaml.safe_load_all((project / STATE).read_text()))["soul_purpose"] == expected
    assert editing.finish_task(root, task) == added
    editing.start(root, "Next", replace=True)
    following = Goal(root)
    assert following.purpose == "Next"
    assert following.tasks == []
    assert following.notes == []
    assert document.escape(expected) in closed(project)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_existing_folder_is_read_and_edited_as_it_was_saved(machine, project, encoding):
    def saved(text):
        return text.replace("\n", "\r\n").encode(encoding)

    write(project / PURPOSE, saved(THEIR_PURPOSE))
    active = write(project / ACTIVE.lower(), saved(THEIR_ACTIVE))
    status = machine.report("session", "status")
    assert status["purpose"] == "Ship the café menu"
    assert [tuple(t.values()) for t in status["tasks"]] == [
        ("Draw it", True),
        ("Price it with tax", False),
    ]
    assert status["notes"] == ["[CHECKPOINT] 10:00: Half way."]

    machine.isdlc("session", "task", "done", "price")
    machine.isdlc("session", "task", "add", "Print it")
    edited = THEIR_ACTIVE.replace("* [ ]", "* [x]").replace("tax\n", "tax\n- [ ] Print it\n")
    assert active.read_bytes() == saved(edited)


def test_replacing_needs_the_flag_and_loses_no_line(machine, project):
    write(project / PURPOSE, THEIR_PURPOSE)
    write(project / ACTIVE, THEIR_ACTIVE)
    assert "--replace" in machine.isdlc("session", "start", "New", status=1).stderr
    assert (project / PURPOSE).read_text() == THEIR_PURPOSE

    machine.isdlc("session", "start", "--replace", "New")
    purpose, active = (project / PURPOSE).read_text(), (project / ACTIVE).read_text()
    assert purpose.index("New") < purpose.index("An older goal")
    assert "Ship the café menu\n\n- [X] Draw it\n* [ ] Price it\n  with tax" in closed(project)
    assert "My own words." in active
    kept = purpose + active + closed(project)
    assert all(line in kept for line in (THEIR_PURPOSE + THEIR_ACTIVE).splitlines())
    assert machine.report("session", "status")["tasks"] == []


@pytest.mark.parametrize("text", ["# Title\n<!-- x -->\n", "(pending)", NO_PURPOSE])
def test_placeholders_mean_no_goal_and_give_way_to_one(machine, project, text):
    write(project / PURPOSE, f"{text}\n\n---\n\n## [CLOSED] — 2026-01-01\n\nOld\n")
    assert machine.report("session", "status")["purpose"] is None
    assert machine.report("session", "start", "New") == {"purpose": "New", "replaced": None}
    assert "\nOld\n" in (project / PURPOSE).read_text()


@pytest.mark.parametrize(
    ("path", "content", "cause"),
    [
        (f"session-context/{storage.DECISIONS}", b"\x89PNG\0\1\2", "binary"),
        (ACTIVE, "<<<<<<< HEAD\na\n=======\nb\n>>>>>>> x\n", "merge conflict"),
        (STATE, "---\nactive: tr", "frontmatter"),
        (STATE, "---\nversion: 2\nactive: true\n---\n", "newer"),
    ],
)
def test_a_damaged_file_is_named_and_left_alone(machine, project, path, content, cause):
    machine.isdlc("session", "start", "Goal")
    write(project / path, content)
    before = snapshot(project)
    for command in (["start", "--replace", "x"], ["close"]):
        said = machine.isdlc("session", *command, status=1).stderr
        assert cause in said
        assert path in said
    assert snapshot(project) == before


def test_hand_written_structure_is_neither_lost_nor_passed_on(machine, project):
    write(project / PURPOSE, "# Soul Purpose\n\n## The export\nWith details.\n")
    tasks = ["Handle `<!--` in templates", "Keep <!-- this", "Map a --> b"]
    write(project / ACTIVE, "".join(f"- [ ] {task}\n" for task in tasks) + "<!--\n- [ ] no\n-->")
    assert Goal(str(project)).open_tasks == tasks
    machine.isdlc("session", "start", "--replace", "New")
    assert "The export" in closed(project)


def test_work_on_an_activated_purpose_stays_with_it(machine):
    machine.isdlc("hook-activate", "--soul-purpose", "Earlier")
    machine.isdlc("session", "task", "add", "Its task")
    machine.isdlc("hook-deactivate")
    assert "already open: Earlier" in machine.isdlc("session", "start", "New", status=1).stderr


def test_concurrent_commands_lose_no_task(machine):
    machine.isdlc("session", "start", "Goal")
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda n: machine.isdlc("session", "task", "add", f"Task {n}"), range(6)))
    assert len(machine.report("session", "status")["tasks"]) == 6
    assert "several" in machine.isdlc("session", "task", "done", "Task", status=1).stderr
    assert "Did you mean" in machine.isdlc("session", "task", "done", "Tsak 1", status=1).stderr


def test_the_state_stays_out_of_git_without_an_install(machine, project):
    machine.git("init")
    (project / "src").mkdir()
    machine.isdlc("session", "start", "Goal", cwd=project / "src")
    assert machine.git("status", "--porcelain") == "?? session-context/"


def test_a_goal_folder_linked_elsewhere_is_refused(machine, project):
    (project / "session-context").symlink_to(machine.home)
    assert "outside the project" in machine.isdlc("session", "start", "x", status=1).stderr


def test_the_brainstorm_weight_follows_the_project_and_directive(machine, project):
    def weight(directive):
        return machine.report("session", "status", "--directive", directive)["brainstorm"]

    machine.isdlc("init")
    assert weight("an app") == "full"
    assert weight("a todo app") == "standard"
    write(project / "src/main.go", "")
    assert weight("") == "lightweight"
