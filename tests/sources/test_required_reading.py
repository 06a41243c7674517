"""Required reading as people write it: what is sent, what is suggested, and what is refused."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from isdlc_cache.base import files, paths
from isdlc_cache.sources import build, required_reading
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
        "Always read `/docs/style.md`.",
        "Read `$CLAUDE_PROJECT_DIR/docs/style.md` if it exists.",
        "Read the house rules\nin `./docs/style.md`.",
        "When invoked:\n1. Run the tests\n2. Load `docs/style.md`",
        "1. **Get the rules**: read `docs/gone.md` for history, and `docs/style.md`.",
        "Before you write code, read:\n\n- `docs/style.md` - the rules",
        "## Required reading\n\n- [Style](/docs/style.md)",
        "Read every `docs/*.md`.",
        "Read the diff.\nRead `docs/style.md`.",
    ],
)
def test_a_plain_order_sends_the_document(project, text):
    documents(project, STYLE)
    agent(project, text)
    report = Report(project)
    assert (report.sent, report.suggested, report.problems) == ({"reviewer": [STYLE]}, {}, "")


@pytest.mark.parametrize(
    "text",
    [
        "If names are in doubt, read `docs/style.md`.",
        "Read `docs/style.md` when you rename something.",
        "For database work, read `docs/style.md`.",
        "- **Database work**: read `docs/style.md`.",
        "Load on demand:\n- [Style](../../docs/style.md)",
        "## If there is no ticket\n### Steps\n1. Read `docs/style.md`",
        "Load `docs/style.md` or `docs/other.md`.",
        "Read the matching guide:\n- docs/style.md",
        "| Intent | Do |\n|---|---|\n| Rename | Read `docs/style.md` |",
        "## First-time publication\nFollow `docs/style.md`.",
        "A name may be in doubt. Read `docs/style.md`.",
        "A name may be in doubt.\nRead `docs/style.md`.",
        "Read the diff if it is short.\nRead `docs/style.md`.",
        "Read the diff and ignore `docs/style.md`.",
        "Read the diff, then record the result in `docs/style.md`.",
        "Read the diff. Names are in `docs/style.md`.",
        "Read individual rule files for their examples:\n- docs/style.md",
        "Do not read `docs/style.md`.",
        "Read-only files: `docs/style.md`.",
        "1. **Lee** `docs/style.md`.",
        "まず docs/style.md を読んでください。",
    ],
)
def test_any_other_named_document_is_offered_with_its_line(project, text):
    documents(project, STYLE)
    lines = agent(project, text).read_text("utf-8").splitlines()
    report = Report(project)
    assert report.sent == {}
    [offer] = report.explanation.suggestions
    source, number, quoted = offer.line.split(":", 2)
    assert (offer.path, source) == (STYLE, ".claude/agents/reviewer.md")
    assert STYLE in quoted
    assert STYLE in "".join(lines[int(number) - 1 :][:2])


@pytest.mark.parametrize("path", ["apps/ship-log/conventions.md", "app/[id]/README.md"])
def test_a_name_decides_nothing(project, path):
    documents(project, path, "app/i/README.md")
    agent(project, f"Read `{path}`.")
    assert Report(project).sent == {"reviewer": [path]}


def test_a_skill_names_its_own_files_by_a_variable(project):
    documents(project, "a.md", ".claude/skills/pdf/a.md")
    write(project / ".claude/skills/pdf/SKILL.md", "Read `${CLAUDE_SKILL_ROOT}/a.md`.")
    assert Report(project).sent == {"/pdf": [".claude/skills/pdf/a.md"]}


def test_the_orders_of_the_root_instructions_are_the_main_conversations(project):
    documents(project, "CONTRIBUTING.md", STYLE)
    orders = ["- Always read `CONTRIBUTING.md`", f"- Read `{STYLE}` before you rename a table"]
    write(project / "AGENTS.md", "\n".join(orders))
    agent(project, "Review.")
    report = Report(project)
    assert (report.sent, list(report.suggested)) == ({"main": ["CONTRIBUTING.md"]}, [STYLE])


def test_examples_comments_and_addresses_name_nothing(project):
    documents(project, STYLE)
    lines = ["```", "Now read docs/style.md.", "```", "<!-- Read docs/style.md -->"]
    agent(project, "\n".join([*lines, "Read https://example.com/docs/style.md or `{x}/style.md`."]))
    report = Report(project)
    assert (report.sent, report.suggested, report.refused) == ({}, {}, {})


def test_editing_an_offered_document_causes_no_rebuild(project):
    documents(project, STYLE, "docs/history.md")
    agent(project, f"Read `{STYLE}`. See `docs/history.md`.")
    index = build.compile_index(paths.Layout(str(project)))
    write(project / "docs/history.md", "Changed.")
    assert files.are_unchanged(str(project), index.catalog.watched)
    write(project / STYLE, "Changed.")
    assert not files.are_unchanged(str(project), index.catalog.watched)


def test_a_missing_document_is_sent_once_it_exists(project):
    agent(project, f"Read `{STYLE}`.")
    index = build.compile_index(paths.Layout(str(project)))
    documents(project, STYLE)
    assert not files.are_unchanged(str(project), index.catalog.watched)


def test_one_recipient_gets_only_so_much(project):
    for letter in "abcd":
        write(project / f"{letter}.md", letter * 7_000)
    agent(project, "Read a.md, b.md, c.md and d.md.")
    report = Report(project)
    assert report.sent == {"reviewer": ["a.md", "b.md", "c.md"]}
    assert list(report.suggested) == ["d.md"]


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
        ".claude/commands/git/ship.md": f"{order} \nRead @b.md too.",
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
    for mention in required_reading.find(text):
        assert mention.written.split()[0] in text.replace("\0", "")


def test_spaces_after_a_headers_dashes_hide_no_order(project):
    documents(project, STYLE)
    write(project / ".claude/skills/s/SKILL.md", f"--- \nname: s\n--- \nRead `{STYLE}`.\n")
    assert Report(project).sent == {"/s": [STYLE]}
