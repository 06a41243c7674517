"""Stores the records of background tasks, beside their copies outside the repository."""

import hashlib
import json
import os
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path

import platformdirs

from isdlc_cache.base import files, git, jsonfile
from isdlc_cache.base.errors import IsdlcError, suggest
from isdlc_cache.base.files import Lock, LockTimeout

FORMAT = 1

# A supervisor that has not taken its lock by now never started.
_STARTUP_SECONDS = 30


@dataclass
class Job:
    task: str
    base: str
    timeout_seconds: int
    # The project's folder within the repository.
    prefix: str
    id: str = field(default_factory=lambda: os.urandom(4).hex())
    # running, done, failed, timed-out, accepted or discarded.
    status: str = "running"
    started_at: float = field(default_factory=time.time)
    finished_at: float | None = None
    pid: int | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    result: str = ""

    @property
    def branch(self) -> str:
        return f"isdlc/{self.id}"

    @property
    def is_closed(self) -> bool:
        return self.status in ("accepted", "discarded")


class Jobs:
    """The tasks of one repository, from whichever of its worktrees they were started."""

    def __init__(self, root: str) -> None:
        common = git.ask(root, "rev-parse", "--git-common-dir")
        if common is None:
            remedy = "Run `git init` and commit; each task gets a branch."
            raise IsdlcError("not a git repository", path=root, remedy=remedy)
        name = hashlib.sha256(os.fsencode(Path(root, common).resolve())).hexdigest()[:16]
        self.root = root
        self.folder = platformdirs.user_state_path("isdlc", appauthor=False) / "tasks" / name

    def worktree(self, job: Job) -> Path:
        """Return the task's copy of the project."""
        return self.folder / job.id

    def left_out_file(self, job: Job) -> Path:
        return self.folder / f"{job.id}.left-out"

    def left_out(self, job: Job) -> list[str]:
        """List the files that an open task's copy was not given, from the repository's top."""
        path = self.left_out_file(job)
        return os.fsdecode(path.read_bytes()).split("\0")[:-1] if path.exists() else []

    def leftovers(self, job: Job) -> Path:
        """Return the folder that keeps what an accepted task wrote and we did not merge."""
        return self.folder / f"{job.id}-ignored"

    def supervision(self, job: Job, timeout: float) -> Lock:
        """Return the lock that a running task holds. The system frees it if the process dies."""
        return Lock(self.folder / f"{job.id}.lock", timeout)

    def exclusive(self) -> Lock:
        """Return the lock that lets only one task at a time be merged or closed."""
        return Lock(self.folder / "worktrees.lock", timeout=600)

    def save(self, job: Job) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        data = json.dumps({"version": FORMAT, **asdict(job)}).encode()
        files.write_atomic(self.folder / f"{job.id}.json", data, inside=self.folder, mode=0o600)

    def all(self) -> list[Job]:
        return sorted(map(self._current, self._identifiers()), key=lambda job: job.started_at)

    def find(self, identifier: str) -> Job:
        if identifier not in (known := self._identifiers()):
            raise IsdlcError(f"no task '{identifier}'", remedy=suggest(identifier, known))
        return self._current(identifier)

    def _current(self, identifier: str) -> Job:
        """Read a task's record, and report it as failed if its supervisor has died."""
        job = self.read(identifier)
        is_starting = not job.pid and time.time() - job.started_at < _STARTUP_SECONDS
        if job.status != "running" or is_starting:
            return job
        try:
            with self.supervision(job, timeout=0):
                job = self.read(identifier)
        except LockTimeout:
            return job
        if job.status == "running":
            job.status, job.result = "failed", "Its process was killed."
        return job

    def read(self, identifier: str) -> Job:
        path = self.folder / f"{identifier}.json"
        fields = jsonfile.read_record(path, FORMAT)
        try:
            return Job(**fields)
        except TypeError:
            raise IsdlcError("damaged", path=path, remedy="Delete it.") from None

    def _identifiers(self) -> list[str]:
        return [path.stem for path in self.folder.glob("*.json")]
