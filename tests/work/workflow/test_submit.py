"""`workflow submit` in a project without the starter, with real git and the real gh."""

import random
import shutil
import subprocess

import pytest

from tests.support.machine import write
from tests.support.workflows import commit, configure, current, on_github, report, workflow

pytestmark = pytest.mark.posix

# The app fails if it says so, or if it lacks the helper that it uses.
TESTS = "! grep -q broken app.txt && { ! grep -q helper app.txt || test -f helper.txt; }\n"
WORK = ".isdlc/work/csv"


@pytest.fixture
def hub(machine, project, monkeypatch):
    machine.use_shell()
    write(project / ".isdlc/.gitignore", "/local/\n/state.json\n")
    write(project / "tests.sh", TESTS)
    write(project / "app.txt", "app\n")
    configure(project, test_command="sh tests.sh")
    machine.git("init")
    commit(machine)
    with on_github(machine) as hub:
        for name, value in machine.env.items():
            monkeypatch.setenv(name, value)
        yield hub


def on_remote(machine, *arguments):
    return machine.git(*arguments, cwd=machine.home / "remote.git")


def quick(machine, name, *flags):
    workflow("start", "quick", f"Add {name}", "--name", name, *flags)
    machine.commit(f"{name}.txt", name, f"Add {name}")
    workflow("advance")


def plan(project, text="# Steps\nQuote the cells."):
    workflow("start", "change", "Add CSV export", "--name", "csv")
    write(project / WORK / "plan.md", text)
    workflow("approve")
    workflow("advance")


def build_and_review(machine, root):
    write(root / "app.txt", "csv\n")
    machine.git("commit", "--all", "-m", "Export", cwd=root)
    workflow("advance")
    write(root / WORK / "review.md", "Nothing blocks.\nVerdict: pass\n")
    workflow("advance")


def test_a_feature_a_hotfix_in_its_middle_and_a_goal_do_not_touch_each_other(machine, project, hub):
    machine.isdlc("session", "start", "Migrate billing")
    plan(project)
    write(project / "app.txt", "half\n")
    assert "--base main" in workflow("start", "quick", "Typo", status=1).stderr
    assert "app.txt" in workflow("start", "quick", "Typo", "--base", "main", status=1).stderr
    machine.git("commit", "--all", "-m", "Half")
    quick(machine, "typo", "--base", "main")
    workflow("submit")
    machine.git("switch", "change/csv")
    build_and_review(machine, project)
    workflow("submit")

    hotfix, feature = hub.created
    assert (hotfix["title"], feature["title"]) == ("Add typo", "Add CSV export")
    assert not hotfix["draft"]
    assert not feature["draft"]
    assert on_remote(machine, "diff", "--name-only", "main", "quick/typo") == "typo.txt"
    assert on_remote(machine, "diff", "--name-only", "main", "change/csv") == "app.txt"
    for text in ("Quote the cells.", "Nothing blocks.", "sh tests.sh"):
        assert text in feature["body"]
    assert "Quote the cells." not in hotfix["body"]
    assert machine.report("session", "status")["purpose"] == "Migrate billing"
    assert not (project / "session-context/closed").exists()


def test_work_gets_its_own_branch_and_is_proposed_to_where_it_began(machine, hub):
    base = "release/2.1"
    machine.git("switch", "-C", base)
    machine.commit("base.txt", "base")
    machine.git("push", "origin", base)
    tip = machine.git("rev-parse", "HEAD")
    for name in ("one", "two"):
        quick(machine, name)
        workflow("submit")
        assert hub.created[-1]["baseRefName"] == base
        assert on_remote(machine, "diff", "--name-only", base, f"quick/{name}") == f"{name}.txt"
    assert on_remote(machine, "rev-parse", base) == tip


@pytest.mark.parametrize("case", ["carried", "unpublished"])
def test_a_doubtful_base_must_be_named(machine, hub, case):
    machine.git("switch", "-c", "release")
    machine.commit("base.txt", "base")
    if case == "carried":
        machine.git("push", "origin", "release")
        machine.git("switch", "-c", "quick/one", "origin/release")
        machine.git("config", "push.default", "upstream")
        quick(machine, "one")
    else:
        quick(machine, "one", "--base", "release")
    before = on_remote(machine, "show-ref")
    assert "release" in report("submit", status=1)["pull_request"]["reason"]
    assert on_remote(machine, "show-ref") == before
    workflow("submit", "--base", "main")
    assert (hub.created[0]["headRefName"], hub.created[0]["baseRefName"]) == ("quick/one", "main")


def test_a_helper_that_was_never_added_makes_a_draft(machine, project, hub):
    workflow("start", "quick", "Use a helper")
    write(project / "app.txt", "helper\n")
    write(project / "helper.txt", "")
    workflow("advance")
    machine.git("commit", "--all", "-m", "Use it")
    workflow("submit")
    assert hub.created[0]["draft"]
    assert "helper.txt" in hub.created[0]["body"]


def test_a_rejected_push_exits_1_and_the_same_command_completes_it(machine, hub):
    quick(machine, "one")
    hook = write(machine.home / "remote.git/hooks/pre-receive", "#!/bin/sh\nexit 1\n")
    hook.chmod(0o755)
    workflow("submit", "--title", "Kept", status=1)
    hook.unlink()
    workflow("submit")
    assert [request["title"] for request in hub.created] == ["Kept"]
    assert machine.git("status", "--porcelain") == ""


def test_a_retry_from_another_branch_does_not_vouch_for_later_commits(machine, hub):
    quick(machine, "one")
    hub.refusal = "not today"
    workflow("submit", status=1)
    hub.refusal = None
    machine.commit("app.txt", "broken")
    machine.git("switch", "main")
    workflow("submit", status=1)
    workflow("submit", "--retry")
    assert hub.created[0]["draft"]


def test_a_fix_shows_the_failing_and_the_passing_run(machine, project, hub):
    workflow("start", "fix", "Mend it", "--name", "csv")
    write(project / "tests.sh", "grep csv app.txt\n")
    workflow("advance")
    build_and_review(machine, project)
    workflow("submit")
    assert not hub.created[0]["draft"]
    reproduction, build = hub.created[0]["body"].partition("| reproduce |")[2].split("| build |")
    assert "exited 1" in reproduction
    assert "exited 0" in build


def test_a_huge_plan_leaves_room_for_the_gates_and_the_review(machine, project, hub):
    plan(project, "".join(f"```\n<!-- isdlc:end -->😀{number}\n" for number in range(3_000)))
    build_and_review(machine, project)
    workflow("submit")
    body = hub.created[0]["body"]
    assert len(body.encode("utf-16-le")) // 2 <= 65_536
    assert "Every gate holds." in body
    assert "Nothing blocks." in body
    assert not report("submit")["pull_request"]["gates_updated"]


def test_a_document_that_links_to_a_secret_is_not_published(machine, project, hub):
    write(project / ".env", "TOKEN=1")
    plan(project, "TOKEN=1")
    build_and_review(machine, project)
    (project / WORK / "plan.md").unlink()
    (project / WORK / "plan.md").symlink_to(project / ".env")
    workflow("submit")
    assert "TOKEN" not in hub.created[0]["body"]


@pytest.mark.parametrize("sign", ["setting", "habit"])
def test_a_team_that_commits_its_records_goes_on_doing_so(machine, project, hub, sign):
    if sign == "setting":
        configure(project, test_command="sh tests.sh", folder=".isdlc/work")
    else:
        write(project / ".isdlc/work/older/plan.md", "An older plan")
    commit(machine)
    quick(machine, "csv")
    commit(machine)
    workflow("submit")
    assert not hub.created[0]["draft"]
    clone = machine.home / "clone"
    machine.git("clone", "--branch", "quick/csv", machine.home / "remote.git", clone)
    machine.isdlc("workflow", "check", "csv", cwd=clone)


def test_a_run_outlives_its_worktree(machine, project, hub, monkeypatch):
    other = machine.home / "other"
    machine.git("worktree", "add", "-b", "side", other)
    monkeypatch.chdir(other)
    plan(other)
    build_and_review(machine, other)
    monkeypatch.chdir(project)
    machine.git("worktree", "remove", other)
    machine.git("switch", "side")
    workflow("submit")
    assert not hub.created[0]["draft"]
    assert "Quote the cells." in hub.created[0]["body"]


class Developer:
    """Does one thing at a time, careless or not, and remembers what the last review saw."""

    def __init__(self, machine, hub):
        self.machine, self.hub, self.root = machine, hub, machine.project
        self.count = self.ready = 0
        self.reviewed = None

    def attempt(self, *command, cwd=None):
        options = {"cwd": cwd or self.root, "env": self.machine.env, "capture_output": True}
        return subprocess.run(command, **options).returncode == 0

    def code_in(self, folder):
        return {path.name: path.read_text() for path in folder.glob("[ah]*.txt")}

    def edit(self):
        write(self.root / "app.txt", f"app {self.count}\n")

    def break_it(self):
        write(self.root / "app.txt", f"broken {self.count}\n")

    def add_helper(self):
        write(self.root / "app.txt", f"helper {self.count}\n")
        write(self.root / "helper.txt", f"{self.count}\n")

    def commit_all(self):
        commit(self.machine)

    def commit_tracked(self):
        self.attempt("git", "commit", "--all", "-m", "Tracked")

    def stash(self):
        self.attempt("git", "stash", "--include-untracked")

    def unstash(self):
        if self.attempt("git", "diff", "--quiet", "HEAD") and not self.attempt(
            "git", "stash", "pop"
        ):
            self.machine.git("reset", "--hard")

    def merge(self):
        other = self.machine.home / "main"
        write(other / "base.txt", str(self.count))
        self.machine.git("add", "base.txt", cwd=other)
        self.machine.git("commit", "-m", "Move on", cwd=other)
        self.machine.git("push", "origin", "main")
        self.attempt("git", "merge", "--no-edit", "main")

    def step(self):
        state = current()
        if not state:
            workflow("advance", "--back", "build", "--reason", "Again", status=None)
        elif state["phase"] == "review":
            seen = self.code_in(self.root)
            write(self.root / WORK / "review.md", f"Look {self.count}.\nVerdict: pass\n")
            if workflow("advance", status=None).returncode:
                workflow("advance", "--back", "--reason", "Changed", status=None)
            else:
                self.reviewed = seen
        else:
            workflow("advance", status=None)

    def submit(self):
        # Only a person turns a draft into a ready request, so each draft is closed here.
        self.hub.open = [request for request in self.hub.open if not request["isDraft"]]
        workflow("submit", status=None)
        if not any(not request["isDraft"] for request in self.hub.open):
            return
        self.ready += 1
        clone = self.machine.home / "clone"
        self.machine.git("clone", "-b", "change/csv", self.machine.home / "remote.git", clone)
        assert self.attempt("sh", "tests.sh", cwd=clone)
        assert self.code_in(clone) == self.reviewed
        shutil.rmtree(clone)


def test_a_ready_request_is_always_the_tested_and_reviewed_commit(machine, project, hub):
    plan(project)
    machine.git("worktree", "add", machine.home / "main", "main")
    developer, chance = Developer(machine, hub), random.Random(1)
    slips = ["edit", "break_it", "add_helper", "commit_tracked", "stash", "unstash", "merge"]
    for disturbances in (0, 2, 3):
        # The first submit of each round comes before all of the reviewed work is committed.
        actions = [chance.choice(["edit", "add_helper"]), "step", "step", "submit"]
        actions += [chance.choice(["commit_all", "commit_tracked"]), "submit"]
        for _ in range(disturbances):
            actions.insert(chance.randrange(1, len(actions)), chance.choice(slips))
        if not current():
            actions.insert(0, "step")
        actions += [chance.choice(slips), chance.choice(["commit_all", "stash"]), "submit"]
        for action in actions:
            developer.count += 1
            print(action)
            getattr(developer, action)()
        if "more attempts" in str((current() or {}).get("can_approve")):
            workflow("approve")
    assert developer.ready
