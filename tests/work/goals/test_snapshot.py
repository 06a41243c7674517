"""The hooks' cached snapshot of a goal is never stale."""

import os

import pytest

from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.clients.events import Stop
from isdlc_cache.work.goals import editing, reminders
from tests.support.machine import snapshot as contents
from tests.support.machine import write

PURPOSE = "session-context/CLAUDE-soul-purpose.md"


def due(project, conversation="one", **flags):
    return reminders.due(str(project), conversation, Stop("ok", **flags))


def test_every_kind_of_edit_is_seen(project):
    root = str(project)
    path = write(project / PURPOSE, "One")
    assert reminders.current(root).purpose == "One"
    before = path.stat()
    write(path, "Two")
    # Windows keeps no time of the last change besides this one.
    if os.name != "nt":
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert reminders.current(root).purpose == "Two"
    write(project / "session-context/claude-activecontext.md", "- [ ] Quote")
    assert reminders.current(root).open_tasks == ["Quote"]
    write(path, b"\0")
    with pytest.raises(IsdlcError, match="binary"):
        reminders.current(root)
    path.unlink()
    assert reminders.current(root).purpose == ""


def test_reading_leaves_nothing_in_the_project(machine, project):
    home = contents(machine.home)
    assert reminders.current(str(project)).purpose == ""
    assert contents(machine.home) == home
    write(project / PURPOSE, "Export")
    assert reminders.current(str(project)).purpose == "Export"
    assert list(contents(project)) == [PURPOSE]


def test_a_home_that_cannot_be_written_costs_only_speed(machine, project):
    write(machine.home / ".local", "a file where the folder would be")
    write(project / PURPOSE, "Export")
    assert reminders.current(str(project)).purpose == "Export"


def test_an_altered_copy_is_not_believed(machine, project):
    editing.start(str(project), "Export", replace=False)
    (copy,) = (machine.home / ".local/state/isdlc/goals").iterdir()
    write(copy, copy.read_bytes().replace(b"Export", b"Forged"))
    assert reminders.current(str(project)).purpose == "Export"


def test_the_reminder_is_kept_through_waiting_and_the_opening_reply(project):
    editing.start(str(project), "Export", replace=False, conversation="one")
    assert due(project, "two")
    assert not due(project, is_waiting=True)
    assert not due(project)
    assert not due(project, is_waiting=True)
    assert due(project)
    assert not due(project)
