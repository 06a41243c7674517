"""The door's rules, what its answers depend on, and that no route goes round it."""

import ast
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import isdlc_cache
import isdlc_hooks
from isdlc_cache.base import files
from isdlc_cache.context.door import Door, Origin, parse_denial
from tests.support import hooks
from tests.support.machine import write
from tests.support.projects import LOCAL_SETTINGS, SETTINGS, markdown

ANY = set(Origin)
IN_GEMINI = {"GEMINI_CLI": "1"}


def passing(root, path):
    return {origin for origin in Origin if not Door(root).refusal(path, origin)}


@pytest.mark.parametrize(
    ("path", "origins"),
    [
        ("docs/a.md", ANY),
        ("src/credentials/store.py", ANY),
        ("keep.local.md", ANY),
        ("a.local.md", {Origin.OWN, Origin.NAMED}),
        ("build/deep/a.txt", {Origin.OWN, Origin.NAMED}),
        ("a.local.yaml", {Origin.OWN}),
        ("API/.ENV.prod", set()),
        (".aws/notes.md", set()),
        (".isdlc/local/notes.md", set()),
        ("docs/../../home/notes.md", set()),
    ],
)
def test_who_may_read_what_also_outside_git(project, path, origins):
    write(project / ".gitignore", b"\xef\xbb\xbf*.local.*\r\n!keep.local.md\r\nbuild/\r\n[z-a]\r\n")
    write(project / path, "Text")
    assert passing(project, path) == origins


@pytest.mark.parametrize(
    ("rule", "path", "is_covered"),
    [
        ("Read(./app/[user-id]/keys.ts)", "D:/p/app/[user-id]/keys.ts", True),
        ("Read(./app/[user-id]/**)", "D:/p/app/[user-id]/a/keys.ts", True),
        ("Read(./app/[user-id]/**)", "D:/p/app/users/keys.ts", False),
        ("Read(./app/[id]/a.ts)", "D:/p/app/[id]/a.ts", True),
        ("Read(./v[12]/a.ts)", "D:/p/v2/a.ts", True),
        ("Read(private\\plan.md)", "D:\\p\\Private\\plan.md", True),
        ("Read(plan\\)", "D:/p/a.md", False),
        ("Read(~/.ssh/**)", "D:\\p\\.ssh\\a.md", False),
        ("Read(//c/work/private/**)", "C:\\Work\\private\\a.md", True),
        ("Read(//c/work/private/**)", "D:\\Work\\private\\a.md", False),
        ("Read(C:\\work\\private\\**)", "C:\\Work\\private\\a.md", True),
        ("Read(//**/plan.md)", "D:\\p\\plan.md", True),
        ("Read", "D:/p/a.md", True),
        ("Edit(./a.md)", "D:/p/a.md", False),
    ],
)
def test_what_a_denial_covers(rule, path, is_covered):
    assert any(one.covers(path) for one in parse_denial(rule, "", "D:\\p")) == is_covered


@given(st.text("ab/\\[]-!*?#^ .~:", max_size=12))
def test_no_denial_is_an_error(pattern):
    assert not any(one.covers("/other/a") for one in parse_denial(f"Read(./{pattern})", "", "/p"))


@pytest.mark.posix
def test_the_main_checkouts_local_denials_hold_in_a_worktree(machine, project):
    machine.commit("docs/plan.md", "Plan")
    machine.git("worktree", "add", ".claude/worktrees/w")
    assert passing(project / ".claude/worktrees/w", "docs/plan.md") == ANY
    write(project / LOCAL_SETTINGS, {"permissions": {"deny": ["Read(./docs/plan.md)"]}})
    assert passing(project / ".claude/worktrees/w", "docs/plan.md") == set()


@pytest.mark.posix
def test_geminiignore_hides_a_file_from_gemini_alone(machine, project):
    for name in ("projectbrief", "techContext"):
        write(project / f"memory-bank/{name}.md", f"Text of {name}")
    machine.isdlc("init", "--client", "claude", "--client", "gemini")
    assert "Text of techContext" in hooks.fire_other(machine, "gemini", "BeforeAgent", prompt="hi")
    write(project / ".geminiignore", "tech*.md")
    sent = hooks.fire_other(machine, "gemini", "BeforeAgent", "next", prompt="hi")
    assert "Text of projectbrief" in sent
    assert "Text of techContext" not in sent
    assert "Text of techContext" in hooks.start(machine)
    write(
        project / ".claude/agents/rev.md",
        markdown("@memory-bank/techContext.md", name="rev", description="x"),
    )
    settings = '[workflow]\ntest_command = "true"\nagents = { build = "rev" }\n'
    write(project / ".isdlc/isdlc.toml", settings)
    machine.isdlc("workflow", "start", "quick", "Tidy")
    for line in (
        "cache show",
        "cache show MEMORY_BANK",
        "cache brief rev",
        "workflow next --inline",
    ):
        assert "Text of techContext" in machine.isdlc(*line.split()).stdout
        assert "Text of techContext" not in machine.isdlc(*line.split(), env=IN_GEMINI).stdout


def test_a_worktree_within_the_project_is_no_way_round_a_denial(machine, project):
    machine.commit("docs/plan.md", "Private")
    write(project / LOCAL_SETTINGS, '{"permissions": {"deny": ["Read(./docs/plan.md)"]}}')
    machine.git("worktree", "add", ".claude/worktrees/one")
    door = Door(project)
    assert [name for name in door.candidates() if not door.refusal(name)] == []


@pytest.mark.posix
def test_a_repository_that_ignores_the_whole_project_says_nothing(machine):
    machine.git("init", cwd=machine.home)
    write(machine.home / ".gitignore", "*")
    root = write(machine.home / "app/.gitignore", "db.yaml").parent
    assert passing(root, write(root / "app.yaml", "")) == ANY
    assert passing(root, write(root / "db.yaml", "")) == {Origin.OWN}


CHANGES = {
    "folder": lambda m: write(m.project / "docs/.gitignore", "a.md"),
    "exclude": lambda m: write(m.project / ".git/info/exclude", "a.md"),
    "user": lambda m: write(m.home / ".config/git/ignore", "a.md"),
    "setting": lambda m: m.git("config", "core.excludesFile", write(m.home / "list", "a.md")),
    "index": lambda m: m.git("rm", "--cached", "docs/b.md"),
    "denial": lambda m: write(m.project / SETTINGS, {"permissions": {"deny": ["Read(a.md)"]}}),
    "target": lambda m: (
        (m.project / "docs/c.md").unlink()
        or (m.project / "docs/c.md").symlink_to(write(m.project / ".env", ""))
    ),
}


@pytest.mark.posix
@pytest.mark.parametrize("change", CHANGES)
def test_whatever_changes_an_answer_is_watched(machine, project, change):
    machine.commit("docs/b.md", "B")
    write(project / ".gitignore", "b.md")
    write(project / "docs/a.md", "A")
    (project / "link.md").symlink_to(write(project / "docs/c.md", "C"))
    paths, door = ["docs/a.md", "docs/b.md", "link.md"], Door(project)
    assert not any(map(door.refusal, paths))
    assert files.are_unchanged(door.root, door.watched)
    CHANGES[change](machine)
    assert any(map(Door(project).refusal, paths))
    assert not files.are_unchanged(door.root, door.watched)


PATTERNS = ["a", "a/", "/a", "b/c", "*.md", "c.md", "a/*", "**/b", "*", "*/", "a/**", "[bc]"]
LINES = st.lists(st.tuples(st.sampled_from(["", "!"]), st.sampled_from(PATTERNS)), max_size=4)


@pytest.mark.posix
@settings(max_examples=15)
@given(LINES, LINES)
def test_without_a_repository_the_same_files_are_ignored(machine, outer, inner):
    root = Path(tempfile.mkdtemp(dir=machine.home))
    paths = ["c.md", "b/c", "a/c.md", "a/b/c", "a/a/c.md"]
    for path in paths:
        write(root / path, "")
    for path, lines in ((".gitignore", outer), ("a/.gitignore", inner)):
        write(root / path, "\n".join(map("".join, lines)))
    without = list(map(Door(root).refusal, paths))
    machine.git("init", cwd=root)
    assert list(map(Door(root).refusal, paths)) == without


# The functions that may open a file by themselves, since none of its text goes to a model.
READS_FOR_ITSELF = {
    # The door itself, and the files that decide what passes or that we generate.
    "context/door": "read read_bytes",
    "context/generated": "_exclude stored",
    "context/ignored_files": "_read_patterns",
    "context/instruction_files": "_first_bytes",
    # Settings, transcripts and hook files. A definition is read only for its name or to compare.
    "cli/config": "rewrite",
    "cli/context": "_add_or_drop",
    "cli/skills": "save",
    "clients/claude/adapter": "_first_prompt our_texts",
    "clients/claude/batches": "_lead _take",
    "clients/claude/installations": "_declared_name",
    "clients/claude/registration": "__init__",
    "clients/claude/settings": "__init__",
    "clients/claude/transcripts": "_lines agent_of",
    "clients/codex": "_read_config _worktree_faults",
    "clients/gemini": "_expanded_command _is_headless approvals",
    "clients/uncapped": "_check_file read_transcript",
    "instructions": "_has_tool_hook",
    # The live checks, whose only model is a fake API server on this machine.
    "diagnose/driver": "write",
    "diagnose/measure": "_copy",
    "diagnose/drivers": "prepare",
    "diagnose/probe": "try_hooks",
    "diagnose/sandbox": "copy",
    # It asks the door about each file, and then copies it.
    "work/delegation/provider": "_copy_checkout may_pass",
    # These hash, judge, edit or store a file that stays on this machine, or read our own.
    "pipelines/keys": "describe_file",
    "pipelines/runner": "_action _back_up",
    "pipelines/store": "find latest summarize totals",
    "sources/savings": "change save",
    "sources/frameworks/isdlc_files": "configs instructions",
    "sources/freshness": "check",
    "sources/project_skills": "_open _write",
    "sources/skill_manifest": "stored",
    "sources/skill_registry": "_copy",
    "work/delegation/jobs": "left_out",
    "work/goals/goal": "_load_state save save_state",
    "work/goals/storage": "hide_from_git",
    "work/workflow/changes": "_outside_git",
    "work/workflow/gates": "_read_artifact",
    "work/workflow/store": "is_kept_by_upstream restore_local save",
}
READERS = {"open", "read_text", "read_bytes", "copy", "copy2", "copyfile", "copytree"}


def test_no_route_reads_a_file_without_the_door():
    found = []
    for package in (isdlc_cache, isdlc_hooks):
        folder = Path(package.__file__).parent
        for file in folder.rglob("*.py"):
            module = file.relative_to(folder).with_suffix("").as_posix()
            names = set(functions_that_read(file)) - set(READS_FOR_ITSELF.get(module, "").split())
            # The door is built on `base`.
            if names and not module.startswith("base/"):
                found.append((module, names))
    assert not found, "Read it with `Door`, or list the function if the text never leaves."


def functions_that_read(file):
    for function in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(function, ast.FunctionDef) and any(map(is_read, ast.walk(function))):
            yield function.name


def is_read(node):
    if not isinstance(node, ast.Call):
        return False
    owner, _, name = ast.unparse(node.func).rpartition(".")
    is_write = any(getattr(argument, "value", "") in ("w", "wb", "ab") for argument in node.args)
    if name == "copy":
        return owner == "shutil"
    return name in READERS and not is_write and owner != "os" and "door" not in owner.lower()
