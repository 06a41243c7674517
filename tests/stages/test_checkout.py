"""A command that may read anything depends on every file that git does not ignore."""

import sys

import pytest

from isdlc_cache import IsdlcError
from isdlc_cache.stages import checkout
from tests.support.machine import write
from tests.support.releases import install, source_of

# It prints something new on each run, so equal output means a replay.
JOB = (sys.executable, "-c", "import os; print(os.urandom(8).hex())")


@pytest.fixture
def repository(machine, project):
    write(project / ".gitignore", "__pycache__/\ndist/\n*.log\n")
    write(project / "src/app.py", "1")
    machine.git("init")
    machine.git("add", ".")
    machine.git("commit", "-m", "Start")
    return project


def verdict(machine, *flags, command=JOB, **options):
    """Run a stage, and return what it says of itself, or "hit"."""
    said = machine.isdlc("stage", "run", "t", *flags, "--", *command, **options).stderr
    said = said.removeprefix("isdlc: t: ").strip()
    return "hit" if said.startswith("hit: ") else said


def test_every_edit_is_a_miss_that_names_the_file(machine, repository):
    assert [verdict(machine), verdict(machine)] == ["miss: new", "hit"]
    write(repository / "src/app.py", "2")
    assert verdict(machine) == "miss: src/app.py changed"
    write(repository / "src/app.py", "3")
    machine.git("add", ".")
    assert verdict(machine) == "miss: src/app.py changed"
    for content, reason in (("1", "was added"), ("2", "changed")):
        write(repository / "new ü/.hidden", content)
        assert verdict(machine) == f"miss: new ü/.hidden {reason}"
    (repository / "src/app.py").unlink()
    assert verdict(machine) == "miss: src/app.py was removed"


def test_staging_committing_and_ignored_files_cause_no_miss(machine, repository):
    write(repository / "src/app.py", "2")
    write(repository / "src/new.py", "1")
    verdict(machine)
    write(repository / "dist/app.js", "1")
    for step in (("add", "."), ("commit", "-m", "More")):
        machine.git(*step)
        assert verdict(machine) == "hit"


def test_git_itself_also_depends_on_the_index_and_the_history(machine, repository):
    write(repository / "src/app.py", "2")
    command = ("sh", "-c", "git diff --cached; git log")
    assert [verdict(machine, command=command) for _ in range(2)] == ["miss: new", "hit"]
    for step in (("add", "."), ("commit", "-m", "More")):
        machine.git(*step)
        assert verdict(machine, command=command) == "miss: the git history or index changed"


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_a_file_that_git_was_told_not_to_check_counts(machine, repository, flag):
    machine.git("update-index", flag, "src/app.py")
    verdict(machine)
    write(repository / "src/app.py", "2")
    assert verdict(machine) == "miss: src/app.py changed"


@pytest.mark.parametrize("is_submodule", [True, False])
def test_the_files_of_an_inner_repository_count(machine, repository, is_submodule):
    inner = write(repository / "lib/a.py", "1").parent
    for step in (("init",), ("add", "."), ("commit", "-m", "Start")):
        machine.git(*step, cwd=inner)
    if is_submodule:
        machine.git("submodule", "add", "./lib", "lib")
    # Git sets this for its hooks.
    env = {"GIT_INDEX_FILE": str(repository / ".git/index")}
    assert [verdict(machine, env=env), verdict(machine)] == ["miss: new", "hit"]
    for content in "23":
        write(inner / "a.py", content)
        assert verdict(machine, env=env) == "miss: lib/a.py changed"


def test_a_link_counts_by_what_it_leads_to(machine, repository):
    (repository / "settings").symlink_to(write(machine.home / "settings", "1"))
    (repository / "broken").symlink_to("nowhere")
    (repository / "code").symlink_to("src")
    machine.git("add", ".")
    assert [verdict(machine), verdict(machine)] == ["miss: new", "hit"]
    write(machine.home / "settings", "2")
    assert verdict(machine) == "miss: settings changed"
    (repository / "shared").symlink_to(machine.home)
    assert "shared links to a folder outside the repository" in verdict(machine)


def test_a_subfolder_depends_on_the_whole_repository(machine, repository):
    verdict(machine, cwd=repository / "src")
    write(repository / "README.md", "")
    assert verdict(machine, cwd=repository / "src") == "miss: README.md was added"
    ignored = write(repository / "dist/a.py", "").parent
    assert "git sees no file in this folder" in verdict(machine, cwd=ignored)


def test_an_edit_that_is_taken_back_during_the_run_stores_nothing(machine, repository):
    write(repository / "job.sh", "sleep 0.02; printf 2 >src/app.py; printf 1 >src/app.py")
    said = verdict(machine, command=("sh", "job.sh"))
    assert "not stored: src/app.py changed during the run" in said


def test_outside_git_it_runs_every_time_and_says_why(machine, project):
    for _ in range(2):
        said = verdict(machine)
        assert said.startswith("not cached: ")
        assert said.endswith("not in a git repository. List what it reads with --dep")
    assert list(project.iterdir()) == []
    verdict(machine, command=(sys.executable, "-c", "exit(3)"), status=3)


def test_past_the_limit_the_files_are_not_described(machine, repository, monkeypatch):
    monkeypatch.setattr(checkout, "MAX_FILES", 2)
    assert len(checkout.describe(str(repository))) == 2
    write(repository / "third", "")
    with pytest.raises(IsdlcError, match="over 2 files"):
        checkout.describe(str(repository))


def test_a_pipelines_command_takes_the_same_answer(machine, project):
    write(project / ".isdlc/pipelines/p.yaml", "- {stage: s, command: sh job.sh, cache: true}")
    write(project / "job.sh", "cat data")
    write(project / "data", "1")

    def run(*flags):
        (stage,) = machine.report("run", "p", *flags)["stages"]
        return stage["status"], stage["reason"]

    for status, reason in (run("--dry-run"), run()):
        assert (status, reason.endswith("with cache.file_dependencies")) == ("uncached", True)
    machine.git("init")
    assert [run(), run()] == [("miss", "new"), ("hit", "")]
    write(project / "data", "2")
    assert run("--dry-run") == run() == ("miss", "data changed")


@pytest.mark.parametrize("dependency", ["src", "src/**", "{src,lib}/", ".", "lib"])
def test_a_folders_ignored_files_do_not_count(machine, repository, dependency):
    write(repository / "lib/untracked.py", "")
    script = "for d in src lib; do mkdir -p $d/__pycache__; echo $$ >$d/__pycache__/a.pyc; done"
    command = ("sh", write(machine.home / "job.sh", script))
    said = [verdict(machine, "--dep", dependency, command=command) for _ in range(2)]
    assert said == ["miss: new", "hit"]


@pytest.mark.parametrize("dependency", ["dist", "dist/**", "**/*.log", "dist/a.log"])
def test_ignored_files_count_when_they_are_what_was_named(machine, repository, dependency):
    write(repository / "dist/a.log", "1")
    verdict(machine, "--dep", dependency)
    write(repository / "dist/a.log", "2")
    assert verdict(machine, "--dep", dependency) == "miss: dist/a.log changed"


def test_a_file_counts_once_git_stops_ignoring_it(machine, repository):
    write(repository / "src/a.log", "1")
    assert [verdict(machine, "--dep", "src") for _ in range(2)] == ["miss: new", "hit"]
    machine.git("add", "--force", "src/a.log")
    assert verdict(machine, "--dep", "src") == "miss: src/a.log was added"


@pytest.mark.parametrize("commit", ["887004e", "32a92c0"])
def test_an_earlier_releases_entry_is_replayed_only_if_it_had_a_dep(machine, repository, commit):
    old = install(source_of(commit, machine.home / "release"), machine.home / "venv")
    write(repository / "src/__pycache__/app.pyc", "")
    for flags in (("--dep", "src"), ("--dep", "src/*.py"), ()):
        stage = ("stage", "run", "t", *flags, "--", *JOB)
        stored = machine.run(*old, *stage).stdout
        assert (machine.isdlc(*stage).stdout == stored) == bool(flags)
