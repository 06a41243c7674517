"""Delivers the instruction files that a client would lose, at a start and after a tool.

Claude Code and Gemini CLI get generated files, which each start renews. Codex gets the text from
hooks, and so does Copilot CLI once a compaction has dropped it.
"""

import functools
import os
import re
from collections.abc import Sequence

from isdlc_cache.base import files, paths, signing
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.clients.events import Reply, Touch
from isdlc_cache.context import generated, instruction_files, markers
from isdlc_cache.context.door import Door
from isdlc_cache.context.instruction_files import folder_of
from isdlc_cache.context.markers import escape_markers
from isdlc_hooks.hook import Hook, joined

_UPDATE = (
    "isdlc: Codex would now lose instructions in a subfolder, so it gets them all at the start."
    " Run `isdlc update` to have each come with its folder."
)

# The folder that each file is about, by the file's path.
Folders = dict[str, str]


def at_start(hook: Hook, already_sent: str) -> Reply:
    """Renew the generated files, and return the instructions that cannot wait for a tool."""
    client = hook.client.name
    if client == "copilot" or (hook.session.agent_id and client != "codex"):
        return Reply()
    work = functools.partial(_start, hook, already_sent)
    return hook.attempt("instruction files", "context", lambda: hook.in_time(work))


def after_tool(hook: Hook, reply: Reply, event: Touch, max_bytes: int) -> Reply:
    """Add to the reply the files of each folder that the tool has gone into."""
    lost = {path: folder_of(path) for path in event.dropped} or _lost(hook)
    with hook.conversation.locked():
        return _send(hook, lost, _around(hook, lost, event.paths), reply, max_bytes)


def _start(hook: Hook, already_sent: str) -> Reply:
    lost, notices = _lost(hook), []
    due = _around(hook, lost, [hook.session.cwd])
    if lost != due and not _has_tool_hook(hook):
        due, notices = lost, [_UPDATE]
    return _send(hook, lost, due, Reply(status=already_sent, notices=notices))._replace(status="")


def _lost(hook: Hook) -> Folders:
    """Renew the generated files, and return the files whose text a hook has to send."""
    root, client = hook.workspace, hook.client.name
    started_in = os.path.relpath(os.path.realpath(hook.session.cwd), root).replace(os.sep, "/")
    # No stamp shows that some folder has a new file, so their list is part of the key.
    key = [root, started_in, instruction_files.nested(root)]
    memo = signing.Memo(signing.local_path(hook.layout, f"lost-{client}"), hook.root, key=key)
    if (stored := memo.load()) is not None:
        return dict(stored)
    # This imports every client, which a start with nothing new does without.
    from isdlc_cache.sources.lost_instructions import Losses, installed_clients

    losses, lost = Losses(root), []
    losses.sources.watch(os.path.join(hook.root, paths.RECEIPT))
    if client == "codex":
        lost = losses.of(client, "" if started_in == "." else started_in)
    else:
        wanted = losses.remedies(installed_clients(hook.root))
        # Gemini CLI has looked for its root file before any hook runs.
        if (
            client == "gemini"
            and "GEMINI.md" in wanted
            and not generated.is_ours(root, "GEMINI.md")
        ):
            lost = [file for file in losses.of(client) if not file.folder]
        for path in wanted:
            losses.sources.watch(path)
        generated.sync(root, wanted)
    folders = {file.path: file.folder for file in lost}
    watched = losses.sources.watched.items()
    memo.save(folders, {os.path.join(root, path): stamp for path, stamp in watched})
    return folders


def _around(hook: Hook, lost: Folders, places: Sequence[str]) -> Folders:
    """Pick the files of the folders that have one of these places in them."""
    due = {}
    for path, folder in lost.items():
        if any(files.is_inside(one, os.path.join(hook.workspace, folder)) for one in places):
            due[path] = folder
    return due


def _has_tool_hook(hook: Hook) -> bool:
    path = os.path.join(hook.root, ".codex/hooks.json")
    return os.path.isfile(path) and b"--client codex PostToolUse" in files.read_bytes(path)


def _send(hook: Hook, lost: Folders, due: Folders, reply: Reply, max_bytes: int = 0) -> Reply:
    """Read each file that is due, and add to the reply those that the conversation lacks."""
    if not due and hook.client.name != "codex":
        return reply
    # A resumed, forked or new conversation may have inherited some.
    record = hook.conversation.already_sent() or []
    known = "\n\n".join([*hook.session.history(), *record, reply.context])
    identifiers, door = markers.identifiers([known]), Door(hook.workspace)
    for path, folder in due.items():
        try:
            text = escape_markers(door.read(path).strip("\n"))
        except IsdlcError:
            # It has gone, or is refused and so named in `isdlc context`.
            continue
        earlier, heading = identifiers.get(_name(path), []), instruction_files.heading(path, folder)
        part = markers.tag(_name(path), f"{escape_markers(heading)}\n\n{text}", earlier)
        # A file that the root file imports may have come as required reading.
        if part and (earlier or folder or text not in known):
            record.append(part.partition("\n")[0])
            if not joined(reply, Reply([part])).fits(max_bytes):
                part = f"{record[-1]} Read {escape_markers(path)} again: it is too long to send."
            reply = joined(reply, Reply([part]))
    hook.conversation.record(record)
    lines = set()
    for path in lost.keys() - due.keys():
        if _name(path) not in identifiers:
            # No quoting or escaping in a tool call changes the plain words of a path.
            lines.add(" ".join(re.findall("[A-Za-z0-9]+", lost[path])) + "\n")
    hook.conversation.save_pending("".join(lines).encode())
    return reply


def _name(path: str) -> str:
    return f"instructions {markers.checksum(path)}"
