"""Required reading as people write it: what is sent, what is suggested, and what is refused."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from isdlc_cache.cache import build
from isdlc_cache.context import prose
from isdlc_cache.project import paths
from isdlc_cache.system import stamps
from tests.support.machine import write
from tests.support.projects import SETTINGS, markdown
from tests.support.reading import Report, agent, documents

STYLE = "docs/style.md"


@pytest.mark.parametrize(
    "text",
    [
        "Read `docs/style.md` before you start.",
        "0.  read docs/style.md",
        "2a. read 'docs/style.md' and follow it",
        "First, **read** [the guide](../../docs/style.md#naming).",
        "You MUST read **docs/style.md**.",
        "Before you begin, read @docs/style.md.",
        "Read `Docs\\Style.md`.",
        "Read `$CLAUDE_PROJECT_DIR/docs/style.md` if it exists.",
        "Your job is review. Read the house rules\nin `./docs/style.md`.",
        "2. Check `docs/style.md` for the names that you plan to use",
        "When invoked:\n1. Run the tests\n2. Load `docs/style.md`",
        "Before you write code, read:\n\n- `docs/style.md` - the rules",
        "## Required reading\n\n| File | Why |\n|---|---|\n| `docs/style.md` | Names |",
        "Read these:\n```\ndocs/style.md\n```",
        "Read every `docs/*.md`.",
        "1. **Lee** `docs/gone.md`, `docs/style.md`.",
        "Сначала прочитай `docs/style.md`.",
        "まずdocs/style.mdを読んでください。",
        "먼저 `docs/style.md`를 읽는다.",
    ],
)
def test_a_plain_order_sends_the_document(project, text):
    documents(project, STYLE)
    agent(project, text)
    report = Report(project)
    assert (report.sent, report.suggested, report.problems) == ({"reviewer": [STYLE]}, {}, "")


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("If names are in doubt, read `docs/style.md`.", "some cases"),
        ("Read `docs/style.md` when you rename something.", "some cases"),
        ("For database work, read `docs/style.md`.", "some cases"),
        ("Load on demand:\n- [Style](../../docs/style.md)", "some cases"),
        ("## If there is no ticket\n1. Read `docs/style.md`", "some cases"),
        ("- Si hay dudas:\n  - Lee `docs/style.md`", "some cases"),
        ("Load `docs/style.md` or `docs/other.md`.", "some cases"),
        ("Read the matching guide:\n- docs/style.md", "some cases"),
        ("Do not read `docs/style.md`.", "in passing"),
        ("See `docs/style.md`.", "in passing"),
        ("The code review checklist is in docs/style.md.", "in passing"),
        ("Read the diff. Names are in `docs/style.md`.", "in passing"),
        ("Read `docs/style.md`. Then update `docs/style.md`.", "write it"),
        ("Read `docs/`.", "in passing"),
    ],
)
def test_a_doubtful_document_is_suggested_with_the_reason(project, text, reason):
    documents(project, STYLE)
    agent(project, text)
    report = Report(project)
    assert report.sent == {}
    assert reason in report.suggested[STYLE]


def test_examples_comments_and_addresses_name_nothing(project):
    documents(project, STYLE)
    lines = ["```", "Now read docs/style.md.", "```", "<!-- Read docs/style.md -->"]
    agent(project, "\n".join([*lines, "Read https://example.com/docs/style.md or `{x}/style.md`."]))
    report = Report(project)
    assert (report.sent, report.suggested, report.refused) == ({}, {}, {})


def test_nothing_large_changing_or_made_of_code_is_sent_or_watched(project):
    names = ["progress/notes.md", "CHANGELOG.md", "docs/found.md", "src/app.py", "tasks.json"]
    documents(project, STYLE, *names)
    write(project / "docs/big.md", "word " * 30_000)
    agent(project, "Read " + ", ".join(f"`{name}`" for name in [*names, "docs/big.md", STYLE]))
    agent(project, "Append each finding to `docs/found.md`.", "scout")
    report = Report(project)
    assert report.sent == {"reviewer": [STYLE]}
    assert report.suggested == {
        "progress/notes.md": "it changes with the work",
        "CHANGELOG.md": "it changes with the work",
        "docs/found.md": "the agents write it",
        "src/app.py": "it is source code",
        "tasks.json": "it is data or settings",
        "docs/big.md": "it is large",
    }
    index = build.compile_index(paths.Layout(str(project)))
    for name in names:
        write(project / name, "Changed.")
    assert stamps.are_unchanged(str(project), index.catalog.watched)
    write(project / STYLE, "Changed.")
    assert not stamps.are_unchanged(str(project), index.catalog.watched)


def test_a_missing_document_is_sent_once_it_exists(project):
    agent(project, f"Read `{STYLE}`.")
    index = build.compile_index(paths.Layout(str(project)))
    documents(project, STYLE)
    assert not stamps.are_unchanged(str(project), index.catalog.watched)


def test_one_recipient_gets_only_so_much(project):
    for letter in "abcd":
        write(project / f"{letter}.md", letter * 19_000)
    agent(project, "Read a.md, b.md, c.md and d.md.")
    report = Report(project)
    assert report.sent == {"reviewer": ["a.md", "b.md", "c.md"]}
    assert "already large" in report.suggested["d.md"]


def test_a_refused_document_costs_only_itself_and_is_named(machine, project):
    machine.commit(".gitignore", "docs/mine.md\n")
    documents(project, STYLE, "docs/mine.md", "private/a.md", ".secrets/a.md")
    outside = write(machine.home / "notes.md", "Private.")
    write(project / "docs/old.md", b"caf\xe9")
    write(project / SETTINGS, {"permissions": {"deny": ["Read(./private/**)"]}})
    reasons = {
        "docs/mine.md": "git ignores it",
        "private/a.md": "permissions.deny",
        ".secrets/a.md": "like a secret",
        "docs/old.md": "UTF-8",
        "docs/gone.md": "does not exist",
        outside.as_posix(): "outside the project",
    }
    agent(project, "\n".join(f"- Read `{name}`." for name in [*reasons, STYLE]))
    report = Report(project)
    assert (report.sent, report.suggested, report.problems) == ({"reviewer": [STYLE]}, {}, "")
    assert report.refused.keys() == reasons.keys()
    assert all(reason in report.refused[path] for path, reason in reasons.items())


def test_a_definition_saved_on_windows_reads_the_same(project):
    documents(project, "_docs/My Notes.md")
    text = markdown("Read:\n- `_docs/My Notes.md`", name="reviewer", description="x")
    write(project / ".claude/agents/a.md", text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert Report(project).sent == {"reviewer": ["_docs/My Notes.md"]}


def test_every_kind_of_definition_is_read(project):
    documents(project, STYLE, "references/a.md", ".claude/skills/pdf/references/a.md", "b.md")
    order = f"Read `{STYLE}`."
    definitions = {
        ".claude/commands/git/ship.md": f"{order} Read @b.md too.",
        ".claude/skills/pdf/SKILL.md": "Read `references/a.md`.",
        ".claude/skills/apart/SKILL.md": markdown(order, context="fork"),
        ".agents/skills/lint/SKILL.md": "@b.md",
        ".codex/agents/a.toml": f'name = "auditor"\ndeveloper_instructions = "Hi.\\n\\n{order}"',
        ".gemini/commands/plan.toml": f'prompt = "{order} Read @{{b.md}}, so read b.md."',
        ".github/agents/tester.agent.md": order,
    }
    for path, text in definitions.items():
        write(project / path, text)
    sent = Report(project, "codex").sent | Report(project, "copilot").sent
    assert sent == {
        **{name: [STYLE] for name in ("/git:ship", "/plan", "auditor", "tester")},
        "/pdf": [".claude/skills/pdf/references/a.md"],
        "/lint": ["b.md"],
    }


def test_what_the_client_loads_is_neither_sent_nor_suggested(project):
    write(project / "CLAUDE.md", f"@{STYLE}")
    documents(project, STYLE)
    agent(project, f"Read CLAUDE.md. See `{STYLE}`.")
    report = Report(project)
    assert (report.sent, report.suggested) == ({}, {})


_PIECES = [
    "Read ",
    "if ",
    "`",
    '"',
    "a.md",
    "b/",
    "[",
    "](",
    ")",
    " ",
    "\n",
    "- ",
    "```",
    "#",
    "\0",
]


@given(st.lists(st.sampled_from(_PIECES), max_size=40))
def test_any_text_gives_only_paths_that_are_in_it(pieces):
    text = "".join(pieces)
    for path, _ in prose.find(text):
        assert path.split()[0] in text.replace("\0", "")
