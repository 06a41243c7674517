"""One stage with its values filled in: its identity in the cache, and running it."""

import errno
import json
import os
import re
from collections.abc import Mapping
from typing import Any

from isdlc_cache import files, processes
from isdlc_cache.errors import IsdlcError
from isdlc_cache.pipelines import prompting, references
from isdlc_cache.pipelines.definition import TEXT_OUTPUT, Step
from isdlc_cache.stages import commands, keys
from isdlc_cache.stages.caching import Result
from isdlc_cache.stages.keys import Stage
from isdlc_cache.text import one_line


class Execution:
    def __init__(self, root: str, step: Step, values: Mapping[str, object]) -> None:
        self._root = root
        self._step = step
        self._values = values
        self._inputs = {name: self._fill(text) for name, text in step.inputs.items()}
        self._command = [self._fill(word) for word in step.command]
        self._variables: dict[str, str] = {}
        if index := commands.script_index(step.command):
            self._command[index] = self._export(step.command[index])
        self._model = prompting.choose_model(root, self._fill(step.model)) if step.prompt else ""
        self.stage = self._identify()

    def run(self, timeout: int) -> Result:
        text, tokens = self._prompt(timeout) if self._step.prompt else (self._spawn(timeout), 0)
        if self._step.declared:
            return Result(parse_outputs(text, self._step.declared), tokens)
        if not text.strip() and (self._step.prompt or self._step.write):
            raise IsdlcError("its output is empty", remedy="Check the stage, and run it again.")
        return Result({TEXT_OUTPUT: text}, tokens)

    def _identify(self) -> Stage:
        step = self._step
        inline = {f"${n}": self._values[n] for n in references.find(step.prompt, *step.command)}
        inputs = {name: self._inputs[name] for name in step.key_inputs} | inline
        if step.prompt:
            definition = prompting.model_definition(self._model)
            definition["prompt"] = step.prompt
            # A file's name in an earlier answer must not put that file into the prompt.
            typed = [name for name in step.key_inputs if "STAGE_" not in step.inputs[name]]
            typed += [name for name in inline if name.startswith("$ARG_")]
            words = [str(inputs[name]) for name in typed]
        else:
            definition = commands.definition(self._command, self._root)
            definition["command"] = step.command
            words = commands.file_words(self._command, self._root, os.environ | self._variables)
            words += map(references.as_text, inputs.values())
        shape = {**definition, "list of outputs": step.declared}
        return Stage(step.id, self._root, shape, inputs, map(self._fill, step.dependencies), words)

    def _prompt(self, timeout: int) -> tuple[str, int]:
        step, root = self._step, self._root
        paths = {keys.name_of(root, path): path for path in self.stage.files()}
        text = prompting.compose(self._fill(step.prompt), self._inputs, paths, step.declared)
        answer = prompting.ask(text, self._model, root, timeout, is_sealed=step.is_cached)
        return answer.text, answer.input_tokens + answer.output_tokens

    def _spawn(self, timeout: int) -> str:
        try:
            result = processes.run(
                self._command,
                cwd=self._root,
                env=os.environ | self._variables,
                stdin=json.dumps(self._inputs).encode() if self._inputs else b"",
                timeout=timeout,
                capture_stderr=False,
            )
        except OSError as error:
            if error.errno != errno.E2BIG:
                raise commands.not_started(self._command, error) from error
            remedy = "Pass it under `inputs`, which the command gets as JSON on stdin."
            raise IsdlcError("a value is too long for a command line", remedy=remedy) from error
        if result.returncode:
            cause = f"the command failed with exit code {result.returncode}"
            raise IsdlcError(
                cause, remedy="Mend it and run again; finished cached stages are kept."
            )
        return files.decode_exactly(result.stdout, "its output").removesuffix("\n")

    def _fill(self, text: str) -> str:
        return references.fill(text, self._values)

    def _export(self, script: str) -> str:
        """A shell gets values as variables, so that none is ever read as code."""
        variables: dict[str, str] = {}
        for reference in references.find(script):
            variable = re.sub(r"\W", "_", reference)
            while variable in self._variables:
                variable += "_"
            variables[reference] = variable
            self._variables[variable] = references.as_text(self._values[reference])
        return references.replace(script, lambda name: f"${{{variables[name]}}}")


def parse_outputs(text: str, names: list[str]) -> dict[str, Any]:
    """The named members of the JSON object in `text`, which may have a fence or prose around it."""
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
    cause = f"lacks {', '.join(missing)}" if missing else f"is not a JSON object ('{said}')"
    raise IsdlcError(f"its output {cause}", remedy="Nothing was stored; run it again.")
