"""Creates a task's worktree and branch, and merges or discards its work."""

import contextlib
import os
import shutil

from isdlc_cache.delegation.jobs import Job, Jobs
from isdlc_cache.errors import IsdlcError
from isdlc_cache.formats.text import clip, one_line
from isdlc_cache.system import git, processes
from isdlc_cache.system.locks import LockTimeout

# The delegate may have written the hooks of its worktree, and nobody has read them yet.
_NO_HOOKS = ("-c", f"core.hooksPath={os.devnull}")


def create(jobs: Jobs, job: Job) -> None:
    command = ("worktree", "add", "--quiet", "-b", job.branch, str(jobs.worktree(job)), job.base)
    with jobs.exclusive():
        git.run(jobs.root, *_NO_HOOKS, *command, timeout=600)


def commit(jobs: Jobs, job: Job) -> None:
    """Commit everything in the worktree, including any edits by the user."""
    folder = jobs.worktree(job)
    if not (folder / ".git").exists() or not git.uncommitted(folder):
        return
    subject = clip(one_line(job.task), 72)
    git.run(folder, *_NO_HOOKS, "add", "--all")
    options = (*_NO_HOOKS, *_identity(jobs.root))
    git.run(folder, *options, "commit", "--quiet", "--no-gpg-sign", f"--message={subject}")


def diff(jobs: Jobs, job: Job) -> str:
    _require_finished(jobs, job)
    return git.run(jobs.root, "diff", "--no-color", "--no-ext-diff", job.base, job.branch, "--")


def ignored(jobs: Jobs, job: Job) -> list[str]:
    """List the git-ignored files that the task wrote, which no diff or merge includes."""
    folder = jobs.worktree(job)
    flags = ("-z", "--others", "--ignored", "--exclude-standard", "--directory")
    if not (folder / ".git").exists():
        return []
    return (git.ask(folder, "ls-files", *flags) or "").split("\0")[:-1]


def accept(jobs: Jobs, job: Job) -> list[str]:
    """Merge into the current branch, and return the files that the task changed."""
    root = jobs.root
    _require_finished(jobs, job)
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
        for name in ignored(jobs, job):
            source, kept = jobs.worktree(job) / name, jobs.leftovers(job) / name
            kept.parent.mkdir(parents=True, exist_ok=True)
            if os.path.lexists(source):
                source.rename(kept)
        _close(jobs, job, "accepted")
    return names.split("\0")[:-1]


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
    git.attempt(jobs.root, "worktree", "remove", "--force", "--force", str(folder))
    shutil.rmtree(folder, ignore_errors=True)
    git.attempt(jobs.root, "branch", "-D", job.branch)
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
    commit(jobs, job)


def _is_merging(root: str) -> bool:
    return git.resolve(root, "MERGE_HEAD") is not None


def _identity(root: str) -> tuple[str, ...]:
    is_known = git.ask(root, "var", "GIT_COMMITTER_IDENT")
    return () if is_known else ("-c", "user.name=isdlc", "-c", "user.email=isdlc@localhost")
