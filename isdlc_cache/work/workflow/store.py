"""Loads and saves runs. It is the only writer of the gate records and of `state.json`.

A gate record lies beside a run's documents, and a team may commit it. `state.json` stays in this
checkout: it says which run is in progress on each branch, and keeps a copy of each. The record
wins where the two differ, unless git has only taken it back to an earlier step.
"""

import hashlib
import json
import os
import shutil
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from isdlc_cache.base import files, git, jsonfile, migrations, schema
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.launchers import STATE_FOLDER
from isdlc_cache.base.paths import RECEIPT, Layout, select
from isdlc_cache.sources.frameworks.isdlc_files import ORIGIN, SKILLS_MANIFEST, WORK_HOME
from isdlc_cache.work.workflow import STATE_REMEDY, read_json
from isdlc_cache.work.workflow.definition import RECORD, Definition, find_config
from isdlc_cache.work.workflow.engine import Run

# Every hook reads the state, so it keeps copies of only the last few runs that ended.
_MOST_ENDED = 3
_UPSTREAM_RECEIPT = ".isdlc/installed-files.json"
_RECORD_REMEDY = "Correct it, or restore it from git."
_IGNORE = b"# The pull request's body has these documents. To commit them, delete this file.\n*\n"


class _RunCopies(msgspec.Struct):
    """The runs in `state.json`. The active one is the open run that was changed last."""

    active_workflow: Run | None = None
    other_workflows: list[Run] = []
    ended_workflows: list[Run] = []


class Store:
    """Reads a project's workflow files once. To change them, use `steps.changing`."""

    def __init__(self, layout: Layout) -> None:
        self.layout, self.root = layout, layout.root

    @cached_property
    def definition(self) -> Definition:
        return Definition(self.root)

    @cached_property
    def branch(self) -> str:
        return git.current_branch(self.root)

    @cached_property
    def is_kept_by_upstream(self) -> bool:
        """Say whether iSDLC itself keeps the state. Then we neither write it nor enforce gates."""
        if Path(self.root, _UPSTREAM_RECEIPT).exists() or "framework_version" in self._state:
            return True
        # We take over a handwritten state only if our own starter had the model write it.
        active = jsonfile.members(self._state, "active_workflow")
        if not find_config(self.root, SKILLS_MANIFEST) and (not active or "events" in active):
            return False
        workflows = find_config(self.root, "workflows.json")
        if workflows and ORIGIN.encode() in files.read_bytes(workflows):
            return False
        return not read_json(self.root, RECEIPT, _RECORD_REMEDY).get("starter")

    @cached_property
    def open_runs(self) -> list[Run]:
        """Return the state's copies of the open runs of all branches."""
        return list(filter(None, [self._copies.active_workflow, *self._copies.other_workflows]))

    @cached_property
    def run_from_state(self) -> Run | None:
        """Return the state's copy of this branch's run, without reading its gate record."""
        for run in self.open_runs:
            if run.branch in ("", self.branch):
                return run
        return next(filter(self._has_followed, self.open_runs), None)

    @cached_property
    def run_from_record(self) -> Run | None:
        """Return this branch's run in the state, updated from its record. It may have ended."""
        if not (copy := self.run_from_state):
            return None
        record = self.record(copy.name)
        if not record or not record.is_same(copy):
            record = copy
        # The branch is this checkout's, as it may have been renamed, here or by a teammate.
        return replace(record, branch=copy.branch and (self.branch or copy.branch), base=copy.base)

    @property
    def run_in_progress(self) -> Run | None:
        run = self.run_from_record
        return run if run and run.is_open else None

    @property
    def runs_elsewhere(self) -> list[Run]:
        """Return the runs that wait on other branches."""
        return [run for run in self.open_runs if run is not self.run_from_state]

    @property
    def is_stacked(self) -> bool:
        """Say whether the run in progress came along from another branch, which still exists."""
        own = self.run_from_state and self.run_from_state.branch
        return bool(own and own != self.branch and git.resolve(self.root, f"refs/heads/{own}"))

    def last_run(self) -> Run | None:
        """Return the last run that this branch was used for, here or in another checkout."""
        if self.run_from_record or self.is_kept_by_upstream:
            return self.run_from_record
        runs = [replace(run, branch=self.branch) for run in self.records() if self._is_here(run)]
        # Read by its name, a run that ended here raises if its record is damaged.
        runs += filter(None, [self.record(copy.name) for copy in self._ended_here])
        return max(runs, key=lambda run: run.started_at, default=None)

    def run_of_branch(self) -> Run | None:
        """Return the run that is in progress on this branch, or that has finished on it."""
        run = self.last_run()
        return run if run and (run.is_finished or self.run_in_progress) else None

    def left_unfinished(self) -> Run | None:
        """Return this branch's unfinished run from its record, such as a teammate's."""
        run = self.last_run()
        return run if run and run.is_open and run.project == self.layout.member else None

    def has_worked_on(self, run: Run) -> bool:
        """Say whether the run is open or has ended in this checkout. A damaged state says yes."""
        try:
            return any(map(run.is_same, [*self.open_runs, *self._copies.ended_workflows]))
        except IsdlcError:
            return True

    def member_of(self, run: Run) -> Layout:
        """Return the monorepo project whose tests judge this run."""
        member = select(self.root, member=run.project) if run.project else self.layout
        if member.problem:
            raise member.problem
        return member

    def names(self) -> list[str]:
        """Return the names of the runs that have a record in this checkout."""
        names = self.definition.folder_names()
        return [name for name in names if Path(self.root, self.record_path(name)).is_file()]

    def records(self) -> list[Run]:
        """Return the recorded runs, oldest first. Damaged records are left out."""
        runs = []
        # A project may define no workflows.
        with suppress(IsdlcError):
            for name in self.names():
                with suppress(IsdlcError):
                    runs.append(self.record(name))
        return sorted(filter(None, runs), key=lambda run: run.started_at)

    def record_path(self, name: str) -> str:
        return f"{self.definition.folder(name)}/{RECORD}"

    def record(self, name: str) -> Run | None:
        """Return a recorded run, with any later steps of this branch that git took out of it."""
        record = self._read_record(name)
        # A damaged state must not stop a record from being judged.
        with suppress(IsdlcError):
            for copy in (self.run_from_state, *self._ended_here):
                if record and copy and record.is_behind(copy):
                    return replace(copy, branch=record.branch)
        return record

    def lacks_steps_of(self, run: Run) -> bool:
        """Say whether git took steps out of a finished run's record. No next step writes them."""
        written = run.is_finished and self._read_record(run.name)
        return bool(written and written.is_behind(run))

    def save(self, run: Run) -> Run:
        """Write the record and then the state. The record wins, so a kill between loses nothing."""
        self.require_writable(run.name)
        path = self.record_path(run.name)
        replaced = read_json(self.root, path, _RECORD_REMEDY)
        # A cancelled run of the same name stays in the record.
        earlier, state = replaced.pop("earlier", []), self._state_with(run)
        if replaced and replaced.get("started_at") != run.started_at:
            earlier = [*earlier, replaced]
        fields = {"version": migrations.GATE_RECORD, **msgspec.to_builtins(run), "earlier": earlier}
        self._write(path, fields)
        self._write(self.layout.state, state)
        if self.is_local(run.name) and git.top_of_checkout(self.root):
            # Git deletes ignored files along with a worktree, and without asking.
            folder = Path(self.root, path).parent
            with suppress(OSError):
                shutil.copytree(folder, self._backups / run.name, ignore=_links, dirs_exist_ok=True)
        return run

    def save_state(self, run: Run) -> Run:
        """Write only the state, for a run whose record is damaged or on another branch."""
        self._write(self.layout.state, self._state_with(run))
        return run

    def require_writable(self, name: str) -> None:
        for path in (self.record_path(name), self.layout.state):
            files.require_inside(os.path.join(self.root, path), self.root)

    def make_local(self, name: str) -> None:
        """Keep a run out of git, unless the project defines, places or commits runs itself."""
        definition, home = self.definition, Path(self.root, WORK_HOME)
        is_ours = definition.is_built_in and not definition.settings["workflow.folder"]
        if is_ours and definition.folder(name) == WORK_HOME + name and not git.is_tracked(home):
            path = home / name / ".gitignore"
            files.write_atomic(path, _IGNORE, inside=self.root, follow_link=False)

    def is_local(self, name: str) -> bool:
        return Path(self.root, WORK_HOME, name, ".gitignore").is_file()

    def restore_local(self) -> None:
        """Bring back the folders of this branch's local runs, where they are missing."""
        for record in self._backups.glob(f"*/{RECORD}") if self.branch else ():
            folder = Path(self.root, WORK_HOME, record.parent.name)
            with suppress(IsdlcError):
                if not folder.exists() and jsonfile.read_object(record)["branch"] == self.branch:
                    files.require_inside(folder, self.root)
                    shutil.copytree(record.parent, folder)

    @property
    def _backups(self) -> Path:
        """Return the folder for copies of local runs, which all the project's worktrees share."""
        top = git.top_of_checkout(self.root)
        project = os.path.join(git.common_folder_of(top), os.path.relpath(self.root, top))
        name = hashlib.sha256(os.fsencode(project)).hexdigest()[:16]
        return Path.home() / STATE_FOLDER / "runs" / name

    @cached_property
    def _state(self) -> dict[str, Any]:
        return read_json(self.root, self.layout.state)

    @cached_property
    def _copies(self) -> _RunCopies:
        if not self._state or self.is_kept_by_upstream:
            return _RunCopies()
        migrations.require_known(self._state, migrations.WORKFLOW_STATE, self.layout.state)
        state = migrations.workflow_state(
            self._state, self.layout.member, lambda workflow: self.definition.phases_of(workflow)
        )
        return schema.convert(state, _RunCopies, self.layout.state, remedy=STATE_REMEDY)

    def _read_record(self, name: str) -> Run | None:
        path = self.record_path(name)
        if not (fields := read_json(self.root, path, _RECORD_REMEDY)):
            return None
        migrations.require_known(fields, migrations.GATE_RECORD, path)
        # The folder names the run, also when someone has renamed it.
        fields = migrations.gate_record(fields) | {"name": name}
        return schema.convert(fields, Run, path, remedy=_RECORD_REMEDY)

    @property
    def _ended_here(self) -> list[Run]:
        return [copy for copy in self._copies.ended_workflows if copy.branch == self.branch]

    def _state_with(self, run: Run) -> dict[str, Any]:
        """Return the state with this run in it. Briefs read the first keys of an entry."""
        entries = []
        for each in (run, *(other for other in self.open_runs if not other.is_same(run))):
            if each.is_open:
                entry = {"artifact_folder": each.name, "current_phase": each.phase}
                entries.append(entry | {"completed": each.completed} | msgspec.to_builtins(each))
        ended = [copy for copy in self._copies.ended_workflows if not copy.is_same(run)]
        if not run.is_open and run.branch in ("", self.branch):
            ended.append(replace(run, branch=self.branch))
        return self._state | {
            "version": migrations.WORKFLOW_STATE,
            "active_workflow": next(iter(entries), None),
            "other_workflows": entries[1:],
            "ended_workflows": msgspec.to_builtins(ended[-_MOST_ENDED:]),
        }

    def _is_here(self, run: Run) -> bool:
        """Say whether a run is this branch's, under its name of today or one before a rename."""
        if not self.branch or run.branch == self.branch:
            return bool(self.branch)
        was_renamed = f"Branch: renamed refs/heads/{run.branch} to " in self._reflog
        return was_renamed and not git.resolve(self.root, f"refs/heads/{run.branch}")

    @cached_property
    def _reflog(self) -> str:
        return git.ask(self.root, "reflog", "--format=%gs", f"refs/heads/{self.branch}", "--") or ""

    def _has_followed(self, run: Run) -> bool:
        """Say whether a run goes on here because its branch was renamed, or this builds on it."""
        if self.branch and (self.branch == run.base or self._ended_here):
            return False
        record = self.record_path(run.name)
        if not Path(self.root, record).exists():
            return False
        if not self.branch or not git.resolve(self.root, f"refs/heads/{run.branch}"):
            return True
        # Until its own branch has committed it, the record shows up on every other branch.
        return bool(git.resolve(self.root, f"refs/heads/{run.branch}:./{record}"))

    def _write(self, path: str, fields: dict[str, Any]) -> None:
        text = json.dumps(fields, indent=2, ensure_ascii=False) + "\n"
        whole, data = os.path.join(self.root, path), text.encode(errors="backslashreplace")
        files.write_atomic(whole, data, inside=self.root, locked=True, follow_link=False)


def _links(folder: str, names: list[str]) -> list[str]:
    return [name for name in names if os.path.islink(os.path.join(folder, name))]
