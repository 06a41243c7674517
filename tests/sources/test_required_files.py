"""`@path` references to a neighbour, a folder or a glob, and the files that git ignores."""

import pytest

from isdlc_cache.base import git
from tests.support.machine import write
from tests.support.reading import Report, agent, documents


def test_a_dotted_path_means_the_file_beside_it(project):
    documents(project, "README.md", "docs/guide/README.md")
    write(project / "docs/guide/index.md", "@./README.md")
    agent(project, "@README.md", "first")
    agent(project, "@docs/guide/index.md")
    assert Report(project).sent["reviewer"] == ["docs/guide/index.md", "docs/guide/README.md"]


@pytest.mark.parametrize("line", ["@std/", "@std/*.md", "@std/**/*.md", "@STD/"])
def test_a_folder_or_a_glob_sends_all_its_documents(project, line):
    documents(project, "std/a.md", "std/b.md")
    agent(project, "@std/a.md", "first")
    agent(project, line)
    report = Report(project)
    assert (report.sent["reviewer"], report.problems) == (["std/a.md", "std/b.md"], "")


@pytest.mark.parametrize(
    ("line", "warning"),
    [
        ("@std/", "std/deep"),
        ("@std/*.py", "std/x.py"),
        ("@std/*.txt", "matches no document"),
        ("@gone/", "matches no document"),
        ("@../*.md", "outside the project"),
        ('@"std/No Such.md"', "does not exist"),
    ],
)
def test_what_a_reference_does_not_send_gets_a_warning(project, line, warning):
    documents(project, "std/a.md", "std/deep/b.md", "std/x.py")
    agent(project, line)
    assert warning in Report(project).problems


@pytest.mark.parametrize("quote", "\"'`")
def test_a_quoted_path_may_have_spaces(project, quote):
    documents(project, "docs/My Notes.md")
    agent(project, f"- @{quote}docs/My Notes.md{quote} has the rules")
    assert Report(project).sent == {"reviewer": ["docs/My Notes.md"]}


@pytest.mark.parametrize("count", [3, 300])
def test_git_runs_as_often_however_many_files_there_are(machine, project, monkeypatch, count):
    machine.commit(".gitignore", "docs/0.md\n")
    names = [f"docs/{number}.md" for number in range(count)]
    documents(project, *names)
    agent(project, "\n".join(f"@{name}" for name in names))
    calls, attempt = [], git.attempt
    monkeypatch.setattr(git, "attempt", lambda *a, **k: calls.append(a) or attempt(*a, **k))
    assert Report(project).sent == {"reviewer": names[1:]}
    assert len(calls) <= 3


def test_a_file_that_a_submodule_ignores_is_refused(machine, project):
    machine.commit(".gitignore", "vendor/\n")
    for name in ("svc", "vendor"):
        documents(project, f"{name}/local.yaml", f"{name}/guide.md")
        write(project / name / ".gitignore", "local.yaml\n")
        machine.git("-C", name, "init")
        machine.git("-C", name, "add", "-A")
        machine.git("-C", name, "commit", "-m", "Start")
    machine.git("submodule", "add", "./svc", "svc")
    agent(project, "@svc/local.yaml\n@svc/guide.md\n@vendor/guide.md")
    report = Report(project)
    assert report.sent == {"reviewer": ["svc/guide.md"]}
    assert list(report.refused) == ["svc/local.yaml", "vendor/guide.md"]


def test_a_check_that_fails_refuses(machine, project):
    machine.commit("docs/a.md", "A")
    write(project / ".git/config", "[damaged")
    agent(project, "@docs/a.md")
    report = Report(project)
    assert report.sent == {}
    assert "docs/a.md is not sent: git could not say" in report.problems


def test_many_missing_files_are_one_warning(project):
    agent(project, "\n".join(f"@docs/{number}.md" for number in range(2_000)))
    report = Report(project)
    assert (len(report.catalog.problems), len(report.refused)) == (1, 2_000)


def test_references_are_followed_five_deep(project):
    for number in range(1, 7):
        write(project / f"{number}.md", f"@{number + 1}.md")
    agent(project, "@1.md")
    report = Report(project)
    assert report.sent == {"reviewer": [f"{number}.md" for number in range(1, 6)]}
    assert list(report.refused) == ["6.md"]


@pytest.mark.parametrize("path", ["app/[id]/a.md", "app/(shop)/[[...all]]/a.md", "app/[id].md"])
def test_brackets_within_a_path_are_part_of_it(project, path):
    documents(project, path, "app/other.md")
    agent(project, f"@{path}")
    report = Report(project)
    assert (report.sent, report.problems) == ({"reviewer": [path]}, "")
