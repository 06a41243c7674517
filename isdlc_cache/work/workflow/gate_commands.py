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
from isdlc_cache.work.workflow.engine import Code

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
_MAX_LINE = 1_000
_KEPT_BYTES = 500_000
# Together they stay under what a client shows of one command, with room for the verdict.
_SHOWN_HEAD_BYTES = 6_000
_SHOWN_TAIL_BYTES = 12_000
_SUMMARY_LINES = 3


class GateCommand(NamedTuple):
    text: str
    # What the record and the pull request call it.
    name: str


class CommandResult(NamedTuple):
    # None if it did not start, or did not run to its end.
    status: int | None
    evidence: str
    remedy: str = ""
    sign_of_no_tests: str = ""


class GateShell:
    """Runs each command once, however many phases ask for it. Nothing is kept for later."""

    def __init__(self, layout: Layout, show: Callable[[bytes], None]) -> None:
        if os.environ.get(_NESTED) == layout.code_folder:
            cause = "a test or gate command runs `isdlc workflow`, which would run it again"
            raise IsdlcError(cause, remedy="Take that call out of the command.")
        self._folder = layout.code_folder
        self._show = show
        self._settings = config.load(layout.root, strict=False)
        self._shared_settings = config.load(layout.root, strict=False, personal=False)
        self._results: dict[str, CommandResult] = {}
        # The code that the last commands ran on, and the files that changed under any tests.
        self.code = Code()
        self.changed_by_tests: list[str] = []

    def stored_commands(self) -> list[GateCommand]:
        """Return the test command and the checks.

        One from the user's own settings may hold a password, so it is named by its gate.
        """
        names = {self._settings["workflow.test_command"]: "the tests"}
        for number, text in enumerate(filter(str.strip, self._settings["workflow.checks"]), 1):
            names.setdefault(text, f"check {number}")
        shared = self._shared_settings
        for text in names.keys() & {shared["workflow.test_command"], *shared["workflow.checks"]}:
            names[text] = f"`{text.strip()}`"
        return [GateCommand(text.strip(), name) for text, name in names.items()]

    def run(
        self, checkout: changes.Checkout, commands: list[GateCommand], *, are_tests: bool
    ) -> list[CommandResult]:
        if due := [command for command in commands if command.text not in self._results]:
            self.code = checkout.of_branch()
            for command in due:
                self._results[command.text] = self._run_one(command)
            after = checkout.after_commands(self.code)
            if after.left_out:
                self._say(
                    f"These untracked files do not count: {join_truncated(after.left_out)}."
                    " `git add` any that are part of the work, and commit none of the others."
                )
            if are_tests:
                self.changed_by_tests += changes.differing(self.code.files, after.files)
        return [self._results[command.text] for command in commands]

    def _run_one(self, command: GateCommand) -> CommandResult:
        script, timeout = command.text, self._settings["workflow.timeout_seconds"]
        if not script:
            return CommandResult(None, NO_COMMAND, SET_COMMAND)
        if "|" in script.replace("||", ""):
            # On Windows the shell is Git's, which brings bash.
            if sys.platform != "win32" and not shutil.which("bash"):
                evidence = f"{command.name} has a pipe, which would hide a failure without bash"
                return CommandResult(None, evidence, "Install bash, or take the pipe out.")
            script = f"exec bash -o pipefail -c {shlex.quote(script)}"
        self._say(f"Running {command.name}")
        output = CommandOutput()
        # CI has a log for all of it. Elsewhere the output may go into a conversation.
        is_live = bool(os.environ.get("CI"))

        def receive(data: bytes) -> None:
            output.add(data)
            if is_live:
                self._show(data)

        # With `CI` set, runners neither watch nor write snapshots.
        env = {"PYTHONUNBUFFERED": "1", **os.environ, "CI": "true", _NESTED: self._folder}
        status = processes.run_shell(script, receive, cwd=self._folder, env=env, timeout=timeout)
        if not is_live:
            self._show(output.summary() if status == 0 else output.both_ends())
        evidence = f"{command.name} exited {status}"
        if status is None:
            remedy = "Find what hangs, or raise the setting workflow.timeout_seconds."
            return CommandResult(
                None, f"{command.name} was stopped after {timeout} seconds", remedy
            )
        # A shell exits with one of these when it cannot start a program.
        if status in (126, 127):
            remedy = "A program was not found: install it, or correct the command."
            return CommandResult(None, evidence, remedy)
        sign = clip(one_line(output.sign_of_no_tests()), 80)
        return CommandResult(status, evidence, "Fix what its output shows." if status else "", sign)

    def _say(self, line: str) -> None:
        self._show(f"{line}\n".encode(errors="backslashreplace"))


class CommandOutput:
    """Keeps the start and the end of what a command prints, however much that is."""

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
