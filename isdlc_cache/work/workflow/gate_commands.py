"""Runs the tests and gate commands that are stored in the settings and the gates' definitions."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Callable
from typing import NamedTuple

from isdlc_cache.base import config, files, processes
from isdlc_cache.base.errors import IsdlcError, suggest
from isdlc_cache.base.paths import Layout
from isdlc_cache.base.text import clip, join_truncated, one_line
from isdlc_cache.work.workflow import changes, gates
from isdlc_cache.work.workflow.definition import Phase
from isdlc_cache.work.workflow.engine import Run
from isdlc_cache.work.workflow.gates import Finding
from isdlc_cache.work.workflow.store import Store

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


# Set for what we run, so that a command which calls `workflow check` cannot go on for ever.
NESTED = "ISDLC_IN_GATE"

NO_COMMAND = "no test command is stored"
SET_COMMAND = "Store one with `isdlc config set workflow.test_command 'COMMAND'`."
# A shell exits with one of these when it cannot start a program.
_NOT_STARTED = (126, 127)


class _Command(NamedTuple):
    gate: str
    text: str
    # What the record and the pull request call it.
    name: str


class _Result(NamedTuple):
    # None if it did not run to its end.
    status: int | None
    evidence: str
    remedy: str = ""
    sign_of_no_tests: str = ""


class Shell:
    """Runs each command once, however many phases ask for it. Nothing is kept for later."""

    def __init__(self, layout: Layout, show: Callable[[bytes], None]) -> None:
        if os.environ.get(NESTED) == layout.code_folder:
            cause = "a test or gate command runs `isdlc workflow`, which would run it again"
            raise IsdlcError(cause, remedy="Take that call out of the command.")
        self._root = layout.root
        self._folder = layout.code_folder
        self._settings = config.load(layout.root, strict=False)
        self._project_settings = config.load(layout.root, strict=False, personal=False)
        self._show = show
        self._results: dict[str, _Result] = {}
        self._changed: list[str] = []
        self.code: changes.Code | None = None

    def commands(self, store: Store, run: Run, phase: Phase) -> list[Finding]:
        """Run a phase's own commands, which may write its artifacts."""
        commands = [_Command(gates.COMMAND, text, f"`{text}`") for text in phase.commands]
        self._run_all(store, run, commands)
        return [self._judge(phase.key, command) for command in commands]

    def tests(self, store: Store, run: Run, phase: str) -> list[Finding]:
        commands = [self._stored(gates.TESTS, self._settings["workflow.test_command"], "the tests")]
        for number, text in enumerate(self._settings["workflow.checks"], 1):
            if text.strip():
                commands.append(self._stored(gates.CHECK, text, f"check {number}"))
        unmet = self._run_on_same_code(store, run, phase, commands)
        return [*(self._judge(phase, command) for command in commands), *unmet]

    def reproduction(self, store: Store, run: Run, phase: str) -> list[Finding]:
        command = self._stored(gates.TESTS, self._settings["workflow.test_command"], "the tests")
        unmet = self._run_on_same_code(store, run, phase, [command])
        result = self._results[command.text]
        self.code = changes.since_start(store, run, self.code or changes.of_branch(store, run))
        finding = Finding(phase, gates.REPRODUCTION, False, result.evidence, result.remedy)
        remedy = (
            "Add a test that fails because of the bug, and do not fix the bug yet."
            " If no test can show it, the user can run `isdlc workflow skip --reason TEXT`."
        )
        if result.status is None or result.status in _NOT_STARTED:
            return [finding, *unmet]
        if result.sign_of_no_tests:
            evidence = f"{command.name} ran no test ({result.sign_of_no_tests})"
        elif result.status == 0:
            evidence = f"{result.evidence}, so no test shows the bug"
        elif not self.code.files:
            evidence = f"{result.evidence}, but no file has changed since the start"
        else:
            named = join_truncated(sorted(self.code.files), 10)
            evidence = f"before the fix, {result.evidence} with changes to {named}"
            return [Finding(phase, gates.REPRODUCTION, True, evidence), *unmet]
        return [finding._replace(evidence=evidence, remedy=remedy), *unmet]

    def _stored(self, gate: str, text: str, gate_name: str) -> _Command:
        """Name a command from the user's own settings by its gate, as it may hold a password."""
        shared = self._project_settings
        if text in (shared["workflow.test_command"], *shared["workflow.checks"]):
            return _Command(gate, text.strip(), f"`{text.strip()}`")
        return _Command(gate, text.strip(), gate_name)

    def _run_on_same_code(
        self, store: Store, run: Run, phase: str, commands: list[_Command]
    ) -> list[Finding]:
        """Run the commands, and return the reasons why their results cannot count."""
        self._changed += self._run_all(store, run, commands)
        unmet = []
        if self._changed:
            evidence = f"the code changed while the tests ran: {join_truncated(self._changed)}"
            remedy = (
                "Run them again. If a command writes those files, have git ignore them,"
                " or store a command that only checks."
            )
            unmet.append(Finding(phase, gates.CODE, False, evidence, remedy))
        for key in _unknown_settings(self._root):
            evidence = f"unknown setting '{key}', so a check may be missing"
            remedy = suggest(key, config.SETTINGS)
            unmet.append(Finding(phase, gates.SETTING, False, evidence, remedy, key))
        return unmet

    def _run_all(self, store: Store, run: Run, commands: list[_Command]) -> list[str]:
        """Run those that have not run yet, and return the files that changed meanwhile."""
        if all(command.text in self._results for command in commands):
            return []
        self.code = changes.of_branch(store, run)
        for command in commands:
            if command.text not in self._results:
                self._results[command.text] = self._run(command)
        after = changes.after_commands(store, run, self.code)
        if after.left_out:
            said = f"These untracked files do not count: {join_truncated(after.left_out)}."
            advice = "`git add` any that are part of the work, and commit none of the others."
            self._show(f"{said} {advice}\n".encode(errors="backslashreplace"))
        return changes.differing(self.code.files, after.files)

    def _judge(self, phase: str, command: _Command) -> Finding:
        result = self._results[command.text]
        subject = command.name.removeprefix("`").removesuffix("`")
        if command.gate == gates.TESTS:
            subject = ""
        holds = result.status == 0
        finding = Finding(phase, command.gate, holds, result.evidence, result.remedy, subject)
        if holds and result.sign_of_no_tests and command.gate == gates.TESTS:
            evidence = f"{command.name} ran no test ({result.sign_of_no_tests})"
            remedy = (
                "Add a test that it runs. If the command is the wrong one, the user can correct it"
                " with `isdlc config set workflow.test_command 'COMMAND'`."
            )
            return finding._replace(holds=False, evidence=evidence, remedy=remedy)
        return finding

    def _run(self, command: _Command) -> _Result:
        script, timeout = command.text, self._settings["workflow.timeout_seconds"]
        if not script:
            return _Result(None, NO_COMMAND, SET_COMMAND)
        if "|" in script.replace("||", ""):
            # On Windows the shell is Git's, which brings bash.
            if sys.platform != "win32" and not shutil.which("bash"):
                evidence = f"{command.name} has a pipe, which would hide a failure without bash"
                return _Result(None, evidence, "Install bash, or take the pipe out.")
            script = f"exec bash -o pipefail -c {shlex.quote(script)}"
        self._show(f"Running {command.name}\n".encode(errors="backslashreplace"))
        output = Output()
        # CI has a log for all of it. Elsewhere the output may go into a conversation.
        is_live = bool(os.environ.get("CI"))

        def receive(data: bytes) -> None:
            output.add(data)
            if is_live:
                self._show(data)

        # With `CI` set, runners neither watch nor write snapshots.
        env = {"PYTHONUNBUFFERED": "1", **os.environ, "CI": "true", NESTED: self._folder}
        status = processes.run_shell(script, receive, cwd=self._folder, env=env, timeout=timeout)
        if not is_live:
            self._show(output.summary() if status == 0 else output.both_ends())
        if status is None:
            remedy = "Find what hangs, or raise the setting workflow.timeout_seconds."
            return _Result(None, f"{command.name} was stopped after {timeout} seconds", remedy)
        remedy = "Fix what its output shows." if status else ""
        if status in _NOT_STARTED:
            remedy = "A program was not found: install it, or correct the command."
        sign = clip(one_line(output.sign_of_no_tests()), 80)
        return _Result(status, f"{command.name} exited {status}", remedy, sign)


def _unknown_settings(root: str) -> list[str]:
    keys = []
    for path in filter(os.path.exists, (config.user_file(), f"{root}/{config.PROJECT_FILE}")):
        for name, table in config.parse(files.read_text(path), path).items():
            if name.lower() == "workflow" and isinstance(table, dict):
                keys += [f"workflow.{key.lower()}" for key in table]
    return [key for key in keys if key not in config.SETTINGS]
