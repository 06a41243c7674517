"""The hooks' cached snapshot of a goal is cheap to read and never stale."""

import os
import sys

import pytest

from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.work.goals import editing, reminders, snapshot
from tests.support.machine import snapshot as contents
from tests.support.machine import write

PURPOSE = "session-context/CLAUDE-soul-purpose.md"
_WARM = """
import sys
before = set(sys.modules)
from isdlc_cache.work.goals import reminders, snapshot
print(snapshot.current(".").purpose)
print(repr(reminders.due(".", "one", "", is_continuing=False, is_waiting=False, cli="isdlc")))
print(*set(sys.modules) - before)
"""


def due(project, conversation="one", **flags):
    flags = {"is_continuing": False, "is_waiting": False} | flags
    return reminders.due(str(project), conversation, "ok", cli="our-cli", **flags)


def test_a_warm_read_imports_no_parser(machine, project):
    editing.start(str(project), "Export", replace=False)
    assert "`our-cli session close`" in due(project)
    editing.add_task(str(project), "Quote")
    purpose, reminder, imported = machine.run(sys.executable, "-c", _WARM).stdout.splitlines()
    assert purpose == "Export"
    assert reminder == "''"
    heavy = {"yaml", "markdown_it", "dataclasses", "pathlib", "shutil", "subprocess"}
    assert heavy & set(imported.split()) == set()


def test_every_kind_of_edit_is_seen(project):
    root = str(project)
    path = write(project / PURPOSE, "One")
    assert snapshot.current(root).purpose == "One"
    before = path.stat()
    write(path, "Two")
    # Windows keeps no time of the last change besides this one.
    if os.name != "nt":
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert snapshot.current(root).purpose == "Two"
    write(project / "session-context/claude-activecontext.md", "- [ ] Quote")
    assert snapshot.current(root).open_tasks == ["Quote"]
    write(path, b"\0")
    with pytest.raises(IsdlcError, match="binary"):
        snapshot.current(root)
    path.unlink()
    assert snapshot.current(root).purpose == ""


def test_reading_leaves_nothing_in_the_project(machine, project):
    home = contents(machine.home)
    assert snapshot.current(str(project)).purpose == ""
    assert contents(machine.home) == home
    write(project / PURPOSE, "Export")
    assert snapshot.current(str(project)).purpose == "Export"
    assert list(contents(project)) == [PURPOSE]


def test_a_home_that_cannot_be_written_costs_only_speed(machine, project):
    write(machine.home / ".local", "a file where the folder would be")
    write(project / PURPOSE, "Export")
    assert snapshot.current(str(project)).purpose == "Export"


def test_an_altered_copy_is_not_believed_and_old_ones_go(machine, project):
    editing.start(str(project), "Export", replace=False)
    (copy,) = (machine.home / ".local/state/isdlc/goals").iterdir()
    write(copy, copy.read_bytes().replace(b"Export", b"Forged"))
    old = write(copy.with_name("old"), "")
    os.utime(old, (0, 0))
    assert snapshot.current(str(project)).purpose == "Export"
    assert not old.exists()


def test_the_reminder_is_kept_through_waiting_and_the_opening_reply(project):
    editing.start(str(project), "Export", replace=False, conversation="one")
    assert due(project, "two")
    assert not due(project, is_waiting=True)
    assert not due(project)
    assert not due(project, is_waiting=True)
    assert due(project)
    assert not due(project)
