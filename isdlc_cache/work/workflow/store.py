"""Loads and saves runs. It is the only writer of the gate records and of `state.json`.

A gate record lies beside the artifacts and is committed. `state.json` stays in this checkout: it
says which run is in progress on each branch, and keeps a copy of each. The record wins where the
two differ, unless git has only taken it back to an earlier step.
"""

import json
import os
from contextlib import suppress
from functools import cached_property
from typing import Any

from isdlc_cache.base import files, git, jsonfile
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.files import Lock
from isdlc_cache.base.paths import RECEIPT, Layout, local_dir
from isdlc_cache.base.schema import Fields
from isdlc_cache.sources.frameworks.isdlc_files import CONFIG_FILES, SKILLS_MANIFEST
from isdlc_cache.work.workflow import local_runs, records
from isdlc_cache.work.workflow.definition import RECORD, Definition, find_config
from isdlc_cache.work.workflow.engine import Run

STATE_FORMAT = 4
RECORD_FORMAT = 3

# Every hook reads the state, so it keeps copies of only the last few runs that ended.
_MOST_ENDED = 3
_UPSTREAM_RECEIPT = ".isdlc/installed-files.json"
_STARTER_MARK = b"isdlc starter"
# The state keeps its history, so it may outgrow an ordinary source.
_MAX_BYTES = 20_000_000
_STATE_REMEDY = (
    "Correct it, or move it away and take the work up from its gate record with"
    " `isdlc workflow start TYPE TEXT --name NAME`."
)
_RECORD_REMEDY = "Correct it, or restore it from git."


class Store:
    """Reads a project's workflow files once. To change them, make a new `Store` under `lock`."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.root = layout.root

    @cached_property
    def definition(self) -> Definition:
        return Definition(self.root)

    @cached_property
    def state_json(self) -> dict[str, Any]:
        return _read_file(self.root, self.layout.state, _STATE_REMEDY) or {}

    @property
    def active_entry(self) -> dict[str, Any]:
        """Return the state's entry for this branch's run, or else that of the run changed last."""
        others = self.state_json.get("other_workflows")
        for entry in others if isinstance(others, list) else ():
            if isinstance(entry, dict) and entry.get("branch") == self.branch:
                return entry
        return jsonfile.members(self.state_json, "active_workflow")

    @cached_property
    def is_kept_by_upstream(self) -> bool:
        """Say whether iSDLC itself keeps the state. Then we neither write it nor enforce gates."""
        if os.path.exists(os.path.join(self.root, _UPSTREAM_RECEIPT)):
            return True
        if not self._is_starter():
            # We take over a handwritten state only if our own starter had the model write it.
            if find_config(self.root, SKILLS_MANIFEST):
                return True
            active = jsonfile.members(self.state_json, "active_workflow")
            if active and "events" not in active:
                return True
        return "framework_version" in self.state_json

    @cached_property
    def run_from_record(self) -> Run | None:
        """Return this branch's run in the state, updated from its record. It may have ended."""
        copy = self.run_from_state
        if not copy or "events" not in self.state_json["active_workflow"]:
            return copy
        record = self.record(copy.name)
        if not record or record.started_at != copy.started_at:
            record = copy
        # The branch is this checkout's, as it may have been renamed, here or by a teammate.
        return record._replace(branch=copy.branch and (self.branch or copy.branch), base=copy.base)

    @cached_property
    def run_from_state(self) -> Run | None:
        """Return this branch's run as `state.json` has it, without reading its gate record."""
        for run in self.open_runs:
            if run.branch in ("", self.branch):
                return run
        return next(filter(self._has_followed, self.open_runs), None)

    @cached_property
    def open_runs(self) -> list[Run]:
        """Return the state's runs of all branches, the one that was changed last first."""
        if _version_of(self.state_json) not in (1, 2, 3, STATE_FORMAT):
            raise _newer(self.layout.state)
        if not self.state_json.get("active_workflow"):
            return []
        state = Fields(self.state_json, self.layout.state, "damaged: ", remedy=_STATE_REMEDY)
        fields = state.section("active_workflow")
        if "events" in self.state_json["active_workflow"]:
            return [records.parse(fields), *self._copies("other_workflows")]
        return [records.parse_handwritten(fields, self.definition, self.layout.member)]

    @property
    def runs_elsewhere(self) -> list[Run]:
        """Return the runs that wait on other branches."""
        if not self.state_json or self.is_kept_by_upstream:
            return []
        return [run for run in self.open_runs if run != self.run_from_state]

    @cached_property
    def branch(self) -> str:
        return git.current_branch(self.root)

    @property
    def is_stacked(self) -> bool:
        """Say whether the run in progress came along from another branch, which still exists."""
        run = self.run_from_state
        return bool(run and run.branch not in ("", self.branch) and self._has_branch(run))

    @property
    def run_in_progress(self) -> Run | None:
        """Return the run that is open on this branch, unless iSDLC keeps the state."""
        if not self.state_json or self.is_kept_by_upstream:
            return None
        run = self.run_from_record
        return run if run and run.is_open else None

    @property
    def history(self) -> list[Any]:
        entries = self.state_json.get("workflow_history") or []
        return entries if isinstance(entries, list) else [entries]

    def run_of_branch(self) -> Run | None:
        """Return this branch's run: the one in progress, else the last that finished."""
        if self.is_kept_by_upstream:
            return None
        current = self.run_from_record
        if current and not current.is_cancelled:
            return current
        for name in reversed(self.ended_on(self.branch)):
            if record := self.record(name):
                return None if record.is_cancelled else record
        # Another clone has no history, only the record.
        recorded = self.records_of_branch()
        return recorded[-1] if recorded and recorded[-1].is_finished else None

    def records(self) -> list[Run]:
        """Return the recorded runs, oldest first. Damaged records are left out."""
        runs = []
        # A project may define no workflows.
        with suppress(IsdlcError):
            for name in self.names():
                with suppress(IsdlcError):
                    runs.append(self.record(name))
        return sorted(filter(None, runs), key=lambda run: run.started_at)

    def records_of_branch(self) -> list[Run]:
        """Return the runs whose records name the branch that is checked out, oldest first."""
        return [run for run in self.records() if self.branch and run.branch == self.branch]

    def ended_on(self, branch: str) -> list[str]:
        """Return the names of the runs that ended on a branch, oldest first."""
        ours = (entry for entry in self.history if isinstance(entry, dict) and "ended" in entry)
        return [str(entry.get("name")) for entry in ours if entry.get("branch") == branch]

    def has_worked_on(self, run: Run) -> bool:
        """Say whether the run is open or has ended in this checkout. A damaged state says yes."""
        try:
            ended = [entry.get("name") for entry in self.history if isinstance(entry, dict)]
            return run.name in (*ended, *(other.name for other in self.open_runs))
        except IsdlcError:
            return True

    def record_path(self, name: str) -> str:
        return f"{self.definition.folder(name)}/{RECORD}"

    def record(self, name: str) -> Run | None:
        """Return a recorded run, with any later steps of this branch that git took out of it."""
        record = self.record_on_disk(name)
        # A damaged state must not stop a record from being judged.
        with suppress(IsdlcError):
            for copy in (self.run_from_state, *self._ended_here):
                if record and copy and record.is_behind(copy):
                    return copy._replace(branch=record.branch)
        return record

    def record_on_disk(self, name: str) -> Run | None:
        path = self.record_path(name)
        fields = _read_file(self.root, path, _RECORD_REMEDY)
        if fields is None:
            return None
        if _version_of(fields) not in (1, 2, RECORD_FORMAT):
            raise _newer(path)
        # The folder names the run, also when someone has renamed it.
        fields["name"] = name
        return records.parse(Fields(fields, path, "damaged: ", remedy=_RECORD_REMEDY))

    def record_at(self, commit: str, name: str) -> Run | None:
        """Return a run as a commit has it, or None if it has no readable record."""
        path = self.record_path(name)
        text = git.ask(self.root, "show", f"{commit}:./{path}") or ""
        try:
            return records.parse(Fields(jsonfile.parse_object(text, path), path))
        except IsdlcError:
            return None

    def names(self) -> list[str]:
        """Return the names of the runs that have a record in this checkout."""
        names = self.folder_names()
        return [n for n in names if os.path.isfile(os.path.join(self.root, self.record_path(n)))]

    def folder_names(self) -> list[str]:
        """Return the names that already have an artifact folder."""
        return self.definition.folder_names()

    def save(self, run: Run) -> None:
        """Write the record and then the state. The record wins, so a kill between loses nothing."""
        self.require_writable(run.name)
        # Damage to the state must stop the step before its record is written.
        self._copies("ended_workflows")
        path = self.record_path(run.name)
        fields = {"version": RECORD_FORMAT, **records.dump(run)}
        replaced = _read_file(self.root, path, _RECORD_REMEDY) or {}
        earlier = replaced.pop("earlier", None)
        if replaced and replaced.get("started_at") != run.started_at:
            earlier = [*(earlier if isinstance(earlier, list) else []), replaced]
        if earlier:
            fields["earlier"] = earlier
        self._write(path, fields)
        self.save_state(run)
        local_runs.back_up(self.root, self.definition.folder(run.name))

    def save_state(self, run: Run, *, keep_copy: bool = True) -> None:
        """Write the state. Without `keep_copy`, a run that has ended is left to its record."""
        history = self.history
        others = [other for other in self.open_runs if not _is_same(other, run)]
        if len(others) < len(self.open_runs) and not run.is_open:
            history = [*history, _history_entry(run, self.branch)]
        own = self.run_from_state
        present = self.run_from_record if keep_copy and own in others else None
        if present and not present.is_open:
            # A kill, or a teammate, ended this branch's run in its record alone.
            history = [*history, _history_entry(present)]
            others = [other for other in others if other != own]
        entries = []
        for each in (run, *others):
            if each.is_open:
                entries.append(_active_entry(each) | {"record": self.record_path(each.name)})
        ended = [copy for copy in self._copies("ended_workflows") if not _is_same(copy, run)]
        if keep_copy and not run.is_open:
            ended.append(run._replace(branch=self.branch))
        state = {
            **self.state_json,
            "version": STATE_FORMAT,
            "active_workflow": entries[0] if entries else None,
            "other_workflows": entries[1:],
            "ended_workflows": [records.dump(copy) for copy in ended[-_MOST_ENDED:]],
            "workflow_history": history,
        }
        self._write(self.layout.state, state)

    def require_writable(self, name: str) -> None:
        for path in (self.record_path(name), self.layout.state):
            files.require_inside(os.path.join(self.root, path), self.root)

    @cached_property
    def _ended_here(self) -> list[Run]:
        return [copy for copy in self._copies("ended_workflows") if copy.branch == self.branch]

    def _copies(self, key: str) -> list[Run]:
        state = Fields(self.state_json, self.layout.state, "damaged: ", remedy=_STATE_REMEDY)
        entries = state.values.get(key, [])
        if not isinstance(entries, list):
            raise state.expected(key, "a list")
        runs = []
        for index, entry in enumerate(entries):
            fields = Fields(entry, state.path, f"damaged: {key}[{index}].", remedy=_STATE_REMEDY)
            runs.append(records.parse(fields))
        return runs

    def _has_followed(self, run: Run) -> bool:
        """Say whether a run goes on here because its branch was renamed, or this builds on it."""
        if self.branch and (self.branch == run.base or self.ended_on(self.branch)):
            return False
        record = self.record_path(run.name)
        if not os.path.exists(os.path.join(self.root, record)):
            return False
        if not self.branch or not self._has_branch(run):
            return True
        # Until its own branch has committed it, the record shows up on every other branch.
        return bool(git.resolve(self.root, f"refs/heads/{run.branch}:./{record}"))

    def _has_branch(self, run: Run) -> bool:
        return bool(git.resolve(self.root, f"refs/heads/{run.branch}"))

    def _is_starter(self) -> bool:
        workflows = find_config(self.root, CONFIG_FILES["WORKFLOW_CONFIG"])
        if workflows and _STARTER_MARK in files.read_bytes(workflows):
            return True
        receipt = os.path.join(self.root, RECEIPT)
        return os.path.isfile(receipt) and jsonfile.read_object(receipt).get("starter") is True

    def _write(self, path: str, fields: dict[str, Any]) -> None:
        text = json.dumps(fields, indent=2, ensure_ascii=False) + "\n"
        data = text.encode(errors="backslashreplace")
        whole = os.path.join(self.root, path)
        files.write_atomic(whole, data, inside=self.root, locked=True, follow_link=False)


def lock(root: str) -> Lock:
    return Lock(os.path.join(local_dir(root), "workflow.lock"))


def _is_same(one: Run, other: Run) -> bool:
    return (one.name, one.started_at) == (other.name, other.started_at)


def _active_entry(run: Run) -> dict[str, Any]:
    """Return `active_workflow`, with the version 1 keys that other tools still read."""
    past = [phase for phase in run.outcomes if phase in run.phases]
    older = {"artifact_folder": run.name, "current_phase": run.phase, "completed": past}
    return older | records.dump(run)


def _history_entry(run: Run, branch: str = "") -> dict[str, Any]:
    return {
        "type": run.type,
        "name": run.name,
        "description": run.description,
        "branch": run.branch if run.is_cancelled else branch or run.branch,
        "status": "cancelled" if run.is_cancelled else "completed",
        "ended": run.events[-1].at,
    }


def _newer(path: str) -> IsdlcError:
    return IsdlcError("written by a newer isdlc", path=path, remedy="Upgrade isdlc.")


def _read_file(root: str, path: str, remedy: str) -> dict[str, Any] | None:
    """Read the state or a gate record at `path` below `root`. Return None if it is missing."""
    whole = os.path.join(root, path)
    if not os.path.lexists(whole):
        return None
    files.require_inside(whole, root)
    try:
        return jsonfile.read_object(whole, _MAX_BYTES)
    except IsdlcError as error:
        raise IsdlcError(error.cause, path=path, remedy=remedy) from error


def _version_of(fields: dict[str, Any]) -> int | None:
    """Return a file's major version. A model that wrote the state may have put 1, "1" or "1.0"."""
    major = str(fields.get("version") or 1).partition(".")[0]
    return int(major) if major.isdecimal() and len(major) < 9 else None
