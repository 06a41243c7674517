"""Runs a delegated task with Claude Code, either at once or in a background process."""

import json
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from isdlc_cache.base import files, git, launchers, processes
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.clients.claude import running
from isdlc_cache.clients.claude.running import Answer
from isdlc_cache.context.door import Door
from isdlc_cache.work.delegation import copies, endpoint
from isdlc_cache.work.delegation.endpoint import Endpoint
from isdlc_cache.work.delegation.jobs import Job, Jobs

_INSTRUCTIONS = {
    "brainstorm": "Brainstorm the task below. Look at the project as needed, then propose a scope,"
    " two or three approaches with their trade-offs, the main risks and the first tasks.",
    "research": "Research the question below in this project. Answer with findings, each with the"
    " file that shows it, and say what you could not establish.",
    "implement": "Implement the task below in this folder, which is your own copy of the project."
    " Follow CLAUDE.md if there is one, change only what the task needs, and do not commit. End"
    " with a summary of the change and of what you did not check.",
}
_READING = ["Read", "Glob", "Grep"]


def look(
    provider: Endpoint, kind: str, task: str, root: str, timeout: float
) -> tuple[Answer, list[str]]:
    """Brainstorm or research in a temporary copy. Also return the files that it was not given."""
    with tempfile.TemporaryDirectory(prefix="isdlc-", ignore_cleanup_errors=True) as scratch:
        copy = Path(scratch).resolve() / (Path(root).name or "project")
        copy.mkdir()
        left_out = copies.of_checkout(Door(root), copy)
        answer = _ask(provider, kind, task, copy, timeout)
    return answer._replace(text=answer.text.replace(str(copy), root)), left_out


def _ask(provider: Endpoint, kind: str, task: str, folder: Path, timeout: float) -> Answer:
    """Run the client once, with a temporary home, the provider's key and few tools."""
    tools, allowed, mode = list(_READING), [], "default"
    if kind == "implement":
        allowed, mode = provider.allowed_tools, "acceptEdits"
        tools += ["Edit", "Write", *(rule.partition("(")[0] for rule in allowed)]
    options = [
        *("--model", provider.model),
        *("--tools", ",".join(dict.fromkeys(tools))),
        *("--permission-mode", mode),
        *("--settings", json.dumps({"permissions": {"allow": allowed}})),
        # The repository's settings could redirect the key, and its hooks and servers read it.
        *("--setting-sources", "user", "--strict-mcp-config", "--no-session-persistence"),
    ]
    try:
        with tempfile.TemporaryDirectory(prefix="isdlc-", ignore_cleanup_errors=True) as home:
            prompt, env = f"{_INSTRUCTIONS[kind]}\n\n{task}", provider.environment(home)
            # The home folder may be a repository, whose status the client would send.
            env["GIT_CEILING_DIRECTORIES"] = os.pathsep.join(map(str, folder.parents))
            answer = running.ask(prompt, options, cwd=folder, env=env, timeout=timeout)
    except running.AuthenticationError:
        cause = f"{provider.url} refused the key"
        raise IsdlcError(cause, remedy=f"Check {provider.key_variable}.") from None
    except IsdlcError as error:
        remedy = error.remedy
        if isinstance(error, running.RunError):
            remedy = f"Check your account and model at {provider.url}."
        raise type(error)(provider.redact(error.cause), remedy=remedy) from None
    return answer._replace(text=provider.redact(answer.text))


def start(jobs: Jobs, provider: Endpoint, task: str, timeout_seconds: int, folder: str) -> Job:
    """Start an `implement` task in a supervisor process, and return at once.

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
    supervisor = launchers.python_command(
        "-C", os.path.abspath(folder), "delegate", "supervise", job.id
    )
    processes.detach(supervisor, cwd=jobs.root)
    return job


def supervise(jobs: Jobs, identifier: str, knowledge: Callable[[], str]) -> None:
    """Run a task to its end. `knowledge` returns the text that follows it in the prompt."""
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
    # Git runs the repository's filters and hooks, which must not see the key.
    del os.environ[provider.key_variable]
    copies.create(jobs, job)
    folder = jobs.worktree(job) / job.prefix
    files.require_inside(folder, jobs.worktree(job))
    folder.mkdir(parents=True, exist_ok=True)
    prompt = provider.redact(f"{job.task}\n\n{knowledge()}".rstrip())
    answer = _ask(provider, "implement", prompt, folder, job.timeout_seconds)
    job.result, job.input_tokens, job.output_tokens = answer
    copies.commit(jobs, job)
    job.status = "done"
