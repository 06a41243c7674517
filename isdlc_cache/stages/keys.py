"""Compute a stage's cache key from its inputs, and explain how two sets of inputs differ."""

import hashlib
import json
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from isdlc_cache.errors import IsdlcError, from_os_error, placed_cause
from isdlc_cache.formats.text import join_truncated
from isdlc_cache.stages import checkout
from isdlc_cache.system import stamps

# Digests by kind, then by name.
Parts = dict[str, dict[str, str]]

CHECKOUT = "files that git does not ignore"

# These kinds make the key. The others are compared when an entry is found.
_IN_KEY = ("definition", "files", "inputs")
_LABELS = {
    "definition": "the ",
    "files": "",
    "inputs": "input ",
    "variables": "the variable ",
    "surroundings": "the ",
    "opened": "",
}


class Uncacheable(IsdlcError):
    """A stage's inputs cannot be known, so it must run."""


class Stage(NamedTuple):
    id: str
    folder: str
    definition: Mapping[str, object]
    inputs: Mapping[str, object]
    # Globs, and words that may name files. Both are relative to `folder`.
    dependencies: Sequence[str] = ()
    arguments: Sequence[str] = ()
    # The environment variables that it reads, and the programs or functions that it calls.
    variables: Mapping[str, str | None] = {}
    surroundings: Mapping[str, object] = {}
    # Warnings about what it may read that the key does not cover.
    warnings: Sequence[str] = ()
    # Globs of the files that it writes. These are not inputs.
    output_globs: Sequence[str] = ()
    # Set if it may read any file, and so depends on all that git does not ignore. The text is the
    # message for when those files cannot be listed, with `{}` for the cause.
    reads_anything: str = ""
    # Whether the files that git ignores in a dependency's folder count too.
    counts_ignored: bool = False

    def files(self, matched: Iterable[str]) -> list[str]:
        """Return the full paths of the `matched` files and of the files that arguments name."""
        paths = (os.path.join(self.folder, path) for path in (*matched, *self.arguments))
        return list(dict.fromkeys(filter(os.path.isfile, paths)))


class Fingerprint(NamedTuple):
    """Inputs are kept as digests only, since they may be secret."""

    key: str
    parts: Parts
    file_stamps: dict[str, str]
    # Every file that git does not ignore, if the stage depends on them. `parts` has one digest.
    checkout: Mapping[str, str] = {}

    def changed_by(self, later: "Fingerprint") -> list[str]:
        """List the files that were touched since, even if an edit was undone."""
        touched = changed_names(self.file_stamps, later.file_stamps)
        touched += changed_names(self.checkout, later.checkout)
        return sorted({*touched, *changed_names(self.parts["files"], later.parts["files"])})


def fingerprint(
    root: str, stage: Stage, matched: Iterable[str], written: Collection[str] = ()
) -> Fingerprint:
    """Compute the key. `written` holds the real paths of the stage's own output files."""
    paths = {
        name_of(root, path): path
        for path in stage.files(matched)
        if not (written and os.path.realpath(path) in written)
    }
    before = {name: stamps.current(path) for name, path in paths.items()}
    definition = {
        **stage.definition,
        "working folder": name_of(root, stage.folder),
        "list of dependencies": sorted(set(stage.dependencies)),
    }
    if stage.output_globs:
        definition["list of output files"] = sorted(set(stage.output_globs))
    described = _describe_checkout(stage, written) if stage.reads_anything else {}
    if stage.reads_anything:
        names = sorted(described)
        text = "\0".join([*names, *map(described.__getitem__, names)])
        definition[CHECKOUT] = os.fsencode(text)
    parts = {
        "definition": _digests(definition),
        "inputs": _digests(stage.inputs),
        "files": {name: digest_file(path) for name, path in paths.items()},
        "variables": _digests(stage.variables),
        "surroundings": _digests(stage.surroundings),
    }
    keyed = {kind: parts[kind] for kind in _IN_KEY}
    key = digest(json.dumps([stage.id, keyed], sort_keys=True))
    return Fingerprint(key, parts, before, described)


def itemize(parts: Parts, described: Mapping[str, str]) -> Parts:
    """Replace the one digest of the checkout with its files, so that a miss can name them."""
    definition = {**parts["definition"], CHECKOUT: ""}
    return {**parts, "definition": definition, "files": {**parts["files"], **described}}


def digest(value: object) -> str:
    data = value if isinstance(value, bytes) else json.dumps(value).encode()
    return hashlib.sha256(data).hexdigest()


def digest_file(path: str) -> str:
    """Return the digest of a file's content, or "" if there is no such file."""
    if not os.path.isfile(path):
        return ""
    try:
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise from_os_error(error, path) from error


def name_of(root: str, path: str) -> str:
    """Return the path relative to the root where possible, so that a project can move."""
    # Folding `link/../a` by its spelling could give two files one name.
    path = os.path.realpath(path) if ".." in path else os.path.normpath(path)
    if path == root:
        return "."
    return path.removeprefix(root + os.sep).replace(os.sep, "/")


def changed_names(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    return [name for name in {**old, **new} if old.get(name) != new.get(name)]


def explain(old: Parts, new: Parts) -> str:
    """Describe the differences in the kinds of input that both have, or return ""."""
    reasons = _differences(old, new, _IN_KEY) or _differences(old, new, _LABELS)
    return join_truncated(reasons)


def _differences(old: Parts, new: Parts, kinds: Iterable[str]) -> list[str]:
    reasons = []
    for kind in kinds:
        if kind not in old or kind not in new:
            continue
        for name in changed_names(old[kind], new[kind]):
            if name not in old[kind]:
                reasons.append(f"{_LABELS[kind]}{name} was added")
            elif name not in new[kind]:
                reasons.append(f"{_LABELS[kind]}{name} was removed")
            else:
                reasons.append(f"{_LABELS[kind]}{name} changed")
    return reasons


def _describe_checkout(stage: Stage, written: Collection[str]) -> dict[str, str]:
    try:
        return checkout.describe(stage.folder, written)
    except IsdlcError as error:
        raise Uncacheable(stage.reads_anything.replace("{}", placed_cause(error))) from error


def _digests(values: Mapping[str, object]) -> dict[str, str]:
    return {name: digest(value) for name, value in values.items()}
