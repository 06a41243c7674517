"""Run a pipeline's stages in order, pass each one's outputs on, and write its documents."""

import json
import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from isdlc_cache.base import files, globs
from isdlc_cache.base.errors import IsdlcError, placed_cause, suggest
from isdlc_cache.base.text import one_line
from isdlc_cache.context.door import Door, Origin
from isdlc_cache.pipelines import caching, commands, injection_check, keys
from isdlc_cache.pipelines.caching import Call, Result
from isdlc_cache.pipelines.definition import Pipeline, PipelineStep, as_text, fill, find_references
from isdlc_cache.pipelines.keys import Stage
from isdlc_cache.pipelines.prompting import Prompt
from isdlc_cache.pipelines.store import StageStore, refuse_link

_BACKUPS = ".ai/backups"
_MAX_DOCUMENT_BYTES = 200_000_000


@dataclass
class WrittenFile:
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
    documents: list[WrittenFile] = field(default_factory=list)


class Execution:
    """One step with its values filled in. `stage` describes it to the cache."""

    def __init__(self, root: str, step: PipelineStep, values: Mapping[str, object]) -> None:
        self._root, self._step, self._values = root, step, values
        self._inputs = {name: fill(text or "", values) for name, text in step.inputs.items()}
        self.dependencies = [fill(glob, values) for glob in step.cache.file_dependencies or ()]
        self.warnings = list(keys.typo_warnings(root, self.dependencies))
        inputs = {name: self._inputs[name] for name in step.key_inputs}
        # A file's name in an earlier answer must not put that file into a prompt.
        words = [inputs[name] for name in inputs if "STAGE_" not in str(step.inputs[name])]
        for name in find_references(step.prompt, *step.command):
            inputs[f"${name}"] = as_text(values[name])
            if name.startswith("ARG_"):
                words.append(inputs[f"${name}"])
        definition: dict[str, object] = {"list of outputs": step.outputs}
        if step.prompt:
            self._prompt = Prompt(root, fill(step.model, values))
            self.warnings += map(str, self._prompt.attach(self.dependencies, words))
            definition |= {"prompt": step.prompt, **self._prompt.definition()}
            self.stage = Stage(step.id, root, definition, inputs, paths=list(self._prompt.texts))
        else:
            self._prepare_command()
            stage = Stage(step.id, root, definition, inputs, dependencies=self.dependencies)
            self.stage = keys.with_command(stage, self._command)

    def run(self, timeout: int, max_bytes: int) -> Result:
        step = self._step
        if not step.prompt:
            recorder = commands.Recorder(max_bytes)
            return recorder.result(self._outputs(self._run_command(timeout, recorder)))
        message = self._prompt.compose(fill(step.prompt, self._values), self._inputs, step.outputs)
        answer = self._prompt.ask(message, timeout, is_isolated=step.cache.enabled)
        return Result(self._outputs(answer.text), answer.input_tokens + answer.output_tokens)

    def _prepare_command(self) -> None:
        """Fill in the values. A script gets them as variables, so that none is read as code."""
        written = self._step.command
        injection_check.check(written, self._values)
        self._command = [fill(word, self._values) for word in written]
        self._variables: dict[str, str] = {}
        if index := injection_check.script_index(written):
            stand_ins = {}
            for reference in find_references(written[index]):
                variable = re.sub(r"\W", "_", reference)
                while variable in self._variables:
                    variable += "_"
                stand_ins[reference] = f"${{{variable}}}"
                self._variables[variable] = as_text(self._values[reference])
            self._command[index] = fill(written[index], stand_ins)

    def _run_command(self, timeout: int, recorder: commands.Recorder) -> str:
        stdout = bytearray()

        def show(stream: int, data: bytes) -> None:
            if stream == caching.STDOUT:
                stdout.extend(data)
            else:
                recorder.show(stream, data)

        stdin = json.dumps(self._inputs).encode() if self._inputs else b""
        env = os.environ | self._variables
        if status := commands.run(self._command, self._root, stdin, show, env=env, timeout=timeout):
            cause = f"the command failed with exit code {status}"
            raise IsdlcError(cause, remedy="Fix it and run again; finished cached stages are kept.")
        text = files.decode_exactly(bytes(stdout), "its output")
        # A Windows program ends its lines with CRLF, and the next stage must get the same text.
        return text.replace(os.linesep, "\n").removesuffix("\n")

    def _outputs(self, text: str) -> dict[str, Any]:
        if self._step.outputs:
            return parse_outputs(text, self._step.outputs)
        if not text.strip() and (self._step.prompt or self._step.write):
            raise IsdlcError("its output is empty", remedy="Check the stage, and run it again.")
        return {self._step.output_names[0]: text}


class PipelineRunner:
    """Creating one checks the arguments and paths, so a bad run is refused before any call."""

    def __init__(
        self, store: StageStore, pipeline: Pipeline, given: dict[str, str], folder: str, force: bool
    ) -> None:
        self._store, self._root, self._pipeline, self._force = store, store.root, pipeline, force
        self._values = _arguments(pipeline, given, store.root, folder)
        # The file that each output is written to, by the output's reference.
        self._targets: dict[str, str] = {}
        # The documents that earlier stages of a dry run would have changed.
        self._unwritten: set[str] = set()
        # The documents that are just as the last run wrote them.
        self._own_files: list[str] = []
        for step in pipeline.steps:
            with self._naming_stage(step):
                self._check_required(step)
                injection_check.check(step.command, self._values)
                self._locate_targets(step)

    def run(self, step: PipelineStep, timeout: int, report: Callable[[str], object]) -> StageResult:
        started = time.monotonic()
        outcome = StageResult(step.stage, step.id, "uncached", step.why_uncached)
        with self._naming_stage(step):
            execution = Execution(self._root, step, self._values)
            execute = partial(execution.run, timeout, self._store.max_bytes)
            for warning in execution.warnings:
                report(warning)
            if step.why_uncached:
                report(f"not cached: {step.why_uncached}")
                result = execute()
            else:
                result, lookup = self._call(step, execution, report).run(execute)
                outcome.status, outcome.reason = "miss", lookup.reason
                if lookup.found:
                    outcome.status = "hit"
                    caching.replay(result)
            for output in step.write:
                name = self._targets[f"{step.stage}.{output}"]
                outcome.documents.append(_write(self._root, name, result.outputs[output]))
        self._pass_on(outcome, result.outputs, result.tokens)
        outcome.duration_ms = round((time.monotonic() - started) * 1_000)
        return outcome

    def predict(self, step: PipelineStep) -> StageResult:
        """Report what `run` would do, without running or writing anything."""
        outcome = StageResult(step.stage, step.id, "uncached", step.why_uncached)
        if not step.why_uncached:
            with self._naming_stage(step):
                self._look_up(step, outcome)
        for output in step.write:
            name = self._targets[f"{step.stage}.{output}"]
            action = _action(self._root, name, outcome.outputs.get(output, ""))
            outcome.documents.append(WrittenFile(name, action))
            if action != "unchanged":
                self._unwritten.add(name)
        return outcome

    def _look_up(self, step: PipelineStep, outcome: StageResult) -> None:
        awaited = [f"${name}" for name in step.references() if name not in self._values]
        if not awaited:
            execution = Execution(self._root, step, self._values)
            lookup = caching.Lookup(self._call(step, execution, lambda message: None))
            used = {*lookup.fingerprint.parts["files"], *execution.dependencies}
            awaited = sorted(self._unwritten & used)
            outcome.status, outcome.reason = "hit" if lookup.found else "miss", lookup.reason
            if lookup.found and not awaited:
                self._pass_on(outcome, lookup.found.entry["outputs"], lookup.found.entry["tokens"])
        if self._force:
            outcome.status, outcome.reason = "miss", "forced"
        elif awaited:
            outcome.status, outcome.reason = "unknown", f"it depends on {', '.join(awaited)}"

    def _call(
        self, step: PipelineStep, execution: Execution, report: Callable[[str], object]
    ) -> Call:
        stage = execution.stage._replace(own_files=self._own_files)
        return Call(self._store, stage, report, ttl_ms=step.cache.ttl_ms, force=self._force)

    def _pass_on(self, outcome: StageResult, outputs: dict[str, Any], tokens: int) -> None:
        outcome.outputs, outcome.tokens = outputs, tokens
        for name, value in outputs.items():
            self._values[f"STAGE_{outcome.stage}.{name}"] = value

    def _check_required(self, step: PipelineStep) -> None:
        for written in step.requires:
            pattern = fill(written, self._values)
            matches = globs.expand(self._root, pattern)
            is_folder = os.path.isdir(os.path.join(self._root, pattern))
            if is_folder or not (matches or pattern in self._targets.values()):
                raise IsdlcError(f"it requires {pattern}, which is no file", remedy="Write it.")
            # An answer made without it would be paid for, and would replace a document.
            if step.prompt and pattern in matches:
                Door(self._root).require(pattern, Origin.NAMED)

    def _locate_targets(self, step: PipelineStep) -> None:
        root, last = self._root, self._store.latest(step.id)
        for output, written in step.write.items():
            path = files.find_file(root, target := fill(written, self._values))
            is_in_git = files.is_inside(path, os.path.join(root, ".git"))
            if is_in_git or not files.is_inside(path, root) or os.path.isdir(path):
                cause = f"it cannot write '{target}'"
                raise IsdlcError(cause, remedy="Name a file inside the project.")
            name = self._targets[f"{step.stage}.{output}"] = keys.name_of(root, path)
            if last and _action(root, name, last["outputs"].get(output, "")) == "unchanged":
                self._own_files.append(name)

    @contextmanager
    def _naming_stage(self, step: PipelineStep) -> Iterator[None]:
        try:
            yield
        except IsdlcError as error:
            cause = f"stage '{step.stage}': {placed_cause(error)}"
            raise IsdlcError(cause, path=self._pipeline.path, remedy=error.remedy) from error


def parse_outputs(text: str, names: list[str]) -> dict[str, Any]:
    """Return these members of the JSON object in `text`, ignoring a fence or prose around it."""
    position = 0
    while opening := re.compile(r'\{\s*"').search(text, position):
        try:
            found, position = json.JSONDecoder().raw_decode(text, opening.start())
        except (ValueError, RecursionError):
            # Whatever is nested in a broken object is not the answer.
            break
        if all(found.get(name) not in (None, "") for name in names):
            return {name: found[name] for name in names}
    cause = f"its output is not a JSON object with {', '.join(names)} ('{one_line(text)[:120]}')"
    raise IsdlcError(cause, remedy="Nothing was stored; run it again.")


def _arguments(pipeline: Pipeline, given: dict[str, str], root: str, folder: str) -> dict[str, Any]:
    values = dict(pipeline.arguments)
    for name, value in given.items():
        if name not in values:
            cause = f"no argument '{name}'"
            raise IsdlcError(cause, path=pipeline.path, remedy=suggest(name, values))
        # Stages run from the root, but a file is typed from where the user stands.
        path = os.path.join(os.path.realpath(folder), os.path.expanduser(value))
        values[name] = keys.name_of(root, path) if os.path.isfile(path) else value
    if missing := [f"--arg {name}=VALUE" for name, value in values.items() if value is None]:
        remedy = f"Pass {' '.join(missing)}."
        raise IsdlcError("an argument is missing", path=pipeline.path, remedy=remedy)
    return {f"ARG_{name}": value for name, value in values.items()}


def _encode(output: object) -> bytes:
    return (as_text(output).rstrip("\n") + "\n").encode(errors="replace")


def _action(root: str, name: str, output: object) -> str:
    path = os.path.join(root, name)
    if not os.path.exists(path):
        return "created"
    if files.read_bytes(path, _MAX_DOCUMENT_BYTES) == _encode(output):
        return "unchanged"
    return "replaced"


def _write(root: str, name: str, output: object) -> WrittenFile:
    document = WrittenFile(name, _action(root, name, output))
    if document.action == "replaced":
        document.backup = _back_up(root, name)
    if document.action != "unchanged":
        files.write_atomic(os.path.join(root, name), _encode(output), inside=root)
    return document


def _back_up(root: str, name: str) -> str:
    stem, ending = os.path.splitext(name)
    dated = f"{_BACKUPS}/{stem}.{time.strftime('%Y%m%d-%H%M%S')}"
    refuse_link(root, os.path.dirname(dated))
    ignore = os.path.join(root, _BACKUPS, ".gitignore")
    files.write_atomic(ignore, b"*\n", inside=root, follow_link=False)
    backup, number = dated + ending, 0
    while os.path.lexists(os.path.join(root, backup)):
        number += 1
        backup = f"{dated}-{number}{ending}"
    data = files.read_bytes(os.path.join(root, name), _MAX_DOCUMENT_BYTES)
    files.write_atomic(os.path.join(root, backup), data, inside=root, mode=0o600)
    return backup
