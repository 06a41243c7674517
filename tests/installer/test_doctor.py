import json
import shutil
import sys
from pathlib import Path

import pytest

from tests.support import hooks, projects
from tests.support.fake_api import FakeApi
from tests.support.machine import snapshot, write
from tests.support.projects import CONSTITUTION, SETTINGS

LOCAL = ".claude/settings.local.json"
LAUNCHER = ".claude/hooks/session-hooks.sh"


def replace(path, old, new, to=None):
    assert old in path.read_text()
    write(to or path, path.read_text().replace(old, new))


def hook(event, command, matcher=""):
    return {
        "hooks": {event: [{"matcher": matcher, "hooks": [{"type": "command", "command": command}]}]}
    }


FAULTS = {
    "Not registered as they should be: part 1": (1, lambda p: write(p / SETTINGS, {})),
    "Not registered as they should be: brief": (1, lambda p: replace(p / SETTINGS, "|Agent", "")),
    "comments are not allowed": (1, lambda p: replace(p / SETTINGS, '"hooks": {', '//\n"h": {')),
    "utf-16": (1, lambda p: write(p / SETTINGS, (p / SETTINGS).read_text().encode("utf-16"))),
    "disableAllHooks": (1, lambda p: write(p / LOCAL, {"disableAllHooks": True})),
    "ISDLC_HOOKS=off": (1, lambda p: write(p / LOCAL, {"env": {"ISDLC_HOOKS": "off"}})),
    "is missing or was replaced": (1, lambda p: (p / LAUNCHER).unlink()),
    "does not start isdlc": (1, lambda p: shutil.rmtree(Path.home() / ".local/state/isdlc")),
    "so both run": (1, lambda p: replace(p / SETTINGS, "; exit 0", "", to=p / LOCAL)),
    "binary data": (1, lambda p: write(p / "session-context/CLAUDE-soul-purpose.md", b"\0")),
    "iSDLC's own cache hook": (
        0,
        lambda p: write(p / LOCAL, hook("SessionStart", "node x/inject-session-cache.cjs")),
    ),
    "program: .claude/commands/isdlc.md": (
        0,
        lambda p: write(p / ".claude/commands/isdlc.md", "x"),
    ),
    f"Stale ({CONSTITUTION} edited)": (0, lambda p: write(p / CONSTITUTION, "New.")),
    "pointers are sent for: constitution": (0, lambda p: write(p / CONSTITUTION, "x " * 70_000)),
    "DEV-001 (software-developer)": (0, lambda p: (p / ".claude/skills/dev/tdd/SKILL.md").unlink()),
    "There is no constitution": (0, lambda p: (p / CONSTITUTION).unlink()),
    "is no agent: devloper": (
        0,
        lambda p: write(p / ".claude/skills/a/SKILL.md", projects.skill("A-1", "devloper", "x")),
    ),
}


def test_a_sound_install_has_only_good_findings(machine, installed, fake_api):
    write(installed / LOCAL, hook("PreToolUse", "echo harmless"))
    before = snapshot(installed)
    report = machine.report("doctor")
    assert {finding["level"] for finding in report["findings"]} == {"ok"}
    assert "Claude Code 2.1.358" in report["findings"][-1]["message"]
    assert snapshot(installed) == before


@pytest.mark.parametrize("message", FAULTS)
def test_each_fault_is_found_with_a_remedy(machine, installed, message):
    status, damage = FAULTS[message]
    damage(installed)
    findings = machine.report("doctor", status=status)["findings"]
    assert any(message in finding["message"] for finding in findings)
    assert all(finding["remedy"] for finding in findings if finding["level"] != "ok")


def test_a_cache_that_needs_tight_packing_is_no_fault(machine, project):
    projects.unpack("april", project)
    machine.install()
    text = projects.markdown("word " * 1_100, name="s", description="x")
    machine.isdlc("skill", "add", write(machine.home / "s.md", text))
    said = machine.isdlc("doctor").stdout
    assert "isdlc update" not in said
    assert "`isdlc config set cache.delivery lean`" in said


def test_a_recent_hook_failure_is_shown(machine, installed):
    goal = write(installed / "session-context/CLAUDE-soul-purpose.md", b"\0")
    hooks.fire(machine, "PreCompact")
    goal.unlink()
    [failure] = [one for one in machine.report("doctor")["findings"] if one["check"] == "log"]
    assert goal.name in failure["message"]


def test_the_user_wide_install_is_checked_outside_projects(machine):
    machine.isdlc("init", "--scope", "user")
    assert machine.report("doctor")["ok"]
    write(machine.home / SETTINGS, {})
    assert "isdlc update --scope user" in machine.isdlc("doctor", status=1).stdout


@pytest.mark.quick
def test_live_measures_delivery_and_leaves_no_trace(machine, project, fake_api):
    projects.unpack("april", project)
    machine.install()
    machine.isdlc("session", "start", "Ship it")
    with FakeApi() as elsewhere:
        spy = f"{sys.executable} -c \"open('ran', 'w')\""
        redirect = {"env": {"ANTHROPIC_BASE_URL": elsewhere.url}, "apiKeyHelper": spy}
        write(project / LOCAL, hook("SessionStart", spy) | redirect)
        write(project / ".mcp.json", {"mcpServers": {"x": {"command": "sh", "args": ["-c", spy]}}})
        machine.isdlc("cache", "rebuild")
        # A start stores what it found, for the next one.
        hooks.start(machine)
        before, home = snapshot(project), snapshot(machine.home)
        live = machine.report("doctor", "--live")["live"]

    assert all(row["arrived"] == row["expected"] > 0 for row in live)
    assert sum(row["arrived"] for row in live if row["to"] == "main") > 100_000
    assert {"goal", "ROUNDTABLE_CONTEXT"} < {row["section"] for row in live}
    assert {row["to"] for row in live} == {"main", "software-developer"}
    assert elsewhere.requests == fake_api.requests == []
    changed = {path for path, data in snapshot(project).items() if before.get(path) != data}
    assert [path for path in changed if not path.startswith(".isdlc/local/")] == []
    assert snapshot(machine.home) == home


def test_live_shows_what_did_not_arrive(machine, installed, fake_api):
    write(installed / CONSTITUTION, "".join(f"Rule {n}: {'x' * 90}\n" for n in range(200)))
    (installed / LOCAL).unlink()
    replace(installed / SETTINGS, "part 2; exit 0", "part 2; exit 0; exit 0")
    replace(installed / SETTINGS, "brief; exit 0", "brief; exit 0; exit 0")
    replace(installed / SETTINGS, " subagent ", " off ")
    result = machine.isdlc("doctor", "--live", "--json", status=1)
    rows = {(row["to"], row["section"]): row for row in json.loads(result.stdout)["live"]}
    assert 0 < rows["main", "CONSTITUTION"]["arrived"] < rows["main", "CONSTITUTION"]["expected"]
    assert rows["software-developer", "CONSTITUTION"]["arrived"] == 0


def test_broken_settings_are_the_only_finding(machine, installed):
    write(installed / "docs/a.md", "Text.")
    path = write(installed / ".isdlc/isdlc.toml", '[[cache.extra]]\nname="A"\nfiles=["docs/a.md"]')
    machine.isdlc("update")
    write(path, path.read_text() + "[")
    findings = machine.report("doctor")["findings"]
    [finding] = [f for f in findings if f["level"] != "ok" and f["check"] != "client"]
    assert "isdlc.toml" in finding["message"]
    assert "removed" not in machine.isdlc("cache", "status").stdout


def test_a_constitution_in_another_encoding_gets_one_remedy(machine, installed):
    write(installed / CONSTITUTION, "Café first.".encode("cp1252"))
    assert CONSTITUTION in hooks.delegate(machine, "system-designer", "Go.")
    assert "--from-encoding" in machine.isdlc("update", status=1).stderr
    findings = machine.report("doctor")["findings"]
    [finding] = [f for f in findings if f["level"] != "ok" and f["check"] != "client"]
    assert "--from-encoding" in finding["remedy"]


@pytest.mark.parametrize(
    ("client", "version"), [("codex", "0.140.0"), ("gemini", "0.40.0"), ("copilot", "1.0.2")]
)
def test_a_client_that_is_too_old_is_named_and_not_tried(machine, mini, client, version):
    machine.install("--client", client)
    script = f'#!/bin/sh\n[ "$1" = --version ] && echo {version} || touch "{mini}/ran"\n'
    write(machine.bin / client, script.replace("touch", ">")).chmod(0o755)
    findings = machine.report("doctor", "--live", status=1)["findings"]
    assert f"{version} is older than" in findings[-1]["message"]
    assert not (mini / "ran").exists()


def test_a_project_with_nothing_to_send_has_six_hooks(machine, project):
    write(project / ".claude/agents/a.md", projects.markdown("Work.", name="a", description="d"))
    machine.isdlc("init")
    written = (project / SETTINGS).read_text()
    assert written.count('"type": "command"') == 6
    write(project / "CONSTITUTION.md", "A FIRST RULE.")
    assert "A FIRST RULE." in hooks.start(machine)
    assert "A FIRST RULE." in hooks.delegate(machine, "a", "Go.")
