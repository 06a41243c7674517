"""`isdlc session`."""

import argparse
from dataclasses import asdict
from pathlib import Path

from isdlc_cache.cli import output, parsing
from isdlc_cache.goals import editing, places, pull_request, settlement
from isdlc_cache.goals.goal import Goal
from isdlc_cache.project import find_workspace
from isdlc_cache.text import one_line, some


def register(parser: argparse.ArgumentParser) -> None:
    commands = parsing.subcommands(parser, "isdlc session start 'Add CSV export'")
    command = parsing.add_command(commands, "start", "Open a goal")
    command.add_argument("purpose", metavar="PURPOSE")
    command.add_argument("--replace", action="store_true", help="archive the goal that is open")
    parsing.handle(command, _start, "isdlc session start 'Add CSV export'")
    command = parsing.add_command(commands, "status", "Show the goal, its tasks and its notes")
    text = "what the user asked for; it sets `brainstorm` in the JSON"
    command.add_argument("--directive", metavar="TEXT", default="", help=text)
    parsing.handle(command, _status, "isdlc session status")
    command = parsing.add_command(commands, "task", "Add or finish a task")
    tasks = parsing.subcommands(command, "isdlc session task add 'Write the parser'")
    command = parsing.add_command(tasks, "add", "Add a task")
    command.add_argument("text", metavar="TEXT")
    parsing.handle(command, _add_task, "isdlc session task add 'Write the parser'")
    command = parsing.add_command(tasks, "done", "Tick a task")
    command.add_argument("text", metavar="TEXT", help="the task, or a part that only it has")
    parsing.handle(command, _finish_task, "isdlc session task done parser")
    command = parsing.add_command(commands, "note", "Record progress or a decision")
    command.add_argument("text", metavar="TEXT")
    command.add_argument("--decision", action="store_true", help="keep it past this goal")
    parsing.handle(command, _note, "isdlc session note --decision 'Dates are ISO 8601'")
    for name, summary in (("pause", "Stop the reminders"), ("resume", "Turn the reminders on")):
        command = parsing.add_command(commands, name, summary)
        parsing.handle(command, _set_active, f"isdlc session {name}")
        command.set_defaults(active=name == "resume")
    command = parsing.add_command(commands, "close", "Archive the goal and open a pull request")
    command.add_argument("--no-pr", action="store_true", help="push nothing and open nothing")
    command.add_argument("--dry-run", action="store_true", help="show it and change nothing")
    text = "only try a waiting pull request again, and leave the open goal alone"
    command.add_argument("--retry", action="store_true", help=text)
    parsing.handle(command, _close, "isdlc session close --dry-run")


def _start(arguments: argparse.Namespace) -> None:
    root = find_workspace(arguments.folder)
    replaced = editing.start(root, arguments.purpose, replace=arguments.replace)
    purpose = Goal(root).purpose
    said = f"Archived: {replaced}\nGoal: {purpose}" if replaced else f"Goal: {purpose}"
    output.report(arguments.json, {"purpose": purpose, "replaced": replaced or None}, said)


def _status(arguments: argparse.Namespace) -> None:
    root = find_workspace(arguments.folder)
    current, waiting = Goal(root), settlement.load_waiting(root)
    decisions, reminder = current.decisions(), current.reminder_status
    if arguments.json:
        from isdlc_cache.delegation import endpoint
        from isdlc_cache.goals import brainstorm

        fields = {
            "purpose": current.purpose or None,
            "reminder": reminder,
            "started_at": current.state.started_at if current.state else None,
            "tasks": [{"text": task.text, "done": task.done} for task in current.tasks],
            "notes": current.notes,
            "decisions": decisions,
            "features": current.features(),
            "waiting_pull_requests": [
                {"branch": branch, "purpose": pending.summary.purpose, "failed": pending.failed}
                for branch, pending in waiting.items()
            ],
            "brainstorm": brainstorm.weight(Path(root), arguments.directive),
            "delegate": endpoint.has_key(),
        }
        output.print_json(fields)
        return
    if not current.purpose:
        print("No goal is open. Open one with `isdlc session start PURPOSE`.")
    else:
        print(f"Goal: {current.purpose}")
        for task in current.tasks:
            print(f"  [{task.mark}] {task.text}")
        for label, entries in (("Note", current.notes), ("Decision", decisions)):
            for entry in entries[-3:]:
                print(f"{label} {entry.removeprefix('[SYNC] ')}")
        if reminder != "on":
            print(f"Reminder: {reminder}. `isdlc session resume` turns it on.")
    for branch, pending in waiting.items():
        if pending.failed or branch == pull_request.current_branch(root):
            print(f"No pull request yet on {branch} for: {one_line(pending.summary.purpose)}")
            print("  `isdlc session close --retry` tries again.")


def _add_task(arguments: argparse.Namespace) -> None:
    text = editing.add_task(find_workspace(arguments.folder), arguments.text)
    output.report(arguments.json, {"text": text, "done": False}, f"[ ] {text}")


def _finish_task(arguments: argparse.Namespace) -> None:
    text = editing.finish_task(find_workspace(arguments.folder), arguments.text)
    output.report(arguments.json, {"text": text, "done": True}, f"[x] {text}")


def _note(arguments: argparse.Namespace) -> None:
    root = find_workspace(arguments.folder)
    editing.add_note(root, arguments.text, is_decision=arguments.decision)
    path = f"{places.FOLDER}/{places.DECISIONS if arguments.decision else places.ACTIVE}"
    output.report(arguments.json, {"path": path}, f"Noted in {path}.")


def _set_active(arguments: argparse.Namespace) -> None:
    purpose = editing.set_active(find_workspace(arguments.folder), active=arguments.active)
    fields = {"purpose": purpose, "reminder": "on" if arguments.active else "paused"}
    output.report(
        arguments.json, fields, f"{'Resumed' if arguments.active else 'Paused'}: {purpose}"
    )


def _close(arguments: argparse.Namespace) -> None:
    root, dry_run = find_workspace(arguments.folder), arguments.dry_run
    settled = settlement.close(root, no_pr=arguments.no_pr, retry=arguments.retry, dry_run=dry_run)
    request = settled.pull_request
    if settled.uncommitted:
        listed = some(settled.uncommitted)
        output.warn(f"uncommitted work is in no pull request: {listed}.")
    if request.status == "failed":
        output.warn(f"{request.reason} Then run `isdlc session close` to try again.")
    if arguments.json:
        output.print_json({**asdict(settled), "dry_run": dry_run})
        return
    if settled.archived:
        print(
            f"{'Would archive' if dry_run else 'Archived'} in {places.FOLDER}/: {settled.purpose}"
        )
    lines = {
        "created": f"Pushed {request.branch} and opened {request.url}",
        "exists": f"{'Would push' if dry_run else 'Pushed'} {request.branch} to {request.url}",
        "planned": f"Would push {request.branch} and open a pull request into {request.base}:"
        f"\n\n# {request.title}\n\n{request.body}",
        "skipped": f"No pull request: {request.reason}",
        "failed": "No pull request was made.",
    }
    print(lines[request.status].rstrip())
