"""Tests on made-up transcripts, for prompt cache counts, old dates and damaged lines."""

import json
import re
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from isdlc_cache.clients.claude.transcripts import Tokens
from isdlc_cache.diagnose.tally import Footprint, Tally, printed_paths
from tests.support.machine import write

PART = "[isdlc part 1, id 00000000]\n".ljust(400, "x")
START = {
    "type": "attachment",
    "attachment": {"type": "hook_success", "hookEvent": "SessionStart", "content": PART},
}


def reply(name, day=1, writes=0, reads=0, output=1):
    usage = {"input_tokens": 3, "output_tokens": output}
    usage |= {"cache_creation_input_tokens": writes, "cache_read_input_tokens": reads}
    message = {"id": name, "model": "claude-opus-5-6", "usage": usage, "content": []}
    return {"type": "assistant", "message": message, "timestamp": f"2025-03-{day:02}T12:00:00Z"}


def record(machine, *entries, name="talk"):
    folder = machine.home / ".claude/projects" / re.sub("[^A-Za-z0-9]", "-", str(machine.project))
    common = {"cwd": str(machine.project), "timestamp": "2025-03-01T11:00:00Z"}
    write(folder / f"{name}.jsonl", "".join(json.dumps(common | entry) + "\n" for entry in entries))


def tally(machine):
    return Tally(str(machine.project), (), datetime.min.replace(tzinfo=UTC)).conversations[0]


def test_a_reply_of_several_lines_counts_once_with_its_final_output(machine):
    record(machine, reply("a", writes=50, reads=7), reply("a", writes=50, reads=7, output=90))
    assert tally(machine).tokens == Tokens(input=3, cache_writes=50, cache_reads=7, output=90)


def test_our_text_is_written_once_and_then_read_until_a_compaction(machine):
    compaction = {"type": "system", "subtype": "compact_boundary"}
    before = [reply("a", writes=500), reply("b", writes=20, reads=500)]
    record(machine, START, *before, compaction, reply("c", writes=300))
    assert tally(machine).our_tokens == Tokens(cache_writes=100, cache_reads=100)


@pytest.mark.parametrize("since", ["2025-03-05", "2025-03-09 13:00+02:00"])
def test_since_counts_only_the_later_part_of_a_conversation(machine, since):
    record(machine, START, reply("a", writes=500), reply("b", day=9, reads=500))
    report = machine.report("stats", "--since", since)
    assert report["tokens"] == {"input": 3, "cache_writes": 0, "cache_reads": 500, "output": 1}
    assert report["our_tokens_estimate"]["cache_reads"] == 100


def test_since_takes_an_age_and_refuses_what_is_ambiguous(machine):
    record(machine, reply("a"))
    assert machine.report("stats", "--since", "7d")["conversations"] == []
    assert machine.report("stats", "--since", "9000w")["tokens"]["output"] == 1
    assert "expected a date" in machine.isdlc("stats", "--since", "01/02/2025", status=2).stderr


def calling(name, tool, *inputs):
    entry = reply(name)
    for number, fields in enumerate(inputs):
        entry["message"]["content"].append(
            {"id": f"{name} {number}", "name": tool, "input": fields}
        )
    return entry


def test_only_a_document_that_most_runs_read_and_that_is_not_sent_is_suggested(machine):
    usual = ["docs/api.md", "memory-bank/progress.md", "session-context/notes.md", "app.py"]
    usual += ["memory-bank/projectbrief.md", "CLAUDE.md", "credentials.json"]
    for run, names in enumerate([usual] * 4 + [["docs/rare.md"] * 5] * 3):
        reads = [{"file_path": str(write(machine.project / name, name))} for name in names]
        record(machine, calling(f"run {run}", "Read", *reads), name=f"talk{run}")
    [suggestion] = machine.report("stats")["suggestions"]
    assert (suggestion["path"], suggestion["reads"]) == ("docs/api.md", 4)
    assert suggestion["command"].endswith(" context add docs/api.md --for main")


def test_an_advisors_tokens_count_once_and_an_unknown_model_is_named(machine):
    entry = reply("a", output=8)
    own = {"type": "message", "input_tokens": 3, "output_tokens": 8}
    advisor = {"type": "advisor_message", "model": "claude-next", "input_tokens": 40_900}
    entry["message"]["usage"]["iterations"] = [own, advisor]
    record(machine, entry, entry)
    report = machine.report("stats")
    assert sum(report["tokens"].values()) == 40_911
    assert report["unpriced_models"] == ["claude-next"]
    assert report["cost_estimate"]["recorded"] == 3 + 8 * 5
    assert "claude-next" in machine.isdlc("stats").stdout


@pytest.mark.parametrize(
    ("command", "ours"), [("cd src && isdlc-agent workflow next", 500), ("ls .isdlc work", 0)]
)
def test_what_our_commands_return_is_ours(machine, command, ours):
    result = {"type": "tool_result", "tool_use_id": "a 0", "content": "x" * 2_000}
    returned = {"type": "user", "message": {"content": [result]}}
    record(machine, calling("a", "Bash", {"command": command}), returned, reply("b", writes=900))
    assert tally(machine).our_tokens == Tokens(cache_writes=ours)


def test_a_read_in_powershell_counts(machine):
    write(machine.project / "docs/api.md", "")
    record(machine, calling("a", "PowerShell", {"command": "Get-Content -Raw docs\\api.md"}))
    assert tally(machine).reads == 1


ODD = st.sampled_from([None, -1, "a\0\ud800", "cat 'x", [], [1], {}, [{"text": 1}]])


@given(odd=ODD, tool=st.sampled_from(["Read", "Bash", "Agent", "Skill", "Edit", []]))
def test_a_line_of_any_shape_costs_only_itself(machine, odd, tool):
    given = dict.fromkeys(("file_path", "command", "prompt", "skill", "subagent_type"), odd)
    call = {"name": tool, "id": odd, "input": given}
    message = {"usage": {"output_tokens": odd}, "content": [odd, call]}
    damaged = [
        {"type": "assistant", "message": odd, "timestamp": odd},
        {"type": "assistant", "message": message, "cwd": odd, "uuid": odd},
        {"attachment": {"type": "hook_additional_context", "content": odd}},
    ]
    record(machine, reply("a"), *damaged, reply("b"))
    assert tally(machine).tokens.output == 2


@given(st.lists(st.tuples(st.integers(0, 999), st.builds(Tokens, *[st.integers(0, 300)] * 4))))
def test_our_share_exceeds_neither_our_text_nor_what_was_counted(steps):
    footprint, characters = Footprint(), 0
    for added, counted in steps:
        characters += added
        ours = footprint.share_of(counted, added)
        assert all(0 <= share <= whole for share, whole in zip(ours, counted, strict=True))
        assert sum(ours) <= characters / 4


@pytest.mark.parametrize(
    ("script", "read"),
    [
        ("cat 'a b.md' | wc -l", ["a b.md"]),
        ("cd docs && sed -n 1p c.md", ["docs/c.md"]),
        ("# it's a note\nhead docs/*.md", ["docs/c.md"]),
        ("cat docs/c.md > 'a b.md'", ["docs/c.md"]),
        ("echo 'x; cat docs/c.md'", []),
        ("sed -i s/a/b/ docs/c.md", []),
        ("cat > x <<'END'\nit's\ncat docs/c.md\nEND\ntail 'a b.md'", ["a b.md"]),
    ],
)
def test_a_script_reads_only_the_files_that_it_prints(project, script, read):
    existing = {str(write(project / name, "")): name for name in ("a b.md", "docs/c.md")}
    found = printed_paths(script, str(project))
    assert [existing[path] for path in found if path in existing] == read


def at_minute(entry, minute):
    return entry | {"timestamp": f"2025-03-01T{12 + minute // 60}:{minute % 60:02}:00Z"}


@pytest.mark.parametrize(("pause", "with_hour"), [(4, 4_216), (20, 2_266), (61, 4_216)])
def test_a_one_hour_cache_saves_only_what_expired_within_the_hour(machine, pause, with_hour):
    second = at_minute(reply("b", writes=1_100), pause)
    record(machine, at_minute(reply("a", writes=1_000), 0), second)
    costs = machine.report("stats")["cost_estimate"]
    assert (costs["recorded"], costs["one_hour_cache"]) == (2_641, with_hour)
    assert ("promptCacheTtl" in machine.isdlc("stats").stdout) == (pause == 20)


def test_a_conversation_that_had_the_one_hour_cache_gains_nothing_from_it(machine):
    entry = reply("a", writes=1_000)
    entry["message"]["usage"]["cache_creation"] = {"ephemeral_1h_input_tokens": 1_000}
    record(machine, entry)
    costs = machine.report("stats")["cost_estimate"]
    assert costs["recorded"] == costs["one_hour_cache"] == 2_008


def test_lean_saves_the_unneeded_sections_in_every_request(machine, installed):
    section = f"<!-- SECTION: SKILL_INDEX -->\n{'x' * 4_000}\n<!-- /SECTION: SKILL_INDEX -->"
    start = START | {"attachment": START["attachment"] | {"content": f"{PART}\n{section}"}}
    record(machine, start, reply("a", writes=2_000), reply("b", reads=2_000))
    costs = machine.report("stats")["cost_estimate"]
    assert costs["recorded"] - costs["lean"] == 1_250 + 50
    assert costs["one_hour_cache"] - costs["both"] == 2_000 + 50
