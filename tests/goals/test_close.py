"""Closing a goal, with real git and the real gh."""

import pytest

from isdlc_cache.goals import description, github
from tests.support.github import GitHub
from tests.support.machine import snapshot, write

GOAL = '-Export "CSV" $(touch pwned) 🎉\n---\n## it\'s `text`'
URL = "http://github.localhost/acme/app/pull/1"


@pytest.fixture
def hub(machine):
    """A repository on a feature branch with one commit, an open goal, and GitHub behind it."""
    machine.use_gh()
    machine.git("init", "--bare", machine.home / "remote.git")
    machine.commit("README.md", "# App")
    machine.git("remote", "add", "origin", "http://github.localhost/acme/app.git")
    machine.git("remote", "set-url", "--push", "origin", machine.home / "remote.git")
    machine.git("push", "origin", "main")
    machine.git("switch", "-c", "feature/csv")
    machine.commit("export.py", "pass", "Add the export")
    machine.isdlc("session", "start", "--", GOAL)
    with GitHub() as hub:
        machine.env |= hub.environment(machine.home)
        yield hub
        hub.shutdown()


def pushed(machine):
    return "feature/csv" in machine.git("branch", cwd=machine.home / "remote.git")


def test_closing_archives_pushes_and_opens_the_request(machine, project, hub):
    machine.isdlc("session", "task", "add", "Write it")
    machine.isdlc("session", "task", "add", "Document it")
    machine.isdlc("session", "task", "done", "write")
    write(project / "session-context/CLAUDE-features.md", "- [x] a\n- [ ] b\n- [!] c\n")
    machine.git("remote", "add", "upstream", "http://github.localhost/other/app.git")
    write(project / "draft.py", "")
    result = machine.isdlc("session", "close")

    assert URL in result.stdout
    assert "uncommitted work is in no pull request: draft.py." in result.stderr
    (request,) = hub.created
    assert request["title"] == GOAL.split("\n")[0]
    assert (request["repositoryId"], request["baseRefName"]) == ("id-of-acme", "main")
    assert request["headRefName"] == "feature/csv"
    for text in ("Add the export", "- [x] Write it", "- [ ] Document it", "1 of 3, 1 failed"):
        assert text in request["body"]
    assert machine.git("config", "branch.feature/csv.remote") == "origin"
    assert pushed(machine)
    assert not (project / "pwned").exists()
    assert machine.report("session", "status")["purpose"] is None
    assert "no goal is open" in machine.isdlc("session", "close", status=1).stderr


SKIPS = {
    "default branch": lambda m: m.git("switch", "main"),
    "detached": lambda m: m.git("switch", "--detach"),
    "no remote": lambda m: m.git("remote", "remove", "origin"),
    "no commits": lambda m: m.git("reset", "--hard", "main"),
    "gh is not on PATH": lambda m: (m.bin / "gh").unlink(),
    "not logged in": lambda m: m.env.pop("GH_TOKEN"),
    "not a GitHub": lambda m: m.git("remote", "set-url", "origin", m.home / "remote.git"),
    "not a git repository": lambda m: m.run("rm", "-rf", ".git"),
    "--no-pr": lambda m: None,
}


@pytest.mark.parametrize("reason", SKIPS)
def test_each_skip_gives_its_reason_and_still_closes(machine, hub, reason):
    SKIPS[reason](machine)
    request = machine.report("session", "close", *[reason] * (reason == "--no-pr"))["pull_request"]
    assert request["status"] == "skipped"
    assert reason in request["reason"]
    assert (hub.created, pushed(machine)) == ([], False)
    assert machine.report("session", "status")["purpose"] is None


def test_the_default_branch_is_asked_of_github(machine, hub):
    hub.default_branch = "feature/csv"
    assert "feature/csv is the default branch" in machine.isdlc("session", "close").stdout


@pytest.mark.parametrize(("owner", "status"), [("Acme", "exists"), ("stranger", "created")])
def test_an_open_request_is_linked_only_if_it_is_ours(machine, hub, owner, status):
    hub.open = [{"url": "http://github.localhost/old", "headRepositoryOwner": {"login": owner}}]
    request = machine.report("session", "close")["pull_request"]
    assert request["status"] == status
    assert request["url"].endswith("/old") == (not hub.created) == (status == "exists")
    assert pushed(machine)


def test_a_fork_sends_the_request_to_the_repository_that_gh_was_given(machine, hub):
    machine.git("remote", "add", "upstream", "http://github.localhost/other/app.git")
    machine.git("config", "remote.upstream.gh-resolved", "base")
    machine.isdlc("session", "close")
    assert (hub.created[0]["repositoryId"], hub.created[0]["headRefName"]) == (
        "id-of-other",
        "acme:feature/csv",
    )


def test_a_dry_run_changes_nothing(machine, project, hub):
    before = snapshot(project)
    assert "## Commits" in machine.isdlc("session", "close", "--dry-run").stdout
    assert (snapshot(project), hub.created, pushed(machine)) == (before, [], False)


def test_a_refused_request_closes_the_goal_and_can_be_retried_later(machine, hub):
    hub.refusal = "not today"
    assert "not today" in machine.isdlc("session", "close").stderr
    machine.git("switch", "-c", "second")
    machine.isdlc("session", "start", "The second goal")
    machine.isdlc("session", "close")
    assert machine.isdlc("session", "status").stdout.count("No pull request yet") == 2
    hub.refusal = None
    machine.git("switch", "-c", "unrelated")
    assert "no goal is open" in machine.isdlc("session", "close", status=1).stderr
    machine.isdlc("session", "start", "The next goal")
    for status in (0, 0, 1):
        machine.isdlc("session", "close", "--retry", status=status)
    assert [request["headRefName"] for request in hub.created] == ["second", "feature/csv"]
    assert machine.report("session", "status")["purpose"] == "The next goal"


def test_a_diverged_branch_is_never_forced(machine, hub):
    machine.git("push", "origin", "feature/csv")
    theirs = machine.git("rev-parse", "HEAD")
    machine.git("commit", "--amend", "-m", "Rewritten")
    machine.git("config", "remote.origin.push", "+refs/heads/*:refs/heads/*")
    assert machine.report("session", "close")["pull_request"]["status"] == "failed"
    assert machine.git("rev-parse", "feature/csv", cwd=machine.home / "remote.git") == theirs
    machine.git("reset", "--hard", theirs)
    assert URL in machine.isdlc("session", "close").stdout


def test_a_huge_description_stays_within_githubs_limits():
    many = ["😀" * 900] * 5_000
    summary = description.Summary("😀" * 90_000, many, many, {"verified": 0, "failed": 0})
    body = description.body(summary, many)
    assert len(description.title(summary).encode("utf-16-le")) // 2 <= 256
    assert 40_000 < len(body.encode("utf-16-le")) // 2 <= 65_536
    assert " more\n" in body


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("git@github.com:acme/app.git", "github.com/acme/app"),
        ("ssh://git@ssh.github.com:443/acme/app.js.git", "github.com/acme/app.js"),
        ("https://user:secret@git.example.com/acme/app/", "git.example.com/acme/app"),
        ("../acme/app", "None"),
        ("/srv/acme/app.git", "None"),
        ("file://host/acme/app", "None"),
    ],
)
def test_remote_urls_name_their_repository(machine, project, url, expected):
    machine.git("init")
    machine.git("remote", "add", "origin", url)
    assert str(github.repository(str(project), "origin")) == expected
