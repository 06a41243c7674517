"""Goals on several branches merge with plain git, as GitHub merges them."""

import pytest

from isdlc_cache.base.paths import Layout
from isdlc_cache.work import closing
from isdlc_cache.work.goals import editing, reminders, storage
from isdlc_cache.work.goals.goal import Goal
from tests.support import workflows
from tests.support.machine import write
from tests.work.goals.test_goal_files import ACTIVE, PURPOSE, STATE, THEIR_ACTIVE, THEIR_PURPOSE

DECISIONS = f"session-context/{storage.DECISIONS}"
RELEASED = {
    PURPOSE: "# Soul Purpose\n\n(No active soul purpose)\n\n---\n\n"
    "## [CLOSED] — 2026-01-02\n\nAn older goal\n\n- [x] Its task\n",
    ACTIVE: "# Active Context\n\n## Progress\n",
    DECISIONS: "# Decisions\n\n## 2026-01-01 10:00\n\nTabs\n",
}
# A teammate's close removes a file that has no more than these words.
TITLES = {"(pending)", "Active", "Context", "Progress"}
BASES = {
    "CRLF": {path: text.replace("\n", "\r\n") for path, text in RELEASED.items()},
    "an open goal": {PURPOSE: THEIR_PURPOSE, ACTIVE: THEIR_ACTIVE},
    "by hand": {PURPOSE: "(pending)", ACTIVE: "Ours", DECISIONS: "## Style\nTabs"},
}


def close_goal(project):
    return closing.Closing(Layout(str(project)), closing.CloseOptions(no_pr=True), print).close()


def history(project):
    return "\n".join(path.read_text("utf-8") for path in project.glob("session-context/**/*.md"))


@pytest.mark.parametrize("base", BASES)
def test_branches_that_each_close_a_goal_merge_and_lose_nothing(machine, project, base):
    root = str(project)
    for path, text in BASES[base].items():
        write(project / path, text)
    machine.git("init")
    workflows.commit(machine)
    before = history(project)
    for name in ("one", "two", "three"):
        machine.git("switch", "-c", name, "main")
        editing.start(root, "The same goal", replace=True)
        editing.add_note(root, f"Note {name}", is_decision=False)
        editing.add_note(root, f"Decision {name}", is_decision=True)
        if name != "two":
            editing.add_task(root, f"Task {name}")
        workflows.commit(machine)
        if name == "three":
            # As when a teammate closes it.
            (project / STATE).unlink()
        assert close_goal(project).committed
        assert machine.git("status", "--porcelain") == ""
    machine.git("switch", "main")
    machine.git("merge", "--no-ff", "one")
    machine.git("merge", "--squash", "two")
    workflows.commit(machine)
    machine.git("merge", "three")

    assert Goal(root).purpose == ""
    for text in ("Note one", "Note two", "Task three", *set(before.split()) - TITLES):
        assert text in history(project)
    decided = [text.partition(": ")[2] for text in reminders.current(root).recent_decisions]
    assert sorted(decided) == ["Decision one", "Decision three", "Decision two"]


def test_the_first_branches_that_each_close_a_goal_can_be_rebased(machine, project):
    machine.git("init")
    workflows.commit(machine)
    for name in ("one", "two"):
        machine.git("switch", "-c", name, "main")
        editing.start(str(project), f"Add {name}", replace=False)
        editing.add_task(str(project), f"Write {name}")
        workflows.commit(machine)
        close_goal(project)
    machine.git("rebase", "one")
    assert "Add one" in history(project)
    assert "Add two" in history(project)


def test_decisions_outlive_their_goal_in_order_and_edits_are_noticed(project):
    root = str(project)
    write(project / DECISIONS, RELEASED[DECISIONS])
    for decision in ("Spaces", "Dates are ISO"):
        editing.start(root, "Next", replace=True)
        editing.add_note(root, decision, is_decision=True)
    decided = [text.partition(": ")[2] for text in Goal(root).decisions()]
    assert decided == ["Tabs", "Spaces", "Dates are ISO"]
    (moved,) = project.glob("session-context/decisions/*.md")
    write(moved, "## Indentation\nFour spaces\n")
    assert reminders.current(root).recent_decisions[1] == "Indentation: Four spaces"


def test_an_archive_folder_linked_elsewhere_is_refused(machine, project):
    machine.isdlc("session", "start", "Goal")
    (project / "session-context/closed").symlink_to(machine.home)
    assert "outside the project" in machine.isdlc("session", "close", status=1).stderr
    assert "Goal" in (project / PURPOSE).read_text()
