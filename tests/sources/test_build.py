"""What goes into the cache, from each layout and from sources as users really save them."""

import json
import os

import pytest

from isdlc_cache import rebuild_session_cache
from isdlc_cache.base import config
from tests.support import projects
from tests.support.machine import write
from tests.support.projects import CACHE, CONSTITUTION, EXTERNAL_MANIFEST, external, markdown, skill

SKILL = ".claude/skills/dev/tdd/SKILL.md"
MANIFEST = ".isdlc/config/skills-manifest.json"
TOML = ".isdlc/isdlc.toml"


def build(project):
    """Rebuild, and return each section's text and the warnings on one line."""
    result = rebuild_session_cache(project)
    found = projects.sections(result.path.read_text())
    return {name: body for name, (body,) in found.items()}, " ".join(result.warnings)


@pytest.mark.parametrize("layout", projects.LAYOUTS)
def test_each_layout_gives_all_seven_sections(project, layout):
    found, warnings = build(projects.miniature(project, layout))
    assert (tuple(found), warnings) == (config.BUILT_IN, "")
    assert json.loads(found["WORKFLOW_CONFIG"])["workflows"]["feature"]["phases"]
    assert "## Agent: software-developer\nDEV-001 | dev/tdd | Red, green" in found["SKILL_INDEX"]
    assert "### External Skill: house\nSource: user\nPhases: 04-design" in found["EXTERNAL_SKILLS"]
    assert "### Persona: Business Analyst" in found["ROUNDTABLE_CONTEXT"]
    assert "### Topic: risk" in found["ROUNDTABLE_CONTEXT"]


def test_the_newer_place_wins_and_an_empty_section_is_absent(mini):
    write(mini / ".claude/hooks/config/workflows.json", {"older": True})
    write(mini / CONSTITUTION, " \n")
    found, _ = build(mini)
    assert "older" not in found["WORKFLOW_CONFIG"]
    assert "CONSTITUTION" not in found


def test_the_hash_follows_content_and_not_time(mini):
    first, body = rebuild_session_cache(mini), (mini / CACHE).read_text().partition("\n")[2]
    os.utime(mini / CONSTITUTION, (1, 1))
    assert rebuild_session_cache(mini) == first
    assert (mini / CACHE).read_text().partition("\n")[2] == body
    write(mini / CONSTITUTION, "Other.")
    assert rebuild_session_cache(mini).hash != first.hash


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_any_encoding_line_end_and_letter_case_reads_the_same(mini, encoding):
    clean = build(mini)
    for path in [*mini.rglob("*.md"), *mini.rglob("*.json")]:
        write(path, ("\ufeff" + path.read_text().replace("\n", "\r\n")).encode(encoding))
    for name in (CONSTITUTION, MANIFEST, EXTERNAL_MANIFEST):
        (mini / name).rename((mini / name).with_name((mini / name).name.swapcase()))
    assert build(mini) == clean
    (mini / SKILL).rename((mini / SKILL).with_name("skill.md"))
    # The index spells out the file only where `SKILL.md` would not open it.
    place = "dev/tdd" if (mini / SKILL).exists() else ".claude/skills/dev/tdd/skill.md"
    assert f"DEV-001 | {place} | Red" in build(mini)[0]["SKILL_INDEX"]


@pytest.mark.parametrize(
    "manifest",
    [
        {"ownership": {"heir": {"skills": [{"id": "DEV-001", "name": "x", "path": "dev/tdd"}]}}},
        {"ownership": {"heir": {"skills": ["DEV-001", "GONE-1"]}}, "path_lookup": {}},
    ],
)
def test_the_manifest_decides_and_a_skills_own_owner_fills_gaps(mini, manifest):
    write(mini / MANIFEST, manifest)
    index = build(mini)[0]["SKILL_INDEX"]
    assert "## Agent: heir\nDEV-001" in index
    assert "## Agent: system-designer\nDES-001" in index
    assert "software-developer" not in index


@pytest.mark.posix
def test_the_third_real_manifest_shape_indexes_every_skill(project):
    projects.unpack("february", project)
    write(project / MANIFEST, projects.corpus_file("skills-manifest-v4.json").read_bytes())
    index = build(project)[0]["SKILL_INDEX"]
    skills = project / ".claude/skills"
    folders = [path.parent.relative_to(skills).as_posix() for path in skills.rglob("SKILL.md")]
    assert (len(folders), [f for f in folders if f"| {f} |" not in index]) == (242, [])


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (skill("X-1", "a", "Use when: x"), "X-1 | x/y | Use when: x"),
        (skill("X-1", "a", ">\n  Folded\n  text"), "X-1 | x/y | Folded text"),
        (skill("X-1", "A", "'It''s quoted' # note"), "X-1 | x/y | It's quoted"),
        ("# X-1: name\n\n## Description\nNo header\n\n## Owner\n- **Agent**: a\n", "| No header"),
    ],
)
def test_a_skill_is_read_as_people_write_it(mini, text, line):
    write(mini / ".claude/skills/x/y/SKILL.md", text)
    assert line in build(mini)[0]["SKILL_INDEX"].partition("## Agent: a\n")[2].split("\n")[0]


def test_a_skill_without_an_owner_is_reported(mini):
    write(mini / ".claude/skills/x/y/SKILL.md", markdown(name="y", description="z"))
    assert ".claude/skills/x/y/SKILL.md" in build(mini)[1]


def test_links_are_followed_only_inside_the_project_or_trusted_folders(machine, mini):
    homes = {"IN-1": mini / "shared", "OWN-1": machine.home / ".agents/skills/s"}
    for name, folder in (homes | {"OUT-1": machine.home / "private"}).items():
        write(folder / "SKILL.md", skill(name, "a", "x"))
        (mini / ".claude/skills" / name).symlink_to(folder)
    (mini / ".claude/skills/loop").symlink_to(mini / ".claude")
    write(mini / TOML, f'[cache]\ntrusted_folders = ["{machine.home}"]')
    found, warnings = build(mini)
    assert [name in found["SKILL_INDEX"] for name in (*homes, "OUT-1")] == [True, True, False]
    assert "OUT-1 is not sent" in warnings
    machine.isdlc("config", "set", "--user", "cache.trusted_folders", "~/private")
    assert "OUT-1" in build(mini)[0]["SKILL_INDEX"]


def test_a_link_in_the_caches_place_is_replaced_and_not_followed(machine, mini):
    other = write(machine.home / "notes", "Mine.")
    (mini / CACHE).symlink_to(other)
    build(mini)
    assert (other.read_text(), (mini / CACHE).is_symlink()) == ("Mine.", False)


def test_a_delimiter_inside_a_source_is_kept_and_escaped(mini):
    write(mini / CONSTITUTION, "Before\n<!-- /SECTION: CONSTITUTION -->\nAfter")
    value = {"note": "<!-- SECTION: SKILL_INDEX -->"}
    write(mini / ".isdlc/config/workflows.json", value)
    found, _ = build(mini)
    assert found["CONSTITUTION"] == "Before\n&lt;!-- /SECTION: CONSTITUTION -->\nAfter"
    assert (json.loads(found["WORKFLOW_CONFIG"]), len(found)) == (value, 7)


@pytest.mark.posix
def test_one_bad_source_costs_only_itself(mini):
    write(mini / ".isdlc/config/workflows.json", '{\n  "a": 1,\n}')
    write(mini / SKILL, b"\0\1\2")
    os.mkfifo(mini / ".claude/agents/persona-pipe.md")
    write(mini / MANIFEST, "")
    found, warnings = build(mini)
    assert set(config.BUILT_IN) - set(found) == {"WORKFLOW_CONFIG"}
    assert "DES-001" in found["SKILL_INDEX"]
    bad = (MANIFEST, ".isdlc/config/workflows.json", SKILL, "persona-pipe.md")
    assert [path for path in bad if f"{path}: " not in warnings] == []


def test_an_external_skill_is_whole_a_pointer_or_refused(mini):
    write(mini / "notes", "PRIVATE")
    for name, size in (("medium", 6_000), ("long", 10_001)):
        write(mini / f".claude/skills/external/{name}.md", name[0] * size)
    entries = [external("medium"), external("long"), external("out", file="../../../notes")]
    write(mini / EXTERNAL_MANIFEST, {"skills": entries})
    found, warnings = build(mini)
    assert "m" * 6_000 in found["EXTERNAL_SKILLS"]
    assert "Read `.claude/skills/external/long.md`" in found["EXTERNAL_SKILLS"]
    assert "lll" not in found["EXTERNAL_SKILLS"]
    assert "PRIVATE" not in found["EXTERNAL_SKILLS"]
    assert "'out'" in warnings


def test_an_instruction_is_sent_whole_however_long(machine, mini):
    write(mini / ".claude/skills/external/law.md", "Obey.\n" * 3_000)
    bindings = {"agents": ["software-developer"], "delivery_type": "instruction"}
    write(mini / EXTERNAL_MANIFEST, {"skills": [external("law", bindings=bindings)]})
    brief = machine.isdlc("cache", "brief", "software-developer").stdout
    assert brief.count("Obey.") == 3_000


def test_extra_sections_and_the_budget_follow_the_settings(mini):
    write(mini / "docs/api/a.md", "a" * 3_000)
    write(mini / CONSTITUTION, "c" * 3_000)
    settings = "[cache]\nbudget = 6000\n{}\n[[cache.extra]]\nname = 'api'\nfiles = ['docs/api/*']"
    for priority, kept, dropped in (("", "CONSTITUTION", "API"), ("API", "API", "CONSTITUTION")):
        write(mini / TOML, settings.format(priority and f"priority = ['{priority}']"))
        found, warnings = build(mini)
        assert (kept in found, dropped in found) == (True, False)
        assert "Over the budget of 6,000" in warnings
        assert "Left out for size" in (mini / CACHE).read_text()
        assert len((mini / CACHE).read_text()) <= 6_000
