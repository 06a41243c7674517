"""Runs a real client on a repository's instruction files, and sees which of them arrive."""

import html
import os
import re
import tempfile
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from isdlc_cache.base import files, git, isolation
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.text import join_truncated, one_line, without_frontmatter
from isdlc_cache.clients import autoloading
from isdlc_cache.clients.arrivals import CUT, NEVER, START, TOUCH, TWICE, arrivals
from isdlc_cache.clients.base import Client, Finding
from isdlc_cache.context import generated, instruction_files
from isdlc_cache.context.door import Origin, is_document
from isdlc_cache.context.instruction_files import RULE, InstructionFile, Instructions
from isdlc_cache.context.source_files import Sources
from isdlc_cache.diagnose.driver import PROMPT, Driver, write
from isdlc_cache.diagnose.server import Request

# The model reads one file in each folder, and every read makes the later requests longer.
MOST_FOLDERS = 40
OPENED = "isdlc-check.txt"

# A client may drop a comment, and puts an import's text in the place of its name.
_REWRITTEN = re.compile(r"(?s)<!--.*?-->|@\S+")
# A shorter line could be in the client's own prompt by chance.
_SHORTEST_LINE = 12


class Delivered(NamedTuple):
    """What an install does for one client."""

    # The lost files that it delivers, and the files that it generates for that, as text by path.
    served: Collection[str] = ()
    generated: Mapping[str, str] = {}
    # Where it generates none, hooks deliver them. These are the requests of a run with our hooks.
    hooked: Sequence[Request] = ()


class Proof(NamedTuple):
    # How each file arrived. One that could not be tried is left out.
    measured: dict[str, str]
    verdict: Finding


def prove(
    driver: Driver, client: Client, root: str, delivered: Delivered, started_in: str = ""
) -> Proof:
    """Run the client on a copy of the instruction files, and compare it with our table."""
    isolation.find_program(driver.program)
    sources = instruction_files.WithoutGenerated(root)
    found = instruction_files.find(sources)
    chain, below = autoloading.split_folders(found.folders, started_in)
    folders = below[:MOST_FOLDERS]
    with tempfile.TemporaryDirectory(prefix="isdlc-", ignore_cleanup_errors=True) as name:
        home, project = Path(name).resolve() / "home", Path(name).resolve() / "project"
        _copy(client, sources, found, started_in, home, project)
        generated.sync(str(project), delivered.generated)
        requests = isolation.run(partial(converse, driver, home, project, folders, started_in))
    unaided = aided = observe(found.files, requests)
    if not delivered.generated:
        aided = observe(found.files, delivered.hooked) if delivered.hooked else {}
    measured, wrong = {}, []
    for row in arrivals(sources, client, found, started_in):
        path = row.file.path
        is_served = path in delivered.served
        observed = (aided if is_served else unaided).get(path)
        # We cannot tell which file a rule with patterns is waiting for.
        is_waiting = row.file.kind == RULE and row.arrives == TOUCH
        if observed and row.file.folder in (*chain, *folders) and not is_waiting:
            measured[path] = observed
            if observed not in ((START, TOUCH) if is_served else (row.arrives,)):
                wrong.append(f"{path} ({observed})")
    return Proof(measured, _verdict(client, len(measured), len(found.files), wrong))


def _verdict(client: Client, tried: int, total: int, wrong: Sequence[str]) -> Finding:
    if wrong:
        message = f"{client.title} did not do as `isdlc context` says: {join_truncated(wrong)}."
        return Finding("error", "live", message, "Update the client, or report its version.")
    message = f"{client.title}'s own requests confirm the table for {tried:,} of {total:,}"
    return Finding("ok", "live", f"{message} instruction files.")


def converse(
    driver: Driver, home: Path, project: Path, folders: Sequence[str], started_in: str = ""
) -> list[Request]:
    """Have the model read a file in each folder, and return the client's requests."""
    turns = []
    for folder in folders:
        write(project / folder / OPENED, "A file.\n")
        turns.append(driver.read(project / folder / OPENED))
    (project / started_in).mkdir(parents=True, exist_ok=True)
    script = driver.script(turns, "No subagent has this task.")
    run = driver.run(home, project, driver.arguments(PROMPT), script, started_in=started_in)
    requests = [request for request in run.requests if not driver.is_side_request(request)]
    if not requests:
        cause = f"`{driver.program}` sent no request: {one_line(run.said)[-300:]}"
        raise IsdlcError(cause, remedy="Check that it starts.")
    return requests


def observe(found: Sequence[InstructionFile], requests: Sequence[Request]) -> dict[str, str]:
    """Look for the lines that only one file has. A file with no such line is left out."""
    lines = {}
    for file in found:
        text = _REWRITTEN.sub("\n", without_frontmatter(file.text))
        lines[file.path] = [_letters(line) for line in text.split("\n")]
    everything = "\n".join("".join(own) for own in lines.values())
    first, last = _letters(requests[0].text), _letters(requests[-1].text)
    observed = {}
    for path, own in lines.items():
        long_lines = (line for line in own if len(line) >= _SHORTEST_LINE)
        distinct = [line for line in long_lines if everything.count(line) == 1]
        copies = Counter(map(last.count, distinct))
        if not distinct:
            continue
        if copies[0]:
            observed[path] = CUT if distinct[0] in last else NEVER
        elif not copies[1]:
            observed[path] = TWICE
        else:
            observed[path] = START if all(line in first for line in distinct) else TOUCH
    return observed


def _letters(text: str) -> str:
    """Drop all but letters and digits, since each client escapes and indents in its own way."""
    return re.sub(r"\W|_", "", html.unescape(html.unescape(text)))


def _copy(
    client: Client, sources: Sources, found: Instructions, started_in: str, home: Path, copy: Path
) -> None:
    """Copy the instruction files, and only those settings that decide which of them load."""
    home.mkdir()
    copy.mkdir()
    if git.top_of_checkout(sources.root):
        git.run(copy, "init", "--template=")
    reading = client.reading(sources, found.folders, started_in)
    for path in {*found.paths, *reading.loaded, *reading.on_touch, *reading.cut}:
        real = os.path.relpath(os.path.realpath(sources.full(path)), sources.root)
        target = path if real.startswith("..") else real
        # A hidden file that is no document may be a client's settings.
        is_harmless = is_document(target) or not any(p[0] == "." for p in Path(target).parts)
        is_inside = files.is_inside(copy / path, copy)
        if is_harmless and is_inside and not sources.door.refusal(path, Origin.OWN):
            files.write_atomic(copy / target, files.read_bytes(sources.full(path)), inside=copy)
            if not (copy / path).exists():
                (copy / path).parent.mkdir(parents=True, exist_ok=True)
                (copy / path).symlink_to(copy / target)
    for path, text in reading.settings.items():
        place = home / path[2:] if path.startswith("~/") else copy / path
        write(place, text.replace(Path(sources.root).as_posix(), copy.as_posix()))
