"""Runs `isdlc session close`."""

import argparse
import os
import sys
from contextlib import suppress
from dataclasses import asdict

from isdlc_cache.cli import output, parsing, workflow_closing
from isdlc_cache.errors import IsdlcError
from isdlc_cache.formats.text import join_truncated
from isdlc_cache.goals import close, storage
from isdlc_cache.goals.goal import Goal
from isdlc_cache.goals.pull_request import description, pending_requests, submit, template
from isdlc_cache.goals.pull_request.submit import Submission
from isdlc_cache.project.root import find_workspace
from isdlc_cache.system import files, git, secret_files


def register(command: argparse.ArgumentParser) -> None:
    command.add_argument("--title", metavar="TEXT", help="the pull request's; default: the goal")
    text = "a summary for the reviewer, in the repository's template; - reads standard input"
    command.add_argument("--body-file", metavar="FILE", help=text)
    command.add_argument("--no-pr", action="store_true", help="push nothing and open nothing")
    command.add_argument("--dry-run", action="store_true", help="show it and change nothing")
    text = "only try a waiting pull request again, and leave the open goal alone"
    command.add_argument("--retry", action="store_true", help=text)
    command.add_argument("--no-commit", action="store_true", help="leave the archive uncommitted")
    command.add_argument("--draft", action="store_true", help="open the pull request as a draft")
    parsing.handle(command, _run, "isdlc session close --title 'Add CSV export' --body-file -")


def _run(arguments: argparse.Namespace) -> None:
    root = find_workspace(arguments.folder)
    title = "" if arguments.title is None else description.checked_title(arguments.title)
    body = "" if arguments.body_file is None else _read_body(arguments.body_file)
    result, unmet = _close(root, arguments, title, body)
    request = result.pull_request
    for line in unmet:
        output.warn(f"a workflow gate is unmet: {line.rstrip('.')}.")
    _warn_about(result)
    if (title or body) and request.status == "exists":
        output.warn("an open request keeps its text, so --title and --body-file were not used.")
    elif body and request.status in ("planned", "created"):
        _warn_about_template(root, body)
    if arguments.json:
        output.print_json({**asdict(result), "dry_run": arguments.dry_run, "unmet_gates": unmet})
        return
    if result.archived:
        verb = "Would archive" if arguments.dry_run else "Archived"
        output.say(f"{verb} in {storage.FOLDER}/{storage.CLOSED}/: {result.purpose}")
    if result.committed:
        print("Would commit the archive." if arguments.dry_run else "Committed the archive.")
    if request.status == "exists":
        output.say(_describe_update(request, is_held_back=bool(unmet) or arguments.draft))
    elif arguments.dry_run and request.body:
        _print_preview(root, request, is_written=bool(body))
    else:
        output.say(_describe(request))


def _read_body(path: str) -> str:
    if path == "-":
        # One byte more than any body within the limit can have.
        data = sys.stdin.buffer.read(4 * description.MAX_WRITTEN + 1) if sys.stdin else b""
        return description.checked_body(files.decode(data, "standard input"), "standard input")
    if secret_files.is_secret(os.path.basename(os.path.realpath(path))):
        raise IsdlcError("a private file", path=path, remedy="Put the body in a file of its own.")
    return description.checked_body(files.read_text(path), path)


def _close(
    root: str, arguments: argparse.Namespace, title: str, body: str
) -> tuple[close.CloseResult, list[str]]:
    """Return the result, and the workflow's unmet gates."""
    branch, waiting = git.current_branch(root), pending_requests.load(root)
    has_goal = bool(Goal(root).purpose)
    is_closed = not has_goal and branch not in waiting and not (arguments.retry and waiting)
    is_update = is_closed and not arguments.no_pr and submit.has_open_request(root, branch)
    review = workflow_closing.Review({}, [])
    # With nothing to do, the refusal comes without a wait for the tests.
    if is_update or not is_closed:
        review = workflow_closing.review_branch(arguments.folder, run_tests=not arguments.no_pr)
    options = {"dry_run": arguments.dry_run, "draft": arguments.draft}
    options["held_back"] = bool(review.unmet)
    if is_update and review.sections:
        return close.update_request(root, review.sections, **options), review.unmet
    result = close.close(
        root,
        no_pr=arguments.no_pr,
        retry=arguments.retry,
        commit=not arguments.no_commit,
        extra=review.sections,
        title=title,
        body=body,
        **options,
    )
    return result, review.unmet


def _warn_about(result: close.CloseResult) -> None:
    request = result.pull_request
    if result.uncommitted:
        paths = join_truncated(result.uncommitted)
        output.warn(f"the pull request will not have this uncommitted work: {paths}.")
    if result.commit_error and result.commit_error != request.reason:
        output.warn(result.commit_error)
    if request.status == "failed":
        output.warn(f"{request.reason} Then run `isdlc session close` to try again.")


def _warn_about_template(root: str, body: str) -> None:
    with suppress(IsdlcError):
        path = template.find(root)
        if not template.is_followed(template.read(path), body):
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
        if path := template.find(root):
            output.say(f"The body should be this template, filled in: {path}")
