import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.machine import snapshot, write
from tests.support.projects import CACHE, EXTERNAL_MANIFEST, markdown


def skill_file(machine, name="api-style", description="Schema and interface design"):
    text = markdown(f"Text of {name}.", name=name, description=description)
    return write(machine.home / name / "SKILL.md", text)


def test_add_wire_and_remove_each_reach_the_cache_and_briefs(machine, mini):
    write(skill_file(machine).with_name("example.json"), "{}")
    added = machine.report("skill", "add", machine.home / "api-style")
    assert (added["phases"], added["source"]) == (["04-design"], "user")
    assert (mini / ".claude/skills/external/api-style/example.json").exists()
    assert machine.report("skill", "add", machine.home / "api-style") == added
    assert "Text of api-style." in (mini / CACHE).read_text()

    machine.isdlc("skill", "wire", "api-style", "--agent", "Software-Developer")
    assert "Phases: none\nAgents: software-developer" in (mini / CACHE).read_text()
    assert "Text of api-style." in machine.isdlc("cache", "brief", "software-developer").stdout
    assert "Text of api-style." not in machine.isdlc("cache", "brief", "system-designer").stdout

    machine.isdlc("skill", "remove", "api-style", "--delete")
    assert "api-style" not in (mini / CACHE).read_text()
    assert not (mini / ".claude/skills/external/api-style").exists()


def test_a_manifest_keyed_by_name_keeps_its_shape_and_unknown_keys(machine, mini):
    house = {"path": ".claude/skills/external/house.md", "available_to": ["all"], "extra": 1}
    write(mini / EXTERNAL_MANIFEST, {"note": "mine", "skills": {"house": house}})
    machine.isdlc("skill", "add", skill_file(machine))
    stored = json.loads((mini / EXTERNAL_MANIFEST).read_text())
    assert (stored["note"], stored["skills"]["house"]) == ("mine", house)
    assert [s["name"] for s in machine.report("skill", "list")["skills"]] == ["house", "api-style"]


def test_a_skill_from_skills_sh_is_listed_and_can_be_wired(machine, mini):
    write(mini / ".agents/skills/api-style/SKILL.md", skill_file(machine).read_text())
    (mini / ".claude/skills/api-style").symlink_to("../../.agents/skills/api-style")
    write(mini / "skills-lock.json", {"version": 1, "skills": {"api-style": {"source": "a/b"}}})
    assert "not wired" in machine.isdlc("skill", "list").stdout
    assert machine.report("skill", "wire", "api-style", "--phase", "all")["source"] == "skills.sh"
    assert "Text of api-style." in machine.isdlc("cache", "brief", "system-designer").stdout


@pytest.mark.parametrize(
    ("damage", "flags", "cause"),
    [
        (("SKILL.md", " \n"), [], "is empty"),
        (("SKILL.md", "<<<<<<< a\nx\n=======\ny\n>>>>>>> b\n"), [], "merge conflict"),
        (("SKILL.md", markdown(name="house", description="x")), [], "already registered"),
        ((EXTERNAL_MANIFEST, '{"skills": ['), [], "invalid JSON"),
        (("x", ""), ["--phase", "04-desing"], "Did you mean '04-design'"),
        (("x", ""), ["--agent", "developer"], "Did you mean 'software-developer'"),
    ],
)
def test_bad_input_changes_nothing(machine, mini, damage, flags, cause):
    write(mini / "SKILL.md", skill_file(machine).read_text())
    write(mini / damage[0], damage[1])
    before = snapshot(mini)
    assert cause in machine.isdlc("skill", "add", "SKILL.md", *flags, status=1).stderr
    assert {k: v for k, v in snapshot(mini).items() if "/local/" not in k} == before


def test_concurrent_adds_lose_no_entry(machine, mini):
    paths = [skill_file(machine, f"s{n}") for n in range(6)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda path: machine.isdlc("skill", "add", path), paths))
    assert (mini / CACHE).read_text().count("### External Skill: ") == 7


@pytest.mark.parametrize("link", [".claude/skills/external", "docs/isdlc", EXTERNAL_MANIFEST])
def test_no_command_follows_a_link_out_of_the_project(machine, mini, link):
    outside = machine.home / "outside"
    outside.mkdir()
    (mini / link).symlink_to((mini / link).rename(outside / "moved"))
    write(mini / "a.py", "")
    before = snapshot(outside)
    machine.isdlc("skill", "add", skill_file(machine), status=1)
    machine.isdlc("skill", "remove", "house", "--delete", status=1)
    machine.isdlc("discover", status=1)
    machine.isdlc("discover", "save", "notes", "--text", "x", status=1)
    assert snapshot(outside) == before


def test_a_locked_name_that_is_no_folder_name_is_listed_and_wired(machine, mini):
    text = markdown("Small parts.", name="react:components", description="x")
    write(mini / ".claude/skills/react-components/SKILL.md", text)
    write(mini / "skills-lock.json", {"version": 1, "skills": {"react:components": {}}})
    assert "react:components" in machine.isdlc("skill", "list").stdout
    machine.isdlc("skill", "wire", "react-components", "--agent", "system-designer")
    listed = machine.report("skill", "list")["skills"]
    assert [skill["name"] for skill in listed] == ["house", "react:components"]
    assert "Small parts." in machine.isdlc("cache", "brief", "system-designer").stdout


def test_secrets_are_left_out_and_named(machine, mini):
    folder = skill_file(machine).parent
    key = "-----BEGIN PRIVATE KEY-----\n" + "A" * 64
    write(folder / ".env.local", "TOKEN=1")
    write(folder / "deploy", key)
    write(folder / "keys.md", "A key starts with -----BEGIN PRIVATE KEY-----.")
    (folder / "settings").symlink_to(".env.local")
    (folder / ".env").symlink_to(write(machine.home / ".env", "TOKEN=2"))
    write(folder / ".gitignore", "auth.json")
    write(folder / "auth.json", "TOKEN=3")
    left_out = machine.report("skill", "add", folder)["left_out"]
    assert left_out == [".env", ".env.local", "auth.json", "deploy", "settings"]
    assert set(snapshot(mini / ".claude/skills/external/api-style")) == {
        ".gitignore",
        "SKILL.md",
        "keys.md",
    }


def test_wire_says_what_it_removed_and_add_keeps_it(machine, mini):
    kept = machine.report("skill", "wire", "house", "--add", "--agent", "Software Developer")
    assert kept["phases"] == ["04-design"]
    assert kept["removed"] == {"phases": [], "agents": []}
    wired = machine.report("skill", "wire", "house", "--agent", "explore")
    assert wired["agents"] == ["Explore"]
    assert wired["removed"] == {"phases": ["04-design"], "agents": ["software-developer"]}


def test_adding_a_skill_that_skills_sh_installed_keeps_its_source(machine, mini):
    write(mini / ".agents/skills/react/SKILL.md", "---\nname: react\n---\nUse hooks.")
    write(mini / "skills-lock.json", {"skills": {"react": {}}})
    assert machine.report("skill", "add", ".agents/skills/react")["source"] == "skills.sh"
