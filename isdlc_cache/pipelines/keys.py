"""Compute a stage's key from what it declares, and explain how two keys differ."""

import hashlib
import json
import os
import re
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

from isdlc_cache.base import files, git
from isdlc_cache.base.errors import IsdlcError, from_os_error
from isdlc_cache.base.text import join_truncated

# Digests by kind, then by name. Values are never stored, since they may be secret.
Parts = dict[str, dict[str, str]]

STORE_FOLDER = ".ai/cache/stages"
MAX_FILES = 50_000

_LABELS = {"definition": "the ", "inputs": "input ", "variables": "the variable "}
# A text in single quotes, one in double quotes, a bare word, and a part of a bare word.
_WORDS = (r"'([^']+)'", r'"([^"]+)"', r"""[^\s"'`;&|<>()]+""", r"""[^\s"'`;&|<>()=,@]+""")


class Stage(NamedTuple):
    """What a stage declares. Its paths and globs are relative to `folder`."""

    id: str
    folder: str
    definition: Mapping[str, object]
    inputs: Mapping[str, object]
    variables: Mapping[str, str | None] = {}
    # Globs and paths of the files that it reads. If one changes during a run, nothing is stored.
    dependencies: Sequence[str] = ()
    paths: Sequence[str] = ()
    # Words that may name a file, and globs of the files that it writes. Both count as the run
    # left them.
    words: Sequence[str] = ()
    output_globs: Sequence[str] = ()
    # The files that are just as its pipeline wrote them. This only helps to explain a miss.
    own_files: Sequence[str] = ()


class Fingerprint(NamedTuple):
    key: str
    parts: Parts
    # The stamps of the declared files, which show even an edit that was undone.
    file_stamps: dict[str, str]


def with_command(stage: Stage, command: Sequence[str]) -> Stage:
    """Add the command, its program, and the variables and files that its text names."""
    names = re.findall(r"\$\{?[#!]?([A-Za-z_]\w*)", " ".join(command))
    variables = {name: os.environ.get(name) for name in names}
    definition = {**stage.definition, "command": command}
    texts = [*command, *stage.inputs.values(), *variables.values()]
    program = files.locate_program(command[0], stage.folder)
    if os.path.dirname(command[0]):
        texts.append(program)
    elif program:
        # A program on PATH counts by its path, size and time, as a compiler does for ccache.
        status = os.stat(program)
        definition["program"] = [program, status.st_size, status.st_mtime_ns]
    words = set()
    for text in map(str, filter(None, texts)):
        words.update([text, text.partition("=")[2], text.removeprefix("@")])
        for pattern in _WORDS:
            words.update(re.findall(pattern, text))
    words.update([os.path.expanduser(word) for word in words if word.startswith("~/")])
    return stage._replace(definition=definition, variables=variables, words=sorted(words))


def fingerprint(root: str, stage: Stage, written: Mapping[str, str]) -> Fingerprint:
    """Compute the key. `written` holds the stage's own output files, which are not part of it."""
    declared = list(stage.paths)
    for pattern in stage.dependencies:
        declared += match(stage.folder, pattern)
    read = named_files(root, stage.folder, declared, without=written)
    file_stamps = {name: files.current_stamp(path) for name, path in read.items()}
    read |= named_files(root, stage.folder, stage.words, without=written)
    definition = dict(stage.definition) | {
        "working folder": name_of(root, stage.folder),
        "list of dependencies": sorted(set(stage.dependencies)),
        "list of output files": sorted(set(stage.output_globs)),
    }
    values = {"definition": definition, "inputs": stage.inputs, "variables": stage.variables}
    parts = {}
    for kind, named in values.items():
        parts[kind] = {name: digest(value) for name, value in named.items()}
    parts["files"] = {name: describe_file(path) for name, path in read.items()}
    return Fingerprint(digest(json.dumps([stage.id, parts], sort_keys=True)), parts, file_stamps)


def output_files(root: str, stage: Stage) -> dict[str, str]:
    """Return the full path of each file that the stage's output globs match now, by its name."""
    matches = (match(stage.folder, pattern, with_ignored=True) for pattern in stage.output_globs)
    return {name_of(root, path): path for path in chain.from_iterable(matches)}


def named_files(
    root: str, folder: str, words: Iterable[str], without: Container[str] = ()
) -> dict[str, str]:
    """Return the full path of each file that one of the words names, by its name."""
    found = {}
    for word in words:
        path = os.path.join(folder, word)
        if os.path.isfile(path) and (name := name_of(root, path)) not in without:
            found[name] = path
    return found


def match(folder: str, pattern: str, *, with_ignored: bool = False) -> Iterator[str]:
    """Yield the full paths of the files that a glob matches, and of those in its folders."""
    names = [pattern]
    if not (pattern and os.path.exists(os.path.join(folder, pattern))):
        # Loading the glob library takes as long as starting Python, and a plain path needs none.
        from isdlc_cache.base import globs

        names = globs.paths(folder, pattern)
    for name in names:
        for count, file in enumerate(_files_at(os.path.join(folder, name), with_ignored, ())):
            if count == MAX_FILES:
                cause = f"'{pattern}' matches over {MAX_FILES:,} files"
                raise IsdlcError(cause, remedy="Use a narrower glob.")
            yield file


def unmatched(folder: str, patterns: Iterable[str], *, with_ignored: bool = False) -> list[str]:
    """Return the globs that match no file."""
    return [one for one in patterns if not any(match(folder, one, with_ignored=with_ignored))]


def typo_warnings(folder: str, patterns: Iterable[str]) -> Iterator[str]:
    """Warn of globs that match nothing. A plain name in a real folder may be an optional file."""
    for pattern in unmatched(folder, patterns):
        parent = os.path.join(folder, os.path.dirname(pattern))
        if re.search(r"[*?\[{]", pattern) or not os.path.isdir(parent):
            yield f"warning: the dependency '{pattern}' matches no file"


def digest(value: object) -> str:
    if not isinstance(value, bytes):
        value = json.dumps(value).encode()
    return hashlib.sha256(value).hexdigest()


def describe_file(path: str) -> str:
    """Return what counts of a file: its content, and whether it can be run. "" if it is missing."""
    try:
        with open(path, "rb") as file:
            content = hashlib.file_digest(file, "sha256").hexdigest()
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise from_os_error(error, path) from error
    return f"{content}x" if os.access(path, os.X_OK) else content


def name_of(root: str, path: str) -> str:
    """Return the path relative to the root where possible, so that a project can move."""
    # Folding `link/../a` by its spelling could give two files one name.
    path = os.path.realpath(path) if ".." in path else os.path.normpath(path)
    if path == root:
        return "."
    return path.removeprefix(root + os.sep).replace(os.sep, "/")


def changed_names(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    return [name for name in {**old, **new} if old.get(name) != new.get(name)]


def explain(old: Parts, new: Parts, own_files: Container[str] = ()) -> str:
    """Describe how each kind of part in `new` differs from `old`, or return ""."""
    reasons = []
    for kind, digests in new.items():
        label = _LABELS.get(kind, "")
        for name in changed_names(old[kind], digests):
            if name not in old[kind]:
                reasons.append(f"{label}{name} was added")
            elif name not in digests:
                reasons.append(f"{label}{name} was removed")
            else:
                reasons.append(f"{label}{name} changed")
            if name in own_files:
                reasons[-1] += " (this pipeline's own earlier output, not an edit of yours)"
    return join_truncated(reasons)


def _files_at(path: str, with_ignored: bool, above: tuple[str, ...]) -> Iterator[str]:
    """Yield a file, or those below a folder. `above` has the folders on the way, to end a loop."""
    if os.path.isfile(path):
        yield path
        return
    real = os.path.realpath(path).replace(os.sep, "/")
    if not os.path.isdir(real) or real in above or real.endswith(("/.git", f"/{STORE_FOLDER}")):
        return
    # Git lists a submodule or a linked folder by its name, so those are searched in turn.
    listed = [] if with_ignored else _listed_by_git(path)
    for name in listed or os.listdir(path):
        yield from _files_at(os.path.join(path, name), not listed, (*above, real))


def _listed_by_git(folder: str) -> list[str]:
    """List the files that git does not ignore. If it ignores the folder, or fails, list none."""
    if not (git.top_of_checkout(folder) and files.locate_program("git")):
        return []
    ask = partial(git.attempt, folder, *git.NO_MONITOR, unset=git.LOCATING)
    if ask("check-ignore", "--no-index", ".").returncode != 1:
        return []
    listing = ask("ls-files", "--cached", "--others", "--exclude-standard", "-z")
    names = listing.stdout.split("\0")[:-1]
    # In a submodule that is not checked out, git lists the folder itself.
    return [] if listing.returncode or names == ["./"] else names
