"""The hooks, `doctor`, deny rules and pipelines all read Claude Code's settings alike."""

import os

import pytest

from isdlc_cache.base import launchers, paths
from isdlc_cache.clients import table
from isdlc_cache.clients.base import HookCounts, Setup
from isdlc_cache.clients.claude import settings
from isdlc_cache.context.door import Door, Origin
from isdlc_cache.pipelines.prompting import Prompt
from tests.support.machine import write
from tests.support.projects import SETTINGS

MANAGED_FILES = ["managed-settings.json", "managed-settings.d/10-team.json"]
ONE_PART = HookCounts(start=1, compact=0, brief=0, command=0)


@pytest.fixture(autouse=True)
def managed(machine, monkeypatch, tmp_path):
    """Move this platform's managed folder to a temporary one."""
    folder = tmp_path / "managed"
    monkeypatch.setattr(paths, "CLAUDE_MANAGED_FOLDER", str(folder))
    return folder


def doctor_says(project):
    setup = Setup(str(project), "project", "sh", ONE_PART, ONE_PART)
    return "\n".join(finding.message for finding in table.find("claude").checks(setup))


def register(project, matcher, command):
    entry = {"matcher": matcher, "hooks": [{"type": "command", "command": command}]}
    write(project / SETTINGS, {"hooks": {"SessionStart": [entry]}})


@pytest.mark.parametrize("name", MANAGED_FILES)
def test_a_managed_deny_rule_applies_wherever_the_platform_keeps_it(project, managed, name):
    path = write(managed / name, {"permissions": {"deny": ["Read(./private/**)"]}})
    door = Door(project)
    assert door.refusal("private/plan.md", Origin.OWN)
    assert not door.refusal("README.md", Origin.OWN)
    watched = set(map(os.path.normpath, door.watched))
    assert {str(path), str(managed / "managed-settings.d")} <= watched


@pytest.mark.parametrize("name", MANAGED_FILES)
@pytest.mark.parametrize("key", ["disableAllHooks", "allowManagedHooksOnly"])
def test_doctor_names_the_managed_file_that_turns_hooks_off(project, managed, name, key):
    path = write(managed / name, {key: True})
    assert f"{key} in {path} turns them off" in doctor_says(project)


def test_the_last_drop_in_wins_and_other_files_there_are_ignored(project, managed):
    write(project / SETTINGS, {"model": "project"})
    write(managed / "managed-settings.json", {"model": "base"})
    for name in ("20.json", "10.json", "30.json.bak"):
        write(managed / "managed-settings.d" / name, {"model": name})
    write(managed / "managed-settings.d/.hidden.json", {"disableAllHooks": True})
    assert Prompt(str(project), "").model == "20.json"
    assert "turns them off" not in doctor_says(project)


@pytest.mark.parametrize(
    ("matcher", "runs"),
    [
        ("*", True),
        ("startup|resume|clear|fork", True),
        ("startup, resume, clear, fork", True),
        ("startup | resume | clear | fork", True),
        ("^(startup|resume|clear|fork)$", True),
        (".*", True),
        ("start|resume|clear|fork", False),
        ("(", False),
        ({"source": "startup"}, False),
    ],
)
def test_the_hooks_and_doctor_agree_on_a_matcher(project, matcher, runs):
    register(project, matcher, launchers.hook_command("sh", "part 1"))
    assert settings.hook_counts(str(project)).start == int(runs)
    assert ("part 1" not in doctor_says(project)) is runs


def test_a_user_wide_hook_does_not_yield_to_itself_in_the_home_folder(machine):
    write(machine.home / launchers.SCRIPTS["sh"], "")
    register(machine.home, "", launchers.hook_command("sh", "session-start", user=True))
    assert not settings.is_served_by_project(str(machine.home), "session-start")


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (launchers.hook_command("sh", "part 12"), "part 12"),
        (launchers.hook_command("node", "stop", user=True), "stop"),
        ("sh '.claude/hooks/session-hooks.sh'  part 1 2>/dev/null", "part 1"),
        ("node .claude/hooks/inject-session-cache.cjs", ""),
        ("sh other.sh part 1", ""),
    ],
)
def test_a_command_is_known_by_the_launchers_arguments(command, name):
    assert settings.arguments_of(command) == name
