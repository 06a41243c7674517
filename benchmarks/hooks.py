"""One hook at a time on the April corpus, with a goal open and a 200 MB transcript."""

import json
import uuid
from functools import partial

from benchmarks.bench import Bench, medians, timed
from isdlc_cache import launchers

_CALL = {"subagent_type": "software-developer", "prompt": "Go.\nPhase key: 06-implementation"}
_HOOKS = {
    "first part, which checks the sources": ("part 1", {"source": "startup"}),
    "first part on resume": ("part 1", {"source": "resume"}),
    "brief": ("brief", {"tool_input": _CALL}),
    "goal at start": ("session-start", {"source": "startup"}),
    "goal on resume": ("session-start", {"source": "resume"}),
    "goal and guide after compaction": ("session-start", {"source": "compact"}),
    "before compaction": ("pre-compact", {}),
    "stop, reading the transcript": ("stop", {}),
}


def run(bench: Bench) -> None:
    machine = bench.machine("april")
    machine.run(bench.isdlc, "init")
    machine.run(bench.isdlc, "session", "start", "Add an export")
    transcript = machine.home / "transcript.jsonl"
    line = json.dumps({"type": "assistant", "message": {"content": "word " * 200}}) + "\n"
    transcript.write_text(line * (200_000_000 // len(line)))

    def once(name: str, fields: dict[str, object], session: str = "") -> float:
        session = session or str(uuid.uuid4())
        stdin = json.dumps({"session_id": session, "transcript_path": str(transcript), **fields})
        env = {"CLAUDE_PROJECT_DIR": str(machine.project), "CLAUDE_CODE_SESSION_ID": session}
        return timed(machine, "sh", "-c", launchers.hook_command("sh", name), stdin=stdin, **env)

    def later_part() -> float:
        once("part 1", {}, session := str(uuid.uuid4()))
        return once("part 2", {}, session)

    measures = {label: partial(once, *hook) for label, hook in _HOOKS.items()}
    measures["each other part"] = later_part
    times = medians(15, python=partial(timed, machine, bench.python, "-c", ""), **measures)
    assert not (machine.project / ".isdlc/local/hooks.log").exists()
    bench.row("a bare Python start", python := times.pop("python"), "ms")
    for label, took in times.items():
        bench.row(f"{label} ({took / python:.1f} Python starts)", took, "ms", most=100)
