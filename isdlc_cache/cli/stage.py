"""`isdlc stage`: cache a command's output, and list or clear the entries."""

import argparse
import os
import sys
import time
from typing import Any

from isdlc_cache.cli import output, parsing
from isdlc_cache.errors import IsdlcError
from isdlc_cache.formats.text import join_truncated
from isdlc_cache.project import program
from isdlc_cache.project.root import find_workspace
from isdlc_cache.stages import commands
from isdlc_cache.stages.caching import Call, Result
from isdlc_cache.stages.keys import Stage
from isdlc_cache.stages.store import Store, is_expired, open_store

if sys.platform != "win32":
    import fcntl
    import termios

_EXAMPLE = "isdlc stage run count --dep 'src/**' -- wc -l README.md"
_LISTED = ("stage", "key", "created_ms", "duration_ms", "tokens")


def register(parser: argparse.ArgumentParser) -> None:
    subcommands = parsing.subcommands(parser, _EXAMPLE)
    command = parsing.add_command(subcommands, "run", "Run a command, or replay its output")
    command.add_argument("id", metavar="ID", help="a name for the stage")
    text = "files that it reads; repeatable. Default: every file that git does not ignore"
    command.add_argument("--dep", action="append", default=[], metavar="GLOB", help=text)
    text = "files that it writes, which a hit restores; repeatable"
    command.add_argument("--out", action="append", default=[], metavar="GLOB", help=text)
    parsing.add_pairs(command, "--input", "another value that it depends on; repeatable")
    text = "default: stages.ttl_ms, one hour"
    command.add_argument("--ttl-ms", type=parsing.at_least(0), metavar="N", help=text)
    command.add_argument("--force", action="store_true", help="run it and replace the entry")
    text = "pass stdin on and put it in the key; otherwise the command gets none"
    command.add_argument("--stdin", action="store_true", help=text)
    command.usage = "%(prog)s ID [OPTION]… -- COMMAND…"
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
    definition = {"standard input": stdin}
    stage = Stage(arguments.id, folder, definition, inputs, arguments.dep, list(inputs.values()))
    stage = stage._replace(output_globs=arguments.out)
    stage = commands.identify(stage, command, os.environ, "--dep")
    if arguments.out:
        # This module loads the glob library, which other hits do without.
        from isdlc_cache.stages import output_files

        output_files.check_globs(store.root, stage)

    def report(message: str) -> None:
        print(f"isdlc: {stage.id}: {program.in_remedies(message)}", file=sys.stderr)

    def execute() -> Result:
        # A hit starts no process, so it need not import subprocess.
        from isdlc_cache.stages import streaming

        result = streaming.run(command, folder, stdin, _emit, store.max_bytes)
        return output_files.attach(result, store, stage, report) if arguments.out else result

    call = Call(
        store,
        stage,
        commands.OUTPUTS,
        report,
        ttl_ms=arguments.ttl_ms,
        force=arguments.force,
        if_files_change=". If the command writes a file, name it with --out",
    )
    try:
        result, lookup = call.run(execute)
    except commands.Failed as failure:
        return failure.status
    if lookup.entry:
        call.warn_of_unmatched()
        message = f"hit: replayed from {_age(lookup.entry['created_ms'])} ago"
        if arguments.out and (restored := output_files.restore(result, store.root)):
            message += f", and restored {join_truncated(restored)}"
        report(f"{message}. The command did not run")
        for chunk in commands.replay(result):
            _emit(chunk)
    return 0


def _list(arguments: argparse.Namespace) -> None:
    store = _store(arguments)
    summaries = []
    for path, status in store.listing():
        if entry := store.describe(path):
            summary = {key: value for key, value in entry.items() if key in _LISTED}
            summary |= {"bytes": status.st_size, "expired": is_expired(entry, store.ttl_ms)}
            summaries.append(summary | {"files": list(entry["parts"]["files"])})
    if arguments.json:
        output.print_json({"entries": summaries})
    elif summaries:
        headers = ["Stage", "Key", "Age", "Took", "Tokens", "Bytes", ""]
        output.print_table(headers, map(_row, summaries))
    else:
        print("No entries.")


def _row(summary: dict[str, Any]) -> list[str | int]:
    return [
        summary["stage"],
        summary["key"][:8],
        _age(summary["created_ms"]),
        output.duration(summary["duration_ms"]),
        summary["tokens"],
        summary["bytes"],
        "past stages.ttl_ms" if summary["expired"] else "",
    ]


def _age(created_ms: int) -> str:
    return output.duration(time.time() * 1_000 - created_ms)


def _stats(arguments: argparse.Namespace) -> None:
    store = _store(arguments)
    totals, sizes = store.totals(), [status.st_size for _, status in store.listing()]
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
    return open_store(find_workspace(arguments.folder), output.warn)


def _emit(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def _is_input_waiting() -> bool:
    if sys.platform == "win32" or os.isatty(0):
        return False
    try:
        return any(fcntl.ioctl(0, termios.FIONREAD, bytes(4)))
    except OSError:
        return False
