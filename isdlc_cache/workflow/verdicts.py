"""Reads the verdict of a review's report, such as `Verdict: pass` or `**Verdict** - Send back`."""

import re
from typing import NamedTuple

PASS, SEND_BACK, UNCLEAR = "pass", "send back", "unclear"

_MAX_LINE = 1_000
_MARKUP = r"[*`~\"\u201c\u201d\[\]]|</?\w+>"
# A line's own label, after any heading mark, bullet or number.
_LABEL = r"[\W\d]*(?:(?:final|overall|code|review|reviewer|qa|my|the) )*verdict(?: \([^)]*\))?"
_SEPARATOR = r" ?(?:[:\uff1a=|\u2013\u2014\u2192]|-+(?= )|is\b)"
_OUTDATED = r"\b(?:previous|earlier|prior|original)\b"
_PASSES = (
    r"(?:pass(?:ed|es)?|approved?|accept(?:ed)?|lgtm|ok|okay|ship it|looks good"
    r"|good to (?:go|merge)|ready (?:to|for) merge|ready$"
    r"|no changes (?:needed|requested|required))\b"
)
_OBJECTS = (
    r"\b(?:sen[dt](?:[ -](?:it|the work))?[ -]?back|request(?:ed|ing|s)?[ -]changes"
    r"|changes?[ -](?:are )?(?:requested|required|needed)"
    r"|(?:needs?|requires?)[ -](?:changes|work|fixes|revision|rework))\b"
)
_FAILS = (
    r"(?:fail(?:ed|s)?|reject(?:ed)?|block(?:ed)?|rework|revise|no[ -]go"
    r"|(?:do |does |did )?not (?:yet )?(?:approved?|ready|pass(?:ed)?|merge))\b"
)
_REJECTION = rf"(?:[^:]{{0,40}}:)?\W*(?:{_OBJECTS}|{_FAILS})\W*"
_CONDITION = (
    r"^ ?[/|?] ?(?:[a-z]|$)|^,? or\b"
    r"|\b(?:if|once|after|when|until|unless|pending|provided|subject to|condition\w*)\b"
    r"|(?<!no )(?<!non-)(?<!optional )\bchanges\W*$"
)


class Verdict(NamedTuple):
    kind: str
    # As the report words it, less the markup.
    words: str


def read(report: str) -> Verdict | None:
    """Return the report's verdict. Of several, the least favourable counts."""
    lines = [_plain(line) for line in report.splitlines() if re.search(r"\w", line)]
    found = []
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        if "verdict" in line.lower() and (verdict := _read_line(line, following)):
            found.append(verdict)
    if not found:
        # A rejection under another label, or in another language, must not pass for silence.
        found = [Verdict(UNCLEAR, line) for line in lines if re.fullmatch(_REJECTION, line.lower())]
    order = (SEND_BACK, UNCLEAR, PASS)
    return min(found, key=lambda verdict: order.index(verdict.kind), default=None)


def _read_line(line: str, following: str) -> Verdict | None:
    if label := re.match(rf"(?i){_LABEL}(?:{_SEPARATOR}|\W*$)", line):
        rest = line[label.end() :]
        verdict = _classify(rest if re.search(r"\w", rest) else following)
        # A table may have a column named Verdict.
        return None if verdict.kind == UNCLEAR and label[0].endswith("|") else verdict
    # Within a sentence, the word counts only if a verdict clearly follows it.
    label = re.search(rf"(?i)\bverdict{_SEPARATOR}", line)
    if not label or re.search(_OUTDATED, line[: label.start()].lower()):
        return None
    verdict = _classify(line[label.end() :])
    return None if verdict.kind == UNCLEAR else verdict


def _classify(text: str) -> Verdict:
    words = re.sub(r"^\W+", "", text).rstrip(" |.")
    lowered = words.lower()
    if passes := re.match(_PASSES, lowered):
        rest = re.sub(rf"\bno {_OBJECTS}", "", lowered[passes.end() :])
        first_sentence = rest.partition(". ")[0]
        is_qualified = re.search(_OBJECTS, rest) or re.search(_CONDITION, first_sentence)
        return Verdict(UNCLEAR if is_qualified else PASS, words)
    if re.match(_FAILS, lowered) or re.search(_OBJECTS, lowered):
        return Verdict(SEND_BACK, words)
    return Verdict(UNCLEAR, words)


def _plain(line: str) -> str:
    return " ".join(re.sub(_MARKUP, "", line[:_MAX_LINE]).replace("_", " ").split())
