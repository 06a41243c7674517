"""Fill in one pipeline stage's values, describe it to the cache, and run it."""

import errno
import json
import os
import re
from collections.abc import Mapping
from typing import Any

from isdlc_cache.errors import IsdlcError
from isdlc_cache.formats.text import one_line
from isdlc_cache.pipelines import injection_check, prompting, references
from isdlc_cache.pipelines.client_settings import Settings
from isdlc_cache.pipelines.definition import TEXT_OUTPUT, Step
from isdlc_cache.stages import commands, keys, shell, streaming
from isdlc_cache.stages.caching import Result
from isdlc_cache.stages.keys import Stage
from isdlc_cache.system import files, globs, processes


class Execution:
    def __init__(self, root: str, step: Step, values: Mapping[str, object]) -> None:
        self._root = root
        self._step = step
        self._values = values
        self._inputs = {name: self._fill(text) for name, text in step.inputs.items()}
        self._command = [self._fill(word) for word in step.command]
        self._variables: dict[str, str] = {}
        self._model = ""
        injection_check.check(step.command, values)
        if index := shell.script_index(step.command):
            self._command[index] = self._export(step.command[index])
        self.stage = self._identify_prompt() if step.prompt else self._identify_command()

    def run(self, timeout: int) -> Result:
        if self._step.prompt:
            text, tokens = self._prompt(timeout)
        else:
            text, tokens = self._spawn(timeout), 0
        if self._step.declared:
            return Result(parse_outputs(text, self._step.declared), tokens)
        if not text.strip() and (self._step.prompt or self._step.write):
            raise IsdlcError("its output is empty", remedy="Check the stage, and run it again.")
        return Result({TEXT_OUTPUT: text}, tokens)

    def _identify_prompt(self) -> Stage:
        step, settings = self._step, Settings(self._root)
        self._model = self._fill(step.model) or settings.model()
        definition = prompting.model_definition(settings, self._model)
        # A file's name in an earlier answer must not put that file into the prompt.
        typed = [self._inputs[n] for n in step.key_inputs if "STAGE_" not in step.inputs[n]]
        for name in references.find(step.prompt):
            if name.startswith("ARG_"):
                typed.append(str(self._values[name]))
        stage = self._stage({**definition, "prompt": step.prompt})
        # The prompt holds every file of its dependencies.
        return stage._replace(arguments=typed, counts_ignored=True)

    def _identify_command(self) -> Stage:
        stage = self._stage({"command": self._step.command})
        if not self._step.is_cached:
            return stage
        stage = stage._replace(arguments=list(map(references.as_text, stage.inputs.values())))
        environment = os.environ | self._variables
        stage = commands.identify(stage, self._command, environment, "cache.file_dependencies")
        # Our own variables count as inputs already.
        inherited = {n: v for n, v in stage.variables.items() if n not in self._variables}
        return stage._replace(variables=inherited)

    def _stage(self, definition: dict[str, object]) -> Stage:
        step = self._step
        inputs: dict[str, object] = {name: self._inputs[name] for name in step.key_inputs}
        for name in references.find(step.prompt, *step.command):
            inputs[f"${name}"] = self._values[name]
        dependencies = [self._fill(pattern) for pattern in step.dependencies]
        definition["list of outputs"] = step.declared
        return Stage(step.id, self._root, definition, inputs, dependencies)

    def _prompt(self, timeout: int) -> tuple[str, int]:
        step, root = self._step, self._root
        matched = []
        for pattern in self.stage.dependencies:
            matched += globs.expand(root, pattern)
        paths = {keys.name_of(root, path): path for path in self.stage.files(matched)}
        prompting.refuse_links_out(root, paths)
        text = prompting.compose(self._fill(step.prompt), self._inputs, paths, step.declared)
        answer = prompting.ask(text, self._model, root, timeout, is_isolated=step.is_cached)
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
                raise streaming.not_started(self._command, error) from error
            remedy = "Pass it under `inputs`, which the command gets as JSON on stdin."
            raise IsdlcError("a value is too long for a command line", remedy=remedy) from error
        if result.returncode:
            cause = f"the command failed with exit code {result.returncode}"
            raise IsdlcError(cause, remedy="Fix it and run again; finished cached stages are kept.")
        text = files.decode_exactly(result.stdout, "its output")
        # A Windows program ends its lines with CRLF, and the next stage must get the same text.
        return text.replace(os.linesep, "\n").removesuffix("\n")

    def _fill(self, text: str) -> str:
        return references.fill(text, self._values)

    def _export(self, script: str) -> str:
        """Replace the references with shell variables, so that no value is read as code."""
        variables: dict[str, str] = {}
        for reference in references.find(script):
            variable = re.sub(r"\W", "_", reference)
            while variable in self._variables:
                variable += "_"
            variables[reference] = variable
            self._variables[variable] = references.as_text(self._values[reference])
        return references.replace(script, lambda name: f"${{{variables[name]}}}")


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
