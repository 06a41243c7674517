"""An invalid map gives an error that names the file, the key and the remedy."""

from dataclasses import dataclass, field

import pytest

from isdlc_cache.base import schema
from isdlc_cache.base.errors import IsdlcError


@dataclass
class Rules:
    limit: int = 0
    enabled: bool = True
    files: list[str] = field(default_factory=list)


def test_a_table_is_read_as_people_write_it():
    written = {"Limit": "1_000", "enabled": "No", "files": "a"}
    assert schema.table(written, Rules, "a.yaml", from_text=True) == Rules(1_000, False, ["a"])
    assert schema.table({"limit": None}, Rules, "a.yaml") == Rules()


@pytest.mark.parametrize("value", [True, "1", 1.5, [1]])
def test_a_wrong_type_is_named_by_file_and_key(value):
    with pytest.raises(IsdlcError, match=r"a\.json: cache\.limit"):
        schema.table({"limit": value}, Rules, "a.json", "cache.")


def test_an_unknown_key_gets_the_nearest_name():
    with pytest.raises(IsdlcError) as error:
        schema.table({"enabeld": True}, Rules, "a.json")
    assert "'enabled'" in error.value.remedy
