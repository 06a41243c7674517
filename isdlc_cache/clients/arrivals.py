"""Says when each instruction file reaches a client that has no help from us."""

import posixpath
from collections import Counter
from functools import cache
from typing import NamedTuple

from isdlc_cache.clients.base import Client
from isdlc_cache.context import instruction_files
from isdlc_cache.context.instruction_files import InstructionFile, Instructions, folder_of
from isdlc_cache.context.source_files import Sources

# In the first request; once a file in its folder is read; shortened; two copies; not at all.
START, TOUCH, CUT, TWICE, NEVER = "start", "touch", "cut", "twice", "never"


class Arrival(NamedTuple):
    file: InstructionFile
    client: str
    arrives: str
    # Whether it is ours to deliver. A rule of another tool, or a second root file, is not.
    is_lost: bool
    # The name of the file that the client loads from the same folder, if it loads one.
    instead: str = ""
    # Whether the user's settings keep it from this client, so that it is not lost.
    is_excluded: bool = False


def arrivals(
    sources: Sources, client: Client, found: Instructions, started_in: str = ""
) -> list[Arrival]:
    """Judge each file by its text, so that one also arrives by way of a link or a copy."""
    sources = instruction_files.WithoutGenerated(sources.root, sources.door)
    reading = client.reading(sources, found.folders, started_in)
    known = {file.path: file.text for file in found.files}

    @cache
    def essence(path: str) -> str:
        return instruction_files.essence(known.get(path) or sources.peek(path, "text", str) or "")

    at_start = Counter(map(essence, reading.loaded))
    cut = {(folder_of(path), essence(path)) for path in reading.cut}
    on_touch = Counter(reading.on_touch)
    by_folder = Counter((folder_of(path), essence(path)) for path in reading.on_touch)
    opened = {*reading.loaded, *reading.on_touch, *reading.cut}
    named = [path for path in sorted(opened) if posixpath.basename(path) in instruction_files.NAMES]
    own_names = {folder_of(path): posixpath.basename(path) for path in named}
    hidden = {problem.path for problem in sources.door.hidden_from(client.name, known)}
    result = []
    for file in found.files:
        text = essence(file.path)
        touches = max(on_touch[file.path], by_folder[file.folder, text])
        if at_start[text] > 1 or touches > 1:
            arrives = TWICE
        elif at_start[text] or instruction_files.is_within(text, at_start):
            arrives = START
        elif touches:
            arrives = TOUCH
        elif (file.folder, text) in cut:
            arrives = CUT
        else:
            arrives = NEVER
        instead = own_names.get(file.folder, "")
        is_meant = (file.is_main and not instead) or not opened.isdisjoint(file.imported_by)
        is_excluded = reading.is_excluded(file.path) or file.path in hidden
        is_lost = not is_excluded and (arrives == CUT or (arrives == NEVER and is_meant))
        result.append(Arrival(file, client.name, arrives, is_lost, instead, is_excluded))
    return result
