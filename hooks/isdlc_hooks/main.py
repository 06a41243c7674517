"""Runs one hook. Whatever happens, it exits 0 in time with a whole answer or none."""

import os
import sys
import threading

from isdlc_cache import quickjson
from isdlc_cache.errors import IsdlcError
from isdlc_cache.project import find_workspace
from isdlc_hooks.event import Event

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

# Each hook's module, and the seconds it has: a little under its registered timeout.
HOOKS = {
    "part": ("part", 3.6),
    "whole": ("whole", 4.5),
    "brief": ("brief", 4.5),
    "session-start": ("session_start", 4.5),
    "pre-compact": ("pre_compact", 2.5),
    "stop": ("stop", 9.5),
}


class _Run(threading.Thread):
    def __init__(self, name: str, arguments: list[str], is_user_wide: bool) -> None:
        super().__init__(daemon=True)
        self.hook = name
        self.arguments = arguments
        self.is_user_wide = is_user_wide
        self.root = os.environ.get("CLAUDE_PROJECT_DIR", "")
        self.answer = ""

    def run(self) -> None:
        try:
            fields = {} if self.hook == "whole" else self._read_input()
            opened_in = self.root or str(fields.get("cwd") or ".")
            if self.is_user_wide and _project_registers(opened_in, self.hook):
                return
            self.root = find_workspace(opened_in)
            module = __import__(f"isdlc_hooks.{HOOKS[self.hook][0]}", fromlist=["handle"])
            self.answer = module.handle(Event(self.root, self.arguments, fields, self.is_user_wide))
        except Exception as error:
            self.log(error)

    def log(self, problem: object) -> None:
        from isdlc_cache import hooklog

        hooklog.record(self.root or ".", " ".join([self.hook, *self.arguments]), problem)

    def _read_input(self) -> "dict[str, Any]":
        if os.isatty(0):
            return {}
        data = b"".join(iter(lambda: os.read(0, 1 << 20), b""))
        try:
            fields = quickjson.loads(data) if data.strip() else {}
        except (ValueError, RecursionError):
            fields = None
        if not isinstance(fields, dict):
            raise IsdlcError("the client's input is not a JSON object", remedy="Update the client.")
        return fields


def main(argv: list[str]) -> "NoReturn":
    try:
        is_user_wide = argv[:1] == ["--user"]
        name, *arguments = argv[is_user_wide:] or [""]
        if name in HOOKS and os.environ.get("ISDLC_HOOKS", "").lower() != "off":
            _answer(_Run(name, arguments, is_user_wide))
    finally:
        # A normal exit would be slower, and could wait on the abandoned thread.
        os._exit(0)


def _answer(run: _Run) -> None:
    seconds = HOOKS[run.hook][1]
    run.start()
    run.join(seconds)
    if run.is_alive():
        run.log(f"gave up after {seconds} seconds")
        return
    try:
        sys.stdout.buffer.write(run.answer.encode(errors="replace"))
        sys.stdout.buffer.flush()
    except OSError as error:
        run.log(error)


def _project_registers(folder: str, hook: str) -> bool:
    from isdlc_cache import launchers

    runtime = launchers.registered(folder).get(hook)
    return bool(runtime and os.path.exists(os.path.join(folder, launchers.SCRIPTS[runtime])))
