"""Starting an `implement` task, and the process that sees it through."""

import os
import time
from collections.abc import Callable

from isdlc_cache.clients.claude import running
from isdlc_cache.delegation import endpoint, worker, worktrees
from isdlc_cache.delegation.jobs import Job, Jobs
from isdlc_cache.errors import IsdlcError
from isdlc_cache.project import interpreter
from isdlc_cache.system import files, git, processes


def start(
    jobs: Jobs, provider: endpoint.Endpoint, task: str, timeout_seconds: int, folder: str
) -> Job:
    """Returns at once; even the checkout is left to the supervisor.

    `folder` is where the user asked from, which selects a monorepo's project.
    """
    task = provider.redact(task)
    running.find()
    base = git.resolve(jobs.root, "HEAD")
    if not base:
        remedy = "Commit first; the task starts from HEAD."
        raise IsdlcError("the repository has no commit", path=jobs.root, remedy=remedy)
    job = Job(task, base, timeout_seconds, git.run(jobs.root, "rev-parse", "--show-prefix"))
    jobs.save(job)
    supervisor = interpreter.command("-C", os.path.abspath(folder), "delegate", "supervise", job.id)
    processes.detach(supervisor, cwd=jobs.root)
    return job


def supervise(jobs: Jobs, identifier: str, knowledge: Callable[[], str]) -> None:
    """`knowledge` gives the text that follows the task in the prompt."""
    with jobs.supervision(jobs.find(identifier), timeout=30):
        job = jobs.read(identifier)
        if job.status != "running":
            return
        job.pid = os.getpid()
        jobs.save(job)
        try:
            _work(jobs, job, knowledge)
        except processes.ProcessTimeout as error:
            job.status, job.result = "timed-out", str(error)
        except (IsdlcError, OSError) as error:
            job.status, job.result = "failed", str(error)
        job.finished_at = time.time()
        jobs.save(job)


def _work(jobs: Jobs, job: Job, knowledge: Callable[[], str]) -> None:
    provider = endpoint.load(jobs.root)
    # Git runs the repository's filters and hooks, which have no business with the key.
    del os.environ[provider.key_variable]
    worktrees.create(jobs, job)
    folder = jobs.worktree(job) / job.prefix
    files.require_inside(folder, jobs.worktree(job))
    folder.mkdir(parents=True, exist_ok=True)
    prompt = provider.redact(f"{job.task}\n\n{knowledge()}".rstrip())
    answer = worker.ask(provider, "implement", prompt, str(folder), job.timeout_seconds)
    job.result, job.input_tokens, job.output_tokens = answer
    worktrees.commit(jobs, job)
    job.status = "done"
