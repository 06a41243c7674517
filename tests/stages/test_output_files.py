"""`isdlc stage run --out`."""

import os
import shutil
import sys

import pytest

from tests.support.machine import snapshot, write

BUILD = r"""
mkdir -p dist/.meta; cat src/a >dist/a; printf '\377\000' >dist/.meta/b; : >dist/empty
chmod 755 dist/a; head -c "$1" /dev/zero
"""


@pytest.fixture(autouse=True)
def _sources(machine, project):
    machine.use_tool("chmod")
    machine.commit("src/a", "1")


def stage(machine, script, *flags, arguments=(), **options):
    job = write(machine.home / "job.sh", script)
    return machine.isdlc("stage", "run", "s", *flags, "--", "sh", job, *arguments, **options)


@pytest.mark.parametrize("size", [5, 300_000])
@pytest.mark.parametrize("flags", [(), ("--dep", ".")])
def test_a_hit_restores_the_files_and_they_are_no_inputs(machine, project, size, flags):
    def build():
        result = stage(machine, BUILD, "--out", "dist", *flags, arguments=[size, "dist"])
        assert result.stdout == "\0" * size
        return result.stderr

    assert build() == "isdlc: s: miss: new\n"
    built = snapshot(project / "dist")
    shutil.rmtree(project / "dist")
    assert "and restored dist/.meta/b, dist/a, dist/empty." in build()
    assert snapshot(project / "dist") == built
    assert os.access(project / "dist/a", os.X_OK)
    write(project / "src/a", "2")
    assert build() == "isdlc: s: miss: src/a changed\n"
    write(project / "src/a", "1")
    assert "hit: " in build()
    assert snapshot(project / "dist") == built


def test_pytest_with_a_report_is_stored(machine, project):
    write(project / ".gitignore", "__pycache__/\n")
    write(project / "src/test_a.py", "def test_a(): pass\n")
    pytest_ = (sys.executable, "-m", "pytest", "--junitxml=out/r.xml")
    env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}

    def run(*flags):
        return machine.isdlc("stage", "run", "t", "--dep", "src", *flags, "--", *pytest_, env=env)

    assert "not stored" not in run("--out", "out/*.xml").stderr
    shutil.rmtree(project / "out")
    assert "restored out/r.xml" in run("--out", "out/*.xml").stderr
    assert "test_a" in (project / "out/r.xml").read_text()
    assert run().stderr.endswith("If the command writes a file, name it with --out\n")


@pytest.mark.parametrize("glob", ["../x", "~/x", "away/*", ".git/hooks/*", ".", "**"])
def test_a_glob_beyond_the_projects_own_files_is_refused_at_once(machine, project, glob):
    (project / "away").symlink_to(machine.home)
    result = stage(machine, "echo ran", "--out", glob, status=1)
    assert result.stdout == ""
    assert "--out" in result.stderr


def test_a_hit_never_writes_through_a_link(machine, project):
    flags = ("--dep", "src", "--out", "**/r.txt")
    script = "mkdir -p a b; echo new >a/r.txt; echo new >b/r.txt"
    stage(machine, script, *flags)
    private = write(machine.home / "private/r.txt", "mine")
    (project / "a/r.txt").unlink()
    (project / "a/r.txt").symlink_to(private)
    assert "restored a/r.txt" in stage(machine, script, *flags).stderr
    write(project / "a/r.txt", "old")
    shutil.rmtree(project / "b")
    (project / "b").symlink_to(private.parent)
    assert "is outside the project" in stage(machine, script, *flags, status=1).stderr
    assert (private.read_text(), (project / "a/r.txt").read_text()) == ("mine", "old")


def test_what_cannot_be_restored_is_said(machine, project):
    assert "--out 'nope' matches no file" in stage(machine, ":", "--out", "nope").stderr
    (project / "latest").symlink_to("src/a")
    assert "is a link, which a hit cannot restore" in stage(machine, ":", "--out", "latest").stderr
    write(project / ".isdlc/isdlc.toml", "[stages]\nmax_bytes = 2000")
    said = stage(machine, "head -c 3000 /dev/zero >big", "--out", "big").stderr
    assert "not stored: it is larger than stages.max_bytes" in said
