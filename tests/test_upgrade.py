"""A project that an earlier release set up works after an upgrade, before and after `update`."""

import json

import pytest

from tests.support import hooks, releases
from tests.support.machine import write
from tests.support.projects import LOCAL_SETTINGS, SETTINGS, sections
from tests.support.scripts import delegating, request_with

COMMITS = {"0.1.0": "887004e", "0.2.0": "32a92c0", "0.3.0": "413bb18"}
LAUNCHER = "sh .claude/hooks/session-hooks.sh cli"
STAGE = ("stage", "run", "count", "--", "echo", "counted")


def install_release(machine, version):
    source = releases.source_of(COMMITS[version], machine.home / "release")
    isdlc = releases.install(source, machine.home / "my venv")
    assert machine.run(*isdlc, "--version").stdout == f"isdlc {version}\n"
    return isdlc


def upgrade(machine):
    releases.install(releases.ROOT, machine.home / "my venv")


def assert_everything_works(machine, isdlc):
    machine.fake_api.respond = delegating(("software-developer", "Write the export."))
    requests = machine.claude("hi")
    startup = requests[0].text
    assert "Test first." in sections(startup)["CONSTITUTION"][0]
    assert "Ship the export" in startup
    assert "Quote the cells" in startup
    assert "Quote every cell." in request_with(requests, "Write the export.").text
    assert machine.run(*isdlc, "config", "get", "cache.budget").stdout == "40000\n"
    (entry,) = json.loads(machine.run(*isdlc, "stage", "list", "--json").stdout)["entries"]
    assert entry["stage"] == "count"
    assert machine.run(*isdlc, *STAGE).stdout == "counted\n"
    shown = machine.run("sh", ".claude/hooks/session-hooks.sh", "cli", "skill", "list").stdout
    assert "csv-rules" in shown


def rules(project):
    """Return the permission rules of the team's file and of the local one."""
    found = []
    for path in (SETTINGS, LOCAL_SETTINGS):
        permissions = json.loads((project / path).read_text())["permissions"]
        found.append(permissions["allow"] + permissions["ask"])
    return found


@pytest.mark.parametrize("version", COMMITS)
def test_an_upgrade_in_place_keeps_everything_working(machine, mini, fake_api, version):
    isdlc = install_release(machine, version)
    machine.git("init")
    own = write(mini / LOCAL_SETTINGS, '{ "permissions":{"allow":["Bash(make)"]} }').read_bytes()
    # On Python 3.11.2, release 0.1.0 misreads a field that another field follows.
    skill = "---\ndescription: How we write CSV\n# x\nname: csv-rules\n---\nQuote every cell.\n"
    for command in (
        ["init"],
        ["config", "set", "cache.budget", "40000"],
        ["skill", "add", write(machine.home / "s.md", skill), "--agent", "software-developer"],
        STAGE,
    ):
        machine.run(*isdlc, *command)
    # For the same reason it starts a goal there, but then fails to read it back.
    machine.run(*isdlc, "session", "start", "Ship the export", status=None)

    upgrade(machine)
    machine.run(*isdlc, "session", "task", "add", "Quote the cells")
    assert_everything_works(machine, isdlc)
    assert "update`" in "".join(hooks.fire(machine, "SessionStart", source="startup"))

    machine.run(*isdlc, "update")
    assert not (mini / ".isdlc/local/interpreter").exists()
    assert [len(listed) for listed in rules(mini)] == [24, 25]
    assert_everything_works(machine, isdlc)
    findings = json.loads(machine.run(*isdlc, "doctor", "--live", "--json").stdout)["findings"]
    assert {finding["level"] for finding in findings} == {"ok"}
    machine.run(*isdlc, "uninstall")
    assert (mini / LOCAL_SETTINGS).read_bytes() == own


def test_the_launchers_rules_stay_for_as_long_as_a_users_command_runs_it(machine, mini):
    isdlc = install_release(machine, "0.3.0")
    machine.run(*isdlc, "init")
    command = write(mini / ".claude/commands/ship.md", f"Run `{LAUNCHER} workflow next`.")
    machine.isdlc("update")
    assert all(f"Bash({LAUNCHER} workflow next:*)" in listed for listed in rules(mini))
    write(command, "Run `isdlc-agent workflow next`.")
    machine.isdlc("update")
    assert [len(listed) for listed in rules(mini)] == [24, 24]


def test_an_install_that_sent_other_tools_rules_still_does(machine, project):
    write(project / "CLAUDE.md", "Our own instructions.")
    write(project / ".cursorrules", "Indent by four.")
    write(project / ".claude/agents/a.md", "---\nname: a\ndescription: A\n---\nWork.")
    machine.run(*install_release(machine, "0.2.0"), "init")
    machine.isdlc("cache", "rebuild")
    machine.isdlc("update")
    assert hooks.start(machine).count("Indent by four.") == 1
    assert "Indent by four." in hooks.delegate(machine, "a", "Go.")
    assert machine.report("update")["changes"] == []


def test_a_worktree_on_a_branch_from_before_the_update_gets_its_context_once(
    machine, mini, fake_api
):
    isdlc = install_release(machine, "0.3.0")
    machine.git("init")
    machine.run(*isdlc, "init")
    machine.git("add", "--all")
    machine.git("commit", "-m", "Install")
    machine.git("worktree", "add", worktree := machine.home / "worktree")
    upgrade(machine)
    machine.run(*isdlc, "update")
    assert len(sections(machine.claude("hi", cwd=worktree)[0].text)["CONSTITUTION"]) == 1


def assert_each_client_starts(machine, conversation):
    for name, (_, start, *_) in hooks.OTHER_CLIENTS.items():
        output = hooks.fire_other(machine, name, start, session=f"{name}-{conversation}")
        assert "SECTION: CONSTITUTION" in output
        assert "Add CSV export" in output
        assert "[isdlc workflow," in output


@pytest.mark.parametrize("runtime", ["sh", "node"])
def test_an_upgrade_keeps_a_workflow_the_launcher_and_the_other_clients_hooks(machine, runtime):
    isdlc = install_release(machine, "0.2.0")
    machine.use_tool("node")
    machine.git("init")
    clients = [f"--client={name}" for name in hooks.OTHER_CLIENTS]
    machine.run(*isdlc, "init", "--hook-runtime", runtime, *clients)
    machine.run(*isdlc, "workflow", "start", "feature", "Add CSV export")

    upgrade(machine)
    assert_each_client_starts(machine, "before")
    assert "update`" in machine.run(*isdlc, "doctor", status=None).stdout
    machine.run(*isdlc, "update")
    assert_each_client_starts(machine, "after")
