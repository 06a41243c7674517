"""`isdlc context` says which instruction files, agents and skills reach which client."""

import pytest

from isdlc_cache.clients import ignored_definitions, table
from tests.support.machine import snapshot, write

ROOT, NESTED = "Use tabs in every file.\n", "Count money in cents.\n"
HEADER = "---\nname: a\ndescription: Works.\n---\n"


def lay_out(project, files):
    for path, content in files.items():
        write(project / path, content)


def arrivals(report):
    return {(row["file"], row["client"]): row["arrives"] for row in report["instructions"]}


@pytest.mark.parametrize(
    ("files", "expected", "status"),
    [
        ({}, {}, 0),
        (
            {"AGENTS.md": ROOT, "CLAUDE.md": "\ufeff@AGENTS.md\r\n", "a b/ü/AGENTS.md": NESTED},
            {"AGENTS.md": ["start", "start"], "a b/ü/AGENTS.md": ["never", "never"]},
            1,
        ),
        (
            {"AGENTS.md": ROOT, "CLAUDE.md": f"\ufeff{ROOT}\r\n", "docs/agents.md": NESTED},
            {"AGENTS.md": ["start", "start"]},
            0,
        ),
        # Git writes a link like this where it cannot make one.
        ({"AGENTS.md": ROOT, "CLAUDE.md": "AGENTS.md"}, {"AGENTS.md": ["never", "start"]}, 1),
        (
            {"AGENTS.md": ROOT * 2_000, ".claude/rules/a.md": "---\npaths: [a]\n---\nA rule."},
            {"AGENTS.md": ["start", "cut"], ".claude/rules/a.md": ["touch", "never"]},
            1,
        ),
        # Root files that differ, and another tool's rules, are only reported.
        (
            {"AGENTS.md": ROOT, "CLAUDE.md": NESTED, ".cursorrules": "A rule."},
            {
                "AGENTS.md": ["never", "start"],
                "CLAUDE.md": ["start", "never"],
                ".cursorrules": ["never", "never"],
            },
            0,
        ),
    ],
)
def test_the_table_and_the_check_need_no_install(machine, project, files, expected, status):
    lay_out(project, files)
    before = snapshot(project)
    report = machine.report("context", "--check", status=status)
    wanted = {}
    for path, cells in expected.items():
        wanted |= {(path, "claude"): cells[0], (path, "codex"): cells[1]}
    assert arrivals(report) == wanted
    assert all(row["fix"] for row in report["instructions"] if row["arrives"] in ("never", "cut"))
    assert report["instructions"] == machine.report("context")["instructions"]
    assert snapshot(project) == before


@pytest.mark.posix
def test_links_loops_and_private_files(machine, project):
    machine.git("init")
    denial = {"permissions": {"deny": ["Read(./denied/**)"]}}
    files = {"AGENTS.md": ROOT, ".gitignore": "mine/\n", ".env": "KEY=1"}
    lay_out(project, {**files, ".claude/settings.json": denial})
    for folder in ("mine", "denied", "line\nbreak", ".claude/skills/a"):
        write(project / folder / "AGENTS.md", NESTED)
    write(machine.home / "outside.md", NESTED)
    links = {"CLAUDE.md": "AGENTS.md", "loop": ".", "self/AGENTS.md": "AGENTS.md"}
    links |= {"key/AGENTS.md": "../.env", "out/AGENTS.md": machine.home / "outside.md"}
    for path, target in links.items():
        (project / path).parent.mkdir(exist_ok=True)
        (project / path).symlink_to(target)
    report = machine.report("context", "--client", "codex")
    assert {path for path, _ in arrivals(report)} == {"AGENTS.md", "line\nbreak/AGENTS.md"}
    unread = {one["file"] for one in report["unread"]}
    assert unread == {"denied/AGENTS.md", "key/AGENTS.md", "out/AGENTS.md"}


@pytest.mark.posix
def test_an_install_serves_its_clients_and_only_they_are_checked(machine, project):
    machine.git("init")
    lay_out(project, {"AGENTS.md": ROOT, "CLAUDE.md": "@AGENTS.md", "pay/AGENTS.md": NESTED})
    inside = machine.report("context", cwd=project / "pay")
    assert arrivals(inside)["AGENTS.md", "claude"] == "never"
    assert arrivals(inside)["pay/AGENTS.md", "codex"] == "start"
    machine.isdlc("init")
    rows = machine.report("context", "--check")["instructions"]
    assert [(row["file"], row["client"]) for row in rows if row["served"]] == [
        ("pay/AGENTS.md", "claude")
    ]
    machine.isdlc("context", "--check", cwd=project / "pay")


def test_a_large_repository_is_summed_up(machine, project):
    for number in range(60):
        write(project / f"part{number}/AGENTS.md", f"{number}: {NESTED}")
        write(project / f".claude/agents/a{number}.md", "---\ndescription: Works.\n---\n")
    assert len(machine.isdlc("context").stdout.splitlines()) <= 24
    report = machine.report("context")
    assert (len(report["instructions"]), len(report["ignored"])) == (120, 60)


def test_ignored_agents_and_skills_fail_the_check_until_they_are_corrected(machine, project):
    faulty = {
        ".claude/agents/nameless.md": "---\r\ndescription: Works.\r\n---\r\nWork.\r\n",
        ".claude/agents/team/late.md": "# Late\n\n---\ndescription: Works.\n---\nWork.\n",
        ".claude/agents/long.md": "---\nname: long\ndescription: For: a\n  and b\n---\nWork.\n",
    }
    sound = {".claude/agents/README.md": "Ours.", ".claude/agents/team/notes.md": "Notes."}
    sound[".claude/agents/indented.md"] = "---\n  name: indented\n  description: Works.\n---\n"
    sound[".claude/agents/colon.md"] = "---\nname: colon\ndescription: For: a\n---\n"
    lay_out(project, {**faulty, **sound, ".claude/skills/loose.md": HEADER})
    report = machine.report("context", "--check", status=1)
    assert {one["file"] for one in report["ignored"]} == {*faulty, ".claude/skills/loose.md"}
    for path in faulty:
        text = ignored_definitions.repaired(
            path, (project / path).read_text(), table.find("claude")
        )
        assert text.endswith("Work.\n")
        write(project / path, text)
    (project / ".claude/skills/loose.md").unlink()
    machine.isdlc("context", "--check")
    names = {one["name"] for one in machine.report("context")["recipients"]}
    assert names >= {"nameless", "late"}


def test_another_clients_skill_is_not_a_command_and_does_not_fail_the_check(machine, project):
    lay_out(project, {".agents/skills/a/SKILL.md": HEADER, "CLAUDE.md": ROOT})
    report = machine.report("context")
    assert [one["file"] for one in report["unlisted_skills"]] == [".agents/skills/a/SKILL.md"]
    assert [one["name"] for one in report["recipients"]] == ["main"]
    machine.isdlc("context", "--check")


@pytest.mark.parametrize(
    "content",
    [HEADER.encode("utf-16"), "---\nname: a\ndescription: Works.\n<example>\nuser: Go\n---\n"],
)
def test_an_agent_that_only_a_person_can_correct_fails_the_check(machine, project, content):
    write(project / ".claude/agents/a.md", content)
    [ignored] = machine.report("context", "--check", status=1)["ignored"]
    assert ignored["file"] == ".claude/agents/a.md"
