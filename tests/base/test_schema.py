"""An invalid map gives an error that names the file, the key and the remedy."""

import pytest

from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.schema import Fields


def test_an_unknown_key_gets_the_nearest_name():
    with pytest.raises(IsdlcError) as error:
        Fields({"cache": {"enabeld": True}}, "a.json").section("cache", known=["enabled"])
    assert str(error.value) == "a.json: cache.enabeld is not a known key. Did you mean 'enabled'?"


def test_strings_count_as_numbers_and_flags_only_when_asked():
    values = {"limit": "1_000", "enabled": "No"}
    lenient, strict = Fields(values, "a.yaml", from_text=True), Fields(values, "a.json")
    assert (lenient.number("limit", 1), lenient.flag("enabled")) == (1_000, False)
    with pytest.raises(IsdlcError, match="limit must be a whole number of at least 1"):
        strict.number("limit", 1)
    with pytest.raises(IsdlcError, match="enabled must be true or false, not 'No'"):
        strict.flag("enabled")


@pytest.mark.parametrize("value", [True, 0, 11, 1.5, [1]])
def test_a_number_must_be_whole_and_in_range(value):
    with pytest.raises(IsdlcError, match="from 1 to 10"):
        Fields({"limit": value}, "a.json").number("limit", 1, 10)
