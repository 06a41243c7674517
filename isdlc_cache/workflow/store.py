"""Loads and saves runs. It is the only writer of the gate records and of `state.json`.

A gate record lies beside the artifacts, is committed, and wins where the two differ. `state.json`
stays in this checkout: it says which run is in progress, and keeps a copy in case the record is
missing.
"""

import json
import os
from contextlib import suppress
from functools import cached_property
from typing import Any

from isdlc_cache.errors import IsdlcError
from isdlc_cache.formats import jsonfile
from isdlc_cache.formats.schema import Fields
from isdlc_cache.frameworks.isdlc.locations import CONFIG_FILES, SKILLS_MANIFEST
from isdlc_cache.project.paths import RECEIPT, Layout
from isdlc_cache.project.root import local_dir
from isdlc_cache.system import files, git
from isdlc_cache.system.locks import Lock
from isdlc_cache.workflow import records
from isdlc_cache.workflow.definition import RECORD, Definition, find_config
from isdlc_cache.workflow.engine import Run
from isdlc_cache.workflow.quick_check import (
    STATE_FORMAT,
    STATE_REMEDY,
    read_file,
    read_state,
    version_of,
)

RECORD_FORMAT = 1

_UPSTREAM_RECEIPT = ".isdlc/installed-files.json"
_STARTER_MARK = b"isdlc starter"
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
        return read_state(self.layout)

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
        """Return the state's run, updated from its gate record. It may have ended."""
        copy = self.run_from_state
        if not copy or "events" not in self.state_json["active_workflow"]:
            return copy
        record = self.record(copy.name)
        if not record or record.started_at != copy.started_at:
            return copy
        # The branch comes from the state, as a teammate may have named theirs differently.
        return record._replace(branch=copy.branch, base=copy.base)

    @cached_property
    def run_from_state(self) -> Run | None:
        """Return the run as `state.json` has it, without reading its gate record."""
        if version_of(self.state_json) not in (1, STATE_FORMAT):
            raise _newer(self.layout.state)
        if not self.state_json.get("active_workflow"):
            return None
        state = Fields(self.state_json, self.layout.state, "damaged: ", remedy=STATE_REMEDY)
        fields = state.section("active_workflow")
        if "events" in self.state_json["active_workflow"]:
            return records.parse(fields)
        return records.parse_handwritten(fields, self.definition, self.layout.member)

    @property
    def run_in_progress(self) -> Run | None:
        """Return the run that is open in this checkout, unless iSDLC keeps the state."""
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
        if current and not current.is_cancelled and not self.is_on_other_branch(current):
            return current
        for name in reversed(self.ended_on(git.current_branch(self.root))):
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
        branch = git.current_branch(self.root)
        return [run for run in self.records() if branch and run.branch == branch]

    def ended_on(self, branch: str) -> list[str]:
        """Return the names of the runs that ended on a branch, oldest first."""
        ours = (entry for entry in self.history if isinstance(entry, dict) and "ended" in entry)
        return [str(entry.get("name")) for entry in ours if entry.get("branch") == branch]

    def is_on_other_branch(self, run: Run) -> bool:
        """Say whether the checkout has left the run. A renamed or stacked branch has not."""
        branch = git.current_branch(self.root)
        if not run.branch or branch == run.branch:
            return False
        if branch and branch == run.base:
            return True
        return not os.path.exists(os.path.join(self.root, self.record_path(run.name)))

    def record_path(self, name: str) -> str:
        return f"{self.definition.folder(name)}/{RECORD}"

    def record(self, name: str) -> Run | None:
        path = self.record_path(name)
        fields = read_file(self.root, path, _RECORD_REMEDY)
        if fields is None:
            return None
        if version_of(fields) != RECORD_FORMAT:
            raise _newer(path)
        # The folder names the run, also when someone has renamed it.
        fields["name"] = name
        return records.parse(Fields(fields, path, "damaged: ", remedy=_RECORD_REMEDY))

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
        path = self.record_path(run.name)
        fields = {"version": RECORD_FORMAT, **records.dump(run)}
        replaced = read_file(self.root, path, _RECORD_REMEDY) or {}
        earlier = replaced.pop("earlier", None)
        if replaced and replaced.get("started_at") != run.started_at:
            earlier = [*(earlier if isinstance(earlier, list) else []), replaced]
        if earlier:
            fields["earlier"] = earlier
        self._write(path, fields)
        self.save_state(run)

    def save_state(self, run: Run) -> None:
        state = {**self.state_json, "version": STATE_FORMAT}
        state.setdefault("active_workflow", None)
        history = self.history
        is_same = self.run_from_state is not None and self.run_from_state.name == run.name
        if (
            self.run_from_state
            and not is_same
            and self.run_from_record
            and not self.run_from_record.is_open
        ):
            history = [*history, _history_entry(self.run_from_record)]
            state["active_workflow"] = None
        if run.is_open:
            state["active_workflow"] = _active_entry(run)
        elif is_same:
            history = [*history, _history_entry(run, git.current_branch(self.root))]
            state["active_workflow"] = None
        self._write(self.layout.state, state | {"workflow_history": history})

    def require_writable(self, name: str) -> None:
        for path in (self.record_path(name), self.layout.state):
            files.require_inside(os.path.join(self.root, path), self.root)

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


def _active_entry(run: Run) -> dict[str, Any]:
    """Return `active_workflow`, with the version 1 keys that other tools still read."""
    past = list(run.outcomes)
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
