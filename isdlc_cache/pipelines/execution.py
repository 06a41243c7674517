"""Fill in one pipeline stage's values, describe it to the cache, and run it."""

import json
import os
import re
from collections.abc import Mapping
from typing import Any

from isdlc_cache.base import files, globs
from isdlc_cache.base.errors import IsdlcError, Problem
from isdlc_cache.base.text import one_line
from isdlc_cache.context.door import Door, Origin, Refused
from isdlc_cache.pipelines import commands, injection_check, keys, prompting, shell
from isdlc_cache.pipelines.caching import STDOUT, Result
from isdlc_cache.pipelines.definition import (
    TEXT_OUTPUT,
    Step,
    as_text,
    fill,
    find_references,
    replace_references,
)
from isdlc_cache.pipelines.keys import Stage
from isdlc_cache.pipelines.prompting import Settings

MAX_CHARACTERS = 4_000_000


class Execution:
    def __init__(self, root: str, step: Step, values: Mapping[str, object]) -> None:
        self._root = root
        self._step = step
        self._values = values
        self._inputs = {name: self._fill(text) for name, text in step.inputs.items()}
        self._command = [self._fill(word) for word in step.command]
        self._variables: dict[str, str] = {}
        self._model = ""
        self.dependencies = [self._fill(pattern) for pattern in step.dependencies or ()]
        # The files that the prompt would hold and that the door refused.
        self.refused: list[Problem] = []
        self._texts = self._read_prompt_files() if step.prompt else {}
        injection_check.check(step.command, values)
        if index := shell.script_index(step.command):
            self._command[index] = self._export(step.command[index])
        self.stage = self._identify_prompt() if step.prompt else self._identify_command()

    def run(self, timeout: int, max_bytes: int) -> Result:
        if self._step.prompt:
            return self._prompt(timeout)
        with commands.Recorder(max_bytes) as recorder:
            return recorder.result(self._outputs(self._spawn(timeout, recorder)))

    def _read_prompt_files(self) -> dict[str, str]:
        """Return the text of each file that the prompt holds, by its name."""
        step, root = self._step, self._root
        # A file's name in an earlier answer must not put that file into the prompt.
        words = [self._inputs[n] for n in step.key_inputs if "STAGE_" not in step.inputs[n]]
        for reference in find_references(step.prompt):
            if reference.startswith("ARG_"):
                words.append(str(self._values[reference]))
        matches = [path for pattern in self.dependencies for path in globs.expand(root, pattern)]
        paths = keys.named_files(root, root, matches + words)
        exact = keys.named_files(root, root, self.dependencies + words)
        door = Door(root)
        door.prepare(paths.values())
        texts, size = {}, 0
        for name, path in paths.items():
            try:
                texts[name] = door.read(path, Origin.NAMED if name in exact else Origin.OTHER)
            except Refused as error:
                self.refused.append(Problem(name, f"not sent, as {error.cause}", error.remedy))
                continue
            size += len(texts[name])
            if size > MAX_CHARACTERS:
                cause = f"the stage's files hold over {MAX_CHARACTERS:,} characters"
                raise IsdlcError(cause, path=name, remedy="Narrow its file_dependencies.")
        return texts

    def _identify_prompt(self) -> Stage:
        step, settings = self._step, Settings(self._root)
        self._model = self._fill(step.model) or settings.model()
        definition = prompting.model_definition(settings, self._model)
        stage = self._stage({**definition, "prompt": step.prompt})
        return stage._replace(paths=[os.path.join(self._root, name) for name in self._texts])

    def _identify_command(self) -> Stage:
        stage = self._stage({})._replace(dependencies=self.dependencies)
        return keys.with_command(stage, self._command)

    def _stage(self, definition: dict[str, object]) -> Stage:
        step = self._step
        inputs = {name: self._inputs[name] for name in step.key_inputs}
        for name in find_references(step.prompt, *step.command):
            inputs[f"${name}"] = as_text(self._values[name])
        definition["list of outputs"] = step.declared
        return Stage(step.id, self._root, definition, inputs)

    def _prompt(self, timeout: int) -> Result:
        step, root = self._step, self._root
        text = prompting.compose(self._fill(step.prompt), self._inputs, self._texts, step.declared)
        answer = prompting.ask(text, self._model, root, timeout, is_isolated=step.is_cached)
        return Result(self._outputs(answer.text), answer.input_tokens + answer.output_tokens)

    def _spawn(self, timeout: int, recorder: commands.Recorder) -> str:
        stdout = bytearray()

        def show(stream: int, data: bytes) -> None:
            if stream == STDOUT:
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
        if self._step.declared:
            return parse_outputs(text, self._step.declared)
        if not text.strip() and (self._step.prompt or self._step.write):
            raise IsdlcError("its output is empty", remedy="Check the stage, and run it again.")
        return {TEXT_OUTPUT: text}

    def _fill(self, text: str) -> str:
        return fill(text, self._values)

    def _export(self, script: str) -> str:
        """Replace the references with shell variables, so that no value is read as code."""
        variables: dict[str, str] = {}
        for reference in find_references(script):
            variable = re.sub(r"\W", "_", reference)
            while variable in self._variables:
                variable += "_"
            variables[reference] = variable
            self._variables[variable] = as_text(self._values[reference])
        return replace_references(script, lambda name: f"${{{variables[name]}}}")


def parse_outputs(text: str, names: list[str]) -> dict[str, Any]:
    """Return these members of the JSON object in `text`, ignoring a fence or prose around it."""
    missing, position = None, 0
    while opening := re.compile(r'\{\s*"').search(text, position):
        try:
            found, position = json.JSONDecoder().raw_decode(text, opening.start())
        except (ValueError, RecursionError):
            # Whatever is nested in a broken object is not the answer.
            break
        lacking = [name for name in names if found.get(name) in (None, "")]
        if not lacking:
            return {name: found[name] for name in names}
        missing = missing or lacking
    said = one_line(text)[:120]
    cause = f"is not a JSON object ('{said}')"
    if missing:
        cause = f"lacks {', '.join(missing)}"
    raise IsdlcError(f"its output {cause}", remedy="Nothing was stored; run it again.")
