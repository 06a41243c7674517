"""What only Windows has: batch files, no `sh`, drive letters, and files that cannot be shared."""

import json
import sys
import threading

import pytest

from isdlc_cache import IsdlcError
from isdlc_cache.base import files, globs, processes
from tests.support.machine import write


def run_script(project, script):
    shown = []
    status = processes.run_shell(script, shown.append, cwd=project, env=None, timeout=60)
    return status, b"".join(shown).decode()


@pytest.fixture
def _no_shell(machine, monkeypatch):
    monkeypatch.setenv("PATH", str(machine.bin))


def test_a_stage_runs_a_cmd_file(machine):
    write(machine.bin / "greet.cmd", "@echo hello\r\n")
    # npm puts a script for Git Bash beside it.
    write(machine.bin / "greet", "#!/bin/sh\n")
    assert "hello" in machine.isdlc("stage", "run", "greet", "--", "greet").stdout


def test_a_batch_files_arguments_stay_text(machine, project):
    write(project / "show.py", "import json, sys; print(json.dumps(sys.argv[1:]))")
    write(machine.bin / "show.cmd", f'@"{sys.executable}" show.py %*\r\n')
    words = ["a b", "x&echo>made", "a|b", "", "(^)", "--name=a,b", "a b\\", '{"a": "\\"&b"}']
    assert json.loads(processes.run(["show", *words], cwd=project).stdout) == words
    for word in ("%PATH%", "a\nb"):
        with pytest.raises(IsdlcError, match="a batch file cannot be given"):
            processes.run(["show", word], cwd=project)


@pytest.mark.usefixtures("_no_shell")
def test_the_gradle_wrappers_command_runs_its_batch_file(project):
    write(project / "gradlew", "#!/bin/sh\n")
    write(project / "gradlew.bat", "@echo ran %1\r\n@exit /b 3\r\n")
    assert run_script(project, "./gradlew test") == (3, "ran test\r\n")


@pytest.mark.usefixtures("_no_shell")
@pytest.mark.parametrize("script", ["FOO=1 x", "x && y", "x $HOME", 'x "$HOME"', "x *.py", "true"])
def test_a_command_that_needs_a_shell_says_so(machine, project, script):
    write(machine.bin / "x.cmd", "@exit /b 0\r\n")
    status, said = run_script(project, script)
    assert (status, "`sh`" in said, "Git for Windows" in said) == (127, True, True)


@pytest.mark.parametrize("folder", ["cmd", "mingw64/bin"])
def test_the_shell_of_git_is_found_off_path(machine, project, monkeypatch, folder):
    git = write(machine.home / "Git" / folder / "git.exe", "")
    shell = write(machine.home / "Git/bin/sh.exe", "")
    monkeypatch.setenv("PATH", str(git.parent))
    command = processes.for_this_system(processes.in_shell("FOO=1 x"), project)
    assert command == [str(shell), "-c", "FOO=1 x"]
    write(project / "scripts/test", "#!/bin/sh\n")
    command = processes.for_this_system(["scripts/test", "a"], project)
    assert command == [str(shell), "-c", '"$0" "$@"', "scripts/test", "a"]


def test_a_file_that_is_open_for_a_moment_is_replaced(project):
    path = write(project / "goal.md", "old")
    with open(path, "rb") as held:
        threading.Timer(0.1, held.close).start()
        files.write_atomic(path, b"new", inside=project)
    assert path.read_bytes() == b"new"


def test_a_file_that_stays_open_is_reported_as_open(project):
    path = write(project / "goal.md", "old")
    with open(path, "rb"), pytest.raises(IsdlcError, match=r"has it open\. Close it there"):
        files.write_atomic(path, b"new", inside=project)
    assert [each.read_bytes() for each in project.iterdir()] == [b"old"]


def test_a_glob_may_start_with_a_drive(project):
    path = write(project / "src/a.py", "")
    assert globs.expand(str(project), f"{project}\\src\\*.py") == [path.as_posix()]
