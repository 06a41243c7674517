import pytest
from hypothesis import given
from hypothesis import strategies as st

from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.sources import skill_registry
from tests.support.machine import write
from tests.support.projects import markdown

# By folder: a SKILL.md that the client loads, and the name and description that we give it.
LOADED = {
    "no-name": (markdown(description="Said"), "no-name", "Said"),
    "plain": ("# Our style\n\nText.", "plain", "Our style"),
    "undescribed": (markdown("\nFirst\nsecond", name="undescribed"), "undescribed", "First"),
    "Odd Folder": (markdown(name="Odd Name", description="Said"), "odd-name", "Said"),
    "colon": (markdown(name="react:components", description="Said"), "react-components", "Said"),
    "long": (markdown(description="x" * 1100), "long", "x" * 1100),
    "no-body": (markdown("", description="Said"), "no-body", "Said"),
    "bad-header": (markdown(description="[a"), "bad-header", "Body."),
    "règles_é": ("Text.", "règles_é", "Text."),
}


def test_whatever_the_client_loads_is_taken(machine, project, fake_api):
    for folder, (text, _, _) in LOADED.items():
        write(project / ".claude/skills" / folder / "SKILL.md", text)
    listed = machine.claude("Hello")[0].text
    for folder, (_, name, description) in LOADED.items():
        assert f"\n- {folder}" in listed
        skill = skill_registry.read(project / ".claude/skills" / folder, project)
        assert skill.name == name
        assert skill.description == description


def test_a_plain_file_is_added_under_its_name(machine, mini):
    write(machine.home / "API Style.md", "Use plural nouns.")
    machine.isdlc("skill", "add", "~/API Style.md", "--agent", "system-designer")
    brief = machine.isdlc("cache", "brief", "system-designer").stdout
    assert "api-style" in brief
    assert "Use plural nouns." in brief


def test_a_stray_skill_file_does_not_bring_its_neighbours(machine):
    write(machine.home / "Downloads/taxes.pdf", "")
    skill = skill_registry.read(write(machine.home / "Downloads/SKILL.md", "Text."), machine.home)
    assert not skill.has_folder
    assert "only SKILL.md" in skill.warnings[0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("---\nname:\xa0api\n---\nText.", "no-break space"),
        ("---\nname: api\nText.", "between two --- lines"),
        ("---\nname: [api\n---\nText.", "cannot be read"),
    ],
)
def test_a_header_that_cannot_be_read_is_named(project, text, cause):
    [warning] = skill_registry.read(write(project / "a.md", text), project).warnings
    assert cause in warning


@pytest.mark.parametrize("name", [".env", ".env.txt", "id_rsa", "app.py"])
def test_other_files_are_not_skills(project, name):
    with pytest.raises(IsdlcError):
        skill_registry.read(write(project / name, "TOKEN=1"), project)


@given(st.text("aZé日_.-:/\\ \n\0", max_size=80))
def test_any_name_gives_one_plain_file_name(name):
    slug = skill_registry.slug(name)
    assert set(slug).isdisjoint("/\\\0\n :")
    assert not slug.startswith((".", "-"))
    assert skill_registry.slug(slug) == slug
