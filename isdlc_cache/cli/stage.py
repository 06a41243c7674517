"""`isdlc stage`."""

import argparse
import contextlib
import os
import sys
import time

from isdlc_cache import config
from isdlc_cache.cli import output, parsing
from isdlc_cache.errors import IsdlcError
from isdlc_cache.project import find_workspace
from isdlc_cache.stages import commands, counters
from isdlc_cache.stages.caching import Call, Result
from isdlc_cache.stages.keys import Stage
from isdlc_cache.stages.store import Damaged, Store, is_expired

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_EXAMPLE = "isdlc stage run count --dep 'src/**' -- wc -l README.md"


def register(parser: argparse.ArgumentParser) -> None:
    subcommands = parsing.subcommands(parser, _EXAMPLE)
    command = parsing.add_command(subcommands, "run", "Run a command, or replay its output")
    command.add_argument("id", metavar="ID", help="a name for the stage")
    text = "files that the result depends on; repeatable"
    command.add_argument("--dep", action="append", default=[], metavar="GLOB", help=text)
    parsing.add_pairs(command, "--input", "another value that it depends on; repeatable")
    text = "default: stages.ttl_ms, one hour"
    command.add_argument("--ttl-ms", type=parsing.at_least(0), metavar="N", help=text)
    command.add_argument("--force", action="store_true", help="run it and replace the entry")
    text = "pass stdin on and put it in the key; otherwise the command gets none"
    command.add_argument("--stdin", action="store_true", help=text)
    command.usage = "%(prog)s ID [OPTION]… -- COMMAND…"
    command.set_defaults(refuse=command.error)
    parsing.handle(command, _run, _EXAMPLE, json=False)
    command = parsing.add_command(subcommands, "list", "List the entries, last used first")
    parsing.handle(command, _list, "isdlc stage list")
    command = parsing.add_command(subcommands, "stats", "Show hits, misses and savings")
    parsing.handle(command, _stats, "isdlc stage stats")
    command = parsing.add_command(subcommands, "clear", "Delete the entries")
    command.add_argument("id", nargs="?", metavar="ID", help="only this stage's")
    parsing.handle(command, _clear, "isdlc stage clear")


def _run(arguments: argparse.Namespace) -> int:
    command, folder = arguments.command, os.path.realpath(arguments.folder)
    if not command:
        arguments.refuse("give the command after --")
    if any(word.startswith("/dev/fd/") for word in command):
        remedy = "Pipe it in with --stdin, or save it to a file."
        raise IsdlcError("`<(…)` can be read only once, so it cannot be in the key", remedy=remedy)
    store, inputs = _store(arguments), dict(arguments.input)
    stdin = sys.stdin.buffer.read() if arguments.stdin else b""
    if not arguments.stdin and _is_input_waiting():
        output.warn("the command gets no stdin. Add --stdin to pass it on.")
    words = [*commands.file_words(command, folder, os.environ), *inputs.values()]
    definition = {**commands.definition(command, folder), "standard input": stdin}
    stage = Stage(arguments.id, folder, definition, inputs, arguments.dep, words)

    def report(message: str) -> None:
        print(f"isdlc: {stage.id}: {message}", file=sys.stderr)

    def execute() -> Result:
        return commands.stream(command, folder, stdin, _emit, store.max_bytes)

    options = {"ttl_ms": arguments.ttl_ms, "force": arguments.force}
    try:
        result, lookup = Call(store, stage, commands.OUTPUTS, report, **options).run(execute)
    except commands.Failed as failure:
        return failure.status
    if lookup.entry:
        _emit(commands.stdout_of(result.outputs))
    return 0


def _list(arguments: argparse.Namespace) -> None:
    store = _store(arguments)
    entries: list[dict[str, Any]] = []
    for path, status in store.listing():
        with contextlib.suppress(Damaged):
            if entry := store.read(path):
                about = {k: v for k, v in entry.items() if k not in ("parts", "outputs")}
                about |= {"bytes": status.st_size, "expired": is_expired(entry, store.ttl_ms)}
                entries.append({**about, "files": list(entry["parts"]["files"])})
    if arguments.json:
        output.print_json({"entries": entries})
    elif entries:
        rows = [
            [
                listed["stage"],
                listed["key"][:8],
                output.duration(time.time() * 1_000 - listed["created_ms"]),
                output.duration(listed["duration_ms"]),
                listed["tokens"],
                listed["bytes"],
                "past stages.ttl_ms" if listed["expired"] else "",
            ]
            for listed in entries
        ]
        output.print_table(["Stage", "Key", "Age", "Took", "Tokens", "Bytes", ""], rows)
    else:
        print("No entries.")


def _stats(arguments: argparse.Namespace) -> None:
    store = _store(arguments)
    totals, sizes = counters.read(store), [status.st_size for _, status in store.listing()]
    lines = (
        f"Hits: {totals['hits']:,}",
        f"Misses: {totals['misses']:,}",
        f"Saved: {output.duration(totals['saved_ms'])} and {totals['saved_tokens']:,} tokens",
        f"Entries: {len(sizes):,} of {store.max_entries:,}",
        f"Bytes: {sum(sizes):,} of {store.max_bytes:,}",
    )
    fields = {**totals, "entries": len(sizes), "bytes": sum(sizes)}
    output.report(arguments.json, fields, "\n".join(lines))


def _clear(arguments: argparse.Namespace) -> None:
    removed = _store(arguments).clear(arguments.id)
    output.report(arguments.json, {"removed": removed}, f"Entries removed: {removed:,}")


def _store(arguments: argparse.Namespace) -> Store:
    root = find_workspace(arguments.folder)
    return Store(root, config.load(root, output.warn))


def _emit(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def _is_input_waiting() -> bool:
    if sys.platform == "win32" or os.isatty(0):
        return False
    import fcntl
    import termios

    try:
        return any(fcntl.ioctl(0, termios.FIONREAD, bytes(4)))
    except OSError:
        return False
