"""`isdlc delegate` hands a task to a cheaper model, and manages its result."""

import argparse
import os
import sys
from dataclasses import asdict

from isdlc_cache.base import config, git, paths
from isdlc_cache.base.errors import IsdlcError, Problem
from isdlc_cache.base.paths import find_workspace
from isdlc_cache.base.text import clip, join_truncated, one_line
from isdlc_cache.cli import output, parsing
from isdlc_cache.context import briefs
from isdlc_cache.context.audience import Recipient
from isdlc_cache.context.items import ALL
from isdlc_cache.sources import freshness
from isdlc_cache.work.delegation import copies, endpoint, worker
from isdlc_cache.work.delegation.jobs import Job, Jobs


def register(parser: argparse.ArgumentParser) -> None:
    parser.description = f"{parser.description} It runs on Claude Code only."
    commands = parsing.subcommands(parser, "isdlc delegate research 'Where are dates parsed?'")
    for kind, summary, handler, example in (
        ("brainstorm", "Get options for an idea, read-only", _ask, "Ways to export reports"),
        ("research", "Get a question answered, read-only", _ask, "Where are dates parsed?"),
        ("implement", "Start a change in its own copy", _implement, "Add a --csv flag"),
    ):
        command = parsing.add_command(commands, kind, summary)
        command.add_argument("task", metavar="TASK", help="`-` reads it from stdin")
        text = "default: delegate.timeout_seconds"
        command.add_argument("--timeout", type=parsing.at_least(1), metavar="SECONDS", help=text)
        parsing.handle(command, handler, f"isdlc delegate {kind} '{example}'")
        command.set_defaults(kind=kind)
    command = parsing.add_command(commands, "status", "List the tasks, or show one's result")
    command.add_argument("id", nargs="?", metavar="ID")
    parsing.handle(command, _status, "isdlc delegate status")
    for name, summary, handler in (
        ("diff", "Print a finished task's changes", _diff),
        ("accept", "Merge a task into the current branch", _accept),
        ("discard", "Stop a task and delete its work", _discard),
    ):
        command = parsing.add_command(commands, name, summary)
        command.add_argument("id", metavar="ID")
        parsing.handle(command, handler, f"isdlc delegate {name} 3f9a1c07")
    # `implement` runs this in the background. It has no summary, so the help leaves it out.
    command = commands.add_parser("supervise")
    command.add_argument("id")
    command.set_defaults(handler=_supervise)


def _ask(arguments: argparse.Namespace) -> None:
    root = find_workspace(arguments.folder)
    provider = endpoint.load(arguments.folder)
    task, timeout = _task(arguments), _timeout(arguments)
    answer, left_out = worker.look(provider, arguments.kind, task, root, timeout)
    _name_left_out(left_out)
    fields = {"model": provider.model, **answer._asdict(), "left_out": left_out}
    output.report(arguments.json, fields, answer.text, verbatim=True)
    used = f"{answer.input_tokens:,} tokens in, {answer.output_tokens:,} out"
    print(f"{provider.model}: {used}", file=sys.stderr)


def _name_left_out(names: list[str]) -> None:
    if names:
        said = f"Left out of its copy as private, ignored or too large: {join_truncated(names)}."
        print(said, file=sys.stderr)


def _implement(arguments: argparse.Namespace) -> None:
    provider, jobs = endpoint.load(arguments.folder), _jobs(arguments)
    task = _task(arguments)
    for problem in _knowledge(arguments.folder)[1]:
        output.warn(problem)
    job = worker.start(jobs, provider, task, _timeout(arguments), arguments.folder)
    output.report(arguments.json, _fields(jobs, job), job.id)
    if git.attempt(jobs.root, "diff", "--quiet", "HEAD", "--").returncode:
        output.warn("the task starts from HEAD, without your uncommitted changes.")


def _supervise(arguments: argparse.Namespace) -> None:
    worker.supervise(_jobs(arguments), arguments.id, lambda: _knowledge(arguments.folder)[0])


def _knowledge(folder: str) -> tuple[str, list[Problem]]:
    """Return all the context that a provider gets: the constitution and every agent's skills."""
    root = find_workspace(folder)
    if not os.path.isdir(os.path.join(root, ".isdlc")):
        return "", []
    catalog = freshness.current_catalog(paths.select(root, folder))
    wanted = (config.CONSTITUTION, config.EXTERNAL_SKILLS)
    shared = catalog._replace(items=[i for i in catalog.items if i.section.name in wanted])
    brief = briefs.compose(shared, "the delegate", Recipient(agents=[ALL]))
    return brief.text(), [*catalog.problems, *brief.problems()]


def _status(arguments: argparse.Namespace) -> None:
    jobs = _jobs(arguments)
    if arguments.id:
        job = jobs.find(arguments.id)
        said = f"{job.id} is {job.status}; tokens: {_tokens(job)}.\n{job.task}\n\n{job.result}"
        output.report(arguments.json, _fields(jobs, job), said.rstrip())
        _name_left_out(jobs.left_out(job))
    elif arguments.json:
        output.print_json({"tasks": [_fields(jobs, job) for job in jobs.all()]})
    elif listed := jobs.all():
        rows = [[j.id, j.status, _tokens(j), clip(one_line(j.task), 60)] for j in listed]
        output.print_table(["ID", "Status", "Tokens", "Task"], rows)
    else:
        output.advise("No tasks. Start one with `isdlc delegate implement TASK`.")


def _diff(arguments: argparse.Namespace) -> None:
    jobs = _jobs(arguments)
    job = jobs.find(arguments.id)
    text, held_back = copies.diff(jobs, job)
    if held_back:
        names = join_truncated(held_back)
        output.warn(f"these are ignored or private, so they are not shown or merged: {names}.")
    fields = {"id": arguments.id, "diff": text}
    output.report(arguments.json, fields, text or "No changes.", verbatim=True)


def _accept(arguments: argparse.Namespace) -> None:
    jobs = _jobs(arguments)
    job = jobs.find(arguments.id)
    changed = copies.accept(jobs, job)
    if jobs.leftovers(job).exists():
        output.warn(f"ignored or private files were not merged; they are in {jobs.leftovers(job)}.")
    said = f"Merged {job.id}: {join_truncated(changed) or 'no changes'}."
    output.report(arguments.json, {**_fields(jobs, job), "files": changed}, said)


def _discard(arguments: argparse.Namespace) -> None:
    jobs = _jobs(arguments)
    job = jobs.find(arguments.id)
    copies.discard(jobs, job)
    output.report(arguments.json, _fields(jobs, job), f"Discarded {job.id}.")


def _jobs(arguments: argparse.Namespace) -> Jobs:
    return Jobs(find_workspace(arguments.folder))


def _task(arguments: argparse.Namespace) -> str:
    task: str = (sys.stdin.read() if arguments.task == "-" else arguments.task).strip()
    if not task:
        raise IsdlcError("the task is empty", remedy="Say what is to be done.")
    return task


def _timeout(arguments: argparse.Namespace) -> int:
    settings = config.load(find_workspace(arguments.folder), output.warn)
    return int(arguments.timeout or settings["delegate.timeout_seconds"])


def _tokens(job: Job) -> str:
    if job.input_tokens is None:
        return "unknown"
    return f"{job.input_tokens:,} in, {job.output_tokens or 0:,} out"


def _fields(jobs: Jobs, job: Job) -> dict[str, object]:
    fields = {key: value for key, value in asdict(job).items() if key not in ("pid", "prefix")}
    return {**fields, "branch": job.branch, "worktree": str(jobs.worktree(job))}
