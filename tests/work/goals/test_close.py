"""Closing a goal, with real git and the real gh."""

import errno
import itertools
import os
from contextlib import suppress

import pytest

from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.paths import Layout
from isdlc_cache.work.closing import CloseOptions, Closing
from isdlc_cache.work.goals import editing, storage
from isdlc_cache.work.pull_request import description, github
from tests.support.github import GitHub
from tests.support.machine import snapshot, write

GOAL = '-Export "CSV" $(touch pwned) 🎉\n---\n## it\'s `text`'
URL = "http://github.localhost/acme/app/pull/1"


@pytest.fixture
def hub(machine, monkeypatch):
    """A repository on a feature branch with one commit, an open goal, and GitHub behind it."""
    machine.use_gh()
    machine.git("init", "--bare", machine.home / "remote.git")
    machine.commit("README.md", "# App")
    machine.git("remote", "add", "origin", "http://github.localhost/acme/app.git")
    machine.git("remote", "set-url", "--push", "origin", machine.home / "remote.git")
    machine.git("push", "origin", "main")
    machine.git("switch", "-c", "feature/csv")
    machine.commit("export.py", "pass", "Add the export")
    editing.start(str(machine.project), GOAL, replace=False)
    with GitHub() as hub:
        machine.env |= hub.environment(machine.home)
        for name, value in machine.env.items():
            monkeypatch.setenv(name, value)
        yield hub
        hub.shutdown()


def close(machine, **options):
    return Closing(Layout(str(machine.project)), CloseOptions(**options), print).close()


def on_remote(machine, *arguments):
    return machine.git(*arguments, cwd=machine.home / "remote.git")


def track_the_goal(machine):
    machine.git("add", "session-context")
    machine.git("commit", "-m", "Open the goal")


def pushed(machine):
    return "feature/csv" in machine.git("branch", cwd=machine.home / "remote.git")


def test_closing_archives_pushes_and_opens_the_request(machine, project, hub):
    machine.isdlc("session", "start", "--replace", "--", GOAL)
    machine.isdlc("session", "task", "add", "Write it")
    machine.isdlc("session", "task", "add", "Document it")
    machine.isdlc("session", "task", "done", "write")
    write(project / "session-context/CLAUDE-features.md", "- [x] a\n- [ ] b\n- [!] c\n")
    machine.git("remote", "add", "upstream", "http://github.localhost/other/app.git")
    write(project / "draft.py", "")
    result = machine.isdlc("session", "close")

    assert URL in result.stdout
    assert "will not have this uncommitted work: draft.py." in result.stderr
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
    "default branch": lambda m: m.git("switch", "-c", "master"),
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
    flags = ["--no-pr"] if reason == "--no-pr" else []
    request = machine.report("session", "close", *flags)["pull_request"]
    assert request["status"] == "skipped"
    assert reason in request["reason"]
    assert hub.created == []
    assert not pushed(machine)
    assert machine.report("session", "status")["purpose"] is None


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
    track_the_goal(machine)
    before = snapshot(project)
    assert "## Commits" in machine.isdlc("session", "close", "--dry-run").stdout
    assert snapshot(project) == before
    assert hub.created == []
    assert not pushed(machine)


def test_a_refused_request_closes_the_goal_and_can_be_retried_later(machine, hub):
    hub.refusal = "not today"
    assert "not today" in machine.isdlc("session", "close", "--draft", status=1).stderr
    machine.git("switch", "-c", "second", "main")
    machine.commit("second.py", "pass")
    machine.isdlc("session", "start", "The second goal")
    machine.isdlc("session", "close", status=1)
    assert machine.isdlc("session", "status").stdout.count("No pull request yet") == 2
    hub.refusal = None
    machine.git("switch", "-c", "unrelated")
    assert "no goal is open" in machine.isdlc("session", "close", status=1).stderr
    machine.isdlc("session", "start", "The next goal")
    for status in (0, 0, 1):
        machine.isdlc("session", "close", "--retry", status=status)
    assert [request["headRefName"] for request in hub.created] == ["second", "feature/csv"]
    assert [request["draft"] for request in hub.created] == [False, True]
    assert machine.report("session", "status")["purpose"] == "The next goal"


def test_a_diverged_branch_is_never_forced(machine, hub):
    machine.git("push", "origin", "feature/csv")
    theirs = machine.git("rev-parse", "HEAD")
    machine.git("commit", "--amend", "-m", "Rewritten")
    machine.git("config", "remote.origin.push", "+refs/heads/*:refs/heads/*")
    assert machine.report("session", "close", status=1)["pull_request"]["status"] == "failed"
    assert machine.git("rev-parse", "feature/csv", cwd=machine.home / "remote.git") == theirs
    machine.git("reset", "--hard", theirs)
    assert URL in machine.isdlc("session", "close").stdout


def test_a_new_default_branch_wins_over_what_git_remembers(machine, hub):
    machine.git("remote", "set-head", "origin", "main")
    hub.default_branch = "stable"
    close(machine)
    assert hub.created[0]["baseRefName"] == "stable"
    assert "Add a file" not in hub.created[0]["body"]

    machine.git("switch", "-c", "stable")
    editing.start(str(machine.project), "Next", replace=False)
    assert "stable is the default branch" in close(machine).pull_request.reason
    assert "stable" not in on_remote(machine, "branch")


def test_the_base_follows_ghs_settings(machine, hub):
    machine.git("config", "remote.origin.gh-resolved", "other/app")
    machine.git("push", "origin", "main:release")
    machine.git("config", "branch.feature/csv.gh-merge-base", "release")
    close(machine)
    (request,) = hub.created
    assert request["repositoryId"] == "id-of-other"
    assert request["baseRefName"] == "release"
    assert request["headRefName"] == "acme:feature/csv"


@pytest.mark.parametrize(
    ("published", "mode", "head"),
    [
        ("HEAD~", "simple", "other"),
        ("HEAD", "current", "feature/csv"),
        ("main", "upstream", "feature/csv"),
    ],
)
def test_a_branch_that_tracks_another_name(machine, hub, published, mode, head):
    machine.commit("more.py", "pass")
    machine.git("push", "origin", f"{published}:refs/heads/other")
    machine.git("branch", "--set-upstream-to", "origin/other")
    machine.git("config", "push.default", mode)
    close(machine, base="main")
    assert hub.created[0]["headRefName"] == head
    assert on_remote(machine, "rev-parse", head) == machine.git("rev-parse", "HEAD")
    assert pushed(machine) == (head == "feature/csv")


@pytest.mark.parametrize(("default", "tracked"), [("stable", "stable"), ("main", "develop")])
def test_a_tracked_shared_branch_is_never_pushed_to(machine, hub, default, tracked):
    hub.default_branch = default
    machine.git("push", "origin", f"main:{tracked}")
    machine.git("branch", "--set-upstream-to", f"origin/{tracked}")
    machine.git("config", "push.default", "upstream")
    close(machine)
    assert hub.created[0]["headRefName"] == "feature/csv"
    assert on_remote(machine, "rev-parse", tracked) == machine.git("rev-parse", "main")


def test_a_shared_branch_has_its_own_request_into_the_default_one(machine, hub):
    branch = "develop"
    machine.git("switch", "-c", branch)
    machine.git("push", "-u", "origin", branch)
    machine.commit("more.py", "pass")
    close(machine)
    assert (hub.created[0]["headRefName"], hub.created[0]["baseRefName"]) == (branch, "main")
    assert on_remote(machine, "rev-parse", branch) == machine.git("rev-parse", "HEAD")


def test_the_repositorys_template_follows_the_goal(machine, project, hub):
    write(project / ".env", "TOKEN=1")
    (project / ".github").mkdir()
    (project / ".github/pull_request_template.md").symlink_to(project / ".env")
    write(project / "docs/PULL_REQUEST_TEMPLATE/other.md", "Another")
    write(project / "docs/Pull-Request-Template.md", "\ufeff---\r\na: x\r\n---\r\n# Do\r\nIt")
    close(machine)
    assert hub.created[0]["body"].endswith("Add the export\n\n# Do\nIt\n")


def test_a_tracked_archive_is_committed_alone_before_the_push(machine, project, hub):
    track_the_goal(machine)
    write(project / "staged.py", "")
    machine.git("add", "staged.py")
    assert close(machine).committed
    (entry,) = on_remote(
        machine, "diff", "--name-only", "main", "feature/csv", "--", "session-*"
    ).split()
    assert "[CLOSED]" in on_remote(machine, "show", f"feature/csv:{entry}")
    assert machine.git("status", "--porcelain") == "A  staged.py"


def test_no_commit_leaves_the_archive(machine, hub):
    track_the_goal(machine)
    report = machine.report("session", "close", "--no-commit", "--draft")
    assert not report["committed"]
    assert report["pull_request"]["draft"]
    assert "CLAUDE-soul-purpose.md" in machine.git("status", "--porcelain")


def test_a_refused_commit_holds_the_push_until_the_retry(machine, project, hub):
    track_the_goal(machine)
    hook = write(project / ".git/hooks/pre-commit", "#!/bin/sh\necho not today >&2; exit 1\n")
    hook.chmod(0o755)
    assert "not today" in close(machine).pull_request.reason
    assert not pushed(machine)
    hook.unlink()
    assert close(machine).pull_request.status == "created"
    assert machine.git("status", "--porcelain") == ""


def test_a_repository_that_git_distrusts_is_named_and_retried(machine, hub):
    track_the_goal(machine)
    distrust = {"GIT_TEST_ASSUME_DIFFERENT_OWNER": "1"}
    assert "safe.directory" in machine.isdlc("session", "close", env=distrust, status=1).stderr
    assert "yet on feature/csv" in machine.isdlc("session", "status").stdout
    retried = close(machine)
    assert retried.committed
    assert retried.pull_request.status == "created"
    assert machine.report("session", "status")["waiting_pull_requests"] == []


@pytest.mark.parametrize(
    ("chosen", "logged_in", "contacted"),
    [
        ("", "", set()),
        ("github.localhost", "gitlab.invalid", set()),
        ("gitlab.invalid", "", {"gitlab.invalid"}),
        ("", "gitlab.invalid", {"gitlab.invalid"}),
    ],
)
def test_only_hosts_that_gh_would_use_are_contacted(machine, hub, chosen, logged_in, contacted):
    machine.git("remote", "set-url", "origin", "https://gitlab.invalid/acme/app.git")
    if logged_in:
        write(machine.home / "gh/hosts.yml", f"{logged_in}:\n  oauth_token: dummy\n")
    env = {"GH_HOST": chosen, "GH_ENTERPRISE_TOKEN": "dummy"}
    request = machine.report("session", "close", "--dry-run", env=env, status=len(contacted))
    request = request["pull_request"]
    assert set(hub.contacted) == contacted
    assert request["status"] == ("failed" if contacted else "skipped")


def test_a_close_that_fails_at_any_write_is_completed_by_the_next(
    machine, project, hub, monkeypatch
):
    root, replace = str(project), os.replace
    editing.add_task(root, "Quote the cells")
    editing.add_note(root, "Dates are ISO", is_decision=True)
    track_the_goal(machine)
    opened, state = machine.git("rev-parse", "HEAD"), (project / storage.STATE).read_bytes()
    for failing in itertools.count():
        writes = itertools.count()

        def fill_the_disk(source, target, failing=failing, writes=writes):
            if next(writes) == failing:
                raise OSError(errno.ENOSPC, "No space left on device")
            replace(source, target)

        with monkeypatch.context() as patch, suppress(IsdlcError):
            patch.setattr(os, "replace", fill_the_disk)
            close(machine, no_pr=True)
            break
        with monkeypatch.context() as patch:
            # Without GitHub, a dry run still shows the request, and is quicker.
            patch.setenv("GH_HOST", "elsewhere.invalid")
            body = close(machine, dry_run=True).pull_request.body
        close(machine, no_pr=True)
        assert "Quote the cells" in body
        assert "Dates are ISO" in body
        entry, decisions = machine.git("ls-files", "session-context").split()
        assert (project / entry).read_text("utf-8").count("Quote the cells") == 1
        assert (project / decisions).read_text("utf-8").count("Dates are ISO") == 1
        assert machine.git("status", "--porcelain") == ""
        machine.git("reset", "--hard", opened)
        (project / storage.PENDING_REQUESTS).unlink(missing_ok=True)
        write(project / storage.STATE, "").write_bytes(state)
    assert failing > 6


@pytest.mark.parametrize("has_state", [True, False])
def test_the_body_lists_only_this_goals_decisions(machine, project, hub, has_state):
    write(project / "session-context/CLAUDE-decisions.md", "## 2020-01-01\nTabs\n")
    editing.start(str(project), "Next", replace=True)
    editing.add_note(str(project), "Dates are ISO", is_decision=True)
    if not has_state:
        (project / ".claude/session-lifecycle.local.md").unlink()
    body = close(machine, dry_run=True).pull_request.body
    assert "Dates are ISO" in body.partition("## Decisions")[2]
    assert "Tabs" not in body


def test_a_huge_description_stays_within_githubs_limits(project):
    many = ["😀" * 900] * 100
    summary = description.Summary("😀" * 90_000, many, many, {"verified": 0, "failed": 0})
    summary.decisions, summary.extra = many, {"Log": "😀" * 90_000}
    body = description.body(str(project), summary, many)
    assert len(description.title(summary).encode("utf-16-le")) // 2 <= 256
    assert 40_000 < len(body.encode("utf-16-le")) // 2 <= 65_536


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


def test_a_dry_run_outside_git_still_shows_the_request(machine):
    folder = machine.home / "plain"
    folder.mkdir()
    machine.isdlc("session", "start", "Add CSV export", cwd=folder)
    request = machine.report("session", "close", "--dry-run", cwd=folder)["pull_request"]
    assert request["status"] == "skipped"
    assert request["title"] == "Add CSV export"
