"""Keeps both ends of a command's output, and tells from them whether any test ran.

Most runners exit 0 if none did. This can only refuse a run: it never makes a failure pass.
"""

import re

from isdlc_cache.formats.text import clip

_COUNT = r"\b[1-9]\d*"
# No sign is tied to the start of a line, where a workspace's runner puts the package's name.
_SOME_RAN = (
    rf"{_COUNT} (tests? )?(passed|passing|failed|failing|xfailed|xpassed|flaky)\b",
    rf"{_COUNT} (pass|fail)$|\b(pass|fail) {_COUNT}$",  # Bun and Node
    r"\bok\s+\S+\s+([\d.]+s|\(cached\))(?!.*\[no tests to run\])|--- (PASS|FAIL): ",  # Go
    rf"\bTests run: (?P<run>{_COUNT}), (?!.*Skipped: (?P=run)\b)",  # Maven
    r"> Task \S*:(\w*Test|test)( UP-TO-DATE| FROM-CACHE| FAILED)?$",  # Gradle
    r"\bTest +#\d+: .* Passed\b",  # CTest
    r"^s*\.[.s]*\n-{70}$| \.\.\. ok$|^FAILED \((failures|errors)=",  # unittest
)
_NONE_RAN = (
    r"(^|[\[\]:=] ?)[Nn]o tests?\b",
    r"\b\d+ (skipped|deselected|tests? collected)\b.* in [\d.]+s| during collection\b",  # pytest
    r"\bTests: .*\d+ total|\bTests +(no tests|\d+ \w+)",  # Jest and Vitest
    r"^\d+ skipped$|\b0 passing\b|\b0 pass$|\bpass 0$",  # Playwright, Mocha, Bun and Node
    r"\bcoverage: 0\.0% of statements",  # Go
    r"\btest result: ok\. 0 passed",  # Cargo
    r"\bTests are skipped\.$|\bTests run: \d+,",  # Maven
    r"> Task \S*:test (NO-SOURCE|SKIPPED)$",  # Gradle
    r"make: (Nothing to be done for .tests?.|.tests?. is up to date)\.$",
    r"^The following tests did not run",  # CTest
    r"\bRan 0 tests in |^OK \(skipped=\d+\)$",  # unittest
    # The program that should start the runner did not find it.
    r"python[\w.]*: No module named |\bMissing script\b|\bNo rule to make target\b",
)
# Jest and Vitest call a file passed when all its tests were skipped.
_FILE_COUNTS = r"(?m)^.*\bTest (Suites:|Files ).*"
_UNITTEST_TOTALS = r"\bRan (\d+) tests? in .*\n\nOK\b(?: \(skipped=(\d+))?"
_COLOUR = r"\x1b\[[0-9;]*[A-Za-z]"
_MAX_LINE = 1_000
_KEPT_BYTES = 500_000
# Together they stay under what a client shows of one command, with room for the verdict.
_SHOWN_HEAD_BYTES = 6_000
_SHOWN_TAIL_BYTES = 12_000
_SUMMARY_LINES = 3


class Output:
    def __init__(self) -> None:
        self._head = bytearray()
        self._tail = bytearray()
        self._size = 0

    def add(self, data: bytes) -> None:
        room = _KEPT_BYTES - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        del self._tail[:-_KEPT_BYTES]
        self._size += len(data)

    def both_ends(self) -> bytes:
        kept = bytes(self._head + self._tail)
        left_out = self._size - _SHOWN_HEAD_BYTES - _SHOWN_TAIL_BYTES
        if left_out <= 0:
            return kept
        gap = f"\n[{left_out:,} bytes left out]\n".encode()
        return kept[:_SHOWN_HEAD_BYTES] + gap + kept[-_SHOWN_TAIL_BYTES:]

    def summary(self) -> bytes:
        """Return the last few lines that have words, which is where runners sum up."""
        lines = _plain(self.both_ends()).splitlines()
        worded = [line for line in lines if any(map(str.isalpha, line))]
        return "".join(f"  {clip(line, 120)}\n" for line in worded[-_SUMMARY_LINES:]).encode()

    def sign_of_no_tests(self) -> str:
        """Return a line which shows that no test ran, or "". Any sign that one ran cancels it."""
        text = re.sub(_FILE_COUNTS, "", _plain(bytes(self._head + self._tail)))
        none_ran = re.search("|".join(_NONE_RAN), text, re.MULTILINE)
        if not none_ran or re.search("|".join(_SOME_RAN), text, re.MULTILINE):
            return ""
        for ran, skipped in re.findall(_UNITTEST_TOTALS, text):
            if int(ran) > int(skipped or 0):
                return ""
        start = text.rfind("\n", 0, none_ran.start()) + 1
        return text[start:].partition("\n")[0]


def _plain(output: bytes) -> str:
    """Return output as text, without colours, indentation, rules of `=` or endless lines."""
    lines = re.sub(_COLOUR, "", output.decode(errors="replace")).splitlines()
    return "\n".join(line.strip("= \t")[:_MAX_LINE] for line in lines)
