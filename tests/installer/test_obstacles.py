"""`init` checks every path before its first write, and lists every write."""

import sys

import pytest

from tests.support.machine import snapshot, write

CLIENTS = ("--client", "claude", "--client", "codex", "--client", "copilot")
# Root may write anywhere until it gives up CAP_DAC_OVERRIDE, number 1, with PR_CAPBSET_DROP.
AS_ANYONE = (
    "import ctypes, os, sys; os.getuid() or ctypes.CDLL(None).prctl(24, 1, 0, 0, 0);"
    " os.execvp(sys.argv[1], sys.argv[1:])"
)


def put_in_the_way(machine, kind, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    if kind == "file":
        path.touch()
    elif kind == "broken link":
        path.symlink_to("nowhere")
    else:
        path.mkdir()
    if kind == "read-only folder":
        path.chmod(0o555)
        machine.wrapper = [sys.executable, "-c", AS_ANYONE]


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("file", ".codex"),
        ("file", ".isdlc"),
        ("file", ".isdlc/local/backups"),
        ("file", "docs"),
        ("folder", ".codex/hooks.json"),
        ("folder", ".isdlc/session-cache.md"),
        ("broken link", ".github"),
        pytest.param("read-only folder", ".github/hooks", marks=pytest.mark.posix),
    ],
)
def test_an_obstacle_is_named_and_nothing_is_written(machine, project, kind, name):
    put_in_the_way(machine, kind, project / name)
    before = set(project.rglob("*"))
    assert f"{project / name}:" in machine.isdlc("init", *CLIENTS, status=1).stderr
    assert set(project.rglob("*")) == before


def test_a_file_in_the_place_of_another_clients_folder_is_no_obstacle(machine, project):
    write(project / ".codex", "")
    machine.isdlc("init")


@pytest.mark.posix
def test_every_write_is_listed(machine, project):
    write(project / "AGENTS.md", "Be brief.\n")
    write(project / "billing/AGENTS.md", "Round down.\n")
    machine.git("init")
    before = snapshot(project)
    report = machine.report("init", *CLIENTS)
    written = snapshot(project).keys() - before.keys()
    tracked = {path for path in written if not path.startswith(tuple(report["records"]))}
    assert {change["path"] for change in report["changes"]} == tracked
    said = machine.isdlc("uninstall").stdout
    assert [path for path in tracked if f"removed  {path}\n" not in said] == []


def test_the_ignore_lines_cover_our_files_and_are_named_until_added(machine, project):
    sign, ignore_file = ".prettierrc", ".prettierignore"
    write(project / sign, "{}")
    [note] = [note for note in machine.report("init", *CLIENTS)["notes"] if ignore_file in note]
    lines = tuple(line.strip() for line in note.splitlines()[1:])
    machine.isdlc("session", "start", "A goal")
    machine.isdlc("discover", "save", "project-notes", "--text", "Routes are in api/.")
    ours = [path for path in snapshot(project) if path.endswith(".md")]
    assert [path for path in ours if not path.startswith(lines)] == []
    write(project / ignore_file, "\n".join(lines))
    assert [note for note in machine.report("update")["notes"] if ignore_file in note] == []
