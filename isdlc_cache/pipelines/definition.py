"""Find and load a pipeline file, check all of it before anything runs, and fill in its values.

A reference is `$ARG_name` or `$STAGE_name.output`.
"""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from isdlc_cache.base import frontmatter
from isdlc_cache.base.errors import IsdlcError, pasting_remedy, suggest
from isdlc_cache.base.schema import Fields
from isdlc_cache.context.door import Door, Origin

FORMAT = "1"
# The name of a stage's one output when it declares none.
TEXT_OUTPUT = "output"

_TOP_KEYS = ("version", "name", "description", "args", "model", "stages", "pipeline")
_STAGE_KEYS = (
    *("stage", "description", "prompt", "command", "model", "inputs", "outputs"),
    *("requires", "write", "timeout_seconds", "cache"),
)
_CACHE_KEYS = ("enabled", "ttl_ms", "file_dependencies", "cache_key_inputs")
_BUILT_IN = Path(__file__).parent / "builtin"
_ENDINGS = {"pipelines": (".yaml", ".yml"), "prompts": (".md",)}
_PROMPT_ID = re.compile(r"[\w-]+(?:\.[\w-]+)+")
_NAME = r"ARG_\w+|STAGE_[\w-]+(?:\.\w+)?"
_REFERENCE = re.compile(rf"\$(?:({_NAME})|\{{({_NAME})\}})", re.ASCII)


@dataclass
class Step:
    """One stage as written, with its references not yet filled in."""

    name: str
    id: str
    prompt: str = ""
    command: list[str] = field(default_factory=list)
    model: str = ""
    inputs: dict[str, str] = field(default_factory=dict)
    # Empty when the whole answer is the one output.
    declared: list[str] = field(default_factory=list)
    requires: list[str] = field(default_factory=list)
    write: dict[str, str] = field(default_factory=dict)
    timeout_seconds: int | None = None
    is_cached: bool = False
    ttl_ms: int | None = None
    # None if it does not say which files it reads.
    dependencies: list[str] | None = None
    key_inputs: list[str] = field(default_factory=list)

    @property
    def outputs(self) -> list[str]:
        return self.declared or [TEXT_OUTPUT]

    @property
    def why_uncached(self) -> str:
        """Return why the stage runs every time, or "" if it is cached."""
        if not self.is_cached:
            return "it is not cached"
        if self.command and self.dependencies is None:
            return "list what it reads in cache.file_dependencies, or give [] for none"
        return ""

    def references(self) -> dict[str, list[str]]:
        """Return the references that the stage uses, grouped by YAML key."""
        texts = {
            "prompt": [self.prompt],
            "command": self.command,
            "model": [self.model],
            "inputs": list(self.inputs.values()),
            "requires": self.requires,
            "write": list(self.write.values()),
            "cache.file_dependencies": self.dependencies or [],
        }
        return {key: find_references(*group) for key, group in texts.items()}


@dataclass
class Pipeline:
    name: str
    path: str
    # Each argument's default, or None if it must be given.
    arguments: dict[str, str | None]
    steps: list[Step]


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
    try:
        return _pipeline(root, file.stem.lower(), path, content)
    except IsdlcError as error:
        error.remedy = pasting_remedy(text, error.remedy)
        raise


def find_references(*texts: str) -> list[str]:
    """List the references in `texts`, including shell forms such as `${ARG_file%.md}`."""
    names = re.findall(rf"\$\{{?[#!]?({_NAME})", "\n".join(texts), re.ASCII)
    return list(dict.fromkeys(names))


def fill(text: str, values: Mapping[str, object]) -> str:
    """Fill in the values in one pass, so that a value that looks like a reference stays text."""
    return replace_references(text, lambda name: as_text(values[name]))


def replace_references(text: str, by: Callable[[str], str]) -> str:
    return _REFERENCE.sub(lambda match: by(match[1] or match[2]), text)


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


def _pipeline(root: str, name: str, path: str, content: Any) -> Pipeline:
    if isinstance(content, list):
        content = {"stages": content}
    top = Fields(content, path, known=_TOP_KEYS, from_text=True)
    if top.text("version") not in ("", FORMAT, f"{FORMAT}.0"):
        raise top.error("version", f"is not {FORMAT}", "Correct it, or upgrade isdlc.")
    listed = top.values.get("stages") or top.values.get("pipeline")
    if not isinstance(listed, list) or not listed:
        raise top.error("stages", "must be a list of at least one stage")
    pipeline = Pipeline(name, path, dict(top.text_map("args")), [])
    for number, value in enumerate(listed, 1):
        label = value.get("stage") if isinstance(value, dict) else None
        prefix = f"stage '{label}': " if isinstance(label, str) else f"stage {number}: "
        fields = Fields(value, path, prefix, known=_STAGE_KEYS, from_text=True)
        step = _step(root, pipeline, fields)
        step.model = step.model or top.text("model")
        _read_cache(step, fields)
        _check_references(pipeline, step, fields)
        pipeline.steps.append(step)
    return pipeline


def _step(root: str, pipeline: Pipeline, fields: Fields) -> Step:
    name = fields.text("stage")
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]*", name):
        raise fields.error("stage", "must be a name of letters, digits, - and _")
    if any(step.name == name for step in pipeline.steps):
        raise fields.error("stage", "repeats an earlier stage's name", "Rename it.")
    prompt, command = fields.text("prompt").strip(), fields.texts("command")
    if bool(prompt) == any(command):
        raise fields.error("prompt", "or command must be given, and not both")
    step = Step(name, f"{pipeline.name}/{name}", prompt, command, fields.text("model"))
    if isinstance(fields.values.get("command"), str):
        step.command = ["sh", "-c", *command]
    step.inputs = {key: value or "" for key, value in fields.text_map("inputs").items()}
    step.declared, step.requires = fields.texts("outputs"), fields.texts("requires")
    step.timeout_seconds = fields.number("timeout_seconds", 1)
    if _PROMPT_ID.fullmatch(prompt) or prompt.lower() in _available(root, "prompts"):
        _read_prompt(root, step, fields)
    if not all(re.fullmatch(r"\w+", output, re.ASCII) for output in step.declared):
        raise fields.error("outputs", "must be a list of names of letters, digits and _")
    _read_targets(step, fields)
    return step


def _read_targets(step: Step, fields: Fields) -> None:
    written: dict[str, str | None]
    if isinstance(fields.values.get("write"), str):
        written = {TEXT_OUTPUT: fields.text("write")}
    else:
        written = fields.text_map("write")
    for output, target in written.items():
        if output not in step.outputs or not target:
            remedy = f"Write `OUTPUT: PATH`, with one of: {', '.join(step.outputs)}."
            raise fields.error("write", "must give a path for an output of this stage", remedy)
        step.write[output] = target


def _read_prompt(root: str, step: Step, fields: Fields) -> None:
    known = _available(root, "prompts")
    step.id = step.prompt.lower().removesuffix(".md")
    if step.id not in known:
        remedy = f"Write .isdlc/prompts/{step.id}.md. {suggest(step.id, known)}"
        raise fields.error("prompt", f"names no prompt: '{step.prompt}'", remedy)
    file = known[step.id]
    header, body = frontmatter.split(Door(root).around(file).read(file, Origin.OWN))
    step.prompt = body.strip()
    step.declared = step.declared or re.findall(
        r"\w+", " ".join(frontmatter.list_of(header, "outputs"))
    )
    if not step.prompt:
        raise fields.error("prompt", f"names an empty file: {file}", "Write the prompt.")


def _read_cache(step: Step, stage: Fields) -> None:
    step.key_inputs = list(step.inputs)
    if isinstance(stage.values.get("cache", ""), str):
        step.is_cached = bool(stage.flag("cache"))
        return
    fields = stage.section("cache", _CACHE_KEYS)
    step.is_cached = fields.flag("enabled") is not False
    step.ttl_ms = fields.number("ttl_ms", 0)
    if "file_dependencies" in fields.values:
        step.dependencies = fields.texts("file_dependencies")
    if "cache_key_inputs" in fields.values:
        step.key_inputs = fields.texts("cache_key_inputs")
    for name in step.key_inputs:
        if name not in step.inputs:
            problem = f"names no input: '{name}'"
            raise fields.error("cache_key_inputs", problem, suggest(name, step.inputs))


def _check_references(pipeline: Pipeline, step: Step, fields: Fields) -> None:
    earlier: set[str] = set()
    for before in pipeline.steps:
        earlier.update(f"STAGE_{before.name}.{output}" for output in before.outputs)
    for key, names in step.references().items():
        for name in names:
            if name.startswith("ARG_"):
                pipeline.arguments.setdefault(name.removeprefix("ARG_"), None)
            elif key not in ("prompt", "command", "inputs"):
                # A model's answer must not choose which files are read or written.
                raise fields.error(key, f"cannot use a stage's output (${name})", "Use an $ARG_.")
            elif name not in earlier:
                problem = f"uses ${name}, which no earlier stage gives"
                raise fields.error(key, problem, suggest(name, earlier))
