"""A project that an earlier release set up works after an upgrade, before and after `update`."""

import json

import pytest

from tests.support import hooks, releases
from tests.support.machine import write
from tests.support.projects import LOCAL_SETTINGS, SETTINGS, sections
from tests.support.scripts import delegating, request_with
from tests.support.workflows import commit, on_github

COMMITS = {"0.1.0": "887004e", "0.2.0": "32a92c0", "0.3.0": "413bb18"}
LAUNCHER = "sh .claude/hooks/session-hooks.sh cli"
STAGE = ("stage", "run", "count", "--", "echo", "counted")


def install_release(machine, version):
    source = releases.source_of(COMMITS[version], machine.home / "release")
    assert f'"{version}"' in (source / "isdlc_cache/__init__.py").read_text()
    return releases.install(source, machine.home / "my venv")


def upgrade(machine):
    releases.install(releases.ROOT, machine.home / "my venv")


def assert_everything_works(machine):
    machine.fake_api.respond = delegating(("software-developer", "Write the export."))
    requests = machine.claude("hi")
    startup = requests[0].text
    assert "Test first." in sections(startup)["CONSTITUTION"][0]
    assert "Ship the export" in startup
    assert "Quote the cells" in startup
    assert "Quote every cell." in request_with(requests, "Write the export.").text
    assert machine.isdlc("config", "get", "cache.budget").stdout == "40000\n"
    assert [entry["stage"] for entry in machine.report("stage", "list")["entries"]] == ["count"]
    assert machine.isdlc(*STAGE).stdout == "counted\n"
    assert "csv-rules" in machine.run(*LAUNCHER.split(), "skill", "list").stdout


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
    machine.isdlc("session", "task", "add", "Quote the cells")
    assert_everything_works(machine)
    assert "update`" in "".join(hooks.fire(machine, "SessionStart", source="startup"))

    machine.run(*isdlc, "update")
    assert not (mini / ".isdlc/local/interpreter").exists()
    assert [len(listed) for listed in rules(mini)] == [24, 25]
    assert_everything_works(machine)
    findings = json.loads(machine.run(*isdlc, "doctor", "--json").stdout)["findings"]
    assert {finding["level"] for finding in findings} == {"ok"}
    machine.isdlc("uninstall")
    assert (mini / LOCAL_SETTINGS).read_bytes() == own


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


def test_a_goal_and_a_half_done_workflow_go_on_to_their_end(machine, project, fake_api):
    isdlc = install_release(machine, "0.3.0")
    machine.git("init")
    write(project / "CONSTITUTION.md", "Test first.\n")
    write(project / "tests.sh", "grep csv export.py\n")
    machine.run(*isdlc, "init", "--no-starter")
    machine.run(*isdlc, "config", "set", "workflow.test_command", "sh tests.sh")
    own_command = write(project / ".claude/commands/ship.md", f"Run `{LAUNCHER} workflow next`.")
    commit(machine)
    machine.git("worktree", "add", worktree := machine.home / "worktree")
    machine.run(*isdlc, "session", "start", "Ship the export")
    machine.run(*isdlc, "session", "task", "add", "Quote the cells")
    machine.run(*isdlc, "workflow", "start", "change", "Add CSV export", "--name", "csv")
    folder = project / ".isdlc/work/csv"
    write(folder / "plan.md", "Write export.py.\n")
    machine.run(*isdlc, "workflow", "approve")
    machine.run(*isdlc, "workflow", "advance")

    upgrade(machine)
    startup = hooks.start(machine)
    for text in ("Test first.", "Quote the cells", "'csv', at build"):
        assert text in startup
    machine.run(*isdlc, "update")
    # The launcher's rules stay for as long as a command of the user's runs it.
    assert all(f"Bash({LAUNCHER} workflow next:*)" in listed for listed in rules(project))
    # The worktree's branch still has the hooks from before the update.
    assert machine.claude("hi", cwd=worktree)[0].text.count("Test first.") == 1
    write(own_command, "Run `isdlc-agent workflow next`.")
    machine.isdlc("update")
    assert LAUNCHER not in str(rules(project))

    machine.isdlc("workflow", "advance", status=1)
    write(project / "export.py", "# csv\n")
    machine.isdlc("workflow", "advance")
    write(folder / "review.md", "No findings.\n\nVerdict: pass\n")
    machine.isdlc("workflow", "advance")
    commit(machine)
    with on_github(machine) as hub:
        machine.isdlc("session", "close")
    (request,) = hub.created
    assert not request["draft"]
    # An install of 0.3.0 commits its runs' documents.
    assert machine.git("show", "HEAD:.isdlc/work/csv/plan.md") == "Write export.py."
    assert "Quote the cells" in request["body"]


def assert_each_client_starts(machine, conversation):
    for name, (_, start, *_) in hooks.OTHER_CLIENTS.items():
        output = hooks.fire_other(machine, name, start, session=f"{name}-{conversation}")
        assert "SECTION: CONSTITUTION" in output
        assert "Add CSV export" in output
        assert "[isdlc workflow," in output


def test_an_upgrade_keeps_the_node_launcher_and_the_other_clients_hooks(machine):
    isdlc = install_release(machine, "0.2.0")
    machine.use_tool("node")
    machine.git("init")
    clients = [f"--client={name}" for name in hooks.OTHER_CLIENTS]
    machine.run(*isdlc, "init", "--hook-runtime", "node", *clients)
    machine.run(*isdlc, "workflow", "start", "feature", "Add CSV export")

    upgrade(machine)
    assert_each_client_starts(machine, "before")
    assert "update`" in machine.isdlc("doctor", status=None).stdout
    machine.isdlc("update")
    assert_each_client_starts(machine, "after")
