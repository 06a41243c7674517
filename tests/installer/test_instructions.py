"""What `init` and the start hook generate for lost instruction files, and what they leave alone."""

import json

import pytest

from tests.support import hooks
from tests.support.machine import snapshot, write

pytestmark = pytest.mark.posix

ALL = [f"--client={name}" for name in ("claude", "codex", "gemini", "copilot")]


def generated(machine):
    ignored = machine.git("ls-files", "-z", "--others", "--ignored", "--exclude-standard")
    paths = [path for path in ignored.split("\0") if path.endswith(".md")]
    return {p: (machine.project / p).read_text() for p in paths if not p.startswith(".isdlc")}


def codex_events(project):
    return set(json.loads((project / ".codex/hooks.json").read_text())["hooks"])


def after_tool(machine, command, **more):
    call = {"cwd": str(machine.project), "tool_input": {"command": command}, "tool_response": ""}
    return hooks.fire_other(machine, "codex", "PostToolUse", **call | more)


def start_codex(machine):
    fields = {"source": "startup", "cwd": str(machine.project)}
    return hooks.fire_other(machine, "codex", "SessionStart", **fields)


@pytest.fixture(autouse=True)
def _repository(machine, project):
    machine.git("init")
    write(project / "AGENTS.md", "ROOT-TEXT\n")
    (project / "CLAUDE.md").symlink_to("AGENTS.md")


def test_nothing_is_added_where_nothing_is_lost(machine, project):
    write(project / "GEMINI.md", "Different.\n")
    machine.isdlc("init", *ALL)
    assert generated(machine) == {}
    assert not (project / ".codex/config.toml").exists()
    assert "PostToolUse" not in codex_events(project)


def test_uninstall_restores_every_byte(machine, project):
    (project / "CLAUDE.md").unlink()
    write(project / "CLAUDE.md", "@AGENTS.md\n")
    write(project / "a [b]/AGENTS.md", "Long. " * 6_000)
    write(project / ".codex/config.toml", '\ufeff# Mine\r\nmodel = "x"\r\n[tools]\r\nweb = false')
    exclude = write(project / ".git/info/exclude", "mine")
    before = snapshot(project)
    machine.isdlc("init", *ALL, "--dry-run")
    assert snapshot(project) == before
    machine.isdlc("init", *ALL)
    assert len(generated(machine)) == 4
    assert "project_doc_max_bytes" in (project / ".codex/config.toml").read_text()
    assert machine.report("update")["changes"] == []
    machine.isdlc("uninstall", "--client", "gemini")
    assert not list(project.rglob("GEMINI.md"))
    machine.isdlc("uninstall")
    assert (snapshot(project), exclude.read_text()) == (before, "mine")
    assert not (project / ".claude").exists()


def test_a_start_follows_the_files_and_keeps_what_the_user_wrote(machine, project):
    write(project / "old/AGENTS.md", "OLD-TEXT\n")
    machine.isdlc("init", *ALL)
    (project / "old/AGENTS.md").unlink()
    write(project / "new/CLAUDE.md", "NEW-TEXT\n")
    edited = (project / "GEMINI.md").read_text() + "My own words.\n"
    write(project / "GEMINI.md", edited)
    hooks.start(machine)
    assert list(generated(machine)) == ["new/GEMINI.md"]
    machine.isdlc("uninstall")
    assert (project / "GEMINI.md").read_text() == edited


def test_a_refused_file_is_not_delivered(machine, project):
    write(project / ".env", "SECRET-TEXT\n")
    write(project / ".claude/settings.json", {"permissions": {"deny": ["Read(denied/**)"]}})
    write(project / ".gitignore", "/ignored/\n")
    for folder in ("denied", "ignored"):
        write(project / folder / "AGENTS.md", "SECRET-TEXT\n")
    outside = write(machine.home / "notes.md", "SECRET-TEXT\n")
    for folder, target in (("secret", "../.env"), ("outside", outside), ("loop", "AGENTS.md")):
        (project / folder).mkdir()
        (project / folder / "AGENTS.md").symlink_to(target)
    (project / "loop/up").symlink_to("..")
    write(project / ".geminiignore", "hidden/\n")
    write(project / "hidden/AGENTS.md", "For the others.\n")
    write(project / "imports/AGENTS.md", "See @../.env and @AGENTS.md\n")
    machine.isdlc("init", *ALL)
    made = generated(machine)
    del made["ignored/AGENTS.md"]
    assert [path for path in made if "GEMINI" in path] == ["GEMINI.md"]
    sent = start_codex(machine) + after_tool(
        machine, "ls denied ignored secret outside loop imports"
    )
    assert "imports/AGENTS.md" in sent
    assert "SECRET-TEXT" not in sent + "".join(made.values())


@pytest.mark.parametrize(
    ("command", "is_sent"),
    [
        ("cat 'src/my api/x.py' | wc -l", True),
        ("cd src && sed -n 1p my\\ api/x.py", True),
        ('true\ncat "./src/my api/"*.py', True),
        ("*** Begin Patch\n*** Update File: src/my api/x.py\n*** End Patch", True),
        ("cat 'src/my api2/x.py' 'other/src/my api/x.py' src/x.py", False),
        ("echo 'unclosed", False),
    ],
)
def test_what_counts_as_going_into_a_folder_in_codex(machine, project, command, is_sent):
    write(project / "src/my api/AGENTS.md", "API-TEXT\n")
    machine.install("--client", "codex")
    assert "-TEXT" not in start_codex(machine)
    assert ("API-TEXT" in after_tool(machine, command)) == is_sent
    assert ("API-TEXT" in after_tool(machine, "ls", cwd=f"{project}/src/my api")) != is_sent


def test_without_its_tool_hook_codex_gets_a_new_file_at_the_start(machine, project):
    machine.isdlc("init", "--client", "codex")
    write(project / "api/AGENTS.md", "API-TEXT\n")
    assert "API-TEXT" in start_codex(machine)
    machine.isdlc("update")
    assert "API-TEXT" not in start_codex(machine)
    assert "API-TEXT" in after_tool(machine, "ls api")


def test_a_slow_search_costs_the_start_nothing_else(machine, project):
    write(project / "docs/style.md", "STYLE-TEXT\n")
    machine.isdlc("init")
    machine.isdlc("context", "add", "docs/style.md", "--for", "main")
    hooks.start(machine)
    git = (machine.bin / "git").resolve()
    (machine.bin / "git").unlink()
    script = f'#!/bin/sh\ncase "$*" in *--others*) exec sleep 5 ;; esac\nexec {git} "$@"\n'
    write(machine.bin / "git", script).chmod(0o755)
    assert "STYLE-TEXT" in hooks.start(machine)


def test_a_file_that_the_user_excludes_stays_out(machine, project):
    write(project / "vendor/CLAUDE.md", "VENDOR-TEXT\n")
    write(project / ".claude/settings.json", {"claudeMdExcludes": ["**/vendor/**"]})
    machine.isdlc("init")
    assert generated(machine) == {}
    machine.isdlc("context", "--check")
