"""SessionStart, once per part: prints that part of a fresh cache."""

import os
import threading
import time

from isdlc_cache import layout
from isdlc_cache.context import store, tags
from isdlc_cache.errors import IsdlcError
from isdlc_hooks.event import Event, session_start_output
from isdlc_hooks.starts import Start

REBUILD_SECONDS = 3.0


class _Preparation(threading.Thread):
    """Works out every hook's output, in a thread so that it can be given up on."""

    def __init__(self, event: Event) -> None:
        super().__init__(daemon=True)
        self.event = event
        self.outputs: dict[int, str] = {}

    def run(self) -> None:
        event = self.event
        try:
            index = store.current(layout.select(event.root, event.cwd))
            is_resumed = event.text("source") == "resume"
            held = tags.held_by(event.text("transcript_path")) if is_resumed else {}
            outputs = tags.label(index["parts"], held)
            if index["notice"]:
                outputs[1] = session_start_output(outputs.get(1, ""), index["notice"])
            self.outputs = outputs
        except Exception as error:
            self.outputs = _failed(event, error)


def handle(event: Event) -> str:
    if not event.has_project:
        return ""
    start = Start(event.root, _safe(event.text("session_id")) or os.urandom(8).hex())
    try:
        output = start.take(number := int(event.arguments[0]))
        return _lead(event, start, number) if output is None else output
    finally:
        start.release(_safe(os.environ.get("CLAUDE_CODE_SESSION_ID", "")))


def _lead(event: Event, start: Start, number: int) -> str:
    preparation = _Preparation(event)
    preparation.start()
    deadline = time.monotonic() + REBUILD_SECONDS
    while preparation.is_alive() and time.monotonic() < deadline:
        preparation.join(0.05)
        if (output := start.take(number)) is not None:
            return output
    outputs = _hand_over(event) if preparation.is_alive() else preparation.outputs
    try:
        _record_interpreter(event.root)
        return start.begin(outputs, number)
    except (OSError, IsdlcError):
        # On a full or read-only disk each hook answers alone; the rebuild has logged why.
        return outputs.get(number, "")


def _hand_over(event: Event) -> dict[int, str]:
    """Leave a slow rebuild to a process that outlives the hook, so the next start is right."""
    from isdlc_cache import interpreter, processes

    processes.detach(interpreter.command("cache", "rebuild"), cwd=event.cwd)
    cause = f"the rebuild needs over {REBUILD_SECONDS:g} seconds and goes on in the background"
    return _failed(event, IsdlcError(cause, remedy="Use /clear in a moment to load it."))


def _failed(event: Event, error: Exception) -> dict[int, str]:
    from isdlc_cache import hooklog

    hooklog.record(event.root, "part", error)
    return {1: session_start_output("", f"isdlc: no context was sent: {error}"[:500])}


def _record_interpreter(root: str) -> None:
    """A fresh clone found us on PATH; with a record, its later starts are the fast kind."""
    path = os.path.join(root, ".isdlc", "local", "interpreter")
    if not os.path.lexists(path):
        from isdlc_cache import files, interpreter

        files.write_atomic(path, interpreter.record(), durable=False)


def _safe(session: str) -> str:
    return "".join(c for c in session[:100] if c.isascii() and (c.isalnum() or c in "-_"))
