"""The hooks on the April corpus, with a goal open and a 200 MB transcript."""

import json
import resource
import uuid
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

from benchmarks.bench import BASELINE, Bench, medians, run_hook, timed
from tests.support import hooks
from tests.support.machine import Machine, write
from tests.support.projects import LOCAL_SETTINGS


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
    _whole_events(bench, machine)
    _against_baseline(bench)


def _against_baseline(bench: Bench) -> None:
    """Compare the CPU time of each event's registered hooks with the baseline's."""
    machines = {}
    for name, side in (("now", bench), ("before", bench.baseline)):
        machines[name] = side.machine("april")
        side.install(machines[name])
        machines[name].run(side.isdlc, "session", "start", "Add an export")

    def fire(machine: Machine, event: str, fields: dict[str, object]) -> float:
        commands = hooks.commands(machine.project, event, "startup" if "source" in fields else "")
        return _cpu(machine, commands, session_id=str(uuid.uuid4()), **fields)

    events = {"SessionStart": _START.fields, "PreToolUse": {"tool_input": _CALL}, "PreCompact": {}}
    for event, fields in events.items():
        measures = {name: partial(fire, one, event, fields) for name, one in machines.items()}
        times = medians(15, **measures)
        label = f"{event} ({times['now']:.0f} ms) / {BASELINE}"
        bench.row(label, times["now"] / times["before"], "x CPU", most=1.1)


def _time(machine: Machine, hook: _Hook, transcript: str) -> float:
    fire = partial(run_hook, machine, session_id=str(uuid.uuid4()), transcript_path=transcript)
    if hook.after:
        fire(hook.after.name, **hook.after.fields)
    took, output = fire(hook.name, **hook.fields)
    assert hook.is_silent == (not output), (hook, output)
    return took


def _whole_events(bench: Bench, machine: Machine) -> None:
    """Add up the CPU time of all the hooks that the client runs for one event."""
    brief = hooks.commands(machine.project, "PreToolUse")
    starts = hooks.commands(machine.project, "SubagentStart", _AGENT)
    typed = hooks.commands(machine.project, "UserPromptExpansion", settings=LOCAL_SETTINGS)
    empty, reader = write(machine.home / "empty.sh", ""), write(machine.home / "cat.sh", "cat\n")

    def delegation(following: list[str]) -> float:
        session = str(uuid.uuid4())
        took = _cpu(machine, brief, session_id=session, tool_input=_CALL)
        fields = {"session_id": session, "agent_type": _AGENT, "agent_id": "a1"}
        return took + _cpu(machine, following, is_silent=True, **fields)

    def command() -> float:
        session = str(uuid.uuid4())
        hooks.start(machine, session=session)
        return _cpu(machine, typed, is_silent=True, session_id=session, **_COMMAND)

    times = medians(
        15,
        brief=partial(delegation, []),
        delegation=partial(delegation, starts),
        command=command,
        empty=partial(_cpu, machine, [f"sh {empty}"] * len(typed), is_silent=True),
        cat=partial(_cpu, machine, [f"sh {reader}"] * len(typed), **_COMMAND),
    )
    label = f"a delegation's {1 + len(starts)} hooks ({times['delegation']:.0f} ms) / the brief"
    bench.row(label, times["delegation"] / times["brief"], "x CPU", most=1.6)
    label = f"{len(typed)} hooks that only run `cat` ({times['cat']:.0f} ms) / empty"
    bench.row(label, times["cat"] / times["empty"], "x CPU")
    label = f"a command that needs nothing ({times['command']:.0f} ms) / empty"
    bench.row(label, times["command"] / times["empty"], "x CPU", most=2)


def _cpu(machine: Machine, commands: list[str], is_silent: bool = False, **fields: object) -> float:
    """Run the commands all at once, and return their milliseconds of CPU time."""
    stdin = json.dumps({"cwd": str(machine.project), **fields}, separators=(",", ":"))
    env = {"CLAUDE_PROJECT_DIR": str(machine.project), "CLAUDE_PID": "1"}
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    with ThreadPoolExecutor(32) as pool:
        runs = list(pool.map(partial(machine.run, "sh", "-c", stdin=stdin, env=env), commands))
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    assert is_silent == (not any(run.stdout for run in runs)), runs
    return (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) * 1_000
