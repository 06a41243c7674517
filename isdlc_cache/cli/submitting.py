"""Runs `isdlc workflow submit`, and `isdlc session close`, which first closes the goal."""

import argparse
import os
import sys
from contextlib import suppress
from dataclasses import asdict
from functools import partial

from isdlc_cache.base import files, paths
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.paths import find_workspace
from isdlc_cache.base.text import join_truncated
from isdlc_cache.cli import output, parsing
from isdlc_cache.cli.workflow_shared import member_of, shell_for
from isdlc_cache.context.door import Door, Origin
from isdlc_cache.work import closing
from isdlc_cache.work.goals import storage
from isdlc_cache.work.pull_request import description
from isdlc_cache.work.pull_request.submit import Submission
from isdlc_cache.work.workflow import gates, local_runs, pull_request
from isdlc_cache.work.workflow.engine import Run
from isdlc_cache.work.workflow.store import Store


def register(command: argparse.ArgumentParser, *, closes_goal: bool) -> None:
    text = f"the pull request's; default: the {'goal' if closes_goal else 'request'}"
    command.add_argument("--title", metavar="TEXT", help=text)
    text = "a summary for the reviewer, in the repository's template; - reads standard input"
    command.add_argument("--body-file", metavar="FILE", help=text)
    text = "the branch to propose to; default: the one that the work began on"
    command.add_argument("--base", metavar="NAME", default="", help=text)
    command.add_argument("--no-pr", action="store_true", help="push nothing and open nothing")
    command.add_argument("--dry-run", action="store_true", help="show it and change nothing")
    text = "only try a waiting pull request again, and leave the open goal alone"
    command.add_argument("--retry", action="store_true", help=text)
    text = "leave the archive uncommitted" if closes_goal else argparse.SUPPRESS
    command.add_argument("--no-commit", action="store_true", help=text)
    command.add_argument("--draft", action="store_true", help="open the pull request as a draft")
    command.set_defaults(closes_goal=closes_goal)
    parsing.handle(command, _run, f"{command.prog} --title 'Add CSV export' --body-file -")


def _run(arguments: argparse.Namespace) -> None:
    root = find_workspace(arguments.folder)
    options = closing.Options(
        no_pr=arguments.no_pr,
        retry=arguments.retry,
        dry_run=arguments.dry_run,
        commit=not arguments.no_commit,
        draft=arguments.draft,
        title="" if arguments.title is None else description.checked_title(arguments.title),
        body="" if arguments.body_file is None else _read_body(root, arguments.body_file),
        base=arguments.base,
    )
    act = closing.close if arguments.closes_goal else closing.propose
    result = act(root, options, partial(_judge, root, arguments.folder, options))
    request = result.pull_request
    _warn_about(root, result, options)
    # A goal can be closed where there is no GitHub, but a submit has no other job.
    is_only_job = not (arguments.closes_goal or options.no_pr or options.dry_run)
    is_undone = is_only_job and request.status == "skipped"
    if arguments.json:
        output.print_json({**asdict(result), "dry_run": options.dry_run})
    elif not is_undone:
        _report(root, result, options)
    failure = request.reason if is_undone or request.status == "failed" else result.commit_error
    if failure:
        again = f"{arguments.typed} --retry" if options.retry else arguments.typed
        raise IsdlcError(failure.rstrip("."), remedy=f"Nothing is lost: `{again}` tries again.")


def _judge(root: str, folder: str, options: closing.Options, base: str) -> closing.Judgement:
    if not options.dry_run:
        local_runs.restore(root)
    store = Store(paths.select(root, folder))
    # One shell for each member of a monorepo, so that its tests run once.
    shells: dict[str, gates.Runner] = {}

    def runner_for(run: Run) -> gates.Runner | None:
        member = member_of(run, store.layout)
        if not options.no_pr and member.member not in shells:
            shells[member.member] = shell_for(member)
        return shells.get(member.member)

    return pull_request.judge(store, runner_for, base)


def _report(root: str, result: closing.CloseResult, options: closing.Options) -> None:
    request = result.pull_request
    if result.archived:
        verb = "Would archive" if options.dry_run else "Archived"
        output.say(f"{verb} in {storage.FOLDER}/{storage.CLOSED}/: {result.purpose}")
    if result.committed:
        print("Would commit the archive." if options.dry_run else "Committed the archive.")
    if request.status == "exists":
        output.say(
            _describe_update(request, is_held_back=bool(result.unmet_gates) or options.draft)
        )
    elif options.dry_run and request.body:
        _print_preview(root, request, is_written=bool(options.body))
    else:
        output.say(_describe(request))


def _read_body(root: str, path: str) -> str:
    if path == "-":
        # One byte more than any body within the limit can have.
        data = sys.stdin.buffer.read(4 * description.MAX_WRITTEN + 1) if sys.stdin else b""
        return description.checked_body(files.decode(data, "standard input"), "standard input")
    text = Door(root).around(path).read(os.path.abspath(path), Origin.NAMED)
    return description.checked_body(text, path)


def _warn_about(root: str, result: closing.CloseResult, options: closing.Options) -> None:
    request = result.pull_request
    for line in result.unmet_gates:
        output.warn(f"a workflow gate is unmet: {line.rstrip('.')}.")
    if result.uncommitted and not options.no_pr:
        names = join_truncated(result.uncommitted)
        output.warn(f"the pull request will not have this uncommitted work: {names}.")
    if request.unpushed_base_commits:
        commits = output.count(request.unpushed_base_commits, "commit")
        output.warn(f"the pull request also has {commits} of {request.base}, until you push that.")
    if request.status == "exists" and (options.title or options.body or options.base):
        output.warn("an open request keeps its own --title, --body-file and --base.")
    elif options.body and request.status in ("planned", "created"):
        _warn_about_template(root, options.body)


def _warn_about_template(root: str, body: str) -> None:
    with suppress(IsdlcError):
        path = description.find(root)
        if not description.is_followed(description.read(path), body):
            output.warn(f"the body has none of the headings of the template, {path}.")


def _describe(request: Submission) -> str:
    if request.status == "created":
        note = " as a draft" if request.draft else ""
        return f"Pushed {request.branch} and opened {request.url}{note}"
    if request.status == "skipped":
        return f"No pull request: {request.reason}"
    return f"{request.url} is not up to date." if request.url else "No pull request was made."


def _describe_update(request: Submission, *, is_held_back: bool) -> str:
    lines = [f"{'Pushed' if request.pushed else 'Would push'} {request.branch} to {request.url}"]
    if request.gates_updated:
        lines.append(f"{'Updated' if request.pushed else 'Would update'} its table of gates.")
    if request.made_draft:
        lines.append("It is now a draft." if request.pushed else "It would become a draft.")
    elif request.draft and not is_held_back:
        lines.append(f"It is still a draft. `gh pr ready {request.url}` marks it as ready.")
    return "\n".join(lines)


def _print_preview(root: str, request: Submission, *, is_written: bool) -> None:
    kind = "a draft pull request" if request.draft else "a pull request"
    if request.status == "planned":
        output.say(f"Would push {request.branch} and open {kind} into {request.base}:")
    else:
        output.say(f"{_describe(request)}\nOtherwise it would open {kind}:")
    print(f"\n# {request.title}\n\n{request.body.rstrip()}")
    if is_written:
        return
    output.say("\nTo give the reviewer a written summary, pass --title and --body-file.")
    with suppress(IsdlcError):
        if path := description.find(root):
            output.say(f"The body should be this template, filled in: {path}")
