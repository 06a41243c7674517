"""A review's verdict counts, and belongs to the code that was reviewed."""

import json

import pytest

from tests.support.machine import write
from tests.support.workflows import (
    FOLDER,
    commit,
    current,
    document,
    report,
    start,
    work_until,
    workflow,
)

REVIEW = "08-code-review"
LINES = [f"line {number}\n" for number in range(20)]
CHANGED = [*LINES[:10], "ours\n", *LINES[10:]]


@pytest.fixture
def unreviewed(machine, repo):
    """A fix at its review, with one changed file and one new file, neither committed."""
    write(repo / "app.py", "".join(LINES))
    commit(machine)
    start("fix")
    for _ in range(5):
        workflow("skip", "--reason", "Small")
    write(repo / "app.py", "".join(CHANGED))
    write(repo / "new.py", "x = 1\n")
    return repo


@pytest.fixture
def reviewed(machine, unreviewed):
    work_until(unreviewed)
    commit(machine)
    return unreviewed


@pytest.mark.parametrize(
    ("path", "text"),
    [("new.py", "x = 2\n"), ("app.py", "".join([*LINES[:3], "ours\n", *LINES[3:]]))],
    ids=["edited", "moved"],
)
def test_code_that_changes_after_the_review_needs_the_user(machine, reviewed, path, text):
    write(reviewed / path, text)
    commit(machine)
    assert "the code changed after the review" in workflow("check", "csv", status=1).stdout
    assert report("next")["action"] == "fix gates"
    assert "You can approve: the code as it is now" in workflow("status").stdout
    workflow("approve")
    assert "WARN" in workflow("check", "csv").stdout
    write(reviewed / "more.py", "")
    workflow("check", "csv", status=1)


def test_a_repeated_review_covers_the_changed_code(reviewed):
    write(reviewed / "more.py", "y = 2\n")
    assert "more.py" in workflow("advance", status=1).stdout
    workflow("advance", "--back", REVIEW, "--reason", "The code changed")
    assert current()["phase"] == REVIEW
    workflow("advance", status=1)
    document(reviewed, REVIEW)
    workflow("advance")
    assert "the code is as it was reviewed" in workflow("check", "csv").stdout


@pytest.mark.parametrize("command", [["merge", "--no-edit"], ["rebase"]])
def test_the_base_branch_artifacts_and_goal_files_are_no_change(machine, reviewed, command):
    machine.git("switch", "main")
    write(reviewed / "app.py", "".join(["theirs\n", *LINES]))
    commit(machine)
    machine.git("switch", "fix/csv")
    machine.git(*command, "main")
    write(reviewed / FOLDER / "notes.md", "More.")
    write(reviewed / "session-context/closed/csv.md", "Closed.")
    workflow("check", "csv")
    write(reviewed / "app.py", "".join(["theirs\n", "ours\n", *LINES]))
    workflow("check", "csv", status=1)


def test_a_later_phase_is_blocked_by_code_that_its_review_did_not_see(repo):
    path = repo / ".isdlc/config/workflows.json"
    content = json.loads(path.read_text())
    content["workflows"]["x"] = {"phases": [REVIEW, "04-design"]}
    write(path, content)
    start("x")
    work_until(repo, "04-design")
    document(repo, "04-design")
    write(repo / "app.py", "x = 1")
    assert "changed after the review" in workflow("advance", status=1).stdout
    assert current()["can_approve"].startswith("the code as it is now")
    workflow("approve")
    workflow("advance")


def test_a_merged_review_is_not_judged_by_later_work(machine, reviewed):
    machine.git("switch", "main")
    machine.git("merge", "--squash", "fix/csv")
    write(reviewed / "later.py", "")
    commit(machine)
    workflow("check", "csv")


def test_a_clone_needs_history_but_not_stray_files_or_line_ends(machine, unreviewed, monkeypatch):
    commit(machine)
    work_until(unreviewed)
    commit(machine)
    folder = machine.home / "clone"
    machine.git("clone", "-c", "core.autocrlf=true", "--depth=1", unreviewed.as_uri(), folder)
    monkeypatch.chdir(folder)
    assert "git fetch --unshallow" in workflow("check", "csv", status=1).stdout
    machine.git("fetch", "--unshallow", cwd=folder)
    write(folder / "junit.xml", "<testsuites/>")
    workflow("check", "csv")
