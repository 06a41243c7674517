"""A command of Claude Code's brings its context each time, whether typed or run by the model."""

import json

import pytest

from isdlc_cache.diagnose.drivers import tool_use
from tests.support import hooks
from tests.support.machine import REWIND, write
from tests.support.projects import CONSTITUTION, LOCAL_SETTINGS, sections
from tests.support.scripts import in_turn, is_for_summary

PERSONA = ".claude/agents/persona-business-analyst.md"
ANALYZE = "/isdlc analyze an export"

pytestmark = pytest.mark.usefixtures("fake_api")


@pytest.fixture
def lean(machine, mini):
    machine.install("--delivery", "lean")
    return mini


def copies(requests, text="Ask who benefits."):
    return [request.text.count(text) for request in requests]


def test_each_command_adds_just_its_sections_also_in_a_fresh_clone(machine, lean):
    (lean / LOCAL_SETTINGS).unlink()
    added = {
        "/isdlc add a login page": {"CONSTITUTION"},
        "/isdlc feature x": {"WORKFLOW_CONFIG", "ITERATION_REQUIREMENTS", "ARTIFACT_PATHS"},
        "/isdlc Analyze x": {"ROUNDTABLE_CONTEXT"},
        "/discover": {"SKILL_INDEX", "EXTERNAL_SKILLS"},
    }
    requests, expected = machine.converse(*added), set()
    for request, names in zip(requests, added.values(), strict=True):
        expected |= names
        assert set(sections(request.text)) == expected
    assert copies(requests, "Test first.") == [1] * 4


def test_a_command_sends_again_what_a_rewind_or_a_compaction_dropped(machine, lean):
    prompts = ("hi", ANALYZE, REWIND, "hi again", ANALYZE, ANALYZE, "/compact", "hi", ANALYZE)
    requests = [request for request in machine.converse(*prompts) if not is_for_summary(request)]
    assert copies(requests) == [0, 1, 0, 1, 2, 0, 1]
    assert copies(requests, "Test first.") == [1, 1, 1, 1, 1, 0, 1]


def test_a_command_repeats_nothing_of_the_start_but_an_edit_and_its_undoing(machine, mini):
    machine.install("--delivery", "full")
    original = (mini / PERSONA).read_text()
    requests = machine.converse(
        ANALYZE,
        lambda: write(mini / PERSONA, f"{original}\nAnd who pays."),
        ANALYZE,
        lambda: write(mini / PERSONA, original),
        ANALYZE,
    )
    assert copies(requests) == [1, 2, 3]
    assert copies(requests, "What breaks?") == [1, 1, 1]


def test_the_model_gets_context_by_running_a_command_or_a_script(machine, lean, fake_api):
    def count_laws(request):
        write(lean / CONSTITUTION, "A long law.\n" * 5_000)
        return [tool_use("Bash", command="isdlc-agent cache show CONSTITUTION 2>&1 | grep -c law")]

    fake_api.respond = in_turn([tool_use("Skill", skill="isdlc", args="analyze it")], count_laws)
    requests = machine.claude("Analyse it.", "--allowedTools", "Skill,Bash")
    assert copies(requests) == [0, 1, 1]
    # Only output that goes straight to the model comes in pages.
    assert requests[-1].blocks("tool_result")[-1]["content"] == "5000"


def test_a_plain_prompt_runs_none_of_our_hooks_and_sees_the_commands_own_title(machine, mini):
    original = b"\r\n## THEIR-TITLE\r\nSteps.\r\n"
    command = write(mini / ".claude/commands/isdlc.md", original)
    machine.isdlc("init", "--delivery", "lean")
    launcher = mini / ".claude/hooks/session-hooks.sh"
    write(launcher, f'echo "$1" >>"$HOME/ran"\n{launcher.read_text()}')
    plain, _ = machine.converse("hi", "more")
    assert set((machine.home / "ran").read_text().split()) == {"part", "session-start", "stop"}
    assert "isdlc: THEIR-TITLE" in json.dumps(plain.body)
    machine.isdlc("uninstall")
    assert command.read_bytes() == original


def test_the_hooks_follow_the_content_and_context_that_outgrew_them_says_so(
    machine, lean, fake_api
):
    before = len(hooks.commands(lean, "PostToolUse"))
    write(lean / PERSONA, "A long view.\n" * 6_000)
    shown = machine.run("claude", "-p", ANALYZE, "--output-format=stream-json", "--verbose").stdout
    assert f"`{PERSONA}`" in fake_api.requests[0].text.partition("Left out for size")[2]
    assert "too few hooks" in shown
    machine.isdlc("cache", "rebuild")
    assert copies(machine.claude(ANALYZE), "A long view.") == [6_000]
    write(lean / PERSONA, "Short again.")
    machine.isdlc("cache", "rebuild")
    assert len(hooks.commands(lean, "PostToolUse")) == before
