import json
import shutil
import stat

import pytest

from tests.support import hooks, projects
from tests.support.machine import ISDLC, snapshot, write
from tests.support.projects import CACHE, CONSTITUTION, EXTERNAL_MANIFEST, SETTINGS, sections

COMMAND = ".claude/commands/isdlc.md"
MANIFEST = ".isdlc/config/skills-manifest.json"
THEIRS = {"hooks": [{"type": "command", "command": "echo theirs"}]}
UPSTREAM = {
    "type": "command",
    "command": "node $CLAUDE_PROJECT_DIR/.claude/hooks/inject-session-cache.cjs",
}


def tracked(project):
    generated = (".isdlc/local/", CACHE)
    return {
        name: data for name, data in snapshot(project).items() if not name.startswith(generated)
    }


@pytest.mark.parametrize("name", projects.REAL)
def test_init_twice_changes_nothing_and_uninstall_restores_every_byte(machine, project, name):
    projects.unpack(name, project)
    before = snapshot(project)
    machine.isdlc("init")
    after = tracked(project)
    assert machine.report("init")["changes"] == []
    machine.isdlc("uninstall", "--dry-run")
    assert tracked(project) == after
    assert not any(
        b'"path_lookup"' in data for path, data in after.items() if path.endswith("json")
    )
    machine.isdlc("uninstall")
    assert snapshot(project) == before


def test_settings_keep_their_style_mode_link_and_other_hooks(machine, mini):
    text = json.dumps({"z": 1, "hooks": {"SessionStart": [THEIRS]}, "a": 2}, indent="\t")
    real = write(mini / "shared.json", text.replace("\n", "\r\n").encode("utf-8-sig"))
    real.chmod(0o640)
    (mini / SETTINGS).symlink_to(real)
    for command in ("init", "update"):
        machine.isdlc(command)
        data = real.read_bytes()
        assert data.startswith(b'\xef\xbb\xbf{\r\n\t"z": 1,')
        assert data.count(b"\n") == data.count(b"\r\n")
        assert hooks.commands(mini, "SessionStart")[0] == "echo theirs"
    assert ((mini / SETTINGS).is_symlink(), stat.S_IMODE(real.stat().st_mode)) == (True, 0o640)
    write(real, data.replace(b'"z": 1', b'"z": 3'))
    machine.isdlc("uninstall")
    assert json.loads(real.read_bytes()) == json.loads(text) | {"z": 3}


def test_older_entries_of_ours_and_upstreams_are_replaced(machine, mini):
    older = {"type": "command", "command": "sh .claude/hooks/session-hooks.sh part 99"}
    entries = [{"matcher": {"event": "startup"}, "hooks": [UPSTREAM]}, {"hooks": [older]}]
    write(mini / SETTINGS, {"hooks": {"SessionStart": entries}})
    machine.isdlc("init")
    entries = json.loads((mini / SETTINGS).read_text())["hooks"]
    summary = {
        e: [(x.get("matcher"), x["hooks"][0]["timeout"]) for x in entries[e]] for e in entries
    }
    assert summary == {
        "SessionStart": [
            ("startup|resume|clear|fork", 5),
            ("compact", 5),
            ("startup|resume|clear|compact|fork", 5),
        ],
        "SubagentStart": [(None, 5)],
        "PreToolUse": [("Task|Agent", 5)],
        "UserPromptExpansion": [(None, 5)],
        "PostToolUse": [("Skill", 5)],
        "PreCompact": [(None, 3)],
        "Stop": [(None, 10)],
    }


def test_update_repairs_what_upstreams_updater_undid(machine, mini):
    write(mini / SETTINGS, {"hooks": {"SessionStart": [{"hooks": [UPSTREAM]}, THEIRS]}})
    theirs = {name: (mini / name).read_bytes() for name in (SETTINGS, COMMAND, MANIFEST)}
    machine.isdlc("init")
    ours = tracked(mini)
    assert b"cache show SECTION" in ours[COMMAND]
    assert b"`.isdlc/config/`" in ours[COMMAND]
    for name, data in theirs.items():
        write(mini / name, data)
    machine.isdlc("update")
    assert tracked(mini) == ours


def test_update_refuses_to_downgrade(machine, installed):
    receipt = installed / ".isdlc/receipt.json"
    write(receipt, json.loads(receipt.read_text()) | {"release": "99.0"})
    assert "does not downgrade" in machine.isdlc("update", status=1).stderr


@pytest.mark.parametrize("path", [SETTINGS, EXTERNAL_MANIFEST, ".isdlc/isdlc.toml"])
def test_a_file_that_does_not_parse_stops_it_before_any_write(machine, mini, path):
    write(mini / path, '{"a": 1, // note\n}')
    before = snapshot(mini)
    assert f"{path}: invalid" in machine.isdlc("init", status=1).stderr
    assert snapshot(mini) == before


def test_a_failed_build_is_a_warning(machine, mini):
    (mini / ".isdlc/local/build.lock").mkdir(parents=True)
    assert "warning: the cache was not rebuilt" in machine.isdlc("init").stderr
    assert hooks.commands(mini, "Stop")


def test_sources_are_inferred_only_from_evidence(machine, mini):
    skills = [{"name": "a", "sourcePhase": "D1"}, {"name": "b"}, {"name": "house", "x": 1}]
    write(mini / EXTERNAL_MANIFEST, {"skills": skills})
    write(mini / "skills-lock.json", {"version": 1, "skills": {"b": {}}})
    machine.isdlc("init")
    sources = ("discover", "skills.sh", "unknown")
    expected = [entry | {"source": source} for entry, source in zip(skills, sources, strict=True)]
    assert json.loads((mini / EXTERNAL_MANIFEST).read_text())["skills"] == expected


def test_the_starter_never_overwrites_or_deletes_the_users_work(machine, project):
    write(project / ".claude/commands/start.md", "My own start.")
    machine.isdlc("init", "new/app", cwd=project.parent)
    assert (project.parent / "new/app" / COMMAND).exists()
    machine.isdlc("init")
    assert not (project / ".claude/skills/start").exists()
    write(project / CONSTITUTION, "Mine.")
    machine.isdlc("update")
    machine.isdlc("uninstall")
    assert snapshot(project) == {
        CONSTITUTION: b"Mine.",
        ".claude/commands/start.md": b"My own start.",
    }


def test_the_starter_comes_back_around_what_is_left_of_it(machine, project):
    machine.git("init")
    write(project / ".gitignore", ".claude/\n")
    assert "each clone needs its own" in machine.isdlc("init").stdout
    names, workflows = set(tracked(project)), project / ".isdlc/config/workflows.json"
    write(workflows, workflows.read_text() + " ")
    for lost in ("", ".isdlc", ".claude"):
        shutil.rmtree(project / lost) if lost else machine.isdlc("uninstall")
        machine.isdlc("init")
        assert set(tracked(project)) == names


def test_an_emptied_launcher_is_renewed(machine, installed):
    before = tracked(installed)
    write(installed / ".claude/hooks/session-hooks.sh", "")
    machine.isdlc("update")
    assert tracked(installed) == before


def test_the_earlier_launcher_outlives_a_change_of_runtime(machine, installed):
    machine.isdlc("init", "--hook-runtime", "node")
    assert all("; node " in command for command in hooks.commands(installed, "Stop"))
    machine.run("sh", ".claude/hooks/session-hooks.sh", "cli", "uninstall")
    assert not (installed / ".claude/hooks").exists()


def test_the_starter_is_not_laid_over_a_framework(installed):
    assert not (installed / ".claude/agents/qa-engineer.md").exists()


@pytest.mark.quick
def test_a_clone_and_a_worktree_work_without_init(machine, installed):
    machine.git("init")
    machine.git("add", "--all")
    machine.git("commit", "-m", "Install")
    for path in (ISDLC.parent, installed.parent):
        machine.run("git", "grep", "--fixed-strings", path, status=1)
    machine.git("worktree", "add", machine.home / "tree")
    assert len(sections(hooks.start(machine, project=machine.home / "tree"))) == 7

    machine.git("clone", ".", machine.home / "clone")
    shutil.rmtree(installed / ".isdlc/local")
    (machine.bin / "isdlc-cache").symlink_to(ISDLC.with_name("isdlc-cache"))
    assert len(sections(hooks.start(machine, project=machine.home / "clone"))) == 7
    assert machine.git("status", "--porcelain", cwd=machine.home / "clone") == ""


def test_a_worktree_within_the_client_folder_installs_at_the_git_root_too(machine, project):
    machine.commit("CLAUDE.md", "Be brief.")
    tree = project / ".claude/worktrees/one"
    machine.git("worktree", "add", tree)
    machine.report("init", tree)
    assert "session-hooks" in (project / ".claude/settings.local.json").read_text()


def test_doctor_counts_the_main_checkouts_local_hooks_in_a_worktree(machine):
    machine.commit("CLAUDE.md", "Be brief.")
    machine.isdlc("init", "--scope", "local")
    machine.git("add", "--all")
    machine.git("commit", "-m", "Install")
    machine.git("worktree", "add", machine.home / "tree")
    machine.isdlc("-C", machine.home / "tree", "doctor")


def test_changing_scope_moves_the_hooks(machine, installed):
    assert machine.report("init", "--scope", "local")["notes"]
    assert "session-hooks" in (installed / ".claude/settings.local.json").read_text()
    assert b"session-hooks" not in snapshot(installed).get(SETTINGS, b"")


def test_user_scope_is_undone_exactly(machine):
    write(machine.home / SETTINGS, {"hooks": {"Stop": [THEIRS]}})
    before = snapshot(machine.home)
    machine.isdlc("init", "--scope", "user")
    assert len(hooks.commands(machine.home, "Stop")) == 2
    machine.isdlc("uninstall", "--scope", "user")
    assert snapshot(machine.home) == before
