"""Run a pipeline's stages in order, and pass each one's outputs on."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from isdlc_cache.errors import IsdlcError, placed_cause, suggest
from isdlc_cache.pipelines import documents, injection_check, references
from isdlc_cache.pipelines.definition import Pipeline, Step
from isdlc_cache.pipelines.documents import Document
from isdlc_cache.pipelines.execution import Execution
from isdlc_cache.stages import keys
from isdlc_cache.stages.caching import Call, Lookup
from isdlc_cache.stages.store import Store
from isdlc_cache.system import globs

# A change of branch can change thousands of files, and a miss names only a few.
_MAX_EXPLAINED = 50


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
                    output: documents.locate(store.root, references.fill(target, self._values))
                    for output, target in step.write.items()
                }
        # The documents that earlier stages of a dry run would have changed.
        self._unwritten: set[str] = set()

    def run(self, step: Step, timeout: int, report: Callable[[str], object]) -> StageResult:
        started = time.monotonic()
        outcome = StageResult(step.name, step.id, "uncached")
        with self._naming_stage(step):
            execution = Execution(self._store.root, step, self._values)
            if step.is_cached:
                call = self._call(step, execution, report)
                result, lookup = call.run(lambda: execution.run(timeout))
                outcome.status, outcome.reason = _verdict(call, lookup)
                if lookup.entry:
                    call.warn_of_unmatched()
            else:
                result = execution.run(timeout)
            for output, name in self._targets[step.name].items():
                text = references.as_text(result.outputs[output])
                outcome.documents += [documents.write(self._store, self._pipeline.name, name, text)]
        outcome.outputs, outcome.tokens = self._pass_on(step, result.outputs), result.tokens
        outcome.duration_ms = round((time.monotonic() - started) * 1_000)
        return outcome

    def predict(self, step: Step) -> StageResult:
        """Report what `run` would do, without running or writing anything."""
        outcome = StageResult(step.name, step.id, "uncached", "it is not cached")
        if step.is_cached:
            with self._naming_stage(step):
                self._look_up(step, outcome)
        for output, name in self._targets[step.name].items():
            text = references.as_text(outcome.outputs.get(output, ""))
            action = documents.predict_action(self._store.root, name, text)
            outcome.documents.append(Document(name, action))
            if action != "unchanged":
                self._unwritten.add(name)
        return outcome

    def _look_up(self, step: Step, outcome: StageResult) -> None:
        needed = chain.from_iterable(step.references().values())
        awaited = [f"${name}" for name in needed if name not in self._values]
        if not awaited:
            execution = Execution(self._store.root, step, self._values)
            call = self._call(step, execution, lambda message: None)
            lookup = Lookup(call)
            used = {*lookup.fingerprint.parts["files"], *execution.stage.dependencies}
            if execution.stage.reads_anything and lookup.is_cacheable:
                used |= self._unwritten
            awaited = sorted(self._unwritten & used)
            outcome.status, outcome.reason = _verdict(call, lookup)
            if lookup.entry and not awaited:
                outcome.outputs = self._pass_on(step, lookup.entry["outputs"])
                outcome.tokens = lookup.entry["tokens"]
        if self._force:
            outcome.status, outcome.reason = "miss", "forced"
        elif awaited:
            outcome.status, outcome.reason = "unknown", f"it depends on {', '.join(awaited)}"

    def _call(self, step: Step, execution: Execution, report: Callable[[str], object]) -> Call:
        return Call(
            self._store,
            execution.stage,
            step.outputs,
            report,
            ttl_ms=step.ttl_ms,
            force=self._force,
            explain=self._explain,
        )

    def _explain(self, lookup: Lookup) -> str:
        own = []
        for name in lookup.changed_files[:_MAX_EXPLAINED]:
            digest = keys.digest_file(os.path.join(self._store.root, name))
            if documents.is_own_output(self._store, self._pipeline.name, name, digest):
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
        for pattern in (references.fill(text, self._values) for text in step.requires):
            if os.path.isdir(os.path.join(self._store.root, pattern)):
                raise IsdlcError(
                    f"it requires a file, and '{pattern}' is a folder", remedy="Name one."
                )
            if pattern not in written and not globs.expand(self._store.root, pattern):
                raise IsdlcError(
                    f"it requires {pattern}, which is missing", remedy="Write it first."
                )

    @contextmanager
    def _naming_stage(self, step: Step) -> Iterator[None]:
        try:
            yield
        except IsdlcError as error:
            cause = f"stage '{step.name}': {placed_cause(error)}"
            raise IsdlcError(cause, path=self._pipeline.path, remedy=error.remedy) from error


def _verdict(call: Call, lookup: Lookup) -> tuple[str, str]:
    if lookup.entry:
        return "hit", ""
    if not lookup.is_cacheable:
        return "uncached", lookup.reason
    return "miss", call.explain(lookup)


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
