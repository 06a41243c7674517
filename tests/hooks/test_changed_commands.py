"""What a command sent is kept current when its conversation is resumed or forked."""

import json

import pytest

from tests.support import hooks
from tests.support.machine import write
from tests.support.projects import SETTINGS

TOPIC = "docs/topic.md"

pytestmark = pytest.mark.posix


class Conversation:
    """Fires hooks, and keeps their output in a transcript as the client does."""

    def __init__(self, machine):
        self.machine, self.transcript = machine, write(machine.home / "t.jsonl", "")

    def fire(self, event, session="s", **fields):
        fields |= {"session": session, "transcript_path": str(self.transcript)}
        fields["env"] = {"CLAUDE_PID": str(self.transcript.stat().st_size + 1)}
        texts = [hooks.context([output]) for output in hooks.fire(self.machine, event, **fields)]
        attachment = {"type": "hook_additional_context", "content": texts}
        line = json.dumps({"type": "attachment", "attachment": attachment}, separators=(",", ":"))
        with self.transcript.open("a") as file:
            print(line, file=file)
        return "\n".join(texts)

    def resume(self):
        return self.fire("SessionStart", source="resume")


@pytest.fixture
def conversation(machine, project):
    write(project / TOPIC, "The first text of the topic.\n")
    write(project / ".claude/commands/plan.md", "Plan it.\n")
    extra = (
        f'[[cache.extra]]\nname = "TOPIC"\nfiles = ["{TOPIC}"]\ncommands = ["plan"]\nmain = false'
    )
    write(project / ".isdlc/isdlc.toml", extra)
    machine.install()
    conversation = Conversation(machine)
    conversation.fire("SessionStart", source="startup")
    sent = conversation.fire("UserPromptExpansion", command_name="plan", settings=SETTINGS)
    assert "The first text" in sent
    return conversation


def test_each_edit_arrives_once_even_when_it_is_undone(conversation, project):
    assert "text of the topic" not in conversation.resume()
    for version in ("second", "first", "second"):
        write(project / TOPIC, f"The {version} text of the topic.\n")
        assert f"The {version} text" in conversation.resume()
        assert "text of the topic" not in conversation.resume()


def test_a_file_whose_last_part_was_deleted_is_sent_again(conversation, project):
    write(project / TOPIC, "The first text of the topic.\n\n### More\n\nAn old rule.\n")
    assert "An old rule." in conversation.resume()
    write(project / TOPIC, "The first text of the topic.\n")
    assert "The first text" in conversation.resume()


def test_a_deleted_file_is_withdrawn(conversation, project):
    (project / TOPIC).unlink()
    assert f"out of date: TOPIC, {TOPIC}" in conversation.resume()


def test_a_text_that_outgrew_the_hooks_is_called_out_of_date(conversation, project):
    write(project / TOPIC, "A long line of the topic.\n" * 2_500)
    assert "out of date: TOPIC" in conversation.resume()


def test_a_fork_in_the_real_client_gets_the_new_text(machine, mini, fake_api):
    machine.install("--delivery", "lean")
    assert "design gate" in machine.claude("/isdlc feature x")[0].text
    [gates] = mini.glob(".*/**/iteration-requirements.json")
    write(gates, gates.read_text().replace("design gate", "EDITED gate"))
    assert machine.claude("go on", "--continue", "--fork-session")[0].text.count("EDITED gate") == 1
