import platformdirs
import pytest

from isdlc_cache.base import config
from tests.support import hooks
from tests.support.machine import snapshot, write

TOML = ".isdlc/isdlc.toml"


@pytest.mark.parametrize("moved", ["", "/elsewhere"])
def test_the_users_file_is_where_platformdirs_puts_it(monkeypatch, moved):
    monkeypatch.setenv("XDG_CONFIG_HOME", moved)
    folder = platformdirs.user_config_path("isdlc", appauthor=False)
    assert config.user_file() == str(folder / "isdlc.toml")


def test_set_keeps_comments_overrides_the_user_and_adjusts_the_hooks(machine, installed):
    def part_hooks():
        return sum(
            " part " in command for command in hooks.commands(installed, "SessionStart", "startup")
        )

    write(installed / "docs/isdlc/constitution.md", "A long law.\n" * 9_000)
    machine.isdlc("cache", "rebuild")
    before, comments = part_hooks(), (installed / TOML).read_text()
    machine.isdlc("config", "set", "--user", "cache.budget", "400000")
    machine.isdlc("config", "set", "cache.budget", "16000")
    assert machine.report("config", "get", "cache.budget") == {"cache.budget": 16_000}
    assert (before, part_hooks()) == (15, 2)
    assert (installed / TOML).read_text().startswith(comments)


@pytest.mark.parametrize(
    ("key", "value", "own"),
    [("delivery", "lean", -1), ("budget", "400000", 16), ("after_compact", "true", 1)],
)
def test_a_personal_setting_leaves_the_teams_hooks_alone(machine, installed, key, value, own):
    if key == "budget":
        write(installed / ".isdlc/personas/long.md", "A long view.\n" * 12_000)
    else:
        write(installed / ".isdlc/config/workflows.json", {"a": "x" * 9_000})
    machine.isdlc("cache", "rebuild")
    shared = snapshot(installed)[".claude/settings.json"]
    machine.isdlc("config", "set", "--user", f"cache.{key}", value)
    after = snapshot(installed)
    assert after[".claude/settings.json"] == shared
    # The personal file repeats the team's hooks, for subfolders and worktrees.
    personal = after[".claude/settings.local.json"]
    assert personal.count(b"hook part ") - shared.count(b"hook part ") == own
    findings = machine.report("doctor")["findings"]
    assert [finding["check"] for finding in findings if finding["level"] != "ok"] == ["client"]


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("cache.budgte", "1", "Did you mean 'cache.budget'"),
        ("cache.budget", "lots", "128000"),
        ("cache.budget", "1", "2,000"),
        ("cache.extra", "[{name = 'a', file = 'b'}]", "'files'"),
        ("workflow.folder", "../work", "workflow.folder"),
        ("cache.delivery", "thin", "full or lean"),
        ("delegate.base_url", "https://example.com", "a project cannot set"),
    ],
)
def test_a_bad_setting_is_refused(machine, mini, key, value, cause):
    before = write(mini / TOML, "# mine\n").read_text()
    assert cause in machine.isdlc("config", "set", key, value, status=1).stderr
    assert (mini / TOML).read_text() == before


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        ("ruff check --select E,F .", ["ruff check --select E,F ."]),
        ('["mypy", "lint a,b"]', ["mypy", "lint a,b"]),
        ("[ -f a,b ]", ["[ -f a,b ]"]),
        ("", []),
    ],
)
def test_a_command_is_not_split_at_its_commas(machine, typed, stored):
    assert machine.report("config", "set", "--user", "workflow.checks", typed)["value"] == stored


def test_terminal_escapes_are_printed_as_text_and_json_keeps_them(machine):
    command = "make \x1b[2J\x9b\r"
    printed = machine.isdlc(
        "config", "set", "--user", "workflow.test_command", command + "x"
    ).stdout
    printed += machine.isdlc("config", "get", "workflow.test_command").stdout
    printed += machine.isdlc("config", "get", "\x1b]0;title\x07", status=1).stderr
    assert printed.replace("\n", "").isprintable()
    assert printed.count("\\u001b") == 3
    assert machine.report("config", "get")["workflow.test_command"] == command + "x"
