"""Runs the project's tests and gate commands, which only its own config files can choose."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from isdlc_cache.discovery import scan
from isdlc_cache.errors import IsdlcError
from isdlc_cache.system import processes
from isdlc_cache.workflow import gates
from isdlc_cache.workflow.gates import Finding

# Set for what we run, so that a command which calls `workflow check` cannot go on for ever.
NESTED = "ISDLC_IN_GATE"

NO_COMMAND = "no test command is set, and `discover` finds none"
SET_COMMAND = "Set one with `isdlc config set workflow.test_command 'COMMAND'`."
_NOT_FOUND = 127


def test_commands(folder: str, settings: dict[str, Any]) -> list[tuple[str, str]]:
    """Return each test command with the folder, below `folder`, that it runs in."""
    if command := settings["workflow.test_command"].strip():
        return [(".", command)]
    return scan.test_commands(Path(folder))


class Shell:
    """Runs each command once, however many phases ask for it, and shows its output as it comes."""

    def __init__(
        self, folder: str, settings: dict[str, Any], show: Callable[[bytes], None]
    ) -> None:
        if os.environ.get(NESTED) == folder:
            cause = "a test or gate command runs `isdlc workflow`, which would run it again"
            raise IsdlcError(cause, remedy="Take that call out of the command.")
        self._folder = folder
        self._settings = settings
        self._timeout: int = settings["workflow.timeout_seconds"]
        self._show = show
        self._statuses: dict[str, int | None] = {}

    def tests(self, phase: str) -> Finding:
        commands = test_commands(self._folder, self._settings)
        if not commands:
            return Finding(phase, gates.TESTS, False, NO_COMMAND, SET_COMMAND)
        findings = [self._judge(phase, gates.TESTS, *command) for command in commands]
        shown = gates.unmet(findings) or findings
        return shown[0]._replace(evidence="; ".join(finding.evidence for finding in shown))

    def command(self, phase: str, command: str) -> Finding:
        return self._judge(phase, gates.COMMAND, ".", command)._replace(subject=command)

    def _judge(self, phase: str, gate: str, folder: str, command: str) -> Finding:
        what = f"`{command}`" if folder == "." else f"`{command}` in {folder}"
        if what not in self._statuses:
            self._show(f"Running {what}\n".encode(errors="backslashreplace"))
            cwd = os.path.join(self._folder, folder)
            env = {"PYTHONUNBUFFERED": "1", **os.environ, NESTED: self._folder}
            self._statuses[what] = processes.run_shell(
                command, self._show, cwd=cwd, env=env, timeout=self._timeout
            )
        status = self._statuses[what]
        if status is None:
            evidence = f"{what} was stopped after {self._timeout} seconds"
            remedy = "Find what hangs, or raise the setting workflow.timeout_seconds."
            return Finding(phase, gate, False, evidence, remedy)
        evidence = f"{what} exited {status}"
        if status == 0:
            return Finding(phase, gate, True, evidence)
        remedy = "Fix what its output shows."
        if status == _NOT_FOUND:
            remedy = "A program was not found: install it, or correct the command."
        return Finding(phase, gate, False, evidence, remedy)
