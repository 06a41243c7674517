"""Background tasks. Each has a record and a copy outside the repository, and a branch in it."""

import contextlib
import hashlib
import json
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path

import platformdirs

from isdlc_cache.base import files, git, jsonfile, launchers, processes
from isdlc_cache.base.errors import IsdlcError, suggest
from isdlc_cache.base.text import clip, one_line
from isdlc_cache.clients.claude import running
from isdlc_cache.context.door import Door
from isdlc_cache.work.delegation.provider import Provider, load, may_pass

FORMAT = 1

# A supervisor that has not taken its lock by now never started.
_STARTUP_SECONDS = 30
# The delegate may have written the project's hooks, and nobody has read them yet.
_NO_HOOKS = ("-c", f"core.hooksPath={os.devnull}")
_PLAIN_INDEX = (
    *("-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false"),
    *("-c", "core.fsmonitor=false", "-c", "core.ignoreStat=false", "--literal-pathspecs"),
)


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
        self._top = Path(git.run(root, "rev-parse", "--show-toplevel"))

    def worktree(self, job: Job) -> Path:
        """Return the task's copy of the project."""
        return self.folder / job.id

    def left_out(self, job: Job) -> list[str]:
        """List the files that an open task's copy was not given, from the repository's top."""
        path = self.folder / f"{job.id}.left-out"
        return _names(os.fsdecode(path.read_bytes())) if path.exists() else []

    def leftovers(self, job: Job) -> Path:
        """Return the folder that keeps what an accepted task wrote and we did not merge."""
        return self.folder / f"{job.id}-ignored"

    def all(self) -> list[Job]:
        found = [self.find(path.stem) for path in self.folder.glob("*.json")]
        return sorted(found, key=lambda job: job.started_at)

    def find(self, identifier: str) -> Job:
        """Read a task's record, and report it as failed if its supervisor has died."""
        known = [path.stem for path in self.folder.glob("*.json")]
        if identifier not in known:
            raise IsdlcError(f"no task '{identifier}'", remedy=suggest(identifier, known))
        job = self._read(identifier)
        is_starting = not job.pid and time.time() - job.started_at < _STARTUP_SECONDS
        if job.status == "running" and not is_starting:
            with contextlib.suppress(files.LockTimeout), self._supervision(identifier, timeout=0):
                job = self._read(identifier)
                if job.status == "running":
                    job.status, job.result = "failed", "Its process was killed."
        return job

    def save(self, job: Job) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        data = json.dumps({"version": FORMAT, **asdict(job)}).encode()
        files.write_atomic(self.folder / f"{job.id}.json", data, inside=self.folder, mode=0o600)

    def start(self, provider: Provider, task: str, timeout_seconds: int, folder: str) -> Job:
        """Start a supervisor process for a task. `folder` selects a monorepo's project."""
        running.find()
        base = git.resolve(self.root, "HEAD")
        if not base:
            remedy = "Commit first; the task starts from HEAD."
            raise IsdlcError("the repository has no commit", path=self.root, remedy=remedy)
        prefix = git.run(self.root, "rev-parse", "--show-prefix")
        job = Job(provider.redact(task), base, timeout_seconds, prefix)
        self.save(job)
        arguments = ("-C", os.path.abspath(folder), "delegate", "supervise", job.id)
        processes.detach(launchers.python_command(*arguments), cwd=self.root)
        return job

    def supervise(self, identifier: str, knowledge: Callable[[], str]) -> None:
        """Run a task to its end. `knowledge` returns the text that follows it in the prompt."""
        with self._supervision(self.find(identifier).id, timeout=30):
            job = self._read(identifier)
            if job.status != "running":
                return
            job.pid = os.getpid()
            self.save(job)
            try:
                provider = load(self.root)
                # Git runs the repository's filters and hooks, which must not see the key.
                del os.environ[provider.key_variable]
                folder = self._make_copy(job)
                prompt = provider.redact(f"{job.task}\n\n{knowledge()}".rstrip())
                answer = provider.ask("implement", prompt, folder, job.timeout_seconds)
                job.result, job.input_tokens, job.output_tokens = answer
                self._commit(job)
                job.status = "done"
            except processes.ProcessTimeout as error:
                job.status, job.result = "timed-out", str(error)
            except (IsdlcError, OSError) as error:
                job.status, job.result = "failed", str(error)
            job.finished_at = time.time()
            self.save(job)

    def diff(self, job: Job) -> tuple[str, list[str]]:
        """Return the task's changes, and the files that are held back from them."""
        self._require_finished(job)
        held_back = self._commit(job)
        flags = ("--no-color", "--no-ext-diff")
        return git.run(self.root, "diff", *flags, job.base, job.branch, "--"), held_back

    def accept(self, job: Job) -> list[str]:
        """Merge into the current branch, and return the files that the task changed."""
        self._require_finished(job)
        held_back = self._commit(job)
        names = git.run(self.root, "diff", "--name-only", "-z", job.base, job.branch, "--")
        with self._exclusive():
            _merge(self.root, job)
            for name in held_back:
                kept = self.leftovers(job) / name
                kept.parent.mkdir(parents=True, exist_ok=True)
                with contextlib.suppress(FileNotFoundError):
                    (self.worktree(job) / name).rename(kept)
            self._close(job, "accepted")
        return _names(names)

    def discard(self, job: Job) -> None:
        _require_open(job)
        for seconds in (0.1, 1, 5, 10, 10):
            supervision = self._supervision(job.id, seconds)
            with contextlib.suppress(files.LockTimeout), supervision, self._exclusive():
                # A supervisor that starts only now finds nothing to do.
                return self._close(job, "discarded")
            if pid := self._read(job.id).pid:
                # The client ends when its supervisor does, even after a forced kill.
                processes.signal_group(pid, force=seconds >= 5)
        raise IsdlcError(f"task {job.id} does not stop", remedy=f"End process {pid}; try again.")

    def _read(self, identifier: str) -> Job:
        path = self.folder / f"{identifier}.json"
        try:
            return Job(**jsonfile.read_record(path, FORMAT))
        except TypeError:
            raise IsdlcError("damaged", path=path, remedy="Delete it.") from None

    def _supervision(self, identifier: str, timeout: float) -> files.Lock:
        """Return the lock that a running task holds. The system frees it if the process dies."""
        return files.Lock(self.folder / f"{identifier}.lock", timeout)

    def _exclusive(self) -> files.Lock:
        """Return the lock that lets only one task at a time be merged or closed."""
        return files.Lock(self.folder / "worktrees.lock", timeout=600)

    def _require_finished(self, job: Job) -> None:
        _require_open(job)
        if job.status == "running":
            remedy = "See `isdlc delegate status`."
            raise IsdlcError(f"task {job.id} is still running", remedy=remedy)
        if not git.resolve(self.root, job.branch):
            raise IsdlcError(f"task {job.id} has no branch", remedy="Discard it.")

    def _make_copy(self, job: Job) -> Path:
        """Check out the files that the door passes, and return the project's folder among them."""
        copy, door, left_out = self.worktree(job), Door(self.root), b""
        copy.mkdir()
        with self._git_in_copy(job, job.base) as run:
            run("checkout-index", "--all")
            names = _names(run("ls-files", "-z"))
        door.prepare(map(self._top.joinpath, names))
        for name in names:
            # A folder here is a submodule, which is empty.
            if not _is_folder(copy / name) and not may_pass(door, name, self._top, copy):
                files.remove(copy / name)
                with contextlib.suppress(OSError):
                    os.removedirs((copy / name).parent)
                left_out += os.fsencode(name) + b"\0"
        files.write_atomic(self.folder / f"{job.id}.left-out", left_out, inside=self.folder)
        # The branch comes last, so that nothing is ever committed from half a copy.
        git.run(self.root, *_NO_HOOKS, "branch", job.branch, job.base)
        files.require_inside(copy / job.prefix, copy)
        (copy / job.prefix).mkdir(parents=True, exist_ok=True)
        return copy / job.prefix

    def _commit(self, job: Job) -> list[str]:
        """Commit the changes in the copy, the user's edits too. Return the files held back.

        Those are the ignored ones, and any that would replace a file which the delegate never saw.
        """
        root, copy = self.root, self.worktree(job)
        if not copy.is_dir():
            return []
        tip = git.run(root, "rev-parse", job.branch)
        with self._git_in_copy(job, tip) as run:
            run("add", "--all")
            changed = _names(run("diff-index", "--cached", "--name-only", "-z", tip))
            if unseen := self._unseen(job, changed):
                from_stdin = ("--pathspec-from-file=-", "--pathspec-file-nul")
                run("reset", "--quiet", tip, *from_stdin, given="\0".join(unseen))
            tree = run("write-tree")
            flags = ("-z", "--others", "--ignored", "--exclude-standard", "--directory")
            ignored = _names(run("ls-files", *flags))
        if tree != git.resolve(root, f"{tip}^{{tree}}"):
            flags = ("--no-gpg-sign", "-p", tip, "-m", clip(one_line(job.task), 72))
            made = git.run(root, *_identity(root), "commit-tree", *flags, tree)
            git.run(root, *_NO_HOOKS, "update-ref", f"refs/heads/{job.branch}", made, tip)
        return sorted({*ignored, *(name for name in unseen if os.path.lexists(copy / name))})

    def _unseen(self, job: Job, changed: list[str]) -> list[str]:
        """Pick the changes that would touch a file which was left out, or would be now."""
        door, top, left_out, unseen = Door(self.root), self._top, set(self.left_out(job)), []
        door.prepare(map(top.joinpath, changed))
        for name in changed:
            # A new file also replaces a folder of its name, and a file where it needs a folder.
            in_the_way = [top / part for part in Path(name).parents if (top / part).is_file()]
            if os.path.lexists(top / name):
                in_the_way.append(top / name)
            if name in left_out or _is_folder(top / name) or any(map(door.refusal, in_the_way)):
                unseen.append(name)
        return unseen

    @contextlib.contextmanager
    def _git_in_copy(self, job: Job, commit: str) -> Iterator[Callable[..., str]]:
        """Yield a function that runs git on the task's copy, with an index made from `commit`."""
        with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
            env = {
                "GIT_DIR": git.run(self.root, "rev-parse", "--absolute-git-dir"),
                "GIT_WORK_TREE": str(self.worktree(job)),
                "GIT_INDEX_FILE": os.path.join(scratch, "index"),
            }

            def run(*arguments: str, given: str = "") -> str:
                words = (*_NO_HOOKS, *_PLAIN_INDEX, *arguments)
                return git.run(self.worktree(job), *words, timeout=600, given=given, env=env)

            run("read-tree", commit)
            yield run

    def _close(self, job: Job, status: str) -> None:
        # The copy of a task from an earlier release is a worktree.
        git.attempt(self.root, "worktree", "remove", "--force", "--force", str(self.worktree(job)))
        shutil.rmtree(self.worktree(job), ignore_errors=True)
        git.attempt(self.root, "branch", "-D", job.branch)
        files.remove(self.folder / f"{job.id}.left-out")
        job.status = status
        self.save(job)


def _merge(root: str, job: Job) -> None:
    """Merge the task's branch, or change nothing."""
    if git.resolve(root, "MERGE_HEAD"):
        raise IsdlcError("a merge is in progress", path=root, remedy="Finish it first.")
    if git.ask(root, "merge-base", "--is-ancestor", job.base, "HEAD") is None:
        cause = f"task {job.id} began at {job.base[:8]}, which this branch lacks"
        remedy = f"Switch back, or run `git cherry-pick {job.base[:8]}..{job.branch}`."
        raise IsdlcError(cause, remedy=remedy)
    remedy = f"Both sides are intact. Merge it yourself with `git merge {job.branch}`."
    # Git 2.38 can try a merge without touching a file; older ones rely on the abort below.
    trial = git.attempt(root, "merge-tree", "--write-tree", "--name-only", "HEAD", job.branch)
    if trial.returncode == 1:
        conflicts = ", ".join(trial.stdout.partition("\n\n")[0].split("\n")[1:])
        raise IsdlcError(f"task {job.id} conflicts in {conflicts}", remedy=remedy)
    flags = ("--ff", "--no-edit", "--no-autostash", "--no-overwrite-ignore")
    try:
        git.run(root, *_NO_HOOKS, *_identity(root), "merge", *flags, job.branch)
    except IsdlcError as error:
        if git.resolve(root, "MERGE_HEAD"):
            git.run(root, "merge", "--abort")
        raise IsdlcError(error.cause, remedy=remedy) from None


def _require_open(job: Job) -> None:
    if job.status in ("accepted", "discarded"):
        raise IsdlcError(f"task {job.id} was already {job.status}")


def _identity(root: str) -> tuple[str, ...]:
    is_known = git.ask(root, "var", "GIT_COMMITTER_IDENT")
    return () if is_known else ("-c", "user.name=isdlc", "-c", "user.email=isdlc@localhost")


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _names(listed: str) -> list[str]:
    return listed.split("\0")[:-1]
