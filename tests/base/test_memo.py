"""A memo returns its result only while its sources, key and project are the same."""

import pytest

from isdlc_cache.base import files, signing
from isdlc_cache.base.signing import Memo


@pytest.fixture
def memo(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    (tmp_path / "a.md").write_text("one")
    memo = Memo(str(tmp_path / "memo"), str(tmp_path), key=("claude", 1))
    memo.save(
        ["result"], {name: files.record_stamp(str(tmp_path / name)) for name in ("a.md", "b.md")}
    )
    assert memo.load() == ["result"]
    return memo


@pytest.mark.parametrize("name", ["a.md", "b.md"])
def test_editing_or_creating_a_source_is_a_miss(tmp_path, memo, name):
    (tmp_path / name).write_text("two")
    assert memo.load() is None


def test_another_key_or_project_is_a_miss(tmp_path, memo):
    path = str(tmp_path / "memo")
    memo.save(["result"], {})
    assert Memo(path, str(tmp_path), key=["claude", 1]).load() == ["result"]
    assert Memo(path, str(tmp_path), key=["claude", 2]).load() is None
    assert Memo(path, str(tmp_path / "copy"), key=["claude", 1]).load() is None


@pytest.mark.parametrize("record", [[{}, {}], {"sources": {}, "limits": {}}])
def test_a_record_in_an_earlier_form_is_a_miss(tmp_path, memo, record):
    signing.save(tmp_path / "memo", record, inside=tmp_path)
    assert memo.load() is None


def test_a_memo_that_cannot_be_written_is_a_miss(tmp_path, memo):
    unwritable = Memo(str(tmp_path / "a.md" / "memo"), str(tmp_path))
    unwritable.save(["result"], {})
    assert unwritable.load() is None
