"""Run a pipeline's stages in order, pass each one's outputs on, and write its documents."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Any

from isdlc_cache.base import files, globs
from isdlc_cache.base.errors import IsdlcError, placed_cause, suggest
from isdlc_cache.context.door import Door, Origin
from isdlc_cache.pipelines import caching, injection_check, keys
from isdlc_cache.pipelines.caching import Call, Lookup
from isdlc_cache.pipelines.definition import Pipeline, Step, as_text, fill
from isdlc_cache.pipelines.execution import Execution
from isdlc_cache.pipelines.store import Store, first_link, refuse_link

_BACKUPS = ".ai/backups"
_MAX_DOCUMENT_BYTES = 200_000_000
# A change of branch can change thousands of files, and a miss names only a few.
_MAX_EXPLAINED = 50


@dataclass
class Document:
    path: str
    # created, replaced or unchanged.
    action: str
    backup: str | None = None


@dataclass
class StageResult:
    stage: str
    id: str
    # hit, miss or uncached; in a dry run also unknown.
    status: str
    reason: str = ""
    duration_ms: int = 0
    # Spent by a miss, saved by a hit.
    tokens: int = 0
    outputs: dict[str, Any] = field(default_factory=dict)
    documents: list[Document] = field(default_factory=list)


class Runner:
    """Creating one checks the arguments and paths, so a bad run is refused before any call."""

    def __init__(
        self, store: Store, pipeline: Pipeline, given: dict[str, str], folder: str, force: bool
    ) -> None:
        self._store = store
        self._pipeline = pipeline
        self._force = force
        self._values = _arguments(pipeline, given, store.root, folder)
        self._targets: dict[str, dict[str, str]] = {}
        for step in pipeline.steps:
            with self._naming_stage(step):
                self._check_required(step)
                injection_check.check(step.command, self._values)
                self._targets[step.name] = {
                    output: _locate(store.root, fill(target, self._values))
                    for output, target in step.write.items()
                }
        # The documents that earlier stages of a dry run would have changed.
        self._unwritten: set[str] = set()

    def run(self, step: Step, timeout: int, report: Callable[[str], object]) -> StageResult:
        started = time.monotonic()
        outcome = StageResult(step.name, step.id, "uncached")
        with self._naming_stage(step):
            execution = Execution(self._store.root, step, self._values)
            execute = partial(execution.run, timeout, self._store.max_bytes)
            for warning in keys.typo_warnings(self._store.root, execution.dependencies):
                report(warning)
            for problem in execution.refused:
                report(str(problem))
            if not step.is_cached:
                report("running (not cached)")
                result = execute()
            elif step.why_uncached:
                outcome.reason = step.why_uncached
                report(f"not cached: {outcome.reason}")
                result = execute()
            else:
                result, lookup = self._call(step, execution, report).run(execute)
                outcome.status, outcome.reason = self._verdict(lookup)
                if lookup.found:
                    caching.replay(result)
            for output, name in self._targets[step.name].items():
                text = as_text(result.outputs[output])
                document = _write_document(self._store, self._pipeline.name, name, text)
                outcome.documents.append(document)
        outcome.outputs, outcome.tokens = self._pass_on(step, result.outputs), result.tokens
        outcome.duration_ms = round((time.monotonic() - started) * 1_000)
        return outcome

    def predict(self, step: Step) -> StageResult:
        """Report what `run` would do, without running or writing anything."""
        outcome = StageResult(step.name, step.id, "uncached", step.why_uncached)
        if not step.why_uncached:
            with self._naming_stage(step):
                self._look_up(step, outcome)
        for output, name in self._targets[step.name].items():
            text = as_text(outcome.outputs.get(output, ""))
            action = _predict_action(self._store.root, name, text)
            outcome.documents.append(Document(name, action))
            if action != "unchanged":
                self._unwritten.add(name)
        return outcome

    def _look_up(self, step: Step, outcome: StageResult) -> None:
        needed = chain.from_iterable(step.references().values())
        awaited = [f"${name}" for name in needed if name not in self._values]
        if not awaited:
            execution = Execution(self._store.root, step, self._values)
            lookup = self._call(step, execution, lambda message: None).look_up()
            used = {*lookup.fingerprint.parts["files"], *execution.dependencies}
            awaited = sorted(self._unwritten & used)
            outcome.status, outcome.reason = self._verdict(lookup)
            if lookup.found and not awaited:
                outcome.outputs = self._pass_on(step, lookup.found.entry["outputs"])
                outcome.tokens = lookup.found.entry["tokens"]
        if self._force:
            outcome.status, outcome.reason = "miss", "forced"
        elif awaited:
            outcome.status, outcome.reason = "unknown", f"it depends on {', '.join(awaited)}"

    def _call(self, step: Step, execution: Execution, report: Callable[[str], object]) -> Call:
        return Call(
            self._store,
            execution.stage,
            report,
            ttl_ms=step.ttl_ms,
            force=self._force,
            explain=self._explain,
        )

    def _verdict(self, lookup: Lookup) -> tuple[str, str]:
        return ("hit", "") if lookup.found else ("miss", self._explain(lookup))

    def _explain(self, lookup: Lookup) -> str:
        own = []
        for name in lookup.changed_files[:_MAX_EXPLAINED]:
            digest = keys.digest_file(os.path.join(self._store.root, name))
            if _is_own_output(self._store, self._pipeline.name, name, digest):
                own.append(name)
        if not own:
            return lookup.reason
        note = f"{', '.join(own)} is this pipeline's own earlier output, not an edit of yours"
        return f"{lookup.reason}. {note}"

    def _pass_on(self, step: Step, outputs: dict[str, Any]) -> dict[str, Any]:
        self._values |= {f"STAGE_{step.name}.{name}": outputs[name] for name in step.outputs}
        return outputs

    def _check_required(self, step: Step) -> None:
        written = set(chain.from_iterable(targets.values() for targets in self._targets.values()))
        for pattern in (fill(text, self._values) for text in step.requires):
            if os.path.isdir(os.path.join(self._store.root, pattern)):
                raise IsdlcError(
                    f"it requires a file, and '{pattern}' is a folder", remedy="Name one."
                )
            matches = globs.expand(self._store.root, pattern)
            if pattern not in written and not matches:
                raise IsdlcError(
                    f"it requires {pattern}, which is missing", remedy="Write it first."
                )
            # An answer made without it would be paid for, and would replace a document.
            if step.prompt and pattern in matches:
                Door(self._store.root).require(pattern, Origin.NAMED)

    @contextmanager
    def _naming_stage(self, step: Step) -> Iterator[None]:
        try:
            yield
        except IsdlcError as error:
            cause = f"stage '{step.name}': {placed_cause(error)}"
            raise IsdlcError(cause, path=self._pipeline.path, remedy=error.remedy) from error


def _arguments(pipeline: Pipeline, given: dict[str, str], root: str, folder: str) -> dict[str, Any]:
    values = dict(pipeline.arguments)
    for name, value in given.items():
        if name not in values:
            raise IsdlcError(
                f"no argument '{name}'", path=pipeline.path, remedy=suggest(name, values)
            )
        # Stages run from the root, but a file is typed from where the user stands.
        path = os.path.join(os.path.realpath(folder), os.path.expanduser(value))
        values[name] = keys.name_of(root, path) if os.path.isfile(path) else value
    if missing := [name for name, value in values.items() if value is None]:
        remedy = f"Pass {' '.join(f'--arg {name}=VALUE' for name in missing)}."
        raise IsdlcError("an argument is missing", path=pipeline.path, remedy=remedy)
    return {f"ARG_{name}": value for name, value in values.items()}


def _locate(root: str, target: str) -> str:
    """Return the document's path relative to the root, or raise if it may not be written."""
    path = files.find_file(root, target)
    if not files.is_inside(path, root) or files.is_inside(path, os.path.join(root, ".git")):
        raise IsdlcError(
            f"'{target}' is outside the project's files", remedy="Use a path inside it."
        )
    if os.path.isdir(path):
        raise IsdlcError(f"'{target}' is a folder", remedy="Name a file.")
    return keys.name_of(root, path)


def _predict_action(root: str, name: str, text: str) -> str:
    present = keys.digest_file(os.path.join(root, name))
    if not present:
        return "created"
    return "unchanged" if present == keys.digest(_encode(text)) else "replaced"


def _write_document(store: Store, pipeline: str, name: str, text: str) -> Document:
    path, data = os.path.join(store.root, name), _encode(text)
    document = Document(name, _predict_action(store.root, name, text))
    if document.action == "replaced":
        document.backup = _back_up(store.root, name, files.read_bytes(path, _MAX_DOCUMENT_BYTES))
    if document.action != "unchanged":
        files.write_atomic(path, data, inside=store.root)
    # This only helps to explain a later miss. An unwritable cache was already reported.
    with suppress(OSError, IsdlcError):
        store.prepare()
        store.write_file(_record(store, pipeline, name), keys.digest(data).encode())
    return document


def _is_own_output(store: Store, pipeline: str, name: str, digest: str) -> bool:
    """Check whether the file is just as this pipeline last wrote it."""
    record = _record(store, pipeline, name)
    return os.path.isfile(record) and files.read_bytes(record) == digest.encode()


def _encode(text: str) -> bytes:
    return (text.rstrip("\n") + "\n").encode(errors="replace")


def _record(store: Store, pipeline: str, name: str) -> str:
    return store.side_file(f"written-{keys.digest([pipeline, name])[:16]}")


def _back_up(root: str, name: str, data: bytes) -> str:
    stem, ending = os.path.splitext(name)
    dated = f"{_BACKUPS}/{stem}.{time.strftime('%Y%m%d-%H%M%S')}"
    refuse_link(first_link(root, os.path.dirname(dated)))
    ignore = os.path.join(root, _BACKUPS, ".gitignore")
    files.write_atomic(ignore, b"*\n", inside=root, follow_link=False)
    backup, number = dated + ending, 0
    while os.path.lexists(os.path.join(root, backup)):
        number += 1
        backup = f"{dated}-{number}{ending}"
    files.write_atomic(os.path.join(root, backup), data, inside=root, mode=0o600)
    return backup
