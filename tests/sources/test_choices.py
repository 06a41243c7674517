"""The settings that `isdlc context add` and `drop` write win over every rule."""

from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from isdlc_cache.base import config
from isdlc_cache.sources import choices
from tests.support.machine import write
from tests.support.reading import Report, agent, documents

ADD, DROP = (partial(choices.edited, verb=verb) for verb in ("add", "drop"))

ORIGINAL = b"\xef\xbb\xbf# Ours\r\nversion = 1\r\n[cache]\r\nbudget = 9000\r\n"
ORIGINAL += b'[session]\r\nremind = "never"\r\n'


def edit(project, change, files, *names):
    path = project / config.PROJECT_FILE
    original = path.read_bytes() if path.exists() else ORIGINAL
    write(path, change(original, str(path), files, names))
    return Report(project)


def test_the_last_choice_wins_over_the_rules(project):
    documents(project, "a.md", "b.md", "CONSTITUTION.md")
    for name in ("one", "two"):
        agent(project, "Read a.md. See b.md.", name)
    write(project / ".claude/commands/my-ship.md", "Read a.md.")
    report = edit(project, DROP, ["CONSTITUTION.md"], "main", "one", "two")
    assert report.sent == {"one": ["a.md"], "two": ["a.md"], "/my-ship": ["a.md"]}
    report = edit(project, ADD, ["b.md"], "one")
    assert set(report.sent["one"]) == {"a.md", "b.md"}
    assert [one.recipients for one in report.explanation.suggestions] == [["two"]]
    assert "/my-ship" not in edit(project, DROP, ["a.md"], "/my-ship").sent
    report = edit(project, DROP, ["a.md", "b.md"])
    assert (report.sent, report.suggested) == ({}, {})
    report = edit(project, ADD, ["a.md"], "main", "two")
    assert report.sent == {"main": ["a.md"], "two": ["a.md"]}
    assert (project / config.PROJECT_FILE).read_bytes().startswith(b"\xef\xbb\xbf# Ours\r\n")


_DOCS = ("docs/[id].md", "docs/a.md", "docs/i.md", "docs/sub/b.md")


@pytest.mark.parametrize("dropped_for", [["one"], ["main"], []], ids=str)
@pytest.mark.parametrize(
    ("steps", "sent"),
    [
        (["+docs", "-docs/**/*.md"], []),
        (["+docs", "-docs/*.md"], ["docs/sub/b.md"]),
        (["+docs", "-docs/[id].md", "-DOCS/sub/"], ["docs/a.md", "docs/i.md"]),
        (["+docs/[id].md"], ["docs/[id].md"]),
        (["-docs", "+docs/a.md"], ["docs/a.md"]),
        (["-docs", "+docs/sub", "+docs/a.md", "-docs/a.md"], ["docs/sub/b.md"]),
    ],
    ids=str,
)
def test_folders_and_globs_mean_the_same_to_add_and_drop(project, dropped_for, steps, sent):
    documents(project, *_DOCS)
    agent(project, "Work.", "one")
    [name] = dropped_for or ["one"]
    for step in steps:
        if step[0] == "+":
            report = edit(project, ADD, [step[1:]], name)
        else:
            report = edit(project, DROP, [step[1:]], *dropped_for)
    assert sorted(report.sent.get(name, [])) == sent


_COMMENTED = """[[cache.extra]]
name = "ADDED_FILES"
main = true
files = [
  # The style guide
  "a.md", # for now
  # The plan
  "b.md",
]
"""


def test_comments_inside_a_list_are_kept():
    data = ADD(_COMMENTED.encode(), "x", ["c.md"], ["main"])
    text = DROP(data, "x", ["b.md"], ["main"]).decode()
    assert config.parse(text, "x")["cache"]["extra"][0]["files"] == ["a.md", "c.md"]
    assert [
        one for one in ("# The style guide", "# for now", "# The plan") if one not in text
    ] == []


@given(st.lists(st.lists(st.sampled_from("abcd"), max_size=5), max_size=4))
def test_a_commented_list_takes_any_value_and_keeps_its_heading(values):
    data = b'[workflow]\nchecks = [\n  # Quick ones\n  "a", # first\n  "b"\n]\n'
    for value in values:
        data = config.with_value(data, "x", "workflow.checks", value)
        assert config.parse(data.decode(), "x")["workflow"]["checks"] == value
        assert b"# Quick ones" in data


_FILES = ["a.md", 'say "x".md', "docs/[b].md"]
_NAMES = ["main", "one", "/ship"]
_STEP = st.tuples(st.booleans(), st.sampled_from(_FILES), st.sampled_from(_NAMES))


@settings(max_examples=15)
@given(st.lists(_STEP, min_size=3, max_size=6))
def test_any_run_of_edits_leaves_only_the_last_choice_for_each_pair(steps):
    data, last = ORIGINAL, {}
    for is_added, file, name in steps:
        data = (ADD if is_added else DROP)(data, "x", [file], [name])
        last[file, name] = "extra" if is_added else "drop"
    data = config.with_value(data, "x", "cache.budget", 9001)
    tables = config.parse(data.decode("utf-8-sig"), "x")
    found = []
    for kind in ("extra", "drop"):
        for table in tables["cache"].get(kind, []):
            [name] = table.get("agents") or [f"/{c}" for c in table.get("commands", [])] or ["main"]
            found += [((file, name), kind) for file in table["files"]]
    assert sorted(found) == sorted(last.items())
    assert (tables["cache"]["budget"], tables["session"]) == (9001, {"remind": "never"})
