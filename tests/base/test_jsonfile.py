import json

from hypothesis import given
from hypothesis import strategies as st

from isdlc_cache.base import jsonfile

values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from('ab"é'), inner),
    max_leaves=8,
)
objects = st.dictionaries(st.sampled_from("abcd"), values)


@given(objects, objects, st.sampled_from([None, 2, "\t"]), st.sampled_from(["\n", "\r\n"]))
def test_an_edit_gives_the_new_value_and_no_edit_the_same_bytes(old, new, indent, ending):
    original = f"{json.dumps(old, indent=indent)}\n".replace("\n", ending).encode("utf-8-sig")
    edited = jsonfile.update(original, new)
    assert json.dumps(json.loads(edited)) == json.dumps(new)
    assert edited.startswith(b"\xef\xbb\xbf")
    assert edited.endswith(ending.encode())
    assert jsonfile.update(original, old) == original


def test_untouched_members_keep_their_spelling():
    original = b'{\n    "a": [1.50,  "\\u00e9"],\n    "b": 1\n}'
    edited = jsonfile.update(original, {"a": [1.5, "é"], "b": 1, "c": 2})
    assert edited == original.replace(b": 1\n", b': 1,\n    "c": 2\n')
