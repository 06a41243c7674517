import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import hooks
from tests.support.machine import snapshot, write
from tests.support.projects import CACHE, EXTERNAL_MANIFEST, markdown


def skill_file(machine, name="api-style", description="Schema and interface design"):
    text = markdown(f"Text of {name}.", name=name, description=description)
    return write(machine.home / name / "SKILL.md", text)


def test_add_wire_and_remove_each_reach_the_cache_and_briefs(machine, installed):
    write(skill_file(machine).with_name("example.json"), "{}")
    added = machine.report("skill", "add", machine.home / "api-style")
    assert (added["phases"], added["source"]) == (["04-design"], "user")
    assert (installed / ".claude/skills/external/api-style/example.json").exists()
    assert "Text of api-style." in (installed / CACHE).read_text()

    machine.isdlc("skill", "wire", "api-style", "--agent", "Software-Developer")
    assert "Phases: none\nAgents: software-developer" in (installed / CACHE).read_text()
    assert "Text of api-style." in hooks.delegate(machine, "software-developer", "Go.")
    assert "Text of api-style." not in hooks.delegate(machine, "system-designer", "Go.")

    machine.isdlc("skill", "remove", "api-style", "--delete")
    assert "api-style" not in (installed / CACHE).read_text()
    assert not (installed / ".claude/skills/external/api-style").exists()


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
        (("SKILL.md", "No header."), [], "no frontmatter"),
        (("SKILL.md", markdown(name="Bad Name", description="x")), [], "is not valid"),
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
