"""What a pull request says, and how an open one is kept current, with the real gh."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from isdlc_cache.work.pull_request import description
from tests.support import workflows
from tests.support.machine import write

TEMPLATE = """## Description
<!-- What and why? -->

## Screenshots
<!-- If any -->
-

## Checklist
### Code
- [ ] Tests added
### Docs
"""
BODY = "## Description\nExports `a | b` as $(CSV) 🎉.\n\n## Checklist\n- [x] Tests added"


@pytest.fixture
def hub(machine, project):
    """A finished quick workflow in a repository that has a template."""
    write(project / ".github/pull_request_template.md", TEMPLATE)
    workflows.lay_out(machine)
    with workflows.on_github(machine) as hub:
        workflows.start("quick")
        workflows.document(project, "06-implementation")
        workflows.workflow("advance")
        workflows.commit(machine)
        yield hub


def close(machine, *arguments, **options):
    return machine.isdlc("session", "close", *arguments, **options)


def break_the_tests(machine):
    machine.commit("tests.sh", "exit 1")


def test_a_written_title_and_body_survive_a_retry_and_get_the_gates(machine, hub):
    saved = ("\ufeff" + BODY + "\n\n## Screenshots\n").replace("\n", "\r\n")
    path = write(machine.home / "body.md", saved)
    hub.refusal = "not today"
    close(machine, "--title=-Export it", "--body-file", path, status=1)
    path.unlink()
    hub.refusal = None
    close(machine, "--retry")
    (request,) = hub.created
    assert request["title"] == "-Export it"
    assert request["body"].startswith(f"{BODY}\n\n<!--")
    assert "Every gate holds." in request["body"]
    assert "## Screenshots" not in request["body"]


def test_a_retry_takes_new_text_from_standard_input(machine, hub):
    hub.refusal = "not today"
    close(machine, "--title", "Export it", "--body-file", "-", stdin=BODY, status=1)
    hub.refusal = None
    close(machine, "--retry", "--body-file", "-", stdin="Shorter.")
    assert hub.created[0]["title"] == "Export it"
    assert hub.created[0]["body"].startswith("Shorter.\n")


def test_with_no_body_the_goal_fills_the_template_and_nothing_is_empty(machine, hub):
    assert ".github/pull_request_template.md" in close(machine, "--dry-run").stdout
    close(machine)
    body = hub.created[0]["body"]
    assert body.startswith("## Description\n\nAdd CSV export\n")
    headings = [line.lstrip("# ") for line in body.split("\n") if line.startswith("#")]
    assert headings == ["Description", "Checklist", "Code", "Commits", "Workflow"]


@pytest.mark.parametrize(
    ("arguments", "stdin", "cause"),
    [
        (["--body-file", "none.md"], "", "none.md"),
        (["--body-file", "-"], "## Summary\n<!-- later -->\n", "standard input: the body is empty"),
        (["--body-file", "-"], "x" * 60_001, "over the limit"),
        (["--body-file", ".env"], "", ".env"),
        (["--title", " "], "", "the title is empty"),
        (["--title", "x" * 257], "", "over the limit"),
    ],
    ids=["missing", "empty", "long", "secret", "no title", "long title"],
)
def test_bad_text_is_refused_and_the_goal_stays_open(machine, project, arguments, stdin, cause):
    write(project / ".env", "TOKEN=1")
    machine.isdlc("session", "start", "Export")
    assert cause in close(machine, *arguments, stdin=stdin, status=1).stderr
    assert machine.report("session", "status")["purpose"] == "Export"


def test_an_open_request_follows_the_gates_and_keeps_what_people_wrote(machine, hub):
    close(machine, "--body-file", "-", stdin=BODY)
    (request,) = hub.open
    edited = request["body"].replace("Every gate holds.", "Every gate holds.\nI ran it too.")
    request["body"] = f"Above.\n{edited}\nBelow.".replace("\n", "\r\n")
    break_the_tests(machine)
    close(machine, "--dry-run")
    assert not request["isDraft"]

    result = close(machine, "--body-file", "-", stdin="Another text")
    assert "is a draft" in result.stdout
    assert "--body-file" in result.stderr
    assert request["isDraft"]
    assert "✗ `sh tests.sh` exited 1" in request["body"]
    assert "Every gate holds" not in request["body"]

    machine.commit("tests.sh", "echo all green")
    assert "gh pr ready" in close(machine).stdout
    body = request["body"].replace("\r\n", "\n")
    for text in ("Above.", BODY, "I ran it too.", "Below.", "## Workflow", "Every gate holds."):
        assert body.count(text) == 1
    assert "✗" not in body
    assert len(hub.created) == 1
    pushed = machine.git("rev-parse", "quick/csv", cwd=machine.home / "remote.git")
    assert pushed == machine.git("rev-parse", "HEAD")


def test_nothing_is_pushed_to_a_ready_request_that_cannot_be_made_a_draft(machine, hub):
    close(machine)
    judged = machine.git("rev-parse", "HEAD")
    break_the_tests(machine)
    hub.refusal = "not today"
    close(machine, status=1)
    assert machine.git("rev-parse", "quick/csv", cwd=machine.home / "remote.git") == judged
    hub.refusal = None
    close(machine, "--retry")
    assert hub.open[0]["isDraft"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("# A\n## B\n## C\nText", "# A\n## C\nText"),
        ("# A\n# B\n## C\n1.\n- [ ]\n# D\nText", "# D\nText"),
        ("## A\n```\n## In code\n", "## A\n```\n## In code\n```"),
        ("<!-- Only advice -->", ""),
    ],
)
def test_only_empty_sections_are_dropped(text, expected):
    assert description.without_empty_sections(text) == expected


_LINES = ("Text", "", "## Workflow", "| a |", "<!-- isdlc:end -->", description.GATES_START, "```")


@given(st.lists(st.sampled_from(_LINES)).map("\n".join))
def test_new_gates_replace_the_old_and_no_other_text(written):
    first = description.with_gates(written, {"Gates": "First verdict"})
    second = description.with_gates(first, {"Gates": "Second verdict"})
    assert second.count("Text") == written.count("Text")
    assert ("First verdict" in second, second.count("Second verdict")) == (False, 1)
    assert description.with_gates(second, {"Gates": "Second verdict"}) == second
