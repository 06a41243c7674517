"""Whose entries are replayed, where they are written, and how large they may be."""

import os
import sys
from pathlib import Path

import pytest

from tests.support.machine import ISDLC, snapshot, write

STORE = ".ai/cache/stages"
STAGE = ("stage", "run", "s", "--dep", "dep", "--", "echo", "hi")
PEAK_MEMORY = """
import resource, subprocess, sys
subprocess.run(sys.argv[2:], stdout=open(sys.argv[1], "wb"), check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@pytest.fixture(autouse=True)
def _dependency(project):
    write(project / "dep", "")


def only_entry(project):
    (entry,) = (project / STORE).glob("*.json")
    return entry


def test_another_users_entry_is_not_replayed(machine):
    machine.isdlc(*STAGE, env={"HOME": str(machine.bin)})
    assert "not made by you" in machine.isdlc(*STAGE).stderr
    assert "hit: " in machine.isdlc(*STAGE).stderr


def test_without_a_key_nothing_is_stored_and_that_is_said(machine):
    write(machine.home / ".local", "a file in the folder's place")
    assert "not stored: ~/.local/state/isdlc/key" in machine.isdlc(*STAGE).stderr


@pytest.mark.parametrize("link", [".ai", STORE, f"{STORE}/.state"])
def test_no_linked_folder_is_written_or_cleared(machine, project, link):
    outside = machine.home / "outside"
    for folder in ("", "stages", "cache/stages"):
        write(outside / folder / f"{'0' * 12}-{'0' * 64}.json", "mine")
    (project / link).parent.mkdir(parents=True, exist_ok=True)
    (project / link).symlink_to(outside)
    before = snapshot(outside)
    assert "cannot be cached" in machine.isdlc(*STAGE).stderr
    assert "is a link" in machine.isdlc("stage", "clear", status=1).stderr
    assert snapshot(outside) == before


def test_no_linked_file_is_written_through(machine, project):
    machine.isdlc("stage", "run", "s", "--dep", "*", "--", "true")
    target = write(machine.home / "mine", "mine")
    for name in snapshot(project / STORE):
        Path(project, STORE, name).unlink()
        Path(project, STORE, name).symlink_to(target)
    machine.isdlc("stage", "run", "s", "--dep", "*", "--", "true")
    assert target.read_text() == "mine"


@pytest.mark.skipif(sys.platform != "linux", reason="ru_maxrss is in kilobytes on Linux")
def test_large_output_is_stored_and_replayed_in_flat_memory(machine, project):
    output = machine.home / "output"
    command = [
        ISDLC,
        "stage",
        "run",
        "s",
        "--dep",
        "dep",
        "--",
        "head",
        "-c",
        "80000000",
        "/dev/zero",
    ]
    for _ in range(2):
        kilobytes = int(machine.run(sys.executable, "-c", PEAK_MEMORY, output, *command).stdout)
        assert kilobytes < 50_000
        assert output.stat().st_size == 80_000_000
    assert machine.report("stage", "stats")["hits"] == 1
    output.unlink()
    machine.isdlc("stage", "clear")


def test_large_output_that_was_altered_is_not_replayed(machine, project):
    content = os.urandom(400_000)
    write(project / "big", content)
    command = ("stage", "run", "s", "--dep", "big", "--", "cat", "big")
    machine.isdlc(*command, stdin=b"")
    assert machine.isdlc(*command, stdin=b"").stdout == content
    os.truncate(only_entry(project), 300_000)
    result = machine.isdlc(*command, stdin=b"")
    assert result.stdout == content
    assert b"damaged" in result.stderr
