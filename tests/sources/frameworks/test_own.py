"""A project's own agents: what their definitions and prompts may bring, and what they may not."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from isdlc_cache.base import paths
from isdlc_cache.clients import table
from isdlc_cache.context import references
from isdlc_cache.sources import build, deliveries
from isdlc_cache.work import briefing
from tests.support import hooks, projects
from tests.support.machine import write
from tests.support.projects import EXTERNAL_MANIFEST, SETTINGS, external, markdown

AGENT = ".claude/agents/reviewer.md"
TOML = ".isdlc/isdlc.toml"


def define(project, *lines, **fields):
    write(project / AGENT, markdown("\n".join(lines), name="reviewer", description="x", **fields))


def compiled(project):
    return build.compile_index(paths.Layout(str(project))).catalog


def brief(project, prompt="", agent="reviewer"):
    """Return the brief, and the catalog's problems on one line."""
    catalog, selected = compiled(project), paths.Layout(str(project))
    built = briefing.build(selected, catalog, table.find("claude"), agent, prompt, prompt)
    text = built.brief.text()
    return text, " ".join(map(str, catalog.problems))


@pytest.mark.parametrize(
    "line",
    [
        "@docs/style guide.md".replace(" ", "\\ "),
        "- @./docs/style\\ guide.md (the rules)",
        "  1. @../../docs/style\\ guide.md#naming",
        "@${CLAUDE_PROJECT_DIR}/docs/style\\ guide.md",
    ],
)
def test_a_line_that_is_a_reference_requires_the_file(project, line):
    write(project / "docs/style guide.md", "STYLE-TEXT")
    define(project, line)
    text, problems = brief(project)
    assert text.count("STYLE-TEXT") == 1
    assert problems == ""


def test_an_absolute_reference_may_have_spaces(project):
    write(project / "docs/style.md", "STYLE-TEXT")
    define(project, f"@{project}/docs/style.md")
    assert "STYLE-TEXT" in brief(project)[0]


def test_a_passing_reference_is_a_pointer_and_other_at_signs_are_nothing(project):
    write(project / "docs/style.md", "STYLE-TEXT")
    define(project, "See @docs/style.md.", "@pytest.mark.skip", "Ask me@example.com", "@scope/pkg")
    text, problems = brief(project)
    assert "- docs/style.md" in text
    assert "STYLE-TEXT" not in text
    assert problems == ""
    assert compiled(project).remarks == {}


@pytest.mark.parametrize(
    ("mention", "cause"),
    [
        ("../home/notes.md", "outside the project"),
        ("~/notes.md", "outside the project"),
        ("linked.md", "outside the project"),
        (".env.local", "named like a secret"),
        ("alias.md", "named like a secret"),
        ("deploy/server.PEM", "named like a secret"),
        ("private/plan.md", "permissions.deny"),
        ("local.yaml", "git ignores it"),
        ("docs/gone.md", "does not exist"),
    ],
)
def test_a_reference_that_may_not_resolve_costs_only_itself(machine, project, mention, cause):
    machine.commit(".gitignore", "local.yaml\n")
    for name in (".env.local", "deploy/server.PEM", "private/plan.md", "local.yaml"):
        write(project / name, "HIDDEN-TEXT")
    (project / "linked.md").symlink_to(write(machine.home / "notes.md", "HIDDEN-TEXT"))
    (project / "alias.md").symlink_to(".env.local")
    write(project / SETTINGS, {"permissions": {"deny": ["Read(./private/**)"]}})
    write(project / "docs/style.md", "STYLE-TEXT")
    define(project, f"@{mention}", "@docs/style.md")
    text, problems = brief(project, f"@{mention}")
    assert "STYLE-TEXT" in text
    assert "HIDDEN-TEXT" not in text
    assert problems.startswith(f"{AGENT}: ")
    assert cause in problems


@pytest.mark.parametrize("rule", ["Read", "Read(*.md)", "Read(/docs/**)", "Read(/{root}/docs/)"])
def test_a_deny_rule_of_the_users_own_covers_a_file_that_a_prompt_names(machine, project, rule):
    write(project / "docs/api.md", "API-TEXT of some length")
    write(project / TOML, "[[cache.extra]]\nname = 'api'\nfiles = 'docs/api.md'")
    define(project)
    assert "API-TEXT" in brief(project, "@docs/api.md")[0]
    write(machine.home / SETTINGS, {"permissions": {"deny": [rule.format(root=project)]}})
    assert "API-TEXT" not in brief(project, "@docs/api.md")[0]


def test_references_nest_and_a_loop_is_sent_once(project):
    write(project / "docs/a.md", "A-TEXT\n@b.md")
    write(project / "docs/b.md", "B-TEXT\n@docs/a.md")
    define(project, "@docs/a.md")
    text, problems = brief(project)
    assert text.count("A-TEXT") == text.count("B-TEXT") == 1
    assert problems == ""


def test_nothing_is_sent_that_the_agent_has_another_way(project):
    for name in ("imported", "pasted", "law"):
        write(project / f"docs/{name}.md", f"The text of {name}, long enough to be known.")
    write(project / "CLAUDE.md", "See @docs/imported.md")
    write(project / ".claude/rules/all.md", "The text of a rule.")
    write(project / ".claude/skills/lint/SKILL.md", markdown("The text of a skill.", name="lint"))
    write(project / TOML, "[cache]\nconstitution = './docs/law.md'")
    named = [".claude/rules/all.md", ".claude/skills/lint/SKILL.md", *project.glob("docs/*")]
    define(project, *(f"@{path}" for path in named), skills="[lint]")
    text = brief(project, (project / "docs/pasted.md").read_text())[0]
    assert text.count("The text of") == 1
    assert projects.sections(text)["CONSTITUTION"] == [(project / "docs/law.md").read_text()]


def test_past_the_budget_whole_files_become_pointers_and_the_user_is_told(machine, project):
    write(project / "a.md", "a" * 1_500)
    write(project / "b.md", "b" * 1_500)
    write(project / TOML, "[cache]\nbrief_budget = 2000")
    define(project, "@a.md", "@b.md")
    machine.isdlc("init")
    call = {"subagent_type": "reviewer", "prompt": "Go."}
    answer = json.loads(hooks.fire(machine, "PreToolUse", tool_input=call)[0])
    prompt = answer["hookSpecificOutput"]["updatedInput"]["prompt"]
    assert "a" * 1_500 in prompt
    assert "bb" not in prompt
    assert "Read `b.md`" in prompt
    assert "b.md" in answer["systemMessage"]


def test_an_extra_goes_to_the_audience_that_it_names(machine, mini):
    tables = {
        "agent": "agents = ['Software Developer', 'Explore']",
        "phase": "phases = '04-design'",
        "command": "commands = ['/isdlc analyze']",
        "every": "agents = ['all']",
    }
    settings = ""
    for name, audience in tables.items():
        write(mini / f"{name}.md", f"{name}-text")
        settings += (
            f"[[cache.extra]]\nname = '{name}'\nfiles = '{name}.md'\nmain = false\n{audience}\n"
        )
    write(mini / TOML, settings)

    def extras(text):
        return {name for name in tables if f"{name}-text" in text}

    assert extras(brief(mini, agent="software-developer")[0]) == {"agent", "every"}
    assert extras(brief(mini, agent="system-designer")[0]) == {"phase", "every"}
    explore = brief(mini, agent="Explore")[0]
    assert set(projects.sections(explore)) == {"AGENT"}
    assert brief(mini, agent="Plan")[0] == ""
    status = machine.report("cache", "status")
    files = {row["name"]: row["files"] for row in status["commands"] + status["agents"]}
    assert files["Explore"] == ["agent.md"]
    assert machine.report("cache", "brief", "explore")["text"] == explore.strip()
    assert "built into Claude Code" in machine.isdlc("cache", "brief", "Plan", status=1).stderr
    assert "command.md" in files["/isdlc analyze"]
    assert "command.md" not in files["/isdlc *"]
    assert "agent.md" in files["software-developer"]
    assert extras(machine.isdlc("cache", "show").stdout) == set()


def test_an_own_agent_named_in_phase_agents_gets_that_phases_gate(mini):
    define(mini)
    assert "gate" not in brief(mini)[0]
    write(mini / ".isdlc/config/workflows.json", {"phase_agents": {"04-design": "reviewer"}})
    assert "design gate" in brief(mini)[0]


def test_an_agent_whose_header_is_broken_costs_only_itself(project):
    write(project / ".claude/agents/broken.md", "---\nname: broken\ntools: [Read\n---\n")
    write(project / "CONSTITUTION.md", "Our own law.")
    define(project)
    text, problems = brief(project)
    assert "Our own law." in text
    assert ".claude/agents/broken.md: the frontmatter is not valid YAML" in problems


def test_a_skills_own_folder_is_filled_in(project):
    write(project / ".claude/skills/external/pdf/SKILL.md", "Run ${CLAUDE_SKILL_DIR}/fill.py")
    write(project / EXTERNAL_MANIFEST, {"skills": [external("pdf", agents=["all"], file="pdf")]})
    define(project)
    assert f"Run {project.as_posix()}/.claude/skills/external/pdf/fill.py" in brief(project)[0]


def test_a_native_skill_needs_no_owner_and_may_name_one_in_its_metadata(project):
    define(project)
    for name, owner in (("plain", ""), ("teams", "platform-team"), ("mine", "reviewer")):
        skill = markdown(name=name, description=f"Does {name}", metadata=f"\n  owner: {owner}")
        write(project / f".claude/skills/{name}/SKILL.md", skill)
    catalog = compiled(project)
    assert catalog.problems == []
    assert catalog.remarks == {}
    assert list(deliveries.agent_recipients(catalog, table.find("claude"))) == ["reviewer"]
    assert brief(project)[0].count("Does ") == 1
    assert "- | mine | Does mine" in brief(project)[0]


@given(
    st.lists(st.sampled_from(["@", "a.md", "/", "..", " ", "\n", "`", "- ", "*", "\\", "~", "\0"]))
)
def test_whatever_a_prompt_says_it_resolves_only_within_the_catalog(words):
    known = {"a.md": ["docs/b.md"], "docs/b.md": ["a.md"], "docs/c.md": []}
    found = references.in_prompt("".join(words), "/project", references.NO_RULES, known)
    assert found <= set(known)
    assert ("a.md" in found) == ("docs/b.md" in found)


def test_a_misspelt_agent_in_an_extra_and_a_required_folder_are_named(machine, project):
    define(project, "@src/")
    write(project / "src/a.py", "")
    write(project / "docs/a.md", "A")
    agents = ["reviwer", "Explore", "plugin:helper"]
    write(project / TOML, f"[[cache.extra]]\nname = 'A'\nfiles = 'docs/a.md'\nagents = {agents}")
    warnings = machine.isdlc("cache", "status").stderr
    assert warnings.count("has no agent") == 1
    assert "no agent 'reviwer'. Did you mean 'reviewer'" in warnings
    assert "src/a.py" in warnings
    assert "isdlc init --client claude" in warnings
