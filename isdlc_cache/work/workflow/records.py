"""Converts a run to and from JSON, including the version 1 state that a model wrote by hand."""

from typing import Any

from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.schema import Fields
from isdlc_cache.work.workflow import engine
from isdlc_cache.work.workflow.definition import Definition, is_plain_path
from isdlc_cache.work.workflow.engine import Event, Run

_TEXTS = ("type", "name", "description", "started_at", "branch", "base", "project")
_EVENT_TEXTS = ("kind", "phase", "at", "reason", "to")
_EVENT_MAPS = ("gates", "artifacts", "code", "files", "edits")


def dump(run: Run) -> dict[str, Any]:
    return {**run._asdict(), "events": [_dump_event(event) for event in run.events]}


def parse(fields: Fields) -> Run:
    texts = {key: fields.text(key) for key in _TEXTS}
    phases, entries = _phases(fields), fields.values.get("events")
    if not texts["type"]:
        raise fields.expected("type", "a workflow's type")
    if not phases:
        raise fields.expected("phases", "a list of phases")
    if not isinstance(entries, list):
        raise fields.expected("events", "a list")
    _require_folder_name(fields, "name", texts["name"])
    events: list[Event] = []
    # Backwards, because a switch says which phases the events before it could name.
    known = phases
    for index, entry in reversed(list(enumerate(entries))):
        event = Fields(entry, fields.path, f"{fields.prefix}events[{index}].", remedy=fields.remedy)
        known = _phases(event, "former_phases") or known
        events.insert(0, _parse_event(event, known))
    return Run(phases=phases, events=tuple(events), **texts)


def parse_handwritten(fields: Fields, definition: Definition, project: str) -> Run:
    """Read a version 1 `active_workflow`. Phases that it calls done are taken on trust."""
    # The model wrote either the folder's name or its whole path.
    folder = fields.text("artifact_folder").replace("\\", "/").strip()
    name = folder.removeprefix("./").rstrip("/")
    for home in definition.homes:
        name = name.removeprefix(home)
    _require_folder_name(fields, "artifact_folder", name)
    workflow = fields.text("type")
    try:
        workflow = definition.find_type(workflow)
    except IsdlcError:
        if not workflow or not _phases(fields):
            raise
    phases = _phases(fields) or definition.phases_of(workflow)
    run = Run(workflow, name, fields.text("description") or name, phases, project=project)
    completed, current = _phases(fields, "completed"), fields.text("current_phase")
    for phase in phases:
        if phase in completed:
            run = run.then(Event(engine.UNCHECKED, phase))
        elif current in phases and phase in run.before(current):
            reason = "passed over before gates were recorded"
            run = run.then(Event(engine.SKIPPED, phase, reason=reason))
    return run


def _dump_event(event: Event) -> dict[str, Any]:
    fields = event._asdict() | {key: dict(getattr(event, key)) for key in _EVENT_MAPS}
    return {key: value for key, value in fields.items() if value}


def _parse_event(fields: Fields, phases: tuple[str, ...]) -> Event:
    values: dict[str, Any] = {key: fields.text(key) for key in _EVENT_TEXTS}
    values["kind"] = fields.choice("kind", engine.KINDS)
    for key in _EVENT_MAPS:
        values[key] = tuple((name, text or "") for name, text in fields.text_map(key).items())
    event = Event(**values, former_phases=_phases(fields, "former_phases"))
    if event.phase not in phases:
        raise fields.expected("phase", "one of `phases`")
    if event.kind == engine.SENT_BACK and event.to not in phases:
        raise fields.expected("to", "one of `phases`")
    return event


def _phases(fields: Fields, key: str = "phases") -> tuple[str, ...]:
    phases = fields.texts(key) if fields.values.get(key) else []
    if not all(phases):
        raise fields.expected(key, "a list of phases")
    return tuple(dict.fromkeys(phases))


def _require_folder_name(fields: Fields, key: str, name: str) -> None:
    if not name.strip("./") or "\\" in name or not is_plain_path(name):
        raise fields.expected(key, "the name of the artifact folder")
