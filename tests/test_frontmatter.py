import yaml
from hypothesis import given
from hypothesis import strategies as st

from isdlc_cache import frontmatter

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
