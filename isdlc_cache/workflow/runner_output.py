"""Tells from a test command's output whether any test ran, as most runners exit 0 if none did."""

import re

_COUNT = r"[1-9]\d*"
# For each runner, a line that shows that no test ran, and one that shows that some did.
_RUNNERS = {
    "pytest": (
        r"^=* ?(no tests ran|\d+ (skipped|deselected|tests? collected)\b.*) in [\d.]+s",
        rf"^=* ?(\d+ \w+, )*{_COUNT} (passed|xfailed|xpassed)\b",
    ),
    "Jest": (r"^No tests found|^Tests: .*\d+ total", rf"^Tests: .*\b{_COUNT} passed"),
    "Vitest": (r"^No test files found|^Tests +(no tests|\d+ \w+)", rf"^Tests .*\b{_COUNT} passed"),
    "Playwright": (r"^\d+ skipped$", rf"^{_COUNT} (passed|flaky)\b"),
    "Mocha": (r"^0 passing\b", rf"^{_COUNT} passing\b"),
    "Node": (r"^[#\u2139] pass 0$", rf"^[#\u2139] pass {_COUNT}$"),
    "Bun": (r"^0 pass$", rf"^{_COUNT} pass$"),
    "Go": (
        r"\[no (test files|tests to run)\]$",
        r"^ok\s+\S+\s+([\d.]+s|\(cached\))(?!.*\[no tests to run\])",
    ),
    "Cargo": (r"^test result: ok\. 0 passed", rf"^test result: ok\. {_COUNT} passed"),
    "Maven": (
        r"\b(No tests to run|Tests are skipped)\.$|\bTests run: \d+,",
        rf"\bTests run: ({_COUNT}), (?!.*Skipped: \1\b)",
    ),
    "Gradle": (
        r"^> Task \S*:test (NO-SOURCE|SKIPPED)$",
        r"^> Task \S*:(\w*Test|test)( UP-TO-DATE| FROM-CACHE)?$",
    ),
    "Make": (
        r"^\S*make: (Nothing to be done for .tests?.|.tests?. is up to date)\.$",
        # Make runs the other runners, and has no count of its own.
        r"(?!)",
    ),
    "CTest": (r"^No tests were found", rf"tests failed out of {_COUNT}"),
}
_COLOUR = r"\x1b\[[0-9;]*[A-Za-z]"
# In a workspace, pnpm and Turborepo start each line with the package and its script.
_PREFIX = r"^\S+[ :]test(:\w+)?: +"
_MAX_LINE = 1_000


class Watcher:
    """Reads output as it comes. One suite that ran tests makes up for another that has none."""

    def __init__(self) -> None:
        self._none = [re.compile(none) for none, _ in _RUNNERS.values()]
        self._some = [re.compile(some) for _, some in _RUNNERS.values()]
        self._unfinished = b""
        self._sign_of_none = ""
        self._has_run = False
        self._unittest_count = ""

    def feed(self, data: bytes) -> None:
        if self._has_run:
            return
        *lines, unfinished = (self._unfinished + data).replace(b"\r", b"\n").split(b"\n")
        self._unfinished = unfinished[:_MAX_LINE]
        for line in lines:
            self._read(re.sub(_PREFIX, "", plain(line[:_MAX_LINE])))

    def sign_of_no_tests(self) -> str:
        """Return the line which shows that no test ran, or "" if the output does not show that."""
        self.feed(b"\n")
        return "" if self._has_run else self._sign_of_none

    def _read(self, line: str) -> None:
        # unittest and Django count skipped tests as run, and say so on a later line.
        if ran := re.match(r"Ran (\d+) tests? in ", line):
            self._unittest_count = ran[1]
            self._sign_of_none = line if ran[1] == "0" else self._sign_of_none
        elif self._unittest_count not in ("", "0") and re.match(r"OK\b", line):
            if line == f"OK (skipped={self._unittest_count})":
                self._sign_of_none = line
            else:
                self._has_run = True
        elif any(pattern.search(line) for pattern in self._some):
            self._has_run = True
        elif any(pattern.search(line) for pattern in self._none):
            self._sign_of_none = line.strip("= ")


def plain(output: bytes) -> str:
    """Return output as text, without its colours."""
    return re.sub(_COLOUR, "", output.decode(errors="replace")).strip()
