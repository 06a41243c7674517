"""The install leaves another framework's files alone."""

import pytest

from tests.support import hooks, projects
from tests.support.machine import snapshot

# These load what they need themselves.
SELF_LOADING = {"openspec": "/opsx:propose", "bmad6": "/bmad-build"}


@pytest.mark.posix
@pytest.mark.parametrize("name", projects.FRAMEWORKS)
def test_init_edits_none_of_them_and_uninstall_leaves_none_of_ours(machine, project, name):
    projects.unpack(name, project)
    before = snapshot(project)
    changes = machine.report("init")["changes"]
    assert {change["action"] for change in changes} == {"create"}
    pages = {change["path"] for change in changes if change["path"].endswith(".md")}
    commands = ("skills/start/SKILL.md", "commands/isdlc.md", "commands/discover.md")
    assert pages <= {f".claude/{command}" for command in commands}
    if name in SELF_LOADING:
        assert "[isdlc " not in hooks.start_and_type(machine, SELF_LOADING[name])
    assert machine.report("update")["changes"] == []
    machine.isdlc("uninstall")
    assert snapshot(project) == before
