import pytest

from tests.support import hooks
from tests.support.machine import write
from tests.support.projects import CACHE, CONSTITUTION


def test_rebuild_finds_the_root_and_prints_its_path_and_size(machine, mini):
    said = machine.isdlc("cache", "rebuild", cwd=write(mini / "apps/api/x", "").parent).stdout
    size = machine.report("cache", "status")["start_characters"] // 4
    assert said == f"{mini / CACHE}: {size:,} tokens a conversation\n"
    assert machine.isdlc("-C", mini / "apps", "cache", "rebuild", cwd=machine.home).stdout == said


def test_status_shows_costs_and_names_what_is_stale(machine, installed):
    shown = machine.isdlc("cache", "status", "--check").stdout
    assert "is fresh" in shown
    assert shown.count("█  ") == 7
    write(installed / CONSTITUTION, "New.")
    write(installed / ".isdlc/personas/new.md", "New.")
    (installed / ".claude/skills/dev/tdd/SKILL.md").unlink()
    changes = machine.report("cache", "status", "--check", status=1)["changes"]
    assert [entry["change"] for entry in changes] == ["removed", "added", "edited"]


def test_show_and_brief_ignore_the_budget_and_need_no_cache_or_hooks(machine, installed):
    write(installed / CONSTITUTION, "c" * 200_000)
    (installed / CACHE).unlink()
    write(machine.bin / "isdlc", "#!/bin/sh\nexit 9").chmod(0o755)
    cli = ("sh", ".claude/hooks/session-hooks.sh", "cli", "cache")
    for command in (("show", "constitution"), ("brief", "system-designer")):
        assert "c" * 200_000 in machine.run(*cli, *command, env={"ISDLC_HOOKS": "off"}).stdout
    assert "c" * 200_000 in hooks.delegate(machine, "system-designer", "Design.")


def test_each_page_names_the_command_for_the_next(machine, mini):
    write(mini / CONSTITUTION, "A rule.\n" * 9_000)
    command, pages = "isdlc cache show --page=1 constitution", []
    while command:
        pages.append(machine.isdlc(*command.split()[1:]).stdout)
        command = pages[-1].partition("Next, run `")[2].partition("`")[0]
    assert len(pages) > 2
    assert "".join(pages).count("A rule.") == 9_000


@pytest.mark.parametrize(
    ("command", "remedy"),
    [
        (["show", "constitutoin"], "CONSTITUTION"),
        (["brief", "sytem-designer"], "system-designer"),
        (["brief", "system-designer", "--phase", "design"], "04-design"),
    ],
)
def test_an_unknown_name_offers_the_nearest(machine, mini, command, remedy):
    assert f"Did you mean '{remedy}'?" in machine.isdlc("cache", *command, status=1).stderr


def test_outside_a_project_the_error_is_one_line(machine):
    said = machine.isdlc("cache", "status", status=1).stderr
    assert (said.count("\n"), "Run `isdlc init`" in said) == (1, True)
