"""A review's verdict is read as people and models type it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from isdlc_cache.workflow import verdicts

FORMS = [
    "Verdict: {}",
    "**Verdict:** {}",
    "**Verdict**: **{}**.",
    "__VERDICT : {}__",
    "## Verdict\n\n{}\n\nMore notes.",
    "Verdict\n-------\n> {}",
    "### 5. Final verdict \u2014 \u2705 {}",
    "- Overall verdict - `{}`",
    "| Verdict | {} |",
    "Verdict\uff1a\u00a0{}",
    "I read the whole change. My verdict is {}.",
    "Round 2 verdict: {}",
    "Verdict:\r\n{}\r\n",
]


def kind(text):
    verdict = verdicts.read(f"# Review\n\n{text}\n")
    return verdict and verdict.kind


@pytest.mark.parametrize(
    ("expected", "wordings"),
    [
        (
            verdicts.PASS,
            "pass;PASSED;Approve;LGTM;approved with nits;pass, no blocking findings;"
            "Pass (0 failed);pass, no changes requested;ready to merge",
        ),
        (
            verdicts.SEND_BACK,
            "send back;Send-back;SEND_BACK;sent back (2 findings);REQUEST_CHANGES;fail;"
            "changes requested;needs work;not approved;does not pass;Rejected;do not merge",
        ),
    ],
)
def test_each_wording_reads_the_same_in_each_form(expected, wordings):
    for form in FORMS:
        for wording in wordings.split(";"):
            assert kind(form.format(wording)) == expected, form.format(wording)


@pytest.mark.parametrize(
    "words",
    [
        "",
        "TBD",
        "pass, or send back",
        "pass / fail",
        "pass once 2 is fixed",
        "approve with changes",
    ],
)
def test_a_verdict_with_a_doubt_is_unclear(words):
    assert kind(f"Verdict: {words}") == verdicts.UNCLEAR


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Verdict: send back\n\nVerdict: pass", verdicts.SEND_BACK),
        ("Previous verdict: send back\n\nVerdict: pass", verdicts.PASS),
        ("| Verdict | Evidence |\n|---|---|\n\nVerdict: pass", verdicts.PASS),
        ("The field `verdict: str` has no test.", None),
        ("All tests pass.", None),
        ("**Veredicto:** CHANGES_REQUESTED", verdicts.UNCLEAR),
        ("## Result\n\nFAIL", verdicts.UNCLEAR),
        ("Verdit: send back", verdicts.UNCLEAR),
        ("Before the fix: failed\n\nVerdict: pass", verdicts.PASS),
        ("The test failed before the fix.", None),
    ],
)
def test_other_lines_neither_hide_nor_make_a_verdict(text, expected):
    assert kind(text) == expected


@given(st.text(), st.text())
def test_no_text_around_it_turns_a_sending_back_into_a_pass(before, after):
    assert kind(f"{before}\nVerdict: send back\n{after}") == verdicts.SEND_BACK
