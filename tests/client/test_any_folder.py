"""Claude Code gets everything once, wherever in a repository it is started."""

from isdlc_cache.diagnose.drivers import tool_use
from tests.support import hooks, projects
from tests.support.machine import AGENT, snapshot, write
from tests.support.projects import CONSTITUTION, LOCAL_SETTINGS
from tests.support.scripts import delegating, in_turn, request_with

# Long enough to need several hooks.
LAWS = "".join(f"Law {number} holds.\n\n" for number in range(2_000))


def install(machine, *options):
    projects.miniature(machine.project)
    write(machine.project / CONSTITUTION, LAWS)
    write(machine.project / "src/app.py", "")
    machine.git("init")
    machine.install(*options)
    machine.git("add", "src" if "local" in options else "--all")
    machine.git("commit", "-m", "Begin")


def assert_once(text):
    assert [text.count(f"Law {number} holds.") for number in range(0, 2_000, 333)] == [1] * 7


def subfolder_findings(machine, **options):
    findings = machine.report("doctor", status=None, **options)["findings"]
    return [finding for finding in findings if finding["check"] == "subfolders"]


def test_a_subfolder_gets_the_context_briefs_goal_and_commands(machine, project, fake_api):
    install(machine)
    machine.isdlc("session", "start", "Ship the export")
    machine.isdlc("init", "--scope", "user")
    fake_api.respond = delegating(("software-developer", "Write the export."))
    requests = machine.claude("hi", cwd=project / "src")
    assert_once(requests[0].text)
    assert requests[0].text.count("Ship the export") == 1
    assert_once(request_with(requests, "Write the export.").text)

    (machine.bin / AGENT.name).unlink()
    fake_api.respond = in_turn([tool_use("Bash", command="isdlc-agent session note 'Below'")])
    machine.claude("/start", "--permission-mode", "default", cwd=project / "src")
    assert "Below" in machine.isdlc("session", "status").stdout


def test_so_does_a_worktree_of_a_personal_install(machine, fake_api):
    install(machine, "--scope", "local")
    worktree = machine.home / "worktree"
    machine.git("worktree", "add", worktree)
    assert_once(machine.claude("hi", cwd=worktree / "src")[0].text)


def test_a_clone_works_at_its_root_and_everywhere_after_update(machine, project, fake_api):
    install(machine)
    clone = machine.home / "clone"
    machine.git("clone", project, clone)
    assert_once(machine.claude("hi", cwd=clone)[0].text)
    assert subfolder_findings(machine, cwd=clone)
    machine.isdlc("update", cwd=clone / "src")
    assert not subfolder_findings(machine, cwd=clone)
    assert_once(machine.claude("hi", cwd=clone / "src")[0].text)
    assert machine.git("status", "--short", cwd=clone) == ""
    machine.git("worktree", "add", worktree := machine.home / "worktree", cwd=clone)
    assert_once(machine.claude("hi", cwd=worktree)[0].text)


def test_a_project_below_the_git_root_is_served_and_its_siblings_are_not(
    machine, project, fake_api
):
    before = write(project / LOCAL_SETTINGS, '{ "model":"opus" }').read_bytes()
    write(project / "src/other.py", "")
    member = project / "packages/app"
    machine.git("init")
    projects.miniature(member)
    write(member / CONSTITUTION, LAWS)
    machine.isdlc("init", member)
    assert_once(machine.claude("hi", cwd=member)[0].text)
    assert hooks.start(machine, folder=project / "src") == ""
    machine.isdlc("uninstall", cwd=member)
    assert snapshot(project)[LOCAL_SETTINGS] == before


def test_a_subfolder_runs_our_commands_in_the_sandbox(machine, project, fake_api, claude_sandbox):
    install(machine)
    (machine.bin / AGENT.name).unlink()
    commands = ["isdlc-agent session start Sandboxed", "isdlc-agent cache show SKILL_INDEX"]
    fake_api.respond = in_turn(*([tool_use("Bash", command=command)] for command in commands))
    requests = machine.claude("hi", "--permission-mode", "default", cwd=project / "src")
    started, shown = requests[-1].blocks("tool_result")
    assert "SECTION: SKILL_INDEX" in str(shown)
    # The sandbox can write only below the folder where the client was started.
    assert "dangerouslyDisableSandbox" in str(started)
