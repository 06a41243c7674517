"""Time added to the first request of Codex, Gemini CLI and Copilot CLI, on the April corpus.

These clients take seconds to load, and that varies by more than a hook takes. So the clock starts
at the first timestamp in the client's own record of the session, which is before any hook.
"""

import json
import os
import re
import shlex
import time
from datetime import datetime
from functools import partial
from unittest import mock

from benchmarks.bench import Bench, medians
from isdlc_cache.base import launchers
from isdlc_cache.diagnose.driver import Request, Turn
from tests.support.machine import Machine, write
from tests.support.other_clients import NAMES, OtherClient

_ROUNDS = 15
_START_EVENTS = {"codex": "SessionStart", "gemini": "BeforeAgent", "copilot": "sessionStart"}
_LABELS = {"cat": "plain `cat`", "ours": "isdlc", "both": "beside Claude's hooks"}
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+Z")
_CONTENT = "<!-- SECTION: ROUNDTABLE_CONTEXT -->"


def run(bench: Bench) -> None:
    for name in NAMES:
        variants = ["bare", "node", "cat", "ours"]
        if name == "copilot":
            variants.append("both")
        measures = {variant: _measure(bench, name, variant) for variant in variants}
        times = medians(_ROUNDS, **measures)
        node = times["node"] - times["bare"]
        bench.row(f"{name}: added by one empty Node hook", node, "ms")
        for variant in variants[2:]:
            added = times[variant] - times["bare"]
            label = f"{name}: {_LABELS[variant]} ({added:.0f} ms) / Node hook"
            # In Copilot CLI an empty hook adds so little that even `cat` would miss the target.
            has_target = variant == "ours" and name != "copilot"
            bench.row(label, added / node, "x", most=2 if has_target else None)


def _measure(bench: Bench, name: str, variant: str) -> partial[float]:
    machine = bench.machine("april")
    machine.git("init")
    client = OtherClient(machine, name)
    also = ["--client", "claude"] if variant == "both" else []
    machine.run(bench.isdlc, "init", "--client", name, *also)
    if variant == "bare":
        _set_start_hook(machine, client, "")
    elif variant == "node":
        empty = write(machine.home / "empty.js", "")
        _set_start_hook(machine, client, shlex.join(["node", str(empty)]))
    elif variant == "cat":
        hook = ["--client", name, _START_EVENTS[name]]
        answer = machine.run("sh", launchers.SCRIPTS["sh"], *hook, stdin="{}").stdout
        ready = write(machine.home / "answer.json", answer)
        _set_start_hook(machine, client, shlex.join(["cat", str(ready)]))
    return partial(_first_request, machine, client, has_content=variant in _LABELS)


def _set_start_hook(machine: Machine, client: OtherClient, command: str) -> None:
    """Leave the project with this hook, or with none."""
    path, event = machine.project / client.hook_file, _START_EVENTS[client.name]
    settings = json.loads(path.read_text())
    entry = settings["hooks"][event][0]
    handler = entry["hooks"][0] if "hooks" in entry else entry
    handler["bash" if "bash" in handler else "command"] = command
    write(path, settings | {"hooks": {event: [entry]} if command else {}})


def _first_request(machine: Machine, client: OtherClient, *, has_content: bool) -> float:
    # The fake API server runs in another process.
    arrival = machine.home / "arrival"

    def respond(request: Request) -> Turn:
        write(arrival, str(time.time()))
        return Turn("ok")

    with mock.patch.dict(os.environ, machine.env, clear=True):
        [request] = client.run("hi", respond)
    assert (_CONTENT in request.text) == has_content
    records = (machine.home / f".{client.name}").glob("[st]*/**/*.jsonl")
    record = max(records, key=os.path.getmtime)
    began = datetime.fromisoformat(min(_TIMESTAMP.findall(record.read_text())))
    return (float(arrival.read_text()) - began.timestamp()) * 1_000
