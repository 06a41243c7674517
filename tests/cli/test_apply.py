import codecs

import pytest
from hypothesis import given
from hypothesis import strategies as st

from isdlc_cache.base import frontmatter
from isdlc_cache.sources.savings import LISTINGS, Edits, Saving
from tests.support.machine import snapshot, write
from tests.support.projects import markdown


def agent(project, name, body="Review the change.", **fields):
    text = markdown(body, name=name, description=f"The {name}.", **fields)
    return write(project / f".claude/agents/{name}.md", text)


def denied(project):
    found = {}
    for path in project.glob(".claude/agents/*.md"):
        fields = frontmatter.split(path.read_text("utf-8"))[0]
        found[path.stem] = frontmatter.list_of(fields, "disallowedtools")
    return found


def test_an_agent_keeps_each_tool_that_its_text_or_its_files_may_call_for(machine, project):
    write(project / ".claude/skills/lint/SKILL.md", markdown(name="lint", description="Lints."))
    write(project / "docs/sent.md", "Spawn one subagent for each module.")
    write(project / "docs/named.md", "Then run /simplify.")
    agent(
        project, "plain", "Using this agent, follow your delegation prompt and write to /tmp/out."
    )
    agent(project, "limited", tools="Read, Skill")
    agent(project, "preloading", skills="lint")
    agent(project, "boss", "Delegate each part.")
    agent(project, "caller", "The rest is for plain, once lint has passed.")
    agent(project, "sent", "Read `docs/sent.md`.")
    agent(project, "named", "If there is time, read `docs/named.md`.")
    agent(project, "japanese", "作業を分担してください。")
    german = (
        "Lies zuerst alle neuen Dateien. Gib danach die Arbeit an einen Kollegen weiter, sobald"
        " du fertig bist, und warte auf seine Antwort."
    )
    agent(project, "german", german)
    agent(project, "linter", "Use a skill.", disallowedTools="Bash")
    machine.isdlc("context", "--apply")
    assert {name: tools for name, tools in denied(project).items() if tools} == {
        "plain": ["Agent", "Skill"],
        "boss": ["Skill"],
        "sent": ["Skill"],
        "named": ["Agent"],
        "linter": ["Bash", "Agent"],
    }


def test_a_dry_run_shows_what_one_run_does_and_a_second_does_nothing(machine, project):
    write(project / ".claude/agents/late.md", "# Late\n\n---\ndescription: Works.\n---\nWork.\n")
    machine.isdlc("init")
    before = snapshot(project)
    planned = machine.report("context", "--apply", "--dry-run")["changes"]
    assert snapshot(project) == before
    assert machine.report("context", "--apply")["changes"] == planned
    header = "---\ndescription: Works.\nname: late\ndisallowedTools: Agent, Skill\n---\n"
    assert (project / ".claude/agents/late.md").read_text() == f"{header}# Late\n\nWork.\n"
    after = snapshot(project)
    assert machine.report("context", "--apply")["changes"] == []
    assert snapshot(project) == after
    assert machine.report("context")["savings"] == []


def test_a_large_start_becomes_lean_and_the_settings_keep_their_comments(machine, installed):
    write(installed / ".isdlc/config/workflows.json", {"workflows": {"a": {"b": "c " * 25_000}}})
    settings = installed / ".isdlc/isdlc.toml"
    settings.write_bytes(b"version = 1\r\n# Ours.\r\n")
    machine.isdlc("context", "--apply")
    assert settings.read_bytes().startswith(b"version = 1\r\n# Ours.\r\n")
    assert machine.report("config", "get", "cache.delivery") == {"cache.delivery": "lean"}


@pytest.mark.parametrize(
    "content",
    [
        b"---\nname: broken\ndescription: [unclosed\n---\nWork.\n",
        b"---\nname: broken\ndescription: caf\xe9\n---\nWork.\n",
        b"---\n{name: broken, description: Works.}\n---\nWork.\n",
        b"---\nname: broken\ndescription: A.\n---\n<<<<<<< a\nA.\n=======\nB.\n>>>>>>> b\n",
    ],
)
def test_a_file_that_does_not_parse_is_refused_and_the_others_are_edited(machine, project, content):
    sound = agent(project, "sound")
    broken = sound.with_name("broken.md")
    broken.write_bytes(content)
    assert "broken.md" in machine.isdlc("context", "--apply", status=1).stderr
    assert broken.read_bytes() == content
    assert "disallowedTools" in sound.read_text()


def test_an_agent_outside_the_project_is_left_alone(machine, project):
    personal = agent(machine.home, "personal")
    agent(project, "own")
    before = personal.read_bytes()
    machine.isdlc("context", "--apply")
    assert personal.read_bytes() == before


FORMS = {
    "": [],
    "disallowedTools: Bash\n": ["Bash"],
    "disallowedtools: 'Bash, Edit'  # not Bash\n": ["Bash", "Edit"],
    'disallowedTools: ["Bash", Edit] # [why]\n': ["Bash", "Edit"],
    "disallowedTools:\n  # why\n  - Bash  # too\n\n  - Edit # too\n": ["Bash", "Edit"],
    "disallowedTools:\n- Bash\n": ["Bash"],
}
OTHER_LINES = ["# note\n", "\n", "model: opus  \n", "color: |\n  a: b\n\n  c\n", "x: 'y'\n"]


@given(
    form=st.sampled_from(list(FORMS)),
    others=st.permutations(OTHER_LINES),
    place=st.integers(0, len(OTHER_LINES)),
    mark=st.sampled_from([b"", codecs.BOM_UTF8]),
    random=st.randoms(use_true_random=False),
)
def test_denying_a_tool_only_inserts_bytes(tmp_path, form, others, place, mark, random):
    header = "".join([*others[:place], form, *others[place:]])
    lines = f"--- \nname: a\n{header}---\nCaf\u00e9\u2028\n\n---\nEnd".split("\n")
    before = mark + "".join(line + random.choice(["\n", "\r\n"]) for line in lines).encode()
    (tmp_path / "a.md").write_bytes(before)
    edits = Edits(str(tmp_path))
    edits.save(Saving(LISTINGS, "a", 1, "", "a.md", tuple(FORMS[form]), ("Agent", "Skill")))
    [edit] = edits.all
    fields = frontmatter.parse(edit.text, None)[0]
    assert frontmatter.list_of(fields, "disallowedtools") == [*FORMS[form], "Agent", "Skill"]
    remaining = iter(edit.after)
    assert all(byte in remaining for byte in before)
