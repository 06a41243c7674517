"""`isdlc delegate` hands a task to a cheaper model, and manages its result."""

import os
import sys
from dataclasses import asdict

import click

from isdlc_cache.base import config, git
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.text import clip, join_truncated, one_line
from isdlc_cache.cli import output
from isdlc_cache.cli.parsing import POSITIVE, CliGroup, Invocation
from isdlc_cache.context import briefs
from isdlc_cache.context.audience import Recipient
from isdlc_cache.context.items import ALL
from isdlc_cache.sources import freshness
from isdlc_cache.work.delegation.jobs import Job, Jobs
from isdlc_cache.work.delegation.provider import load as load_provider

_ID = "3f9a1c07"
_timeout_option = click.option(
    "--timeout", type=POSITIVE, metavar="SECONDS", help="Default: delegate.timeout_seconds."
)

delegate = CliGroup(
    "delegate",
    help="Hand a task to a cheaper model. It runs on Claude Code only. A TASK of - reads stdin.",
    example="research 'Where are dates parsed?'",
)


@delegate.command(example="'Where are dates parsed?'")
@click.argument("task")
@_timeout_option
def research(call: Invocation, task: str, timeout: int | None) -> None:
    """Get an answer (research) or options for an idea (brainstorm), read-only."""
    kind = str(click.get_current_context().info_name)
    provider = load_provider(call.folder)
    answer, left_out = provider.look(kind, _read(task), call.root, _seconds(call, timeout))
    _name_left_out(left_out)
    fields = {"model": provider.model, **answer._asdict(), "left_out": left_out}
    call.report(fields, answer.text, verbatim=True)
    used = f"{answer.input_tokens:,} tokens in, {answer.output_tokens:,} out"
    print(f"{provider.model}: {used}", file=sys.stderr)


delegate.add_command(research, "brainstorm")


@delegate.command(example="'Add a --csv flag'")
@click.argument("task")
@_timeout_option
def implement(call: Invocation, task: str, timeout: int | None) -> None:
    """Start a change in a copy of its own."""
    provider, jobs, task = load_provider(call.folder), Jobs(call.root), _read(task)
    # The background process cannot warn of what the delegate will lack.
    _knowledge(call)
    job = jobs.start(provider, task, _seconds(call, timeout), call.folder)
    call.report(_fields(jobs, job), job.id)
    if git.attempt(jobs.root, "diff", "--quiet", "HEAD", "--").returncode:
        output.warn("the task starts from HEAD, without your uncommitted changes.")


@delegate.command(hidden=True)
@click.argument("id")
def supervise(call: Invocation, id: str) -> None:
    """Do a task. `implement` runs this in the background."""
    Jobs(call.root).supervise(id, lambda: _knowledge(call))


@delegate.command()
@click.argument("id", required=False)
def status(call: Invocation, id: str | None) -> None:
    """List the tasks, or show the result of one."""
    jobs = Jobs(call.root)
    if id:
        job = jobs.find(id)
        said = f"{job.id} is {job.status}; tokens: {_tokens(job)}.\n{job.task}\n\n{job.result}"
        call.report(_fields(jobs, job), said.rstrip())
        _name_left_out(jobs.left_out(job))
        return
    listed = jobs.all()
    call.fields = {"tasks": [_fields(jobs, job) for job in listed]}
    rows = [[j.id, j.status, _tokens(j), clip(one_line(j.task), 60)] for j in listed]
    output.print_table(["ID", "Status", "Tokens", "Task"], rows, "No tasks.")


@delegate.command(example=_ID)
@click.argument("id")
def diff(call: Invocation, id: str) -> None:
    """Print a finished task's changes."""
    jobs = Jobs(call.root)
    text, held_back = jobs.diff(jobs.find(id))
    if held_back:
        names = join_truncated(held_back)
        output.warn(f"these are ignored or private, so they are not shown or merged: {names}.")
    call.report({"id": id, "diff": text}, text or "No changes.", verbatim=True)


@delegate.command(example=_ID)
@click.argument("id")
def accept(call: Invocation, id: str) -> None:
    """Merge a task into the current branch."""
    jobs = Jobs(call.root)
    job = jobs.find(id)
    changed = jobs.accept(job)
    if jobs.leftovers(job).exists():
        output.warn(f"ignored or private files were not merged; they are in {jobs.leftovers(job)}.")
    said = f"Merged {job.id}: {join_truncated(changed) or 'no changes'}."
    call.report({**_fields(jobs, job), "files": changed}, said)


@delegate.command(example=_ID)
@click.argument("id")
def discard(call: Invocation, id: str) -> None:
    """Stop a task and delete its work."""
    jobs = Jobs(call.root)
    job = jobs.find(id)
    jobs.discard(job)
    call.report(_fields(jobs, job), f"Discarded {job.id}.")


def _knowledge(call: Invocation) -> str:
    """Return all the context that a provider gets: the constitution and every agent's skills."""
    if not os.path.isdir(os.path.join(call.root, ".isdlc")):
        return ""
    catalog = freshness.current_catalog(call.workspace())
    wanted = (config.CONSTITUTION, config.EXTERNAL_SKILLS)
    shared = catalog._replace(items=[i for i in catalog.items if i.section.name in wanted])
    brief = briefs.compose(shared, "the delegate", Recipient(agents=[ALL]))
    output.warn(*catalog.problems, *brief.problems())
    return brief.text()


def _name_left_out(names: list[str]) -> None:
    if names:
        said = f"Left out of its copy as private, ignored or too large: {join_truncated(names)}."
        print(said, file=sys.stderr)


def _read(task: str) -> str:
    if task == "-":
        task = sys.stdin.read()
    if not task.strip():
        raise IsdlcError("the task is empty", remedy="Say what is to be done.")
    return task.strip()


def _seconds(call: Invocation, timeout: int | None) -> int:
    return int(timeout or config.load(call.root, output.warn)["delegate.timeout_seconds"])


def _tokens(job: Job) -> str:
    if job.input_tokens is None:
        return "unknown"
    return f"{job.input_tokens:,} in, {job.output_tokens or 0:,} out"


def _fields(jobs: Jobs, job: Job) -> dict[str, object]:
    fields = {key: value for key, value in asdict(job).items() if key not in ("pid", "prefix")}
    return {**fields, "branch": job.branch, "worktree": str(jobs.worktree(job))}
