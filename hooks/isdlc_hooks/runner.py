"""Runs one hook: the client's adapter parses the input, and the event's module makes the reply."""

import os
import sys
from importlib import import_module
from typing import Any

from isdlc_cache.base import hooklog, jsonfile, program
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.text import visible
from isdlc_cache.clients import events, table
from isdlc_cache.clients.events import Event, Reply, Session
from isdlc_hooks.hook import Hook

# How long a hook waits for the sources. It leaves time to say what went wrong.
_SECONDS = 3.0

# A sandboxed command can plant a repository, whose settings would make git run its programs.
_GIT_SETTINGS = {
    "core.fsmonitor": "false",
    "core.hooksPath": os.devnull,
    "protocol.allow": "never",
    "safe.bareRepository": "explicit",
}

# Each module has `handle(hook, event) -> Reply`. Only the one that is needed is imported.
_MODULES = {
    events.Start: "start",
    events.CommandStart: "command",
    events.BeforeRequest: "turn",
    events.AgentCall: "agent",
    events.AgentStart: "agent",
    events.BeforeCompaction: "goal",
    events.Stop: "goal",
}


def answer(argv: list[str], began: float) -> str:
    """Return the hook's output. A failure is logged, and never stops the user's work."""
    client_name = table.DEFAULT
    if argv[:1] == ["--client"] and len(argv) > 1:
        client_name, argv = argv[1], argv[2:]
    name, folder = " ".join(argv), os.environ.get("CLAUDE_PROJECT_DIR") or "."

    def handle(session: Session, event: Event, count: int | None) -> Reply:
        hook = Hook(client, session, count, began + _SECONDS)
        reply: Reply = import_module(f"isdlc_hooks.{_MODULES[type(event)]}").handle(hook, event)
        notices = [visible(program.in_remedies(line)) for line in reply.notices]
        return reply._replace(notices=notices)

    try:
        _distrust_project(folder)
        client = table.find(client_name)
        if name != "whole":
            return client.answer(name, _read_input(), handle)
        # With no argument, the Node launcher prints the whole cache, as iSDLC's own hook does.
        hook = Hook(client, Session("", folder, folder), None, began + _SECONDS)
        startup = import_module("isdlc_cache.context.startup")
        return str(startup.cache_file(hook.catalog())) if hook.root else ""
    except Exception as error:
        hooklog.record(folder, name, error)
        return ""


def _distrust_project(folder: str) -> None:
    """Keep the project from choosing what a hook runs, since hooks run outside the sandbox."""
    roots = {os.path.abspath(folder), os.path.realpath(folder), os.getcwd()}
    roots -= {os.path.expanduser("~")}
    inside = tuple(os.path.normcase(root + os.sep) for root in roots)
    safe = []
    for entry in os.get_exec_path():
        if os.path.isabs(entry) and not os.path.normcase(entry + os.sep).startswith(inside):
            safe.append(entry)
    os.environ["PATH"] = os.pathsep.join(safe) or os.defpath
    # Windows would look for a program in the working folder first.
    os.environ["NODEFAULTCURRENTDIRECTORYINEXEPATH"] = "1"
    settings = [f"'{key}={value}'" for key, value in _GIT_SETTINGS.items()]
    # This is how `git -c` passes its settings on.
    earlier = os.environ.get("GIT_CONFIG_PARAMETERS", "")
    os.environ["GIT_CONFIG_PARAMETERS"] = " ".join([earlier, *settings]).strip()


def _read_input() -> dict[str, Any]:
    """Read the client's JSON object and no further, since the client may leave stdin open."""
    stdin: Any = sys.stdin.buffer
    data = b""
    while not sys.stdin.isatty() and (chunk := stdin.read1(1 << 20)):
        data += chunk
        # An object is whole at the first closing brace with which it parses.
        if chunk.rstrip().endswith(b"}") and (jsonfile.parse_line(data) or data.strip() == b"{}"):
            break
    fields = jsonfile.parse_line(data)
    if not fields and data.strip() not in (b"", b"{}"):
        raise IsdlcError("the client's input is not a JSON object", remedy="Update the client.")
    return fields
