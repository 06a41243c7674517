"""Delivers the instruction files that a client would lose, at a start and after a tool.

Each conversation has a folder in `.isdlc/local/touched/`, with a mark for each text that it was
sent, and `pending`, the list by which `shortcut-codex.sh` decides whether to start Python.
"""

import contextlib
import os
import re
import threading
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from isdlc_cache.base import files, hooklog, signing
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.paths import local_dir
from isdlc_cache.clients.events import Reply, Touch
from isdlc_cache.context import conversations, generated
from isdlc_cache.context.door import Door
from isdlc_cache.context.markers import escape_markers
from isdlc_cache.context.source_files import digest
from isdlc_cache.sources.lost_instructions import Losses, heading, installed_clients
from isdlc_hooks import notices
from isdlc_hooks.hook import Hook

_KEPT_SECONDS = 7 * 24 * 3600
_STALE = "isdlc: instruction files may be missing or out of date"
_UPDATE = (
    "isdlc: Codex would now lose instructions in a subfolder, so it gets them all at the start."
    " Run `isdlc update` to have each come with its folder."
)

# The folder that a file is about, and the file's path.
Place = tuple[str, str]


def at_start(hook: Hook, reply: Reply) -> Reply:
    """Renew the generated files, and add to the reply what cannot wait for a tool."""
    if hook.session.agent_id and hook.client.name != "codex":
        return reply
    results: list[Reply] = []

    def work() -> None:
        try:
            results.append(_start(hook, reply))
        except Exception as error:
            hooklog.record(hook.opened_in, hook.name, error)
            results.append(_with_notice(reply, f"{_STALE}: {notices.cause_of(error)}"))

    # In a thread, so that a slow search of a huge checkout does not cost the rest of the reply.
    worker = threading.Thread(target=work, daemon=True)
    worker.start()
    worker.join(max(0.3, hook.deadline - time.monotonic()))
    if results:
        return results[0]
    return _with_notice(reply, f"{_STALE}: finding them took too long. Run `isdlc update`.")


def after_tool(hook: Hook, reply: Reply, event: Touch, max_bytes: int) -> Reply:
    """Add to the reply the files of each folder that the tool has gone into."""
    places = [(os.path.dirname(path), path) for path in event.dropped] or _waiting(hook)
    touched = set()
    for path in event.paths:
        real = Path(os.path.realpath(path))
        touched.update([real, *real.parents])
    due = [(folder, path) for folder, path in places if Path(hook.workspace, folder) in touched]
    reply = _send(hook, due, reply, max_bytes)
    # Without the list, Python starts for each tool call, and nothing is lost.
    with contextlib.suppress(OSError, IsdlcError):
        _note_pending(hook, places)
    return reply


def _start(hook: Hook, reply: Reply) -> Reply:
    # From here the transcript says what the conversation still has.
    if os.path.isdir(_marks(hook)):
        conversations.discard(_made_marks(hook))
    if hook.client.name == "codex":
        return _start_codex(hook, reply)
    return reply if hook.client.name == "copilot" else _generate(hook, reply)


def _with_notice(reply: Reply, notice: str) -> Reply:
    return reply._replace(notices=[*reply.notices, notice])


def _generate(hook: Hook, reply: Reply) -> Reply:
    root = hook.workspace
    losses = Losses(root)
    wanted = losses.remedies(installed_clients(hook.root))
    is_new = "GEMINI.md" in wanted and not generated.is_ours(root, "GEMINI.md")
    generated.sync(root, wanted)
    if hook.client.name != "gemini" or not is_new:
        return reply
    # Gemini CLI has looked for its root file before any hook runs.
    places = [(file.folder, file.path) for file in losses.of("gemini") if not file.folder]
    return _send(hook, places, reply)


def _start_codex(hook: Hook, reply: Reply) -> Reply:
    """Send what is lost in the folders from the root down to the one that it started in."""
    started_in = Path(os.path.relpath(os.path.realpath(hook.session.cwd), hook.workspace))
    lost = Losses(hook.workspace).of("codex", "/".join(started_in.parts))
    due, waiting = [], []
    for file in lost:
        if started_in.is_relative_to(file.folder):
            due.append((file.folder, file.path))
        else:
            waiting.append((file.folder, file.path))
    if _has_tool_hook(hook):
        with contextlib.suppress(OSError, IsdlcError):
            _forget_old_conversations(hook)
            signing.save(f"{_made_marks(hook)}/waiting", waiting, inside=hook.opened_in)
            _note_pending(hook, waiting)
    elif waiting:
        due += waiting
        reply = _with_notice(reply, _UPDATE)
    return _send(hook, due, reply)


def _has_tool_hook(hook: Hook) -> bool:
    path = Path(hook.root, ".codex/hooks.json")
    return path.is_file() and b"--client codex PostToolUse" in files.read_bytes(path)


def _waiting(hook: Hook) -> list[Place]:
    """List the files that the conversation's start left for later."""
    stored = signing.load(os.path.join(_marks(hook), "waiting"))
    if stored is None:
        return [(file.folder, file.path) for file in Losses(hook.workspace).of(hook.client.name)]
    return [(folder, path) for folder, path in stored]


def _send(hook: Hook, places: Sequence[Place], reply: Reply, max_bytes: int = 0) -> Reply:
    """Read each file now, and add to the reply those that the conversation does not have."""
    if not places:
        return reply
    door = Door(hook.workspace)
    # A resumed, forked or new conversation may have inherited some.
    known = "\n\n".join([*hook.session.history(), reply.context])
    parts = list(reply.parts)
    for folder, path in places:
        try:
            text = escape_markers(door.read(path).strip("\n"))
        except IsdlcError:
            # It has gone, or is refused and so named in `isdlc context`.
            continue
        opening, version = f"[isdlc instructions {digest(folder + path)[:8]}, id ", digest(text)[:8]
        _, was_sent, rest = known.rpartition(opening)
        # A file that the root file imports may have come as required reading.
        has_it = rest.startswith(version) if was_sent else not folder and text in known
        _claim(hook, digest(folder))
        if not _claim(hook, digest(opening + version)) or has_it:
            continue
        name = f"{opening}{version}]" + (" This replaces its earlier text." if was_sent else "")
        part = f"{name} {escape_markers(heading(path, folder))}\n\n{text}"
        if not reply._replace(parts=[*parts, part]).fits(max_bytes):
            part = f"{name} Read {escape_markers(path)} again: it is too long to be sent here."
        parts.append(part)
    return reply._replace(parts=parts)


def _claim(hook: Hook, mark: str) -> bool:
    """Return True only to the first hook that asks, even if several tools run at once."""
    try:
        Path(_made_marks(hook), mark).touch(exist_ok=False)
    except (OSError, IsdlcError) as error:
        return not isinstance(error, FileExistsError)
    return True


def _note_pending(hook: Hook, places: Iterable[Place]) -> None:
    """List the plain words of each folder's path, which no quoting or escaping changes."""
    marks = _made_marks(hook)
    lines = set()
    for folder, _ in places:
        if not os.path.exists(os.path.join(marks, digest(folder))):
            lines.add(" ".join(re.findall("[A-Za-z0-9]+", folder)) + "\n")
    data = "".join(sorted(lines)).encode()
    path = os.path.join(marks, "pending")
    files.write_atomic(path, data, inside=hook.opened_in, durable=False, follow_link=False)


def _marks(hook: Hook) -> str:
    name = conversations.safe_name(hook.session.id, hook.session.agent_id, "marks")
    return os.path.join(hook.opened_in, ".isdlc", "local", "touched", name)


def _made_marks(hook: Hook) -> str:
    return local_dir(hook.opened_in, "touched", os.path.basename(_marks(hook)))


def _forget_old_conversations(hook: Hook) -> None:
    for entry in list(os.scandir(local_dir(hook.opened_in, "touched"))):
        with contextlib.suppress(OSError):
            if entry.stat(follow_symlinks=False).st_mtime < time.time() - _KEPT_SECONDS:
                conversations.discard(entry.path)
