import shlex

import pytest

from tests.support import hooks
from tests.support.machine import snapshot, write
from tests.support.projects import markdown

STYLE, API = "docs/style guide.md", "docs/api.md"
TOML = ".isdlc/isdlc.toml"


def agent(project, name, body="Review the change.", **fields):
    text = markdown(body, name=name, description=f"The {name}.", **fields)
    return write(project / f".claude/agents/{name}.md", text)


@pytest.fixture
def shop(machine, project):
    machine.git("init")
    write(project / STYLE, "Name things plainly.\n" * 50)
    write(project / API, "Every route returns JSON.\n" * 50)
    write(project / ".env", "KEY=1")
    body = (
        f"Read `{STYLE}` first.\n\nIf routes change, read `{API}`.\n\nRead `docs/gone.md`.\n\n@.env"
    )
    agent(project, "reviewer", body, tools="Read")
    agent(project, "writer", tools="Read")
    write(project / ".claude/commands/ship.md", f"Read `{STYLE}`, then ship.")
    return project


def recipients(machine, *arguments):
    return {one["name"]: one for one in machine.report("context", *arguments)["recipients"]}


def test_it_says_who_gets_what_and_why_and_writes_nothing(machine, shop):
    before = snapshot(shop.parent)
    said, report = machine.isdlc("context").stdout, machine.report("context")
    machine.isdlc()
    assert snapshot(shop.parent) == before
    assert {one["name"]: (one["kind"], one["files"]) for one in report["recipients"]} == {
        "main": ("main", []),
        "reviewer": ("agent", [STYLE]),
        "writer": ("agent", []),
        "/ship": ("command", [STYLE]),
    }
    assert f"{STYLE} (it is told to read it)" in said
    assert {one["file"] for one in report["refused"]} == {".env", "docs/gone.md"}
    assert "docs/gone.md: it does not exist" in said
    assert ".env: it is named like a secret" in said
    assert "`isdlc init`" in said


def test_an_agents_size_is_that_of_the_brief_that_it_gets(machine, shop):
    estimate = recipients(machine)["reviewer"]["tokens_estimate"]
    machine.install()
    brief = hooks.delegate(machine, "reviewer", "Go.").removeprefix("Go.\n\n")
    assert len(brief) // 4 == estimate


@pytest.mark.parametrize("is_installed", [False, True])
def test_the_printed_command_adds_the_file_even_from_a_subfolder(machine, shop, is_installed):
    if is_installed:
        machine.isdlc("init")
    definitions = snapshot(shop / ".claude/agents")
    said = machine.isdlc("context", "Reviewer", cwd=shop / "docs").stdout
    [command] = [line for line in said.splitlines() if " context add " in line]
    machine.isdlc(*shlex.split(command)[1:], cwd=shop / "docs")
    assert machine.report("context")["suggestions"] == []
    machine.install()
    assert "Every route returns JSON." in hooks.delegate(machine, "reviewer", "Go.")
    assert snapshot(shop / ".claude/agents") == definitions


def test_drop_and_add_undo_each_other(machine, shop):
    machine.isdlc("context", "drop", STYLE, "--for", "ship")
    assert recipients(machine)["/ship"]["files"] == []
    assert recipients(machine)["reviewer"]["files"] == [STYLE]
    machine.isdlc("context", "drop", "docs")
    assert recipients(machine)["reviewer"]["files"] == []
    machine.isdlc("context", "add", STYLE, "--for", "main", "Writer")
    getting = [name for name, one in recipients(machine).items() if one["files"]]
    assert getting == ["main", "writer"]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["reveiwer"], 1, "Did you mean 'reviewer'?"),
        (["add", API], 2, "--for NAME"),
        (["add", API, "--for", "nobody"], 1, "no agent or command 'nobody'"),
        (["add", "docs/gone.md", "--for", "main"], 1, "no such file"),
        (["add", ".env", "--for", "main"], 1, "named like a secret"),
        (["add", "../home/.gitconfig", "--for", "main"], 1, "outside the project"),
        (["drop", "docs/style gide.md"], 1, f"Did you mean '{STYLE}'?"),
        (["--live"], 1, "`claude` is not on PATH"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(machine, shop, arguments, status, message):
    assert message in machine.isdlc("context", *arguments, status=status).stderr
    assert not (shop / ".isdlc").exists()


def test_an_agent_that_only_a_setting_names_is_not_listed(machine, shop):
    write(shop / TOML, f'[[cache.extra]]\nname = "X"\nfiles = ["{API}"]\nagents = ["ghost"]\n')
    assert "ghost" not in recipients(machine)


def test_another_client_is_not_sent_what_it_loads_itself(machine, project):
    write(project / "AGENTS.md", "Use tabs.")
    write(project / "CLAUDE.md", "Use spaces.")
    write(project / TOML, '[[cache.extra]]\nname = "X"\nfiles = ["AGENTS.md"]\n')
    assert recipients(machine)["main"]["files"] == ["AGENTS.md"]
    assert recipients(machine, "--client", "codex")["main"]["files"] == []


def test_an_agent_whose_file_cannot_be_read_is_not_just_unknown(machine, project):
    write(project / ".claude/agents/tester.md", "---\nname: tester\n---\nCafé".encode("cp1252"))
    assert "--from-encoding" in machine.isdlc("context", "tester", status=1).stderr


@pytest.mark.parametrize("words", [("add", "CLAUDE.md", "--for", "main"), ("drop", "*.md")])
def test_adding_or_dropping_a_file_that_the_client_loads_is_warned_of(machine, project, words):
    write(project / "CLAUDE.md", "Our instructions.")
    assert "by itself" in machine.isdlc("context", *words).stderr


def test_adding_a_folder_names_what_stays_dropped_for_everyone(machine, shop):
    machine.isdlc("context", "drop", API)
    assert API in machine.isdlc("context", "add", "docs", "--for", "writer").stderr
    assert machine.isdlc("context", "add", API, "--for", "writer").stderr == ""
    assert "Every route returns JSON." in machine.isdlc("cache", "brief", "writer").stdout
