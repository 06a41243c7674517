"""A gate holds for the exact code that it judged. These use the built-in types."""

import itertools
import shutil

import pytest

from isdlc_cache.base.paths import Layout
from isdlc_cache.work.workflow import gates
from isdlc_cache.work.workflow.store import Store
from tests.support.machine import write
from tests.support.workflows import commit, configure, current, report, start, workflow

pytestmark = pytest.mark.posix

WORK = ".isdlc/work/csv"
_DRAFTS = itertools.count()


@pytest.fixture
def bare(machine, repo):
    shutil.rmtree(repo / ".isdlc/config")
    write(repo / "app.py", "x = 1\n")
    commit(machine)
    return repo


def gates_of(*arguments, status=0):
    return {gate["gate"]: gate for gate in report(*arguments, status=status)["gates"]}


def review(project, text="Verdict: pass"):
    write(project / current()["folder"] / "review.md", f"Draft {next(_DRAFTS)}.\n\n{text}\n")


def build(project):
    """Take a change as far as its review."""
    start("change")
    workflow("skip", "--reason", "Small")
    write(project / "app.py", "x = 2\n")
    workflow("advance")


def finish(project):
    build(project)
    review(project)
    workflow("advance")


def uncommitted_and_left_out(project):
    store = Store(Layout(str(project)))
    code = gates.Trial(store, store.record("csv")).checkout.uncommitted()
    return sorted(code.files), code.left_out


def test_only_one_plain_verdict_line_passes(bare):
    build(bare)
    verdicts = {
        "Status: REJECTED (2 critical issues)": 1,
        "Verdict: pass, but the leak must be fixed first": 1,
        "Verdict: ~~pass~~ fail": 1,
        "- [ ] Approve\n- [x] Request changes": 1,
        "Verdict: approved": 1,
        "<!-- End with\nVerdict: pass\n-->": 1,
        "Final verdict: send back\nVerdict: pass": 1,
        "Verdict: pass\nVerdict: pass": 1,
        "Verdict: pass\n*Verdict* : fail": 1,
        "## Verdict\r\n\r\n**VERDICT:** Pass \r": 0,
    }
    for text, status in verdicts.items():
        review(bare, text)
        assert gates_of("check", status=status)["verdict"]["holds"] == (status == 0)


def test_a_subagent_reviews_unless_the_report_or_the_setting_says_otherwise(bare):
    build(bare)
    assert "Reviewer: subagent" in report("next")["text"]
    assert "Reviewer: subagent" not in report("next", "--inline")["text"]
    review(bare)
    assert gates_of("check")["reviewer"]["is_warning"]
    review(bare, "Reviewer: subagent\nVerdict: pass")
    assert not gates_of("check")["reviewer"]["is_warning"]
    write(bare / ".isdlc/isdlc.toml", '[workflow.agents]\nreview = ""')
    assert not report("next")["gate"]["is_delegated"]


def test_an_edit_during_the_review_goes_back_to_the_tests(bare):
    build(bare)
    review(bare)
    write(bare / "app.py", "x = 3\n")
    assert "app.py" in gates_of("advance", status=1)["code"]["evidence"]
    workflow("advance", "--back", "--reason", "The code changed")
    workflow("advance")
    assert not gates_of("check", status=1)["artifact"]["holds"]
    review(bare)
    workflow("advance")


def test_a_repeated_review_runs_the_tests(bare):
    finish(bare)
    write(bare / "tests.sh", "exit 1")
    workflow("advance", "--back", "review", "--reason", "The code changed")
    review(bare)
    assert not gates_of("advance", status=1)["tests"]["holds"]


def test_the_review_of_a_cancelled_run_does_not_pass_other_work(bare):
    build(bare)
    review(bare)
    workflow("cancel")
    build(bare)
    assert not gates_of("advance", status=1)["artifact"]["holds"]


def test_code_that_changes_while_the_tests_run_is_named(bare):
    configure(bare, test_command="echo broken >>app.py")
    start("quick")
    assert "app.py" in gates_of("advance", status=1)["code"]["evidence"]


@pytest.mark.parametrize("in_git", [True, False])
def test_a_gates_own_output_is_no_code_and_an_edit_is(bare, in_git):
    if not in_git:
        shutil.rmtree(bare / ".git")
    write(bare / ".gitignore", "*.log\n")
    write(bare / "junit.xml" if in_git else bare / "other.txt", "From an earlier run.")
    configure(bare, test_command="echo $$ >junit.xml; echo $$ >coverage.xml")
    finish(bare)
    write(bare / "debug.log", "x")
    workflow("check", "csv")
    write(bare / "app.py", "x = 3\n")
    assert gates_of("check", "csv", status=1)["review"]["evidence"].endswith(": app.py")


def test_only_untracked_files_from_before_the_run_are_left_out(machine, bare):
    for name in ("notes.txt", "edited.txt"):
        write(bare / name, "Mine.")
    start("quick")
    for name in ("helper.py", "edited.txt", "app.py"):
        write(bare / name, "y = 2\n")
    workflow("advance")
    machine.git("commit", "-am", "Work")
    assert uncommitted_and_left_out(bare) == (["edited.txt", "helper.py"], ["notes.txt"])


def test_filters_modes_and_links_count_as_git_has_them_and_git_is_not_written(machine, bare):
    machine.git("config", "filter.pointer.clean", "wc -c")
    write(bare / ".gitattributes", "*.bin filter=pointer\n*.txt text\n")
    commit(machine)
    start("change")
    workflow("skip", "--reason", "Small")
    write(bare / "model.bin", "weights")
    write(bare / "a b\nc.txt", "one\r\n")
    (bare / "link").symlink_to("nowhere")
    (bare / "app.py").chmod(0o755)
    before = {path: path.stat().st_mtime_ns for path in (bare / ".git").rglob("*")}
    workflow("advance")
    review(bare)
    workflow("advance")
    assert before == {path: path.stat().st_mtime_ns for path in (bare / ".git").rglob("*")}
    commit(machine)
    workflow("check", "csv")
    assert uncommitted_and_left_out(bare) == ([], [])
    (bare / "app.py").chmod(0o644)
    workflow("check", "csv", status=1)


@pytest.mark.parametrize("is_moved", [False, True])
def test_a_submodule_is_part_of_the_code(machine, bare, is_moved):
    library = machine.home / "library"
    machine.git("clone", bare, library)
    machine.git("-c", "protocol.file.allow=always", "submodule", "add", library, "lib")
    commit(machine)
    write(bare / "lib/app.py", "x = 5\n")
    finish(bare)
    workflow("check", "csv")
    if is_moved:
        machine.git("commit", "--allow-empty", "-m", "Later", cwd=bare / "lib")
    else:
        write(bare / "lib/app.py", "x = 6\n")
    assert "lib" in gates_of("check", "csv", status=1)["review"]["evidence"]


def test_a_fix_needs_a_test_that_fails_first(bare):
    configure(bare, test_command="sh tests.sh", timeout_seconds=1)
    write(bare / "tests.sh", "exit 1")
    start("fix")
    assert current()["phases"] == ["reproduce", "build", "review"]
    for script in ("exit 1", "exit 0", "no-such-runner", "sleep 9", "echo no tests ran; exit 5"):
        write(bare / "tests.sh", script)
        assert not gates_of("check", status=1)["reproduction"]["holds"]
    write(bare / "tests.sh", "grep 'x = 2' app.py")
    workflow("advance")
    workflow("advance", status=1)
    write(bare / "app.py", "x = 2\n")
    workflow("advance")
    review(bare)
    workflow("advance")
    shown = gates_of("check", "csv")["reproduction"]
    assert "changes to tests.sh" in shown["evidence"]
    assert not shown["is_warning"]
    write(bare / "tests.sh", "true")
    assert gates_of("check", "csv", status=1)["reproduction"]["is_warning"]


def test_a_model_agrees_on_the_commands_first_and_gets_each_step_unasked(machine, bare):
    def model(*arguments, status=0):
        env = {"CLAUDE_CODE_SESSION_ID": "one"}
        return machine.isdlc("workflow", *arguments, env=env, status=status)

    configure(bare)
    assert "workflow.test_command" in model("start", "quick", "Typo", status=1).stderr
    assert machine.git("branch", "--show-current") == "main"
    configure(bare, test_command="true")
    assert "workflow advance" in model("start", "quick", "Typo").stdout
    assert "workflow submit --title" in model("advance").stdout


def test_a_command_of_the_users_own_stays_out_of_the_record(machine, bare):
    configure(bare)
    personal = '[workflow]\ntest_command = "echo hunter2"\nchecks = ["cat ok # hunter2"]'
    write(machine.home / ".config/isdlc/isdlc.toml", personal)
    start("quick")
    workflow("advance", status=1)
    write(bare / "ok", "")
    workflow("advance")
    assert "hunter2" not in (bare / WORK / "gates.json").read_text()
    assert "hunter2" not in workflow("check", "csv", "--json").stdout
