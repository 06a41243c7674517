"""Properties of splitting, the budget and parts."""

import json

from hypothesis import given
from hypothesis import strategies as st

from isdlc_cache.base.text import units
from isdlc_cache.context import markers, packing
from isdlc_cache.context.items import Audience, Group, Section, new_item
from isdlc_cache.context.packing import Limits
from tests.support import projects

_BITS = ("word ", "\n", "\n\n", "# Title\n", "😀", "é", "x", "<!-- /SECTION: A -->")
long_texts = st.lists(st.tuples(st.sampled_from(_BITS), st.integers(1, 3_000)), max_size=5).map(
    lambda runs: "start" + "".join(bit * count for bit, count in runs)
)


def group(name, texts):
    section = Section(name)
    items = [
        new_item(section, Audience(), f"{name}{n}", text, path=f"{name}{n}.md")
        for n, text in enumerate(texts)
    ]
    return Group(section, items, [])


section_lists = st.lists(st.lists(long_texts, min_size=1, max_size=4), min_size=1, max_size=3).map(
    lambda groups: [group(name, texts) for name, texts in zip("ABC", groups, strict=False)]
)
values = st.recursive(
    st.text(max_size=20) | st.integers() | st.lists(st.integers(0, 99), max_size=20),
    lambda inner: st.dictionaries(st.text("abc😀", max_size=3), inner, max_size=5),
    max_leaves=30,
)


def merge(left, right):
    return left | {k: merge(left[k], v) if k in left else v for k, v in right.items()}


@given(long_texts, st.integers(50, 5_000))
def test_text_splits_within_the_limit_and_joins_back(text, limit):
    fragments = packing.split_text(text, limit)
    assert "".join(fragments) == text
    assert max(map(units, fragments)) <= limit


@given(values, st.integers(200, 400))
def test_json_splits_into_values_that_merge_back(value, limit):
    first, *rest = dumped = [packing.dump(piece) for piece in packing.split_json(value, limit)]
    merged = json.loads(first)
    for text in rest:
        merged = merge(merged, json.loads(text))
    assert merged == value
    assert max(map(units, dumped)) <= limit


def test_json_that_has_no_keys_to_split_at_is_sent_whole_as_text():
    text = packing.dump({"steps": [{"a": "x" * 15_000}]})
    item = new_item(Section("A", is_json=True), Audience(), "a.json", text)
    assert "".join(piece.text for piece in packing.divide(item, 10_000)) == text


@given(section_lists, st.integers(2_000, 60_000))
def test_the_budget_holds_and_every_item_is_whole_or_named(sections, room):
    fitted, dropped = packing.fit_budget(sections, room, ["C", "A"])
    text = packing.render_groups(fitted)
    assert len(text) <= room
    for item in (item for section in sections for item in section.items):
        assert item.text in text if item not in dropped else "left out for size" in text.lower()


@given(section_lists, st.none() | st.integers(1, 6))
def test_each_part_fits_the_cap_and_together_they_lose_nothing(sections, hooks):
    packed = packing.pack(sections, lambda sent: "guide", Limits(10_000, hooks))
    held = [f"[isdlc part {n + 1}, id 00000000]" for n in range(len(packed.parts))] * 99
    outgoing = markers.label_parts(packed.parts, held)
    assert max(map(units, outgoing)) <= 10_000
    assert len(outgoing) <= (hooks or packed.needed)
    assert bool(packed.no_room) == (packed.needed > len(outgoing) and bool(hooks))
    found = [projects.sections(text) for text in outgoing]
    for section in sections:
        arrived = "".join(body for part in found for body in part.get(section.section.name, []))
        kept = section.keeping(set(section.items) - set(packed.no_room))
        sent = "".join([item.text for item in kept.items] + (kept.pointers if kept.items else []))
        assert sorted(arrived.replace("\n", "")) == sorted(sent.replace("\n", ""))
