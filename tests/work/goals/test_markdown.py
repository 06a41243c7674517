"""Goal files are read as CommonMark, and what the commands stored stays text."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from isdlc_cache.work.goals import document, editing
from isdlc_cache.work.goals.document import Document
from isdlc_cache.work.goals.goal import Goal, PurposeFile
from tests.support.machine import write

PURPOSE = "session-context/CLAUDE-soul-purpose.md"
ACTIVE = "session-context/CLAUDE-activeContext.md"
CLOSED = "## [CLOSED] — 2026-01-01\n\nOld\n"


@pytest.mark.parametrize(
    "text",
    [
        *(f"- {box} Quote the cells" for box in ("[~]", "[-]", "[/]", "[>]", "[]", "[  ]", "[⏳]")),
        "1) [ ] Quote the cells",
        "> - [ ] Quote the cells",
        "- Export\n    - [ ] Quote the cells",
        "- [ ] Quote\nthe cells",
        "-\n  [ ] Quote the cells",
        "- [ ] Quote <!-- not\n  this --> the cells",
        "-\xa0[\xa0]\xa0Quote the cells",
        "<details>\n- [ ] Quote the cells\n</details>",
        "````\n```\n- [ ] no\n````\n- [ ] Quote the cells",
        "<!-- never closed\n\n- [ ] Quote the cells",
        "- " * 40 + "deep\n\n- [ ] Quote the cells",
    ],
    ids=lambda text: text[:30],
)
def test_an_open_task_in_any_form(text):
    (task,) = Document(text).tasks
    assert task.text == "Quote the cells"
    assert not task.done


@pytest.mark.parametrize(
    "text",
    [
        "    - [ ] indented code",
        "- a\n  ~~~\n  - [ ] fenced\n  ~~~",
        "<!--\n\n- [ ] hidden\n-->",
        "- [x](https://example.com) a link",
        "- [1] A citation",
        "- [UI] A label",
        "- \\[ ] escaped",
    ],
)
def test_what_is_no_task(text):
    assert Document(text).tasks == []


@pytest.mark.parametrize(
    ("text", "purpose"),
    [
        ("Soul Purpose\n====\n\nShip it\n", "Ship it"),
        ("# Soul Purpose\n\nGoal\n----\nShip it\n", "Ship it"),
        (f"# Soul Purpose\n\nShip it\n---\n<!-- c -->\n{CLOSED}", "Ship it"),
        (f"Ship it\n\n* * *\n\n{CLOSED}", "Ship it"),
        ("Ship it\n\n[CLOSED] — 2026-01-01\n---\nOld\n", "Ship it"),
        ("Ship it\n\n##[closed]\nOld\n", "Ship it"),
        ("Ship\n```\n## [CLOSED]\n---\n```\n", "Ship\n```\n## [CLOSED]\n---\n```"),
        ("Ship ``a ` <!-- b -->`` <!-- c -->\n", "Ship ``a ` <!-- b -->``"),
    ],
)
def test_the_purpose_in_any_form(text, purpose):
    assert PurposeFile(text).purpose == purpose


def test_an_unusual_task_is_counted_ticked_and_archived(project):
    root = str(project)
    editing.start(root, "Export", replace=False)
    write(project / ACTIVE, "- [~] Quote\n\n  In detail.\n- [] Sort\n")
    write(project / "session-context/CLAUDE-features.md", "- [~] a\n- [ x ] b\n")
    editing.finish_task(root, "sort")
    assert Goal(root).open_tasks == ["Quote"]
    assert Goal(root).features() == {"verified": 1, "pending": 1, "failed": 0}
    editing.start(root, "Next", replace=True)
    (entry,) = project.glob("session-context/closed/*.md")
    assert "- [~] Quote\n\n  In detail.\n- [x] Sort" in entry.read_text("utf-8")
    assert Goal(root).tasks == []


@pytest.mark.parametrize("ending", ["```\ncode", "~~~\n", "```\ncode\n```", "\nNotes\n---\nMine\n"])
def test_additions_are_not_swallowed_by_what_the_file_ends_with(project, ending):
    root = str(project)
    editing.start(root, "Export", replace=False)
    write(project / ACTIVE, f"## Progress\n{ending}")
    editing.add_task(root, "Quote")
    editing.add_note(root, "Half way", is_decision=False)
    assert Goal(root).open_tasks == ["Quote"]
    assert Goal(root).notes[0].endswith(": Half way")


def test_the_escapes_of_the_first_release():
    stored = ["\\# a", "\\---", "\\```", "\\- [ ] b", "\\[c]", "<\\!-- d -->", "\\\\#", "\\==="]
    typed = ["# a", "---", "```", "- [ ] b", "[c]", "<!-- d -->", "\\#", "\\==="]
    assert PurposeFile("\n".join(["# Soul Purpose", *stored])).purpose.split("\n") == typed


_PIECES = "===|--|-|- |> |1. |***|<pre>|<?|~~~|- [] |- [~] |[a]: b|\n|\n\n|    |`|<!--|-->|# |word"
_typed = st.lists(st.sampled_from(_PIECES.split("|")), max_size=8).map("".join)


@given(_typed)
def test_text_stored_by_the_first_release_reads_back_as_typed(typed):
    text = editing.clean(f"word\n{typed}", "goal")
    stored = document.escape(text)
    assert PurposeFile(f"# Soul Purpose\n\n{stored}\n\n---\n\n{CLOSED}").purpose == text
    active = Document(f"## [SYNC] a\n\n{stored}\n\n## Progress\n- [ ] Real\n")
    assert [task.text for task in active.tasks] == ["Real"]
    assert active.summary(active.sections[0]) == "[SYNC] a: " + " ".join(text.split())
