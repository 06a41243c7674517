"""A command brings its context each time, whether it is typed or the model runs it."""

import pytest

from isdlc_cache.diagnose.claude import tool_use
from tests.support import hooks, projects
from tests.support.machine import REWIND, write
from tests.support.projects import CONSTITUTION, SETTINGS, sections
from tests.support.scripts import in_turn

PERSONA = ".claude/agents/persona-business-analyst.md"
ANALYZE = "/isdlc analyze an export"

pytestmark = pytest.mark.usefixtures("fake_api")


@pytest.fixture
def lean(machine, mini):
    machine.isdlc("init", "--delivery", "lean")
    return mini


def invoke(fake_api, name, arguments):
    fake_api.respond = in_turn([tool_use("Skill", skill=name, args=arguments)])


@pytest.mark.parametrize("is_typed", [True, False])
def test_lean_april_is_small_and_analyze_brings_every_persona(machine, project, fake_api, is_typed):
    projects.unpack("april", project)
    write(project / SETTINGS, {})
    machine.isdlc("init", "--delivery", "lean")
    without = machine.claude("hi", env={"ISDLC_HOOKS": "off"})[0].text
    assert len(machine.claude("hi")[0].text) <= 1.3 * len(without)
    paths = [
        *project.glob(".claude/agents/persona-*.md"),
        *project.glob(".claude/skills/analysis-topics/*/*.md"),
    ]
    for runs in (1, 2):
        if not is_typed:
            invoke(fake_api, "isdlc", "analyze an export")
        prompt = ANALYZE if is_typed else "Analyse it."
        text = machine.claude(prompt, "--continue", "--allowedTools", "Skill")[-1].text
        lines = (line.strip() for path in paths for line in path.read_text().splitlines())
        assert [line for line in lines if line not in text] == []
        assert text.count("\n### Persona: Business Analyst\n") == runs
        assert text.count("\n### Topic: ") == 6 * runs
        assert set(sections(text)) == {"CONSTITUTION", "ROUNDTABLE_CONTEXT"}


@pytest.mark.parametrize(
    ("prompt", "added"),
    [
        ("/isdlc feature x", {"WORKFLOW_CONFIG", "ITERATION_REQUIREMENTS", "ARTIFACT_PATHS"}),
        ("/isdlc add a login page", set()),
        ("/isdlc Analyze x", {"ROUNDTABLE_CONTEXT"}),
        ("/discover", {"SKILL_INDEX", "EXTERNAL_SKILLS"}),
    ],
)
def test_each_command_gets_just_its_sections(machine, lean, prompt, added):
    found = sections(hooks.start_and_type(machine, prompt))
    assert set(found) == {"CONSTITUTION", *added}
    assert len(found["CONSTITUTION"]) == 1


@pytest.mark.parametrize("name", ["starter", "february"])
def test_a_delegated_roundtable_costs_the_main_conversation_nothing(machine, project, name):
    projects.unpack(name, project)
    machine.isdlc("init", "--delivery", "lean")
    assert set(sections(hooks.start_and_type(machine, ANALYZE))) == {"CONSTITUTION"}


@pytest.mark.parametrize("delivery", ["full", "lean"])
def test_a_command_repeats_nothing_of_the_start_and_restores_what_compaction_dropped(
    machine, mini, delivery
):
    machine.isdlc("init", "--delivery", delivery)
    requests = machine.converse(ANALYZE, ANALYZE, "/compact", "hi", ANALYZE)
    first, second, *_, plain, restored = requests
    counts = [request.text.count("Ask who benefits.") for request in (first, second, restored)]
    assert counts == [1, 1 if delivery == "full" else 2, 1]
    for request in (first, second, restored):
        assert request.text.count("Test first.") == 1
    assert "Ask who benefits." not in plain.text


def test_an_edit_is_sent_with_the_next_command_and_so_is_taking_it_back(machine, mini, fake_api):
    machine.isdlc("init", "--delivery", "full")
    original = (mini / PERSONA).read_text()
    edits = [f"{original}\nAnd who pays.", original, original]

    def respond(request):
        write(mini / PERSONA, edits.pop(0))
        return "ok"

    fake_api.respond = respond
    texts = [request.text for request in machine.converse(*[ANALYZE] * 3)]
    assert [text.count("Ask who benefits.") for text in texts] == [1, 2, 3]
    assert texts[-1].count("What breaks?") == 1


def test_a_commands_context_arrives_again_after_a_rewind(machine, lean):
    *_, rewound, again = machine.converse("hi", ANALYZE, REWIND, "hi again", ANALYZE)
    assert "Ask who benefits." not in rewound.text
    assert again.text.count("Ask who benefits.") == 1
    assert again.text.count("Test first.") == 1


def test_a_fresh_clone_of_a_lean_project_gets_a_typed_commands_context(machine, lean):
    (lean / ".claude/settings.local.json").unlink()
    assert "Ask who benefits." in machine.claude(ANALYZE)[0].text


def test_a_plain_prompt_runs_none_of_our_hooks(machine, lean):
    launcher = lean / ".claude/hooks/session-hooks.sh"
    write(launcher, f'echo "$1" >>"$HOME/ran"\n{launcher.read_text()}')
    machine.converse("hi", "more")
    assert set((machine.home / "ran").read_text().split()) == {"part", "session-start", "stop"}


def test_the_hooks_follow_the_content_and_context_that_outgrew_them_says_so(machine, lean):
    def count():
        return len(hooks.commands(lean, "PostToolUse"))

    before = count()
    write(lean / PERSONA, "A long view.\n" * 6_000)
    shown = machine.run("claude", "-p", ANALYZE, "--output-format=stream-json", "--verbose").stdout
    assert f"Left out for size: persona Business Analyst. Read `{PERSONA}`" in (
        machine.fake_api.requests[0].text
    )
    assert "too few hooks are registered" in shown
    machine.isdlc("cache", "rebuild")
    assert hooks.start_and_type(machine, ANALYZE).count("A long view.") == 6_000
    write(lean / PERSONA, "Short again.")
    machine.isdlc("cache", "rebuild")
    assert count() == before


def test_the_starter_has_room_to_grow_and_no_more(machine, project):
    machine.isdlc("init")
    assert len(hooks.commands(project, "SessionStart", "startup")) <= 6
    added = [f"Rule {n:03d}: ".ljust(99, "x") for n in range(250)]
    write(project / CONSTITUTION, "\n".join([(project / CONSTITUTION).read_text(), *added]))
    text = hooks.start(machine)
    assert [line for line in added if line not in text] == []
    assert "Left out" not in text
