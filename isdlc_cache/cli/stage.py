"""`isdlc stage`: cache a command's output, and list or clear the entries."""

import argparse
import os
import stat
import sys
import time
from collections.abc import Callable
from typing import Any

from isdlc_cache.base import config, program
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.paths import find_workspace
from isdlc_cache.cli import output, parsing
from isdlc_cache.pipelines import caching, keys
from isdlc_cache.pipelines.caching import Call, Result
from isdlc_cache.pipelines.keys import Stage
from isdlc_cache.pipelines.store import Store, is_expired, summarize

if sys.platform == "win32":
    import _winapi
    import msvcrt
else:
    import fcntl
    import select
    import termios

_EXAMPLE = "isdlc stage run count --dep 'src/**' -- wc -l README.md"
# A caller that has no input for us needs a moment to close its pipe.
_PIPE_WAIT_SECONDS = 0.05


class _Failed(Exception):
    def __init__(self, status: int) -> None:
        self.status = status


def register(parser: argparse.ArgumentParser) -> None:
    subcommands = parsing.subcommands(parser, _EXAMPLE)
    command = parsing.add_command(subcommands, "run", "Run a command, or replay its output")
    command.add_argument("id", metavar="ID", help="a name for the stage")
    text = "files that it reads; repeatable. With none, the command is not cached"
    command.add_argument("--dep", action="append", default=[], metavar="GLOB", help=text)
    text = "files that it writes, which must be unchanged for a hit; repeatable"
    command.add_argument("--out", action="append", default=[], metavar="GLOB", help=text)
    parsing.add_pairs(command, "--input", "another value that it depends on; repeatable")
    text = "default: stages.ttl_ms, one hour"
    command.add_argument("--ttl-ms", type=parsing.at_least(0), metavar="N", help=text)
    command.add_argument("--force", action="store_true", help="run it and replace the entry")
    text = "pass stdin on and put it in the key; otherwise piped input is not cached"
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

    def report(message: str) -> None:
        print(f"isdlc: {arguments.id}: {program.in_remedies(message)}", file=sys.stderr)

    if missing := keys.unmatched(folder, arguments.dep):
        remedy = "Correct it, or leave it out. A glob starts at the working folder."
        raise IsdlcError(f"--dep '{missing[0]}' matches no file", remedy=remedy)
    is_piped = _is_input_piped()
    if not arguments.dep:
        report("not cached: list what it reads with --dep, such as `--dep .` for this folder")
    elif is_piped and not arguments.stdin:
        report(
            "not cached: input is piped in. Add --stdin to count it, or close it with </dev/null"
        )
    else:
        return _run_cached(arguments, folder, report)
    # Only a run loads the modules that start processes, which take as long as a whole hit.
    from isdlc_cache.pipelines import commands

    return commands.run(command, folder, None if is_piped or arguments.stdin else b"", caching.emit)


def _run_cached(arguments: argparse.Namespace, folder: str, report: Callable[[str], None]) -> int:
    store = _store(arguments)
    stdin = sys.stdin.buffer.read() if arguments.stdin else b""
    stage = Stage(
        arguments.id,
        folder,
        {"standard input": stdin},
        dict(arguments.input),
        dependencies=arguments.dep,
        output_globs=arguments.out,
    )

    def execute() -> Result:
        from isdlc_cache.pipelines import commands

        with commands.Recorder(store.max_bytes) as recorder:
            if status := commands.run(arguments.command, folder, stdin, recorder.show):
                raise _Failed(status)
            return recorder.result({})

    call = Call(
        store,
        keys.with_command(stage, arguments.command),
        report,
        ttl_ms=arguments.ttl_ms,
        force=arguments.force,
        if_files_change=". If the command writes a file, name it with --out",
    )
    try:
        result, lookup = call.run(execute)
    except _Failed as failure:
        return failure.status
    if lookup.found:
        age = _age(lookup.found.entry["created_ms"])
        report(f"hit: replayed from {age} ago. The command did not run")
        caching.replay(result)
    return 0


def _list(arguments: argparse.Namespace) -> None:
    store = _store(arguments)
    summaries = []
    for path, status in store.listing():
        if summary := summarize(path):
            expired = is_expired(summary.created_ms, store.ttl_ms)
            summaries.append({**summary._asdict(), "bytes": status.st_size, "expired": expired})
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
    root = find_workspace(arguments.folder)
    return Store(root, config.load(root, output.warn))


def _is_input_piped() -> bool:
    """Check whether stdin holds input or may still get some, without reading any."""
    try:
        status = os.fstat(0)
        if stat.S_ISCHR(status.st_mode):
            return False
        if stat.S_ISREG(status.st_mode):
            return status.st_size > 0
        if sys.platform == "win32":
            # This fails once the pipe is empty and closed.
            _winapi.PeekNamedPipe(msvcrt.get_osfhandle(0))
            return True
        is_ready = select.select([0], [], [], _PIPE_WAIT_SECONDS)[0]
        return not is_ready or any(fcntl.ioctl(0, termios.FIONREAD, bytes(4)))
    except OSError:
        return False
