"""Find and load a pipeline file, check all of it before anything runs, and fill in its values.

A reference is `$ARG_name` or `$STAGE_name.output`.
"""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta

from isdlc_cache.base import frontmatter, schema
from isdlc_cache.base.errors import IsdlcError, pasting_remedy, placed_cause, suggest
from isdlc_cache.context.door import Door, Origin

FORMAT = "1"
# The name of a stage's one output when it declares none.
TEXT_OUTPUT = "output"

_BUILT_IN = Path(__file__).parent / "builtin"
_ENDINGS = {"pipelines": (".yaml", ".yml"), "prompts": (".md",)}
_NAME = r"ARG_\w+|STAGE_[\w-]+(?:\.\w+)?"
_REFERENCE = re.compile(rf"\$(?:({_NAME})|\{{({_NAME})\}})", re.ASCII)
# What a plain string stands for, under the keys that take a list or a map.
_SHORT_FORMS: dict[str, Callable[[str], object]] = {
    "command": lambda script: ["sh", "-c", script] if script else [],
    "write": lambda path: {TEXT_OUTPUT: path},
    "cache": lambda flag: {"enabled": flag},
}


@dataclass
class CacheRules:
    enabled: bool = True
    ttl_ms: Annotated[int, Meta(ge=0)] | None = None
    file_dependencies: list[str] | None = None
    cache_key_inputs: list[str] | None = None


@dataclass
class PipelineStep:
    """One stage as written, with its references not yet filled in. The fields are its YAML keys."""

    stage: str
    description: Any = None
    prompt: str = ""
    command: list[str] = field(default_factory=list)
    model: str = ""
    inputs: dict[str, str | None] = field(default_factory=dict)
    # This is empty if the whole answer is the one output.
    outputs: list[str] = field(default_factory=list)
    requires: list[str] = field(default_factory=list)
    write: dict[str, str] = field(default_factory=dict)
    timeout_seconds: Annotated[int, Meta(ge=1)] | None = None
    cache: CacheRules = field(default_factory=lambda: CacheRules(enabled=False))

    # Its name in the stage cache, which no YAML key sets.
    id = ""

    @property
    def output_names(self) -> list[str]:
        return self.outputs or [TEXT_OUTPUT]

    @property
    def key_inputs(self) -> list[str]:
        chosen = self.cache.cache_key_inputs
        return list(self.inputs) if chosen is None else chosen

    @property
    def why_uncached(self) -> str:
        """Return why the stage runs every time, or "" if it is cached."""
        if not self.cache.enabled:
            return "its cache is off"
        if self.command and self.cache.file_dependencies is None:
            return "list what it reads in cache.file_dependencies, or give [] for none"
        return ""

    def choices(self) -> list[str]:
        """Return the texts that choose its model and files, which no model's answer may."""
        dependencies = self.cache.file_dependencies or []
        return [self.model, *self.requires, *self.write.values(), *dependencies]

    def references(self) -> list[str]:
        inputs = filter(None, self.inputs.values())
        return find_references(self.prompt, *self.command, *inputs, *self.choices())


@dataclass
class _PipelineFile:
    version: str = FORMAT
    name: Any = None
    description: Any = None
    args: dict[str, str | None] = field(default_factory=dict)
    model: str = ""
    stages: list[dict[str, Any]] = field(default_factory=list)
    # This is another name for `stages`.
    pipeline: list[dict[str, Any]] = field(default_factory=list)


@dataclass
class Pipeline:
    name: str
    path: str
    # Each argument's default, or None if it must be given.
    arguments: dict[str, str | None]
    steps: list[PipelineStep]


def find(root: str, name: str, folder: str) -> Path:
    """Find a pipeline by name, or by its path relative to `folder`."""
    known, path = _available(root, "pipelines"), Path(folder, name)
    if path.suffix.lower() in _ENDINGS["pipelines"]:
        if path.is_file():
            return path.absolute()
        if path.name == name:
            name = path.stem
    if name.lower() not in known:
        raise IsdlcError(f"no pipeline '{name}'", remedy=suggest(name, known))
    return known[name.lower()]


def load(root: str, file: Path) -> Pipeline:
    path = file.relative_to(root).as_posix() if file.is_relative_to(root) else str(file)
    text = Door(root).around(file).read(file, Origin.OWN)
    content = frontmatter.parse_yaml(text, path)
    pipeline, label = Pipeline(file.stem.lower(), path, {}, []), ""
    try:
        content = {"stages": content} if isinstance(content, list) else content
        top = schema.table(content, _PipelineFile, None, from_text=True)
        if top.version not in (FORMAT, f"{FORMAT}.0"):
            raise IsdlcError(f"version is not {FORMAT}", remedy="Correct it, or upgrade isdlc.")
        if not (top.stages or top.pipeline):
            raise IsdlcError("it has no stage", remedy="List them under `stages`.")
        pipeline.arguments = top.args
        for number, written in enumerate(top.stages or top.pipeline, 1):
            label = f"stage {written.get('stage', number)!r}: "
            step = _read_step(root, pipeline.name, written)
            step.model = step.model or top.model
            _add(pipeline, step)
    except IsdlcError as error:
        cause, remedy = label + placed_cause(error), pasting_remedy(text, error.remedy)
        raise IsdlcError(cause, path=path, remedy=remedy) from error
    return pipeline


def find_references(*texts: str) -> list[str]:
    """List the references in `texts`, including shell forms such as `${ARG_file%.md}`."""
    names = re.findall(rf"\$\{{?[#!]?({_NAME})", "\n".join(texts), re.ASCII)
    return list(dict.fromkeys(names))


def fill(text: str, values: Mapping[str, object]) -> str:
    """Fill in the values in one pass, so that a value that looks like a reference stays text."""
    return _REFERENCE.sub(lambda match: as_text(values[match[1] or match[2]]), text)


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=1)


def _available(root: str, kind: str) -> dict[str, Path]:
    """Return the pipelines or prompts by name. The project's own replace the built-in ones."""
    found = {}
    for folder in (_BUILT_IN / kind, Path(root, ".isdlc", kind)):
        for path in sorted(folder.glob("*")):
            if path.suffix.lower() in _ENDINGS[kind]:
                found[path.stem.lower()] = path
    return found


def _read_step(root: str, pipeline: str, written: dict[str, Any]) -> PipelineStep:
    for key, value in written.items():
        if isinstance(value, str) and key.lower() in _SHORT_FORMS:
            written[key] = _SHORT_FORMS[key.lower()](value)
    step = schema.table(written, PipelineStep, None, from_text=True)
    step.id, step.prompt = f"{pipeline}/{step.stage}", step.prompt.strip()
    prompts = _available(root, "prompts")
    if step.prompt.lower() in prompts or re.fullmatch(r"[\w-]+(\.[\w-]+)+", step.prompt):
        step.id = step.prompt.lower().removesuffix(".md")
        if not (file := prompts.get(step.id)):
            remedy = f"Write .isdlc/prompts/{step.id}.md. {suggest(step.id, prompts)}"
            raise IsdlcError(f"there is no prompt '{step.prompt}'", remedy=remedy)
        header, body = frontmatter.split(Door(root).around(file).read(file, Origin.OWN))
        listed = " ".join(frontmatter.list_of(header, "outputs"))
        step.prompt, step.outputs = body.strip(), step.outputs or re.findall(r"\w+", listed)
    return step


def _add(pipeline: Pipeline, step: PipelineStep) -> None:
    """Add a stage, once it agrees with itself and with the stages before it."""
    is_taken = any(before.stage == step.stage for before in pipeline.steps)
    if is_taken or not re.fullmatch(r"[A-Za-z0-9][\w-]*", step.stage, re.ASCII):
        raise IsdlcError("it needs a name of its own", remedy="Use letters, digits, - and _.")
    if bool(step.prompt) == any(step.command):
        raise IsdlcError("it needs a prompt or a command", remedy="Give exactly one of them.")
    if not all(re.fullmatch(r"\w+", output, re.ASCII) for output in step.outputs):
        raise IsdlcError("outputs must be a list of names", remedy="Use letters, digits and _.")
    if "STAGE_" in " ".join(find_references(*step.choices())):
        cause = "a stage's output cannot choose a model or a file"
        raise IsdlcError(cause, remedy="Use an $ARG_ there.")
    earlier: list[str] = []
    for before in pipeline.steps:
        earlier += [f"STAGE_{before.stage}.{output}" for output in before.output_names]
    for name in step.references():
        if name.startswith("ARG_"):
            pipeline.arguments.setdefault(name.removeprefix("ARG_"), None)
        else:
            _require(name, earlier, f"no earlier stage gives ${name}")
    for name in step.write:
        _require(name, step.output_names, f"write names no output: '{name}'")
    for name in step.key_inputs:
        _require(name, list(step.inputs), f"cache.cache_key_inputs names no input: '{name}'")
    pipeline.steps.append(step)


def _require(name: str, known: list[str], cause: str) -> None:
    if name not in known:
        raise IsdlcError(cause, remedy=suggest(name, known))
