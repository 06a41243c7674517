"""Delivers the instruction files that a client would lose, at a start and after a tool.

Claude Code and Gemini CLI get generated files, which each start renews. Codex gets the text from
hooks, and so does Copilot CLI once a compaction has dropped it.
"""

import functools
import os
from collections.abc import Sequence

from isdlc_cache.base import files, paths, signing
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.clients import table
from isdlc_cache.clients.events import Reply, Touch
from isdlc_cache.context import markers
from isdlc_cache.context.ignored_files import nested_markdown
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
    if hook.client.name == "copilot":
        hook.conversation.keep_waiting(None)
        return Reply()
    if hook.session.agent_id and hook.client.name != "codex":
        return Reply()
    work = functools.partial(_start, hook, already_sent)
    return hook.attempt("instruction files", "context", lambda: hook.in_time(work))


def after_tool(hook: Hook, reply: Reply, event: Touch, max_bytes: int) -> Reply:
    """Add to the reply the files of each folder that the tool has gone into."""
    with hook.conversation.locked():
        waiting = hook.conversation.waiting()
        if waiting is None:
            waiting = {path: os.path.dirname(path) for path in event.dropped} or _lost(hook, ".")
        due = _take(hook, waiting, event.paths)
        hook.conversation.keep_waiting(waiting)
    return _send(hook, due, reply, reply.context, max_bytes)


def _start(hook: Hook, already_sent: str) -> Reply:
    started_in = os.path.relpath(os.path.realpath(hook.session.cwd), hook.workspace)
    waiting, reply = _lost(hook, started_in.replace(os.sep, "/")), Reply()
    due = _take(hook, waiting, [hook.session.cwd])
    if waiting and not _has_tool_hook(hook):
        due, reply = due | waiting, Reply(notices=[_UPDATE])
    elif hook.client.name == "codex":
        hook.conversation.keep_waiting(waiting)
    return _send(hook, due, reply, already_sent)


def _lost(hook: Hook, started_in: str) -> Folders:
    """Renew the generated files, and return the files whose text a hook has to send."""
    root, client = hook.workspace, hook.client.name
    # No stamp shows that some folder has a new file, so a list of files is part of the key.
    key = [root, started_in, nested_markdown(root)]
    memo = signing.Memo(signing.local_path(hook.layout, f"lost-{client}"), hook.root, key=key)
    if (stored := memo.load()) is not None:
        return dict(stored)
    # A start with nothing new does without the imports of this function and of `_send`.
    from isdlc_cache.context import generated
    from isdlc_cache.sources.lost_instructions import Losses

    losses, lost = Losses(root), []
    losses.sources.watch(os.path.join(hook.root, paths.RECEIPT))
    if client == "codex":
        lost = losses.of(client, "" if started_in == "." else started_in)
    else:
        wanted = losses.remedies(table.installed_names(hook.root, if_damaged=[client]))
        # Gemini CLI has looked for its root file before any hook runs.
        is_new = "GEMINI.md" in wanted and not generated.is_ours(root, "GEMINI.md")
        if client == "gemini" and is_new:
            lost = [file for file in losses.of(client) if not file.folder]
        for path in wanted:
            losses.sources.watch(path)
        generated.sync(root, wanted)
    folders = {file.path: file.folder for file in lost}
    watched = losses.sources.watched.items()
    memo.save(folders, {os.path.join(root, path): stamp for path, stamp in watched})
    return folders


def _take(hook: Hook, waiting: Folders, places: Sequence[str]) -> Folders:
    """Take out the files of the folders that have one of these places in them."""
    due = {}
    for path, folder in list(waiting.items()):
        if any(files.is_inside(one, os.path.join(hook.workspace, folder)) for one in places):
            due[path] = waiting.pop(path)
    return due


def _has_tool_hook(hook: Hook) -> bool:
    path = os.path.join(hook.root, ".codex/hooks.json")
    return os.path.isfile(path) and b"--client codex PostToolUse" in files.read_bytes(path)


def _send(hook: Hook, due: Folders, reply: Reply, already_sent: str, max_bytes: int = 0) -> Reply:
    """Read each file now, and add to the reply those that the conversation does not have."""
    if not due:
        return reply
    from isdlc_cache.context import instruction_files
    from isdlc_cache.context.door import Door

    # A resumed, forked or new conversation may have inherited some.
    known = "\n\n".join([*hook.session.history(), already_sent])
    identifiers, door = markers.identifiers([known]), Door(hook.workspace)
    for path, folder in due.items():
        try:
            text = escape_markers(door.read(path).strip("\n"))
        except IsdlcError:
            # It has gone, or is refused and so named in `isdlc context`.
            continue
        name = f"instructions {markers.checksum(path)}"
        earlier, heading = identifiers.get(name, []), instruction_files.heading(path, folder)
        part = markers.tag(name, f"{escape_markers(heading)}\n\n{text}", earlier)
        # A file that the root file imports may have come as required reading.
        if part and (earlier or folder or text not in known):
            if not joined(reply, Reply([part])).fits(max_bytes):
                tag = part.partition("\n")[0]
                part = f"{tag} Read {escape_markers(path)} again: it is too long to be sent here."
            reply = joined(reply, Reply([part]))
    return reply
