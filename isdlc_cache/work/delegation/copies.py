"""Makes the copy of the project in which a delegate works. It holds only what the door passes."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from isdlc_cache.base import files, git, processes
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.files import LockTimeout
from isdlc_cache.base.text import clip, one_line
from isdlc_cache.context.door import Door, holds_key
from isdlc_cache.work.delegation.jobs import Job, Jobs

MAX_FILE_BYTES = 20_000_000


def of_checkout(door: Door, copy: Path) -> list[str]:
    """Copy the project's files as they are now, and return the names of those left out."""
    left_out = []
    for name in door.candidates():
        source, target = Path(door.root, name), copy / name
        if not _may_pass(door, source, source, Path(door.root)):
            left_out.append(name)
            continue
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_symlink():
            target.symlink_to(os.path.relpath(source.resolve(), source.parent))
        else:
            shutil.copyfile(source, target)
    return left_out


def strip(door: Door, top: Path, copy: Path, names: list[str]) -> list[str]:
    """Delete what may not pass from a copy of the repository at `top`, and return those names."""
    door.prepare(top / name for name in names)
    left_out = []
    for name in names:
        is_submodule = (copy / name).is_dir() and not (copy / name).is_symlink()
        if not is_submodule and not _may_pass(door, top / name, copy / name, copy):
            files.remove(copy / name)
            with contextlib.suppress(OSError):
                os.removedirs((copy / name).parent)
            left_out.append(name)
    return left_out


def _may_pass(door: Door, original: Path, file: Path, folder: Path) -> bool:
    """Judge `file` by its content, and by the place that it has in the checkout."""
    if door.refusal(original):
        return False
    if file.is_symlink():
        return files.is_inside(file, folder)
    try:
        return not holds_key(files.read_bytes(file, MAX_FILE_BYTES))
    except IsdlcError:
        return False


# The delegate may have written the project's hooks, and nobody has read them yet.
_NO_HOOKS = ("-c", f"core.hooksPath={os.devnull}")
_PLAIN_INDEX = (
    *("-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false"),
    *("-c", "core.fsmonitor=false", "-c", "core.ignoreStat=false", "--literal-pathspecs"),
)


def create(jobs: Jobs, job: Job) -> None:
    folder = jobs.worktree(job)
    folder.mkdir()
    with _git_in_copy(jobs, job, job.base) as run:
        run("checkout-index", "--all")
        names = _names(run("ls-files", "-z"))
    left_out = strip(Door(jobs.root), _top(jobs), folder, names)
    listed = b"".join(os.fsencode(name) + b"\0" for name in left_out)
    files.write_atomic(jobs.left_out_file(job), listed, inside=jobs.folder)
    # The branch comes last, so that nothing is ever committed from half a copy.
    git.run(jobs.root, *_NO_HOOKS, "branch", job.branch, job.base)


def commit(jobs: Jobs, job: Job) -> list[str]:
    """Commit the changes in the copy, the user's edits too. Return the files that are held back.

    Those are the ignored ones, and any that would replace a file which the delegate never saw.
    """
    folder = jobs.worktree(job)
    if not folder.is_dir():
        return []
    tip = git.run(jobs.root, "rev-parse", job.branch)
    with _git_in_copy(jobs, job, tip) as run:
        run("add", "--all")
        changed = _names(run("diff-index", "--cached", "--name-only", "-z", tip))
        if unseen := _unseen(jobs, job, changed):
            from_stdin = ("--pathspec-from-file=-", "--pathspec-file-nul")
            run("reset", "--quiet", tip, *from_stdin, given="\0".join(unseen))
        tree = run("write-tree")
        flags = ("-z", "--others", "--ignored", "--exclude-standard", "--directory")
        ignored = _names(run("ls-files", *flags))
    if tree != git.resolve(jobs.root, f"{tip}^{{tree}}"):
        flags = ("--no-gpg-sign", "-p", tip, "-m", clip(one_line(job.task), 72))
        made = git.run(jobs.root, *_identity(jobs.root), "commit-tree", *flags, tree)
        git.run(jobs.root, *_NO_HOOKS, "update-ref", f"refs/heads/{job.branch}", made, tip)
    return sorted({*ignored, *(name for name in unseen if os.path.lexists(folder / name))})


def _unseen(jobs: Jobs, job: Job, changed: list[str]) -> list[str]:
    """Pick the changes that would touch a file which was left out, or would be now."""
    door, top, left_out = Door(jobs.root), _top(jobs), set(jobs.left_out(job))
    door.prepare(top / name for name in changed)
    unseen = []
    for name in changed:
        # A new file also replaces a folder of its name, and a file where it needs a folder.
        in_the_way = [top / part for part in Path(name).parents if (top / part).is_file()]
        if os.path.lexists(top / name):
            in_the_way.append(top / name)
        is_folder = (top / name).is_dir() and not (top / name).is_symlink()
        if name in left_out or is_folder or any(map(door.refusal, in_the_way)):
            unseen.append(name)
    return unseen


@contextlib.contextmanager
def _git_in_copy(jobs: Jobs, job: Job, commit: str) -> Iterator[Callable[..., str]]:
    """Yield a function that runs git on the task's copy, with an index that starts at `commit`."""
    folder = jobs.worktree(job)
    with tempfile.TemporaryDirectory(dir=jobs.folder) as scratch:
        env = {
            "GIT_DIR": git.run(jobs.root, "rev-parse", "--absolute-git-dir"),
            "GIT_WORK_TREE": str(folder),
            "GIT_INDEX_FILE": os.path.join(scratch, "index"),
        }

        def run(*arguments: str, given: str = "") -> str:
            options = (*_NO_HOOKS, *_PLAIN_INDEX)
            return git.run(folder, *options, *arguments, timeout=600, given=given, env=env)

        run("read-tree", commit)
        yield run


def _top(jobs: Jobs) -> Path:
    return Path(git.run(jobs.root, "rev-parse", "--show-toplevel"))


def _names(listed: str) -> list[str]:
    return listed.split("\0")[:-1]


def diff(jobs: Jobs, job: Job) -> tuple[str, list[str]]:
    """Return the task's changes, and the files that are held back from them."""
    _require_finished(jobs, job)
    held_back = commit(jobs, job)
    flags = ("--no-color", "--no-ext-diff")
    return git.run(jobs.root, "diff", *flags, job.base, job.branch, "--"), held_back


def accept(jobs: Jobs, job: Job) -> list[str]:
    """Merge into the current branch, and return the files that the task changed."""
    root = jobs.root
    _require_finished(jobs, job)
    held_back = commit(jobs, job)
    remedy = f"Both sides are intact. Merge it yourself with `git merge {job.branch}`."
    with jobs.exclusive():
        if _is_merging(root):
            raise IsdlcError("a merge is in progress", path=root, remedy="Finish it first.")
        if git.ask(root, "merge-base", "--is-ancestor", job.base, "HEAD") is None:
            raise IsdlcError(
                f"task {job.id} began at {job.base[:8]}, which this branch lacks",
                remedy=f"Switch back, or run `git cherry-pick {job.base[:8]}..{job.branch}`.",
            )
        names = git.run(root, "diff", "--name-only", "-z", job.base, job.branch, "--")
        # Git 2.38 can try a merge without touching a file; older ones rely on the abort below.
        trial = git.attempt(root, "merge-tree", "--write-tree", "--name-only", "HEAD", job.branch)
        if trial.returncode == 1:
            conflicts = ", ".join(trial.stdout.partition("\n\n")[0].split("\n")[1:])
            raise IsdlcError(f"task {job.id} conflicts in {conflicts}", remedy=remedy)
        flags = ("--ff", "--no-edit", "--no-autostash", "--no-overwrite-ignore")
        try:
            git.run(root, *_NO_HOOKS, *_identity(root), "merge", *flags, job.branch)
        except IsdlcError as error:
            if _is_merging(root):
                git.run(root, "merge", "--abort")
            raise IsdlcError(error.cause, remedy=remedy) from None
        for name in held_back:
            source, kept = jobs.worktree(job) / name, jobs.leftovers(job) / name
            kept.parent.mkdir(parents=True, exist_ok=True)
            if os.path.lexists(source):
                source.rename(kept)
        _close(jobs, job, "accepted")
    return _names(names)


def discard(jobs: Jobs, job: Job) -> None:
    _require_open(job)
    for seconds in (0.1, 1, 5, 10, 10):
        with contextlib.suppress(LockTimeout), jobs.supervision(job, seconds), jobs.exclusive():
            # A supervisor that starts only now finds nothing to do.
            return _close(jobs, job, "discarded")
        if pid := jobs.read(job.id).pid:
            # The client ends when its supervisor does, even after a forced kill.
            processes.signal_group(pid, force=seconds >= 5)
    raise IsdlcError(f"task {job.id} does not stop", remedy=f"End process {pid}, then try again.")


def _close(jobs: Jobs, job: Job, status: str) -> None:
    folder = jobs.worktree(job)
    # The copy of a task from an earlier release is a worktree.
    git.attempt(jobs.root, "worktree", "remove", "--force", "--force", str(folder))
    shutil.rmtree(folder, ignore_errors=True)
    git.attempt(jobs.root, "branch", "-D", job.branch)
    files.remove(jobs.left_out_file(job))
    job.status = status
    jobs.save(job)


def _require_open(job: Job) -> None:
    if job.is_closed:
        raise IsdlcError(f"task {job.id} was already {job.status}")


def _require_finished(jobs: Jobs, job: Job) -> None:
    _require_open(job)
    if job.status == "running":
        raise IsdlcError(f"task {job.id} is still running", remedy="See `isdlc delegate status`.")
    if not git.resolve(jobs.root, job.branch):
        raise IsdlcError(f"task {job.id} has no branch", remedy="Discard it.")


def _is_merging(root: str) -> bool:
    return git.resolve(root, "MERGE_HEAD") is not None


def _identity(root: str) -> tuple[str, ...]:
    is_known = git.ask(root, "var", "GIT_COMMITTER_IDENT")
    return () if is_known else ("-c", "user.name=isdlc", "-c", "user.email=isdlc@localhost")
