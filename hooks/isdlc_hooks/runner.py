"""Runs one hook: from a client's input to an event, and from the reply to its output."""

import os
import sys
from importlib import import_module
from typing import Any

from isdlc_cache.clients import events, table
from isdlc_cache.clients.base import Client
from isdlc_cache.clients.events import Event, Reply
from isdlc_cache.context.limits import Limits
from isdlc_cache.errors import IsdlcError
from isdlc_cache.formats import jsonfile
from isdlc_cache.project import hooklog, interpreter, launchers, program
from isdlc_cache.project.paths import RECEIPT
from isdlc_cache.project.root import checkout_of, find_workspace
from isdlc_hooks import batches, notices

# How long a hook waits for the sources. It leaves time to say what went wrong.
_SECONDS = 3.0

# Each event's module, with its `handle(event) -> Reply`. Only the one that is needed is imported.
HOOKS = {
    events.START: "start",
    events.COMMAND: "command",
    events.TURN: "turn",
    events.AGENT_CALL: "agent_call",
    events.AGENT_START: "agent_start",
    events.BEFORE_COMPACTION: "before_compaction",
    events.STOP: "stop",
}


def answer(argv: list[str], began: float) -> str:
    """What to print. A failure is logged, and lets the user's work go on."""
    deadline = began + _SECONDS
    client_name = table.DEFAULT
    if argv[:1] == ["--client"] and len(argv) > 1:
        client_name, argv = argv[1], argv[2:]
    hook = " ".join(argv)
    folder = os.environ.get("CLAUDE_PROJECT_DIR") or "."
    try:
        if hook == "whole":
            return str(import_module("isdlc_hooks.print_cache").text(folder, deadline))
        client = table.find(client_name)
        event = client.parse(hook, _read_input())
        return _answer(client, _placed(event, client)._replace(deadline=deadline)) if event else ""
    except Exception as error:
        hooklog.record(folder, hook, error)
        return ""


def _answer(client: Client, event: Event) -> str:
    def outputs(carriers: list[str]) -> dict[str, str]:
        # With no carriers, the one hook that runs takes everything.
        limits = Limits(client.capacity, len(carriers) if event.carriers else None)
        given = event._replace(carriers=carriers, limits=limits)
        return dict(client.render(given, _reply(given)))

    if event.batch and event.root:
        return batches.share(event, outputs)
    return outputs(list(event.carriers)).get(event.hook, "")


def _reply(event: Event) -> Reply:
    try:
        reply: Reply = import_module(f"isdlc_hooks.{_module_for(event)}").handle(event)
    except Exception as error:
        reply = notices.failure(event, error)
    return reply._replace(notices=[program.in_remedies(line) for line in reply.notices])


def _module_for(event: Event) -> str:
    # A subagent that has compacted needs its brief. The goal is its parent's business.
    is_subagents_start = event.kind == events.START and event.agent_id
    return HOOKS[events.AGENT_START if is_subagents_start else event.kind]


def _placed(event: Event, client: Client) -> Event:
    """Follow the work into a worktree. One made before the install was committed lacks it."""
    opened_in = find_workspace(event.opened_in)
    workspace = checkout_of(opened_in, event.cwd)
    installed = [path for path in (workspace, opened_in) if os.path.isdir(f"{path}/.isdlc")]
    if event.is_user_wide:
        home = os.path.dirname(os.path.expanduser(f"~/{interpreter.USER_RECORD}"))
        root, cli = "", launchers.installed_cli(os.path.join(home, "receipt.json"), user=True)
    else:
        root = installed[0] if installed else ""
        cli = launchers.installed_cli(os.path.join(root or workspace, RECEIPT))
    return event._replace(
        client=client.name, opened_in=opened_in, workspace=workspace, root=root, cli=cli
    )


def _read_input() -> dict[str, Any]:
    data = b"" if sys.stdin.isatty() else sys.stdin.buffer.read()
    fields = jsonfile.parse_line(data)
    if not fields and data.strip() not in (b"", b"{}"):
        raise IsdlcError("the client's input is not a JSON object", remedy="Update the client.")
    return fields
