"""A document is withheld only from a recipient whose client surely loads it."""

import pytest

from tests.support import hooks
from tests.support.machine import write

RULES = "docs/rules.md"


def files_of(machine, name, client="claude"):
    (recipient,) = machine.report("context", name, "--client", client)["recipients"]
    return recipient["files"]


@pytest.fixture(autouse=True)
def _wanted_by_everyone(project):
    write(project / RULES, "Use tabs.\n")
    extra = f'name = "RULES"\nfiles = ["{RULES}"]\nagents = ["all", "Explore", "general-purpose"]\n'
    write(project / ".isdlc/isdlc.toml", f"[[cache.extra]]\n{extra}")


@pytest.mark.parametrize(
    ("client", "files", "is_sent"),
    [
        ("claude", {"CLAUDE.md": f"See @{RULES} first."}, False),
        ("claude", {"CLAUDE.md": f"\ufeff@{RULES}\r\n"}, False),
        ("claude", {"CLAUDE.md": f"(@{RULES}) Rules:@{RULES} '@{RULES}'\n\n    @{RULES}"}, True),
        ("claude", {"CLAUDE.md": f"<!-- @{RULES} -->\n\n<a>\n@{RULES}\n</a>"}, True),
        ("claude", {"CLAUDE.md": f"@{RULES}".encode("utf-16")}, True),
        ("claude", {"CLAUDE.md": "@a.md", "a.md": "@CLAUDE.md"}, True),
        ("claude", {"AGENTS.md": f"@{RULES}"}, False),
        ("claude", {"AGENTS.md": f"@{RULES}", "../CLAUDE.md": "A parent's."}, True),
        ("claude", {"AGENTS.md": f"@{RULES}", "CLAUDE.local.md": "Mine."}, True),
        (
            "claude",
            {"CLAUDE.md": f"@{RULES}", ".claude/settings.json": {"claudeMdExcludes": ["**/C*.md"]}},
            True,
        ),
        ("gemini", {"GEMINI.md": f"@{RULES}"}, False),
        ("gemini", {"GEMINI.md": f"See @{RULES}. Or **@{RULES}**"}, True),
        ("gemini", {"GEMINI.md": f"\ufeff@{RULES}"}, True),
        ("copilot", {"AGENTS.md": f"**@{RULES}**"}, True),
        ("codex", {"AGENTS.md": "Use tabs.\n"}, False),
        (
            "codex",
            {"AGENTS.md": "Use tabs.\n", ".codex/config.toml": "project_doc_max_bytes=5"},
            True,
        ),
    ],
)
def test_the_main_conversation_gets_what_its_client_may_not_load(
    machine, project, client, files, is_sent
):
    for path, content in files.items():
        write(project / path, content)
    assert (RULES in files_of(machine, "main", client)) == is_sent


def test_an_agent_without_the_instruction_files_is_sent_their_imports(machine, project):
    write(project / "CLAUDE.md", f"@{RULES}\n\n@docs/style.md\n")
    write(project / "docs/style.md", "Be plain.\n")
    for name, more in (("usual", ""), ("bare", "omitClaudeMd: true\n")):
        header = f"---\nname: {name}\ndescription: Works.\n{more}---\n"
        write(project / f".claude/agents/{name}.md", f"{header}Read `docs/style.md`.\n")
    machine.isdlc("init")
    assert files_of(machine, "usual") == files_of(machine, "general-purpose") == []
    assert files_of(machine, "Explore") == [RULES]
    assert sorted(files_of(machine, "bare")) == [RULES, "docs/style.md"]


@pytest.mark.posix
def test_a_start_in_a_subfolder_gets_the_import_that_claude_code_drops_there(machine, project):
    machine.git("init")
    write(project / "CLAUDE.md", f"@{RULES}\n\nAlways read `docs/style.md`.\n\n@docs/style.md\n")
    write(project / "docs/style.md", "Be plain.\n")
    write(project / "src/a.py", "")
    machine.isdlc("init")
    at_root, below = hooks.start(machine), hooks.start(machine, folder=project / "src")
    for text in ("Use tabs.", "Be plain."):
        assert (at_root.count(text), below.count(text)) == (0, 1)
