"""Describe a command as a stage, and replay its stored output."""

import binascii
import os
from collections.abc import Iterator, Mapping, Sequence

from isdlc_cache.stages import checkout, entries, shell
from isdlc_cache.stages.caching import Result
from isdlc_cache.stages.command_inputs import CommandInputs
from isdlc_cache.stages.keys import Stage
from isdlc_cache.system import programs

OUTPUTS = ("encoding", "stdout")
# Longer output follows the entry's JSON, and is never held in memory.
MAX_INLINE_BYTES = 1 << 18


class Failed(Exception):
    def __init__(self, status: int) -> None:
        # Shells report death by a signal as 128 plus its number.
        self.status = status if status > 0 else 128 - status


def identify(
    stage: Stage, command: Sequence[str], environment: Mapping[str, str], option: str
) -> Stage:
    """Add the command's inputs to `stage`. Messages tell the user to add more with `option`."""
    inputs = CommandInputs(command, stage.folder, environment)
    paths = inputs.paths()
    surroundings: dict[str, object] = {}
    for name in inputs.programs:
        surroundings[f"program {name}"] = _identify_program(name, stage.folder)
    # A folder that the command names may be one that it makes for its output files.
    for path in [] if stage.output_globs and inputs.unknown_programs else paths:
        if os.path.isdir(os.path.join(stage.folder, path)):
            surroundings[f"folder {path}"] = True
    warnings, reads_anything = [], ""
    if stage.dependencies and inputs.has_computed_names:
        warnings.append(
            "the script works out file names as it runs, so a hit may be stale"
            f" unless {option} covers them"
        )
    elif not stage.dependencies and (inputs.has_computed_names or inputs.unknown_programs):
        reads_anything = f"it may read any file, and {{}}. List what it reads with {option}"
        if "git" in map(shell.program_name, inputs.programs) and checkout.top_of(stage.folder):
            surroundings["git history or index"] = checkout.history(stage.folder)
    program = _identify_program(command[0], stage.folder)
    return stage._replace(
        definition={"command": list(command), "program": program, **stage.definition},
        arguments=[*paths, *stage.arguments],
        variables=inputs.variables,
        surroundings=surroundings,
        warnings=warnings,
        reads_anything=reads_anything,
    )


def inline(stdout: bytes) -> Result:
    try:
        return Result({"encoding": "utf-8", "stdout": stdout.decode()})
    except UnicodeDecodeError:
        return Result({"encoding": "base64", "stdout": binascii.b2a_base64(stdout).decode()})


def replay(result: Result) -> Iterator[bytes]:
    """Yield the stored stdout. Any output files must have been read from the attachment."""
    if result.attachment:
        with result.attachment as attachment:
            yield from entries.chunks(attachment)
    if result.outputs["encoding"] == "utf-8":
        yield result.outputs["stdout"].encode()
    elif result.outputs["encoding"] == "base64":
        yield binascii.a2b_base64(result.outputs["stdout"])


def _identify_program(name: str, folder: str) -> list[object] | None:
    """Identify a program on PATH by its path, size and time, as ccache does for a compiler.

    Return None for a program given by path, because its content is already in the key.
    """
    if os.path.dirname(name) or not (path := programs.find(name, folder)):
        return None
    status = os.stat(path)
    return [path, status.st_size, status.st_mtime_ns]
