"""What a cloned repository ships is not trusted, and no link leads a write out of it."""

import shutil

import pytest

from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.clients.events import Stop
from isdlc_cache.context.door import Refused
from isdlc_cache.work import closing
from isdlc_cache.work.goals import editing, reminders, storage
from isdlc_cache.work.goals.goal import Goal
from tests.support.machine import snapshot, write

THEIR_STATE = "---\nactive: true\nsoul_purpose: Theirs\n---\n"


def due(root):
    return reminders.due(root, "one", Stop(""))


@pytest.fixture
def outside(tmp_path):
    write(tmp_path / "outside/session-lifecycle.local.md", THEIR_STATE)
    return tmp_path / "outside"


@pytest.mark.posix
def test_a_linked_claude_folder_is_neither_read_nor_changed(project, outside):
    root, before = str(project), snapshot(outside)
    (project / ".claude").symlink_to(outside)
    assert not due(root)
    with pytest.raises(IsdlcError, match="outside the project"):
        editing.start(root, "Mine", replace=True)
    with pytest.raises(IsdlcError, match="outside the project"):
        editing.activate(root, "Mine")
    with pytest.raises(IsdlcError, match="outside the project"):
        editing.deactivate(root)
    assert snapshot(outside) == before


@pytest.mark.parametrize(
    "name", [storage.STATE, storage.LOCK, storage.PENDING_REQUESTS, ".git/info/exclude"]
)
def test_a_linked_local_file_is_not_followed(machine, project, outside, name):
    root, before = str(project), snapshot(outside)
    machine.git("init")
    write(project / name, "").unlink()
    (project / name).symlink_to(outside / "session-lifecycle.local.md")
    editing.start(root, "Mine", replace=False)
    assert "Mine" in due(root)
    assert machine.report("session", "close", "--no-pr")["archived"]
    assert snapshot(outside) == before


@pytest.mark.posix
@pytest.mark.parametrize("target", [".env", ".git/config"])
def test_a_goal_file_linked_to_a_private_one_is_refused(project, target):
    write(project / target, "TOKEN=1")
    (project / storage.FOLDER).mkdir()
    (project / storage.FOLDER / storage.PURPOSE).symlink_to(project / target)
    with pytest.raises(Refused):
        Goal(str(project))


def test_tracked_state_counts_only_where_it_was_written(machine, project, tmp_path):
    root, clone = str(project), str(tmp_path / "clone")
    machine.git("init")
    machine.git("switch", "-c", "branch")
    editing.start(root, "Closed, with no remote for its request", replace=False)
    machine.isdlc("session", "close")
    editing.activate(root, "Theirs")
    machine.git("add", "--force", storage.STATE, storage.PENDING_REQUESTS)
    shutil.copytree(root, clone)
    assert "Theirs" in due(root)
    assert list(closing.pending_requests(root)) == ["branch"]

    assert Goal(clone).purpose == ""
    assert not due(clone)
    assert closing.pending_requests(clone) == {}
    editing.start(clone, "Mine", replace=False)
    assert "Mine" in due(clone)
