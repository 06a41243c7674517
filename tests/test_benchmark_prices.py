"""The benchmarks' model of the prompt cache."""

import pytest

from benchmarks import prices
from isdlc_cache.diagnose.driver import Request
from isdlc_cache.diagnose.drivers import tool_use

SYSTEM = "s" * 1_000
QUESTION = "q" * 100


def plain(text):
    return {"type": "text", "text": text}


def marked(text, **more):
    return plain(text) | {"cache_control": {"type": "ephemeral", **more}}


def request(*contents, model="one"):
    messages = [{"role": "user", "content": content} for content in contents]
    return Request({"model": model, "system": [marked(SYSTEM)], "messages": messages}, {})


def cost_of_second(first, second):
    return pytest.approx(prices.of_input([first, second]) - prices.of_input([first]))


def test_text_is_written_up_to_the_last_mark_and_uncached_after_it():
    assert prices.of_input([request(QUESTION)]) == 1_250 + 100


def test_an_hour_in_the_cache_costs_double():
    assert prices.of_input([request([marked(QUESTION, ttl="1h")])]) == 1_250 + 200


def test_a_conversation_reads_what_it_marked_however_the_client_spells_it_later():
    first, second = request([marked(QUESTION)]), request(QUESTION, [marked("more")])
    assert cost_of_second(first, second) == 55 + 5


def test_a_shared_prefix_that_nobody_marked_is_written_again():
    first, second = (request([plain(QUESTION), marked(end)]) for end in ("this", "that"))
    assert cost_of_second(first, second) == 50 + 130


def test_another_model_shares_nothing():
    assert cost_of_second(request(QUESTION), request(QUESTION, model="two")) == 1_350


def test_a_pasted_prompt_is_priced_as_output():
    short, long = (prices.of_output([tool_use("Agent", prompt=p)]) for p in ("", QUESTION))
    assert long - short == 500


@pytest.mark.parametrize(("ttl", "last"), [("5m", 1_250 + 125), ("1h", 55)])
def test_an_entry_expires_after_its_lifetime(ttl, last):
    asked = request([marked(QUESTION, ttl=ttl)])
    assert prices.of_input([asked] * 2, [0, 6]) - prices.of_input([asked]) == pytest.approx(last)


def test_a_read_keeps_an_entry_alive():
    asked = [request([marked(QUESTION)])] * 3
    assert prices.of_input(asked, [0, 4, 8]) == prices.of_input(asked)
