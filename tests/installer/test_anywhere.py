"""What a project gets without the starter, and where the starter's files go."""

import pytest

from isdlc_cache.base import frontmatter
from tests.support.machine import snapshot, write
from tests.support.projects import CACHE, CONSTITUTION, markdown

AGENT = ".claude/agents/reviewer.md"
COMMAND = ".claude/commands/isdlc.md"


def documents(project):
    """Return the Markdown files that an install has left, and any workflow definitions."""
    paths = (path for path in snapshot(project) if "/local/" not in path and path != CACHE)
    return {path for path in paths if path.endswith(".md") or "/config/" in path}


@pytest.fixture
def own(project):
    write(project / AGENT, markdown(name="reviewer", description="x"))
    return project


def test_only_the_commands_are_copied_and_they_need_no_context(machine, own):
    machine.git("init")
    machine.isdlc("init")
    commands = {COMMAND, ".claude/commands/discover.md", ".claude/skills/start/SKILL.md"}
    assert documents(own) == {AGENT, *commands}
    assert "SECTION" not in machine.isdlc("cache", "show").stdout
    assert machine.git("check-ignore", ".isdlc/state.json")
    assert "iSDLC" not in machine.isdlc("update").stdout + machine.isdlc("doctor").stdout
    assert documents(own) == {AGENT, *commands}
    machine.isdlc("uninstall")
    assert list(snapshot(own)) == [AGENT]


def test_another_client_gets_them_as_skills(machine, own):
    machine.isdlc("init", "--client", "copilot")
    skills = {f".agents/skills/{name}/SKILL.md" for name in ("start", "isdlc", "discover")}
    assert documents(own) == {AGENT, *skills}
    text = (own / ".agents/skills/isdlc/SKILL.md").read_text()
    assert "workflow start TYPE" in text
    assert "$ARGUMENTS" not in text


def test_an_edited_command_is_kept_and_the_starter_can_follow(machine, own):
    machine.isdlc("init")
    edited = (own / COMMAND).read_text() + "Our own step.\n"
    write(own / COMMAND, edited)
    machine.isdlc("init", "--starter")
    assert (own / COMMAND).read_text() == edited
    assert (own / CONSTITUTION).exists()


def test_a_users_own_discover_skill_is_not_doubled(machine, project):
    write(project / ".claude/skills/discover/SKILL.md", markdown(name="discover", description="x"))
    assert "You have your own /discover" in machine.isdlc("init").stdout
    assert not (project / ".claude/commands/discover.md").exists()


@pytest.mark.parametrize(("link", "folder"), [(".agents", ".claude"), (".claude", ".agents")])
def test_a_linked_skill_folder_does_not_hide_the_command(machine, project, link, folder):
    (project / folder / "skills").mkdir(parents=True)
    (project / link).mkdir()
    (project / link / "skills").symlink_to(f"../{folder}/skills")
    machine.isdlc("init", "--client", "claude", "--client", "codex")
    write(project / COMMAND, (project / COMMAND).read_text() + "Our own step.\n")
    machine.isdlc("update")
    assert not (project / ".claude/skills/isdlc").exists()
    assert "Our own step." in (project / ".codex/skills/isdlc/SKILL.md").read_text()


@pytest.mark.parametrize("options", [[], ["--no-starter"]])
def test_our_commands_say_only_what_is_true_of_them(machine, project, options):
    machine.install(*options)
    isdlc = (project / COMMAND).read_text()
    discover = (project / ".claude/commands/discover.md").read_text()
    for phrase in ("--name NAME", "switch", "--body-file"):
        assert phrase in isdlc
    assert "context add FILE --for NAME" in discover
    assert "do not read those skills" in discover
    assert "replace any step" not in isdlc + discover
    assert "{{" not in isdlc + discover
    assert ("roundtable" in isdlc) == (not options)


def test_the_starter_is_small(machine, project):
    machine.install()
    assert len([path for path in snapshot(project) if "/local/" not in path]) <= 45
    assert "Edit" not in (project / CONSTITUTION).read_text()
    for path in project.glob(".claude/agents/*.md"):
        fields, body = frontmatter.split(path.read_text())
        assert {"Agent", "Skill"} <= set(frontmatter.list_of(fields, "disallowedtools"))
        assert body.strip().startswith("1. ")
        assert "{{" not in body


def test_nothing_goes_into_a_published_docs_folder(machine, project):
    sign = "docs/conf.py"
    write(project / sign, "")
    write(project / "pyproject.toml", "[project]\nname = 'app'\n")
    write(project / "app.py", "print()\n")
    machine.isdlc("init")
    machine.isdlc("discover")
    assert [path for path in snapshot(project) if path.startswith("docs/") and path != sign] == []
    brief = machine.isdlc("cache", "brief", "system-designer").stdout
    assert "Article I" in brief
    assert "project-stack" in brief
    assert ".isdlc/work/" in brief
    assert "docs/requirements" not in brief + (project / COMMAND).read_text()


@pytest.mark.parametrize("is_deleted", [False, True])
def test_a_constitution_stays_as_it_is_when_docs_becomes_a_site(machine, project, is_deleted):
    machine.install()
    write(project / "mkdocs.yml", "")
    if is_deleted:
        (project / CONSTITUTION).unlink()
    machine.isdlc("update")
    assert (project / CONSTITUTION).exists() != is_deleted
    assert not (project / ".isdlc/constitution.md").exists()
