"""Time added to the first request of Codex, Gemini CLI and Copilot CLI, on the April corpus.

These clients take seconds to load, and that varies by more than a hook takes. So the clock starts
at the first timestamp in the client's own record of the session, which is before any hook.
"""

import os
import re
import shlex
import time
from datetime import datetime
from functools import partial
from unittest import mock

from benchmarks.bench import Bench, medians
from isdlc_cache.clients.shared.rig import Request, Turn
from tests.support.machine import Machine, write
from tests.support.other_clients import NAMES, OtherClient

_ROUNDS = 15
_START_EVENTS = {"codex": "SessionStart", "gemini": "BeforeAgent", "copilot": "sessionStart"}
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+Z")
_CONTENT = "<!-- SECTION: ROUNDTABLE_CONTEXT -->"


def run(bench: Bench) -> None:
    for name in NAMES:
        variants = ["bare", "node", "ours", *(["both"] if name == "copilot" else [])]
        times = medians(_ROUNDS, **{variant: _measure(bench, name, variant) for variant in variants})
        added = {variant: took - times["bare"] for variant, took in times.items()}
        bench.row(f"{name}: added by one empty Node hook", added["node"], "ms")
        label = f"{name}: isdlc ({added['ours']:.0f} ms) / that hook"
        bench.row(label, added["ours"] / added["node"], "x", most=2)
        if "both" in added:
            label = f"{name}: with Claude Code's hooks too ({added['both']:.0f} ms) / that hook"
            bench.row(label, added["both"] / added["node"], "x")


def _measure(bench: Bench, name: str, variant: str) -> partial[float]:
    machine = bench.machine("april")
    machine.git("init")
    client = OtherClient(machine, name)
    also = ["--client", "claude"] if variant == "both" else []
    machine.run(bench.isdlc, "init", "--client", name, *also)
    hooks = {}
    if variant == "node":
        empty = shlex.quote(str(write(machine.home / "empty.js", "")))
        handler = {"type": "command", "command": f"node {empty}"}
        hooks[_START_EVENTS[name]] = [{"hooks": [handler]} if client.hooks.is_grouped else handler]
    is_ours = variant in ("ours", "both")
    if not is_ours:
        write(machine.project / client.hooks.path, {**client.hooks.header, "hooks": hooks})
    return partial(_first_request, machine, client, is_ours)


def _first_request(machine: Machine, client: OtherClient, is_ours: bool) -> float:
    # The stand-in runs in another process.
    arrival = machine.home / "arrival"

    def respond(request: Request) -> Turn:
        write(arrival, str(time.time()))
        return Turn("ok")

    with mock.patch.dict(os.environ, machine.env, clear=True):
        [request] = client.run("hi", respond)
    assert (_CONTENT in request.text) == is_ours
    records = (machine.home / f".{client.name}").glob("[st]*/**/*.jsonl")
    record = max(records, key=os.path.getmtime)
    began = datetime.fromisoformat(min(_TIMESTAMP.findall(record.read_text())))
    return (float(arrival.read_text()) - began.timestamp()) * 1_000
