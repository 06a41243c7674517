"""What a stage's result depends on, its key, and how two keys differ."""

import hashlib
import json
import os

from isdlc_cache import globs
from isdlc_cache.errors import from_os_error
from isdlc_cache.text import some

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Mapping

    # Digests by name, under `definition`, `inputs` and `files`.
    Parts = dict[str, dict[str, str]]


class Stage:
    """`dependencies` are globs and `arguments` words that may name files, both from `folder`."""

    def __init__(
        self,
        identifier: str,
        folder: str,
        definition: "Mapping[str, object]",
        inputs: "Mapping[str, object]",
        dependencies: "Iterable[str]" = (),
        arguments: "Iterable[str]" = (),
    ) -> None:
        self.id = identifier
        self.folder = folder
        self.definition = definition
        self.inputs = inputs
        self.dependencies = list(dependencies)
        self.arguments = list(arguments)

    def files(self) -> list[str]:
        """The full path of each file that counts, as things stand now."""
        matched = [p for pattern in self.dependencies for p in globs.expand(self.folder, pattern)]
        paths = (os.path.join(self.folder, path) for path in (*matched, *self.arguments))
        return list(dict.fromkeys(filter(os.path.isfile, paths)))

    def unmatched(self) -> list[str]:
        """The dependencies that look mistyped. A plain name in a real folder may be optional."""
        return [
            pattern
            for pattern in self.dependencies
            if not globs.expand(self.folder, pattern)
            and (
                "*" in pattern
                or not os.path.isdir(os.path.join(self.folder, os.path.dirname(pattern)))
            )
        ]


class Fingerprint:
    """Inputs are kept as digests only, since they may be secret."""

    def __init__(self, root: str, stage: Stage) -> None:
        paths = {name_of(root, path): path for path in stage.files()}
        self.stamps = {name: stamp(path) for name, path in paths.items()}
        definition = {
            **stage.definition,
            "working folder": name_of(root, stage.folder),
            "list of dependencies": sorted(set(stage.dependencies)),
        }
        self.parts: Parts = {
            "definition": {name: digest(value) for name, value in definition.items()},
            "inputs": {name: digest(value) for name, value in stage.inputs.items()},
            "files": {name: digest_file(path) for name, path in paths.items()},
        }
        self.key = digest(json.dumps([stage.id, self.parts], sort_keys=True))

    def changed_by(self, later: "Fingerprint") -> list[str]:
        """The files that were touched since, even if an edit was taken back."""
        names = self.stamps | later.stamps
        touched = (name for name in names if self.stamps.get(name) != later.stamps.get(name))
        return sorted({*touched, *changed_names(self.parts["files"], later.parts["files"])})


def digest(value: object) -> str:
    data = value if isinstance(value, bytes) else json.dumps(value).encode()
    return hashlib.sha256(data).hexdigest()


def digest_file(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise from_os_error(error, path) from error


def stamp(path: str) -> tuple[int, int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def name_of(root: str, path: str) -> str:
    """From the root where possible, so that a project can move."""
    # Folding `link/../a` by its spelling could give two files one name.
    path = os.path.realpath(path) if ".." in path else os.path.normpath(path)
    name = "." if path == root else path.removeprefix(root + os.sep)
    return name.replace(os.sep, "/")


def changed_names(old: dict[str, str], new: dict[str, str]) -> list[str]:
    return [name for name in old | new if old.get(name) != new.get(name)]


def explain(old: "Parts", new: "Parts") -> str:
    return some(list(_reasons(old, new)))


def _reasons(old: "Parts", new: "Parts") -> "Iterator[str]":
    for kind, label in (("definition", "the "), ("files", ""), ("inputs", "input ")):
        for name in changed_names(old[kind], new[kind]):
            verb = "added" if name not in old[kind] else "removed" if name not in new[kind] else ""
            yield f"{label}{name} {f'was {verb}' if verb else 'changed'}"
