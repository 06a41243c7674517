"""Runs the project's tests and gate commands, which only its own config files can choose."""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from isdlc_cache.discovery import scan
from isdlc_cache.errors import IsdlcError
from isdlc_cache.formats import jsonfile
from isdlc_cache.formats.text import clip
from isdlc_cache.project.paths import Layout
from isdlc_cache.project.root import local_dir
from isdlc_cache.system import files, git, processes
from isdlc_cache.workflow import changes, gates, runner_output
from isdlc_cache.workflow.engine import Run
from isdlc_cache.workflow.gates import Finding
from isdlc_cache.workflow.store import Store

# Set for what we run, so that a command which calls `workflow check` cannot go on for ever.
NESTED = "ISDLC_IN_GATE"

NO_COMMAND = "no test command is set, and `discover` finds none"
SET_COMMAND = "Set one with `isdlc config set workflow.test_command 'COMMAND'`."
_NOT_FOUND = 127
_PASSES = "passed-checks.json"
# Together they stay under what a client shows of one command, with room for the verdict.
_HEAD_BYTES = 6_000
_TAIL_BYTES = 12_000
_SUMMARY_LINES = 3


def test_commands(folder: str, settings: dict[str, Any]) -> list[tuple[str, str]]:
    """Return each test command with the folder, below `folder`, that it runs in."""
    if command := settings["workflow.test_command"].strip():
        return [(".", command)]
    return scan.test_commands(Path(folder))


class _Result(NamedTuple):
    # None if its time ran out.
    status: int | None
    sign_of_no_tests: str = ""


class Shell:
    """Runs each command once, however many phases ask for it.

    With `run`, tests and checks that have passed in that run on the same code are not run again.
    """

    def __init__(
        self,
        layout: Layout,
        settings: dict[str, Any],
        show: Callable[[bytes], None],
        run: Run | None = None,
    ) -> None:
        if os.environ.get(NESTED) == layout.code_folder:
            cause = "a test or gate command runs `isdlc workflow`, which would run it again"
            raise IsdlcError(cause, remedy="Take that call out of the command.")
        self._folder = layout.code_folder
        self._settings = settings
        self._timeout: int = settings["workflow.timeout_seconds"]
        self._show = show
        self._passes = _Passes(Store(layout), run)
        self._results: dict[str, _Result] = {}

    def tests(self, phase: str) -> list[Finding]:
        self._passes.load()
        tested = Finding(phase, gates.TESTS, False, NO_COMMAND, SET_COMMAND)
        if commands := test_commands(self._folder, self._settings):
            each = [self._judge_once(phase, gates.TESTS, *command) for command in commands]
            shown = gates.unmet(each) or each
            tested = shown[0]._replace(evidence="; ".join(finding.evidence for finding in shown))
        findings = [tested]
        for command in filter(None, map(str.strip, self._settings["workflow.checks"])):
            finding = self._judge_once(phase, gates.CHECK, ".", command)
            findings.append(finding._replace(subject=command))
        self._passes.save()
        return findings

    def command(self, phase: str, command: str) -> Finding:
        # A phase's own command may judge its artifacts, so it always runs.
        return self._judge(phase, gates.COMMAND, ".", command)._replace(subject=command)

    def _judge_once(self, phase: str, gate: str, folder: str, command: str) -> Finding:
        key = f"{gate} {_named(folder, command)}"
        if key in self._passes.commands:
            evidence = f"{_named(folder, command)} exited 0 on this same code earlier in the run"
            return Finding(phase, gate, True, evidence)
        finding = self._judge(phase, gate, folder, command)
        self._passes.note(key, passed=finding.holds)
        return finding

    def _judge(self, phase: str, gate: str, folder: str, command: str) -> Finding:
        what = _named(folder, command)
        if what not in self._results:
            self._results[what] = self._run(folder, command)
        status, sign = self._results[what]
        if status is None:
            evidence = f"{what} was stopped after {self._timeout} seconds"
            remedy = "Find what hangs, or raise the setting workflow.timeout_seconds."
            return Finding(phase, gate, False, evidence, remedy)
        evidence = f"{what} exited {status}"
        if status == 0 and sign and gate == gates.TESTS:
            evidence = f"{what} ran no test ({clip(' '.join(sign.split()), 80)})"
            remedy = (
                "Add a test that it runs. If the command is the wrong one, the user can correct it"
                " with `isdlc config set workflow.test_command 'COMMAND'`."
            )
            return Finding(phase, gate, False, evidence, remedy)
        if status == 0:
            return Finding(phase, gate, True, evidence)
        remedy = "Fix what its output shows."
        if status == _NOT_FOUND:
            remedy = "A program was not found: install it, or correct the command."
        return Finding(phase, gate, False, evidence, remedy)

    def _run(self, folder: str, command: str) -> _Result:
        self._show(f"Running {_named(folder, command)}\n".encode(errors="backslashreplace"))
        watcher, excerpt = runner_output.Watcher(), _Excerpt()
        # CI has a log for all of it. Elsewhere the output may go into a conversation.
        is_live = bool(os.environ.get("CI"))

        def receive(data: bytes) -> None:
            watcher.feed(data)
            (self._show if is_live else excerpt.add)(data)

        cwd = os.path.join(self._folder, folder)
        env = {"PYTHONUNBUFFERED": "1", **os.environ, NESTED: self._folder}
        status = processes.run_shell(command, receive, cwd=cwd, env=env, timeout=self._timeout)
        self._show(excerpt.summary() if status == 0 else excerpt.both_ends())
        return _Result(status, watcher.sign_of_no_tests())


def _named(folder: str, command: str) -> str:
    return f"`{command}`" if folder == "." else f"`{command}` in {folder}"


class _Excerpt:
    """Keeps the start and the end of a command's output."""

    def __init__(self) -> None:
        self._head = self._tail = b""
        self._size = 0

    def add(self, data: bytes) -> None:
        room = _HEAD_BYTES - len(self._head)
        self._head += data[:room]
        self._tail = (self._tail + data[room:])[-_TAIL_BYTES:]
        self._size += len(data)

    def both_ends(self) -> bytes:
        left_out = self._size - len(self._head) - len(self._tail)
        gap = f"\n[{left_out:,} bytes left out]\n".encode() if left_out else b""
        return self._head + gap + self._tail

    def summary(self) -> bytes:
        """Return the last few lines that have words, which is where runners sum up."""
        lines = runner_output.plain(self.both_ends()).splitlines()
        worded = [line.strip("= ") for line in lines if any(map(str.isalpha, line))]
        return "".join(f"  {clip(line, 120)}\n" for line in worded[-_SUMMARY_LINES:]).encode()


class _Passes:
    """Remembers in `.isdlc/local/` which commands passed in a run, and on what code."""

    def __init__(self, store: Store, run: Run | None) -> None:
        self._store = store
        # A digest does not see into submodules.
        top = git.top_of_checkout(store.root)
        self._run = None if os.path.exists(os.path.join(top, ".gitmodules")) else run
        self._path = os.path.join(store.root, ".isdlc", "local", _PASSES)
        self._code: changes.Digest = {}
        self.commands: list[str] = []

    def load(self) -> None:
        """Find what has passed on the code as it is now, before a command can change it."""
        if not self._run:
            return
        with suppress(IsdlcError):
            stored = jsonfile.read_object(self._path)
            code = {key: str(part) for key, part in jsonfile.members(stored, "code").items()}
            is_ours = stored.get("run") == [self._run.name, self._run.started_at]
            if is_ours and changes.is_unchanged(self._store, self._run, code):
                self.commands = list(jsonfile.members(stored, "passed"))
        self._code = changes.of_tree(self._store, self._run)

    def note(self, command: str, *, passed: bool) -> None:
        if passed and self._code:
            self.commands.append(command)
        elif not passed and os.path.isfile(self._path):
            # A failure disproves an earlier pass, also one that `check NAME` did not look at.
            with suppress(IsdlcError, OSError):
                files.remove(os.path.join(local_dir(self._store.root), _PASSES))

    def save(self) -> None:
        if not self._run or not self.commands:
            return
        stored = {
            "run": [self._run.name, self._run.started_at],
            "code": self._code,
            "passed": dict.fromkeys(self.commands, True),
        }
        # In a read-only checkout the commands just run again.
        with suppress(IsdlcError, OSError):
            local_dir(self._store.root)
            data = json.dumps(stored).encode()
            files.write_atomic(self._path, data, inside=self._store.root, follow_link=False)
