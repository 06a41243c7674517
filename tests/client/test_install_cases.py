"""Installs that depend on how a real client is started."""

import json

from tests.support import projects
from tests.support.machine import write
from tests.support.other_clients import OtherClient

BRIEF = "[isdlc brief for software-developer"


def test_copilot_started_as_an_agent_gets_its_brief_once(machine, project):
    projects.miniature(project)
    machine.git("init")
    machine.isdlc("init", "--client", "copilot")
    client = OtherClient(machine, "copilot")
    client.driver.define_agent(project, "software-developer")
    write(project / "docs/style.md", "Indent by four.\n")
    machine.isdlc("context", "add", "docs/style.md", "--for", "software-developer")

    [first] = client.run("hi", flags=["--agent", "software-developer"])
    [resumed] = client.run("again", resume=True)
    for text in (first.text, resumed.text):
        assert [text.count(part) for part in (BRIEF, "Indent by four.", "Test first.")] == [1, 1, 1]
        assert "out of date" not in text


def test_codex_reads_the_main_checkouts_hooks_in_a_linked_worktree(machine, project):
    machine.commit("CONSTITUTION.md", "Test first.\n")
    linked = project.parent / "linked"
    machine.git("worktree", "add", linked)
    client = OtherClient(machine, "codex")

    def doctor():
        said = machine.isdlc("doctor", "--json", cwd=linked, status=None).stdout
        return [one for one in json.loads(said)["findings"] if str(project) in one["message"]]

    notes = machine.report("init", "--client", "codex", cwd=linked)["notes"]
    assert any(str(project) in note for note in notes)
    assert [finding["level"] for finding in doctor()] == ["error"]
    assert "Test first." not in client.run("hi", cwd=linked)[0].text

    machine.isdlc("init", "--client", "codex")
    assert doctor() == []
    assert "Test first." in client.run("hi", cwd=linked)[0].text
