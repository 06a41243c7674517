"""Converts a run to and from JSON, including the version 1 state that a model wrote by hand."""

from typing import Any

from isdlc_cache.errors import IsdlcError
from isdlc_cache.workflow import engine
from isdlc_cache.workflow.definition import Definition, is_plain_path
from isdlc_cache.workflow.engine import Event, Run

_TEXTS = ("type", "name", "description", "started_at", "branch", "base", "project")
_EVENT_TEXTS = ("kind", "phase", "at", "reason", "to")
_EVENT_MAPS = ("gates", "artifacts")


class Misshapen(ValueError):
    """Says which field is not as it must be."""


def dump(run: Run) -> dict[str, Any]:
    return {**run._asdict(), "events": [_dump_event(event) for event in run.events]}


def parse(fields: dict[str, Any]) -> Run:
    texts = {key: _text(fields, key) for key in _TEXTS}
    phases = _phases(fields)
    if not texts["type"] or not phases or not isinstance(fields.get("events"), list):
        raise Misshapen("it needs `type`, `phases` and `events`")
    _require_folder_name(texts["name"])
    events = tuple(_parse_event(entry, phases) for entry in fields["events"])
    return Run(phases=phases, events=events, **texts)


def parse_handwritten(fields: dict[str, Any], definition: Definition, project: str) -> Run:
    """Read a version 1 `active_workflow`. Phases that it calls done are taken on trust."""
    name = handwritten_name(fields, definition.folder(""))
    _require_folder_name(name)
    workflow = _text(fields, "type")
    try:
        workflow = definition.find_type(workflow)
    except IsdlcError:
        if not workflow or not _phases(fields):
            raise
    phases = _phases(fields) or definition.phases_of(workflow)
    run = Run(workflow, name, _text(fields, "description") or name, phases, project=project)
    completed, current = _phases(fields, "completed"), _text(fields, "current_phase")
    for phase in phases:
        if phase in completed:
            run = run.then(Event(engine.UNCHECKED, phase))
        elif current in phases and phase in run.before(current):
            reason = "passed over before gates were recorded"
            run = run.then(Event(engine.SKIPPED, phase, reason=reason))
    return run


def handwritten_name(fields: dict[str, Any], parent: str) -> str:
    """Return the run's name. The model wrote either the folder's name or its whole path."""
    folder = _text(fields, "artifact_folder").replace("\\", "/").strip()
    return folder.removeprefix("./").removeprefix(parent).rstrip("/")


def _dump_event(event: Event) -> dict[str, Any]:
    fields = event._asdict() | {"gates": dict(event.gates), "artifacts": dict(event.artifacts)}
    return {key: value for key, value in fields.items() if value}


def _parse_event(entry: Any, phases: tuple[str, ...]) -> Event:
    if not isinstance(entry, dict) or entry.get("kind") not in engine.KINDS:
        raise Misshapen("an event has no known `kind`")
    values: dict[str, Any] = {key: _text(entry, key) for key in _EVENT_TEXTS}
    for key in _EVENT_MAPS:
        pairs = entry.get(key, {})
        if not isinstance(pairs, dict):
            raise Misshapen(f"an event's `{key}` is not an object")
        values[key] = tuple((name, _text(pairs, name)) for name in pairs)
    event = Event(**values)
    if event.phase not in phases or (event.kind == engine.SENT_BACK and event.to not in phases):
        raise Misshapen("an event names a phase that is not in `phases`")
    return event


def _text(fields: dict[str, Any], key: str) -> str:
    value = fields.get(key)
    if not isinstance(value, str | None):
        raise Misshapen(f"`{key}` is not a string")
    return value or ""


def _phases(fields: dict[str, Any], key: str = "phases") -> tuple[str, ...]:
    value = fields.get(key) or []
    if not isinstance(value, list) or not all(isinstance(p, str) and p for p in value):
        raise Misshapen(f"`{key}` is not a list of phases")
    return tuple(dict.fromkeys(value))


def _require_folder_name(name: str) -> None:
    if not name.strip("./") or "\\" in name or not is_plain_path(name):
        raise Misshapen(f"{name[:80]!r} cannot name the artifact folder")
