"""Runs the user's own client against a stand-in, and returns what its requests hold.

The project's real settings could send the client elsewhere, or start other tools. So it runs in an
empty folder that has only our registered hooks, which do their work in the real project.
"""

import re
import shlex
import tempfile
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from isdlc_cache.clients.base import Client, Finding, Setup
from isdlc_cache.clients.shared.hookfile import HookFile
from isdlc_cache.errors import IsdlcError
from isdlc_cache.formats.text import one_line
from isdlc_cache.livecheck import claude, driver
from isdlc_cache.livecheck.driver import Received, Trial
from isdlc_cache.project import conversations
from isdlc_cache.system import isolation

_SESSION = re.compile(r'"session(?:_id|Id)":\s*"([^"]+)"')
_NOT_CUT_OFF = (
    "This system gave no network namespace, so the client was kept on this machine by its own"
    " offline settings and by proxy variables."
)


def has_driver(client: Client) -> bool:
    return find_spec(f"isdlc_cache.livecheck.{client.name}") is not None


def run(client: Client, setup: Setup, trial: Trial) -> Received:
    module: Any = import_module(f"isdlc_cache.livecheck.{client.name}")
    if client.name == "claude":
        return claude.probe(setup, trial)
    if trial.command:
        trial = trial._replace(command=client.command_sign + trial.command)
    hooks = import_module(f"isdlc_cache.clients.{client.name}.install").HOOKS
    return probe(module, hooks, setup, trial)


def probe(client: driver.Rig, file: HookFile, setup: Setup, trial: Trial) -> Received:
    """Here `trial.command` is as the user types it."""
    isolation.find_program(client.PROGRAM)
    with tempfile.TemporaryDirectory(prefix="isdlc-", ignore_cleanup_errors=True) as folder:
        scratch = Path(folder).resolve()
        home, project, inputs = scratch / "home", scratch / "project", scratch / "inputs"
        home.mkdir()
        inputs.touch()
        relay = partial(_relay, scratch, inputs, setup, trial)
        driver.write(project / file.path, file.copy_of_ours(setup, relay))
        if trial.agent:
            client.define_agent(project, trial.agent)
        try:
            return isolation.run(partial(_converse, client, home, project, trial))
        finally:
            for session in set(_SESSION.findall(inputs.read_text("utf-8", "replace"))):
                conversations.forget(setup.root, session)


def _converse(client: driver.Rig, home: Path, project: Path, trial: Trial) -> Received:
    def ask(prompt: str, calls: list[driver.Turn]) -> list[driver.Request]:
        respond = driver.scripted(client, calls, trial.task)
        run = driver.converse(client, home, project, client.arguments(prompt), respond)
        if not run.requests:
            cause = f"`{client.PROGRAM}` sent no request: {one_line(run.said)[-300:]}"
            raise IsdlcError(cause, remedy="Check that it starts.")
        return run.requests

    calls = client.delegation(trial.agent, trial.task) if trial.agent else []
    requests = ask("Delivery check.", calls)
    briefed = (request.text for request in requests if client.is_subagents(request, trial.task))
    received = Received(requests[0].text, next(briefed, ""))
    if trial.command:
        received = received._replace(command=ask(trial.command, [])[0].text)
    if not isolation.is_cut_off():
        received = received._replace(findings=[Finding("ok", "live", _NOT_CUT_OFF)])
    return received


def _relay(
    scratch: Path, inputs: Path, setup: Setup, trial: Trial, event: str, command: str
) -> str:
    """A command that runs ours in the real project, with the user's own home."""
    lines = [f"cd {shlex.quote(setup.root)} || exit 0"]
    for name, value in trial.hook_environment.items():
        lines.append(f"export {name}={shlex.quote(value)}")
    lines.append(f"tee -a {shlex.quote(inputs.as_posix())} | {command}\n")
    script = scratch / f"{event}.sh"
    driver.write(script, "\n".join(lines))
    return f"sh {shlex.quote(script.as_posix())}"
