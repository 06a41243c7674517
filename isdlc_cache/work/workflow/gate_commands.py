"""Runs the tests and gate commands that are stored in the settings and the gates' definitions."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Callable
from typing import NamedTuple

from isdlc_cache.base import config, processes
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.paths import Layout
from isdlc_cache.base.text import clip, join_truncated, one_line
from isdlc_cache.work.workflow import changes
from isdlc_cache.work.workflow.engine import Code, GateResult

NO_COMMAND = "no test command is stored"
SET_COMMAND = "Store one with `isdlc config set workflow.test_command 'COMMAND'`."

# Set for what we run, so that a command which calls `workflow check` cannot go on for ever.
_NESTED = "ISDLC_IN_GATE"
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
_KEPT_BYTES = 500_000
# Together they stay under what a client shows of one command, with room for the verdict.
_SHOWN_HEAD_BYTES = 6_000
_SHOWN_TAIL_BYTES = 12_000


class CommandResult(NamedTuple):
    finding: GateResult
    # False if it did not start, or did not run to its end.
    has_run: bool = False
    sign_of_no_tests: str = ""


class GateShell:
    """Runs each command once, however many phases ask for it. Nothing is kept for later.

    Commands are given as a map from each one's text to its name in the record and the request.
    """

    def __init__(self, layout: Layout, show: Callable[[bytes], None]) -> None:
        if os.environ.get(_NESTED) == layout.code_folder:
            cause = "a test or gate command runs `isdlc workflow`, which would run it again"
            raise IsdlcError(cause, remedy="Take that call out of the command.")
        self._folder, self._show = layout.code_folder, show
        self._results: dict[str, CommandResult] = {}
        settings = config.load(layout.root, strict=False)
        self._timeout = settings["workflow.timeout_seconds"]
        shared = config.load(layout.root, strict=False, personal=False)
        # The test command, and then the checks. One of the user's own may hold a password.
        self.stored: dict[str, str] = {}
        checks = filter(str.strip, settings["workflow.checks"])
        for number, text in enumerate([settings["workflow.test_command"], *checks]):
            self.stored.setdefault(text, f"check {number}" if number else "the tests")
            if text in (shared["workflow.test_command"], *shared["workflow.checks"]):
                self.stored[text] = f"`{text.strip()}`"
        # The code that the last commands ran on, and the files that changed under any tests.
        self.code = Code()
        self.changed_by_tests: list[str] = []

    def run(
        self, checkout: changes.Checkout, phase: str, gate: str, commands: dict[str, str]
    ) -> list[CommandResult]:
        """Run a gate's commands. Only a phase's own, with the gate "command", may change code."""
        if due := [text for text in commands if text not in self._results]:
            self.code = checkout.of_branch()
            for text in due:
                self._results[text] = self._run_one(text.strip(), commands[text])
            after = checkout.after_commands(self.code)
            if after.left_out:
                self._say(f"These untracked files do not count: {join_truncated(after.left_out)}.")
                self._say("`git add` any that are part of the work, and commit none of the others.")
            if gate != "command":
                self.changed_by_tests += changes.differing(self.code.files, after.files)
        results = [self._results[text] for text in commands]
        return [r._replace(finding=r.finding._replace(phase=phase, gate=gate)) for r in results]

    def _run_one(self, script: str, name: str) -> CommandResult:
        def unmet(evidence: str, remedy: str) -> GateResult:
            return GateResult("", "", False, evidence, remedy, name.strip("`"))

        if not script:
            return CommandResult(unmet(NO_COMMAND, SET_COMMAND))
        if "|" in script.replace("||", ""):
            # On Windows the shell is Git's, which brings bash.
            if sys.platform != "win32" and not shutil.which("bash"):
                evidence = f"{name} has a pipe, which would hide a failure without bash"
                return CommandResult(unmet(evidence, "Install bash, or take the pipe out."))
            script = f"exec bash -o pipefail -c {shlex.quote(script)}"
        self._say(f"Running {name}")
        # CI has a log for all of it. Elsewhere the output may go into a conversation.
        output, limit = CommandOutput(self._show if os.environ.get("CI") else None), self._timeout
        # With `CI` set, runners neither watch nor write snapshots.
        env = {"PYTHONUNBUFFERED": "1", **os.environ, "CI": "true", _NESTED: self._folder}
        status = processes.run_shell(script, output.add, cwd=self._folder, env=env, timeout=limit)
        if not output.echo:
            self._show(output.summary() if status == 0 else output.both_ends())
        if status is None:
            remedy = "Find what hangs, or raise the setting workflow.timeout_seconds."
            return CommandResult(unmet(f"{name} was stopped after {limit} seconds", remedy))
        finding = unmet(f"{name} exited {status}", "Fix what its output shows.")
        # A shell exits with one of these when it cannot start a program.
        if status in (126, 127):
            return CommandResult(finding._replace(remedy="A program was not found: install it."))
        if status == 0:
            finding = finding._replace(holds=True, remedy="")
        sign = clip(one_line(output.sign_of_no_tests()), 80)
        return CommandResult(finding, True, sign and f"{name} ran no test ({sign})")

    def _say(self, line: str) -> None:
        self._show(f"{line}\n".encode(errors="backslashreplace"))


class CommandOutput:
    """Keeps the start and the end of what a command prints, however much that is."""

    def __init__(self, echo: Callable[[bytes], None] | None = None) -> None:
        self.echo = echo
        self._head, self._tail, self._size = bytearray(), bytearray(), 0

    def add(self, data: bytes) -> None:
        room = _KEPT_BYTES - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        del self._tail[:-_KEPT_BYTES]
        self._size += len(data)
        if self.echo:
            self.echo(data)

    def both_ends(self) -> bytes:
        kept = bytes(self._head + self._tail)
        left_out = self._size - _SHOWN_HEAD_BYTES - _SHOWN_TAIL_BYTES
        if left_out <= 0:
            return kept
        gap = f"\n[{left_out:,} bytes left out]\n".encode()
        return kept[:_SHOWN_HEAD_BYTES] + gap + kept[-_SHOWN_TAIL_BYTES:]

    def summary(self) -> bytes:
        """Return the last three lines that have words, which is where runners sum up."""
        lines = _plain(self.both_ends()).splitlines()
        worded = [line for line in lines if any(map(str.isalpha, line))]
        return "".join(f"  {clip(line, 120)}\n" for line in worded[-3:]).encode()

    def sign_of_no_tests(self) -> str:
        """Return a line which shows that no test ran, or "". Any sign that one ran cancels it."""
        text = re.sub(_FILE_COUNTS, "", _plain(bytes(self._head + self._tail)))
        none_ran = re.search("|".join(_NONE_RAN), text, re.MULTILINE)
        if not none_ran or re.search("|".join(_SOME_RAN), text, re.MULTILINE):
            return ""
        for ran, skipped in re.findall(_UNITTEST_TOTALS, text):
            if int(ran) > int(skipped or 0):
                return ""
        return text[text.rfind("\n", 0, none_ran.start()) + 1 :].partition("\n")[0]


def _plain(output: bytes) -> str:
    """Return output as text, without colours, indentation, rules of `=` or endless lines."""
    lines = re.sub(_COLOUR, "", output.decode(errors="replace")).splitlines()
    return "\n".join(line.strip("= \t")[:1_000] for line in lines)
