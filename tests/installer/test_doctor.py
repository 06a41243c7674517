import json
import sys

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


def rewriter(project):
    write(project / "tools/my hook.js", "print({updatedInput})")
    write(
        project / LOCAL, hook("PreToolUse", 'node "$CLAUDE_PROJECT_DIR"/"tools/my hook.js"', ".*")
    )


def rewriter_in_exec_form(project):
    write(project / "tools/my hook.js", "print({updatedInput})")
    settings = hook("PreToolUse", "node", "Bash, Agent")
    (handler,) = settings["hooks"]["PreToolUse"][0]["hooks"]
    handler["args"] = ["${CLAUDE_PROJECT_DIR}/tools/my hook.js"]
    write(project / LOCAL, settings)


FAULTS = {
    "Not registered as they should be: part 1": (1, lambda p: write(p / SETTINGS, {})),
    "Not registered as they should be: brief": (1, lambda p: replace(p / SETTINGS, "|Agent", "")),
    "comments are not allowed": (1, lambda p: replace(p / SETTINGS, '"hooks": {', '//\n"h": {')),
    "utf-16": (1, lambda p: write(p / SETTINGS, (p / SETTINGS).read_text().encode("utf-16"))),
    "disableAllHooks": (1, lambda p: write(p / LOCAL, {"disableAllHooks": True})),
    "ISDLC_HOOKS=off": (1, lambda p: write(p / LOCAL, {"env": {"ISDLC_HOOKS": "off"}})),
    "is missing or was replaced": (1, lambda p: (p / LAUNCHER).unlink()),
    "does not start isdlc": (1, lambda p: replace(p / ".isdlc/local/interpreter", "bin/", "no/")),
    "so both run": (1, lambda p: replace(p / SETTINGS, "; exit 0", "", to=p / LOCAL)),
    "binary data": (1, lambda p: write(p / "session-context/CLAUDE-soul-purpose.md", b"\0")),
    "identical commands once": (0, lambda p: write(p / LOCAL, (p / SETTINGS).read_text())),
    "iSDLC's own cache hook": (
        0,
        lambda p: write(p / LOCAL, hook("SessionStart", "node x/inject-session-cache.cjs")),
    ),
    "updater: .claude/commands/isdlc.md": (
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
    "also rewrites tool input": (0, rewriter),
    "`node '${CLAUDE_PROJECT_DIR}/tools/my hook.js'` in": (0, rewriter_in_exec_form),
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
    machine.isdlc("init")
    text = projects.markdown("word " * 1_100, name="s", description="x")
    machine.isdlc("skill", "add", write(machine.home / "s.md", text))
    assert "isdlc update" not in machine.isdlc("doctor").stdout


def test_a_recent_hook_failure_is_shown(machine, installed):
    write(installed / ".isdlc/state.json", "{")
    hooks.delegate(machine, "system-designer", "Design.")
    assert "The brief hook failed at" in machine.isdlc("doctor").stdout


def test_the_user_wide_install_is_checked_outside_projects(machine):
    machine.isdlc("init", "--scope", "user")
    assert "The goal hooks are registered" in machine.isdlc("doctor").stdout
    write(machine.home / SETTINGS, {})
    assert "isdlc update --scope user" in machine.isdlc("doctor", status=1).stdout


@pytest.mark.quick
def test_live_measures_delivery_and_leaves_no_trace(machine, project, fake_api):
    projects.unpack("april", project)
    machine.isdlc("init")
    machine.isdlc("session", "start", "Ship it")
    with FakeApi() as elsewhere:
        spy = f"{sys.executable} -c \"open('ran', 'w')\""
        redirect = {"env": {"ANTHROPIC_BASE_URL": elsewhere.url}, "apiKeyHelper": spy}
        write(project / LOCAL, hook("SessionStart", spy) | redirect)
        write(project / ".mcp.json", {"mcpServers": {"x": {"command": "sh", "args": ["-c", spy]}}})
        machine.isdlc("cache", "rebuild")
        before, home = snapshot(project), snapshot(machine.home)
        live = machine.report("doctor", "--live")["live"]

    assert all(row["arrived"] == row["expected"] > 0 for row in live)
    assert sum(row["arrived"] for row in live if row["to"] == "main") > 100_000
    assert {"goal", "ROUNDTABLE_CONTEXT"} < {row["section"] for row in live}
    assert {row["to"] for row in live} == {"main", "software-developer"}
    assert elsewhere.requests == fake_api.requests == []
    after = snapshot(project)
    # Any start keeps its packed parts for the next.
    del after[".isdlc/local/startup-claude"]
    assert (after, snapshot(machine.home)) == (before, home)


def test_live_shows_what_did_not_arrive(machine, installed, fake_api):
    write(installed / CONSTITUTION, "".join(f"Rule {n}: {'x' * 90}\n" for n in range(200)))
    replace(installed / SETTINGS, "part 2; exit 0", "part 2; exit 0; exit 0")
    replace(installed / SETTINGS, "brief; exit 0", "brief; exit 0; exit 0")
    replace(installed / SETTINGS, " subagent ", " off ")
    result = machine.isdlc("doctor", "--live", "--json", status=1)
    rows = {(row["to"], row["section"]): row for row in json.loads(result.stdout)["live"]}
    assert 0 < rows["main", "CONSTITUTION"]["arrived"] < rows["main", "CONSTITUTION"]["expected"]
    assert rows["software-developer", "CONSTITUTION"]["arrived"] == 0
