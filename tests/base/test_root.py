import pytest

from isdlc_cache.base.paths import find_workspace
from tests.support.machine import write


@pytest.mark.posix
@pytest.mark.parametrize("marker", [".git", ".isdlc", "session-context"])
def test_a_folder_that_everyone_can_write_is_not_taken_for_the_project(project, marker):
    """Codex's sandbox, for one, puts an empty `.git` in /tmp while a command runs."""
    (project / marker).mkdir()
    mine = write(project / "mine/app.py", "").parent
    assert find_workspace(mine) == str(project)
    project.chmod(0o1777)
    assert find_workspace(mine) == str(mine)
