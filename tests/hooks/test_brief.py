import json

from isdlc_cache.base.text import WORD_JOINER
from tests.support import hooks
from tests.support.machine import write
from tests.support.projects import CONSTITUTION, external

STATE = ".isdlc/state.json"


def test_the_phase_comes_from_the_prompt_then_the_state_then_the_agent(machine, installed):
    assert "design gate" in hooks.delegate(machine, "system-designer", "Go.")
    active = {"type": "feature", "current_phase": "06-implementation", "artifact_folder": "REQ-1"}
    write(installed / STATE, {"active_workflow": active})
    assert "code gate" in hooks.delegate(machine, "system-designer", "Go.")
    brief = hooks.delegate(machine, "system-designer", "**Phase:** `04-design`")
    for text in ("design gate", "docs/REQ-1/design.md", "Use nouns.", f"- {CONSTITUTION}"):
        assert text in brief
    assert "code gate" not in brief


def test_other_fields_are_kept_and_no_permission_is_decided(machine, installed):
    call = {"subagent_type": "system-designer", "prompt": "Go 😀", "model": "haiku", "new": [1]}
    answer = json.loads(hooks.fire(machine, "PreToolUse", tool_input=call)[0])["hookSpecificOutput"]
    assert set(answer) == {"hookEventName", "updatedInput"}
    assert answer["updatedInput"]["prompt"].startswith("Go 😀\n\n[isdlc brief")
    assert answer["updatedInput"] | {"prompt": "Go 😀"} == call


def test_nothing_is_added_that_the_prompt_holds(machine, installed):
    brief = hooks.delegate(machine, "system-designer", (installed / CONSTITUTION).read_text())
    assert brief.count("Test first.") == 1
    assert hooks.delegate(machine, "system-designer", brief) == brief


def test_any_other_call_goes_ahead_unchanged(machine, installed):
    for call in ([], {"prompt": 1}, {"subagent_type": "x", "prompt": "y"}):
        assert hooks.fire(machine, "PreToolUse", tool_input=call) == []


def test_a_monorepo_uses_the_selected_projects_sources(machine, installed):
    members = {name: {"path": f"apps/{name}"} for name in ("api", "web")}
    write(installed / ".isdlc/monorepo.json", {"default_project": "api", "projects": members})
    for name in members:
        docs = installed / "docs/isdlc/projects" / name
        write(docs / "constitution.md", f"Law of {name}")
        write(docs / "external-skills-manifest.json", {"skills": [external("s", ["all"])]})
        write(installed / f".isdlc/projects/{name}/skills/external/s.md", f"Skill of {name}")
    folder = str(write(installed / "apps/web/x", "").parent)
    for name, options in (
        ("api", {}),
        ("web", {"cwd": folder}),
        ("api", {"cwd": folder, "env": {"ISDLC_PROJECT": "api"}}),
    ):
        brief = hooks.delegate(machine, "system-designer", "Go.", **options)
        assert (f"Law of {name}" in brief, f"Skill of {name}" in brief) == (True, True)
        assert "Test first." in brief
        assert brief.count(" of api") + brief.count(" of web") == 2
    prompt = hooks.delegate(machine, "system-designer", "Go.", env={"ISDLC_PROJECT": "x"})
    assert ".isdlc/monorepo.json" in prompt
    assert "isdlc-agent cache brief system-designer" in prompt
    assert "Law of" not in prompt


def test_words_that_isdlcs_hooks_listen_for_are_masked_only_while_they_listen(machine, installed):
    write(installed / CONSTITUTION, "Run discover first.")
    write(installed / ".claude/hooks/dispatchers/post-task-dispatcher.cjs", "")
    assert "Run discover first." in hooks.delegate(machine, "system-designer", "Go.")
    write(installed / STATE, {"active_workflow": {"type": "discover"}})
    assert f"Run d{WORD_JOINER}iscover first." in hooks.delegate(machine, "system-designer", "Go.")


def test_an_unknown_phase_key_gives_way_to_the_agents_with_a_warning(machine, installed):
    call = {"subagent_type": "system-designer", "prompt": "Go.\nPhase key: design"}
    answer = json.loads(hooks.fire(machine, "PreToolUse", tool_input=call)[0])
    assert "design gate" in answer["hookSpecificOutput"]["updatedInput"]["prompt"]
    assert "unknown phase key 'design', so its brief is for 04-design" in answer["systemMessage"]


def test_the_artifact_folder_is_a_name_and_not_the_sentence(machine, installed):
    for written, folder in (
        ("docs/requirements/REQ-1/. Then go on", "REQ-1"),
        ("**REQ-1**, as agreed", "REQ-1"),
        ("`REQ 1` (new)", "REQ 1"),
    ):
        brief = hooks.delegate(machine, "system-designer", f"Artifact folder: {written}")
        assert f'"docs/{folder}/design.md"' in brief
