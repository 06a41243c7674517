import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from isdlc_cache.base import jsonfile

SAMPLE = """// Mine.
{
  /* The theme,
     in two lines. */
  "ui": {"url": "http://a/*b*/"}, // "quoted"
  "hooks": {
    // None yet.
  },
  "last": 1 // Stays here.
}
"""
values = st.recursive(
    st.integers() | st.sampled_from(["//", "/*", '"', "a\\"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abc"), inner),
    max_leaves=8,
)
objects = st.dictionaries(st.sampled_from("abcd"), values)


def parsed(data):
    return json.loads(jsonfile.blank_comments(data.decode()))


def test_blanking_keeps_strings_lines_and_columns():
    plain = jsonfile.blank_comments(SAMPLE)
    assert json.loads(plain)["ui"] == {"url": "http://a/*b*/"}
    assert list(map(len, plain.split("\n"))) == list(map(len, SAMPLE.split("\n")))


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_member_comes_and_goes_around_the_comments(line_end):
    original = SAMPLE.replace("\n", line_end).encode()
    grown = jsonfile.update(original, parsed(original) | {"new": [2]})
    assert f'"last": 1, // Stays here.{line_end}  "new"'.encode() in grown
    assert jsonfile.update(grown, parsed(original)) == original


def test_a_file_of_nothing_but_a_comment_keeps_it():
    assert jsonfile.update(b"// Later.", {"a": 1}) == b'// Later.\n{\n  "a": 1\n}\n'


@given(objects, objects, st.randoms(use_true_random=False))
def test_any_edit_gives_the_value_and_keeps_every_comment_in_order(before, after, random):
    lines, comments = [], []
    for number, line in enumerate(json.dumps(before, indent=2).split("\n")):
        comment = random.choice(["", f" // <{number}>", f" /* <{number}> */"])
        lines.append(line + comment)
        comments.append(comment)
    edited = jsonfile.update("\n".join(lines).encode(), after)
    assert parsed(edited) == after
    places = [edited.index(comment.encode()) for comment in comments if comment]
    assert places == sorted(places)
