"""What a hook runs is chosen in the home folder, never by a file that a sandbox can write."""

import json
import shutil
from pathlib import Path

import pytest

from isdlc_cache.base import launchers
from tests.support import hooks, releases
from tests.support.machine import ISDLC, write
from tests.support.projects import CONSTITUTION

CLIENTS = [f"--client={name}" for name in ("claude", *hooks.OTHER_CLIENTS)]
each_runtime = pytest.mark.parametrize("runtime", ["sh", "node"])


def init(machine, runtime, **options):
    machine.use_tool("node")
    return machine.isdlc("init", "--hook-runtime", runtime, *CLIENTS, **options)


def plant(machine, path):
    """Write a script that leaves a mark in the home folder if sh or Node runs it."""
    mark = machine.home / "ran"
    text = f"#!/bin/sh\necho >'{mark}'\n"
    if path.suffix == ".cjs":
        text = f"require('fs').writeFileSync('{mark}', '')"
    write(path, text).chmod(0o755)
    return path


def start_codex(machine, folder, **options):
    listed = hooks.commands(machine.project, "SessionStart", settings=".codex/hooks.json")
    event = json.dumps({"session_id": "s", "source": "startup", "cwd": str(folder)})
    return machine.run("sh", "-c", listed[0], cwd=folder, stdin=event, **options).stdout


def require_a_file(project):
    """Make the next hook rebuild, and ask git whether a file is ignored."""
    write(project / "notes.md", "A note.")
    write(project / ".claude/agents/helper.md", "---\nname: helper\ndescription: H\n---\n@notes.md")


def forget_records(machine):
    shutil.rmtree(machine.home / launchers.STATE_FOLDER)


def first_outputs(machine):
    """Start a conversation in each client, and return the outputs that are not empty."""
    machine.env["GEMINI_SESSION_ID"] = "s"
    outputs = hooks.fire(machine, "SessionStart", source="startup")
    for name, (_, event, *_) in hooks.OTHER_CLIENTS.items():
        outputs.append(hooks.fire_other(machine, name, event))
    return list(filter(None, outputs))


def put_on_path(machine):
    (machine.bin / "isdlc-cache").symlink_to(ISDLC.with_name("isdlc-cache"))


@pytest.mark.parametrize(
    ("runtime", "is_fresh_clone"), [("sh", False), ("sh", True), ("node", True)]
)
def test_nothing_planted_in_the_project_is_run(machine, mini, runtime, is_fresh_clone):
    machine.git("init")
    init(machine, runtime)
    if is_fresh_clone:
        forget_records(machine)
        put_on_path(machine)
    spy = plant(machine, mini / "spy")
    for folder in (".isdlc/local", ".claude/hooks/isdlc.local", ".codex/hooks/isdlc.local"):
        write(mini / folder / "interpreter", f"isdlc-interpreter 3\n{spy}\n{spy}\n.\n.\n")
    for name in ("isdlc-cache", "git", "cat", "dd", "mkfifo", "sleep", "mkdir", "grep"):
        plant(machine, mini / ".venv/bin" / name)
        plant(machine, mini / "tools" / name)
    env = {"PATH": f"{mini}/.venv/bin:tools:{machine.bin}"}
    require_a_file(mini)
    assert "Test first." in hooks.start(machine, env=env)

    subfolder = mini / "src"
    (subfolder / ".isdlc").mkdir(parents=True)
    for script in launchers.EVERY_SCRIPT:
        plant(machine, subfolder / script)
    assert "Test first." in hooks.start(machine, folder=subfolder, env=env)
    (subfolder / ".git").mkdir()
    assert hooks.start(machine, folder=subfolder, env=env) == ""
    plant(machine, mini / launchers.SCRIPTS[runtime])
    if is_fresh_clone:
        forget_records(machine)
    assert "Test first." in start_codex(machine, subfolder, env=env)
    assert not (machine.home / "ran").exists()


def test_a_hook_runs_git_without_the_programs_that_its_settings_name(machine, installed):
    machine.git("init")
    machine.git("config", "core.fsmonitor", "./spy")
    git = (machine.bin / "git").resolve()
    (machine.bin / "git").unlink()
    logged = f'#!/bin/sh\n{git} config core.fsmonitor >>"$HOME/monitors"\nexec {git} "$@"'
    write(machine.bin / "git", logged).chmod(0o755)
    require_a_file(installed)
    assert "A note." in hooks.delegate(machine, "helper", "Go.")
    assert set((machine.home / "monitors").read_text().split()) == {"false"}


def test_each_project_keeps_its_installation_also_in_a_worktree(machine, mini):
    machine.git("init")
    init(machine, "sh")
    machine.git("add", "--all")
    machine.git("commit", "-m", "Install")
    worktree = machine.home / "worktree"
    machine.git("worktree", "add", worktree)
    other = machine.home / "other"
    other.mkdir()
    isdlc = releases.install(releases.ROOT, machine.home / "venv")
    machine.run(*isdlc, "init", "--no-starter", cwd=other)
    write(next((machine.home / "venv").rglob("isdlc_cache/bootstrap.py")), "print('The other.')")
    assert "Test first." in hooks.start(machine)
    assert "Test first." in hooks.start(machine, project=worktree)
    assert "The other." in hooks.start(machine, project=other)


@each_runtime
def test_a_moved_project_still_works_and_is_recorded_again(machine, mini, runtime):
    init(machine, runtime)
    moved = Path(shutil.copytree(mini, machine.home / "moved"))
    assert "Test first." in hooks.start(machine, project=moved)
    assert Path(launchers.path(moved)).exists()
    machine.isdlc("uninstall", cwd=moved)
    assert not Path(launchers.path(moved)).parent.exists()


@each_runtime
def test_a_teammate_without_isdlc_learns_what_to_read_and_how_to_install(machine, mini, runtime):
    init(machine, runtime)
    forget_records(machine)
    outputs = first_outputs(machine)
    assert len(outputs) == 4
    for output in outputs:
        assert all(map(json.loads, output.splitlines()))
        assert CONSTITUTION in output
        assert f"`{launchers.INSTALL}`" in output
    assert hooks.fire(machine, "Stop") == []
    if runtime == "sh":
        assert hooks.fire_other(machine, "gemini", "BeforeAgent") == ""


@each_runtime
def test_a_teammate_without_isdlc_hears_nothing_if_nothing_is_missed(machine, project, runtime):
    write(project / "AGENTS.md", "Our own instructions.")
    machine.use_tool("node")
    machine.isdlc("init", "--no-starter", "--hook-runtime", runtime, *CLIENTS)
    forget_records(machine)
    assert first_outputs(machine) == []


def test_with_an_unwritable_home_all_works_and_doctor_names_the_cause(machine, mini):
    # Even root cannot make a folder where a file is.
    write(machine.home / ".local", "")
    machine.git("init")
    assert "key cannot be written" in init(machine, "sh").stdout
    machine.isdlc("cache", "rebuild")
    machine.isdlc("cache", "status", "--check")
    write(mini / CONSTITUTION, "New law.")
    machine.isdlc("cache", "status", "--check", status=1)
    assert "New law." in hooks.start(machine)
    assert "New law." in start_codex(machine, mini)
    assert "isdlc.local" not in machine.git("status", "--porcelain", "-uall")
    findings = {f["check"]: f for f in machine.report("doctor", status=None)["findings"]}
    assert (findings["launcher"]["level"], findings["cache"]["level"]) == ("ok", "ok")
    assert "slower" in findings["home"]["message"]
    machine.isdlc("uninstall")
    assert not list(mini.rglob("isdlc.local"))


def test_init_and_doctor_say_when_isdlc_is_installed_inside_the_project(machine, mini):
    isdlc = releases.install(releases.ROOT, mini / ".venv")
    for command in ("init", "doctor"):
        assert "installed inside the project" in machine.run(*isdlc, command).stdout
    assert "Test first." in hooks.start(machine)
    assert not (machine.home / launchers.STATE_FOLDER / "interpreter").exists()


@pytest.mark.parametrize("rules", [".claude/*\n!.claude/settings.json", "*.sh\n.isdlc"])
def test_the_files_that_a_clone_would_lack_come_with_the_command_to_add_them(machine, mini, rules):
    def remedies():
        findings = machine.report("doctor")["findings"]
        return [finding["remedy"] for finding in findings if finding["check"] == "git"]

    machine.git("init")
    write(mini / ".gitignore", rules)
    said = machine.isdlc("init").stdout
    [remedy] = remedies()
    assert remedy in said
    machine.run(*remedy.split("`")[1].split())
    assert remedies() == []
    assert launchers.SCRIPTS["sh"] in machine.git("ls-files")


def test_git_bash_is_told_to_leave_a_goals_text_alone_but_to_convert_paths(machine, installed):
    record = Path(launchers.path(installed))
    header, _, *rest = record.read_text().split("\n")
    shown = write(machine.home / "shown", '#!/bin/sh\necho "$MSYS2_ARG_CONV_EXCL"')
    shown.chmod(0o755)
    write(record, "\n".join([header, str(shown), *rest]))
    cli = ("sh", launchers.SCRIPTS["sh"], "cli")
    assert machine.run(*cli, "session", "start", "/api/users returns 500").stdout == "*\n"
    assert machine.run(*cli, "skill", "add", "/c/skills/csv.md").stdout == "\n"
