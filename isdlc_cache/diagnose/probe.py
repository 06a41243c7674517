"""Runs the user's own client against the fake API server, and returns the requests it sent.

The project's real settings could send the client elsewhere or start other tools, so the client
never loads them. It gets a copy of our registered hooks, which do their work in the real project.
"""

import hashlib
import os
import re
import shlex
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from isdlc_cache.base import isolation
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.text import one_line
from isdlc_cache.clients.base import Finding, Setup
from isdlc_cache.context import conversations
from isdlc_cache.diagnose.driver import PROMPT, Driver, Sandbox, Trial, Turn, write
from isdlc_cache.diagnose.server import Request

_TASK = "Delivery check for a subagent."
# The client has a temporary home, but our hooks must see the user's own settings.
_HOME_VARIABLES = ("HOME", "USERPROFILE", "XDG_CONFIG_HOME")
_SESSION = re.compile(r'"session(?:_id|Id)":\s*"([^"]+)"')
_NOT_CUT_OFF = (
    "This system gave no network namespace, so the client was kept on this machine by its own"
    " offline settings and by proxy variables."
)


class Received(NamedTuple):
    """Each recipient's whole requests, in order. One that was not tried has none."""

    main: list[Request]
    subagent: list[Request]
    # The command is typed in a conversation of its own.
    command: list[Request]
    findings: list[Finding]


def run(driver: Driver, setup: Setup, member: str, trial: Trial) -> Received:
    """Try the client on a project. `member` names the project in a monorepo."""
    isolation.find_program(driver.program)
    with tempfile.TemporaryDirectory(prefix="isdlc-", ignore_cleanup_errors=True) as name:
        folder = Path(name).resolve()
        hook_inputs = folder / "inputs"
        hook_inputs.touch()
        relay = partial(_relay, hook_inputs, setup.root, member)
        sandbox = Sandbox(folder / "home", folder / "project", relay)
        sandbox.home.mkdir()
        sandbox.project.mkdir()
        try:
            return isolation.run(partial(_converse, driver, sandbox, setup, trial))
        finally:
            for session in set(_SESSION.findall(hook_inputs.read_text("utf-8", "replace"))):
                conversations.forget(setup.root, session)


def _converse(driver: Driver, sandbox: Sandbox, setup: Setup, trial: Trial) -> Received:
    launch = driver.install(sandbox, setup, trial)

    def ask(prompt: str, turns: Sequence[Turn] = ()) -> list[Request]:
        arguments = driver.arguments(prompt, launch.options)
        result = driver.run(sandbox.home, launch.folder, arguments, driver.script(turns, _TASK))
        requests = [request for request in result.requests if not driver.is_side_request(request)]
        if not requests:
            cause = f"`{driver.program}` sent no request: {one_line(result.said)[-300:]}"
            raise IsdlcError(cause, remedy="Check that it starts.")
        return requests

    received = Received([], [], [], list(launch.findings))
    turns = list(map(driver.read, trial.reads))
    if trial.agent:
        turns += driver.delegation(trial.agent, _TASK)
    for request in ask(PROMPT, turns):
        if driver.is_from_subagent(request, _TASK):
            received.subagent.append(request)
        else:
            received.main.append(request)
    if trial.command:
        received.command.extend(ask(trial.command))
    if not isolation.is_cut_off():
        received.findings.append(Finding("ok", "live", _NOT_CUT_OFF))
    return received


def _relay(hook_inputs: Path, root: str, member: str, command: str) -> str:
    """Return a command that runs one of our hooks in the real project, with the user's home.

    It also logs the hook's input, so that we can delete the conversation's record afterwards.
    """
    variables = {name: os.environ[name] for name in _HOME_VARIABLES if name in os.environ}
    variables["ISDLC_PROJECT"] = member
    lines = [f"cd {shlex.quote(root)} || exit 0"]
    for name, value in variables.items():
        lines.append(f"export {name}={shlex.quote(value)}")
    lines += [
        "input=$(cat)",
        f"printf '%s\\n' \"$input\" >>{shlex.quote(hook_inputs.as_posix())}",
        f"printf '%s\\n' \"$input\" | sh -c {shlex.quote(command)}\n",
    ]
    # Equal commands stay equal, because a client may run those only once.
    script = hook_inputs.with_name(f"{hashlib.sha256(command.encode()).hexdigest()[:16]}.sh")
    write(script, "\n".join(lines))
    return f"sh {shlex.quote(script.as_posix())}"
