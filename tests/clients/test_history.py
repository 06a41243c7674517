"""Finding our texts in a Claude Code transcript."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from isdlc_cache.clients.claude import adapter

COMPACTION = {"type": "system", "subtype": "compact_boundary"}
padding = st.integers(0, 400).map(lambda size: "é" * size)
entries = st.lists(
    st.tuples(st.sampled_from(["ours", "quoted", "compaction"]), padding), max_size=12
)


@pytest.mark.posix
@given(entries)
def test_the_texts_since_the_last_compaction_are_found(tmp_path_factory, entries):
    lines, expected = [], []
    for number, (kind, filler) in enumerate(entries):
        text = f"[isdlc part {number} {filler}"
        if kind == "ours":
            attachment = {"type": "hook_success", "content": text}
            lines.append({"type": "attachment", "attachment": attachment})
            expected.append(text)
        elif kind == "quoted":
            lines.append({"type": "user", "message": {"content": text}})
        else:
            lines.append(COMPACTION)
            expected = []
    path = tmp_path_factory.mktemp("history") / "transcript.jsonl"
    path.write_text("".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines))
    assert adapter.our_texts(str(path)) == expected
