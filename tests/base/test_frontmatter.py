import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from isdlc_cache.base import frontmatter
from isdlc_cache.base.errors import IsdlcError

sentences = st.lists(st.text("ab:#'\"-é>|[", min_size=1), min_size=1, max_size=30).map(" ".join)


@given(sentences, st.sampled_from([None, '"', "'", ">"]))
def test_whatever_yaml_writes_is_read_back(text, style):
    header = yaml.dump({"description": text}, default_style=style, width=30, allow_unicode=True)
    assert frontmatter.split(f"---\n{header}---\nBody") == ({"description": text}, "Body")


@given(st.text())
def test_an_update_sets_any_text_and_keeps_the_rest(value):
    updated = frontmatter.update("---\n# note\na: 1\nb: old\n---\nBody", {"b": value})
    assert frontmatter.split(updated) == ({"a": "1", "b": value}, "Body")
    assert "# note" in updated


def test_lists_and_maps_are_read_beside_a_value_that_yaml_refuses():
    header = "Name: a\ndescription: Use when: x\ntools:\n- Read\nmetadata:\n  owner: b"
    fields = {
        "name": "a",
        "description": "Use when: x",
        "tools": ["Read"],
        "metadata": {"owner": "b"},
    }
    assert frontmatter.split(f"---\n{header}\n---\nBody") == (fields, "Body")


@pytest.mark.parametrize(
    "field", ["tools: [Read", 'name: "a', "on: true\n  stray: : x", "\tname: a"]
)
def test_a_header_of_the_wrong_shape_is_named(field):
    with pytest.raises(IsdlcError, match=r"a\.md: the frontmatter is not valid YAML"):
        frontmatter.parse(f"---\n{field}\n---\nBody", "a.md")
