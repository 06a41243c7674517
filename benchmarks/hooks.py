"""One hook at a time on the April corpus, with a goal open and a 200 MB transcript."""

import json
import uuid
from functools import partial
from typing import NamedTuple

from benchmarks.bench import Bench, medians, run_hook, timed
from tests.support.machine import Machine, write


class _Hook(NamedTuple):
    name: str
    fields: dict[str, object]
    is_silent: bool = False
    # What ran earlier in the conversation, and is not timed.
    after: "_Hook | None" = None


_AGENT = "software-developer"
_CALL = {"subagent_type": _AGENT, "prompt": "Go.\nPhase key: 06-implementation"}
_COMMAND = {"command_name": "isdlc", "command_args": "analyze export", "prompt_id": "p1"}
_START = _Hook("part 1", {"source": "startup"})
_COMPACTION = _Hook("session-start", {"source": "compact"})
_HOOKS = {
    "start: the first, which does all the work": _START,
    "start: the first, on resume": _Hook("part 1", {"source": "resume"}),
    "start: the first, after compaction": _COMPACTION,
    "start: each other one": _Hook("part 2", _START.fields, after=_START),
    "command, with nothing lacking": _Hook("command 1", _COMMAND, is_silent=True, after=_START),
    "command, sending the roundtable": _Hook("command 1", _COMMAND, after=_COMPACTION),
    "brief": _Hook("brief", {"tool_input": _CALL}),
    "subagent start, sending a brief": _Hook(
        "subagent 1", {"agent_type": _AGENT, "agent_id": "a1"}
    ),
    "before compaction": _Hook("pre-compact", {}),
    "stop, reading the transcript": _Hook("stop", {}),
}


def run(bench: Bench) -> None:
    machine = bench.machine("april")
    bench.install(machine)
    machine.run(bench.isdlc, "session", "start", "Add an export")
    line = json.dumps({"type": "assistant", "message": {"content": "word " * 200}}) + "\n"
    transcript = write(machine.home / "transcript.jsonl", line * (200_000_000 // len(line)))
    measures = {
        label: partial(_time, machine, hook, str(transcript)) for label, hook in _HOOKS.items()
    }
    times = medians(15, python=partial(timed, machine, bench.python, "-c", ""), **measures)
    assert not (machine.project / ".isdlc/local/hooks.log").exists()
    python = times.pop("python")
    bench.row("a bare Python start", python, "ms")
    for label, took in times.items():
        bench.row(label, took, "ms", most=100)


def _time(machine: Machine, hook: _Hook, transcript: str) -> float:
    fire = partial(run_hook, machine, session_id=str(uuid.uuid4()), transcript_path=transcript)
    if hook.after:
        fire(hook.after.name, **hook.after.fields)
    took, output = fire(hook.name, **hook.fields)
    assert hook.is_silent == (not output), (hook, output)
    return took
