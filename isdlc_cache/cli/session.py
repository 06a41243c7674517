"""Runs `isdlc session`, `isdlc hook-activate` and `isdlc hook-deactivate`."""

import argparse
from pathlib import Path

from isdlc_cache.base import git
from isdlc_cache.base.paths import find_workspace
from isdlc_cache.base.text import one_line
from isdlc_cache.cli import output, parsing, submitting, workflow_shared
from isdlc_cache.cli.conversation import running_conversation
from isdlc_cache.sources.scan import Tree, language_of
from isdlc_cache.work.delegation import endpoint
from isdlc_cache.work.goals import editing, state, storage
from isdlc_cache.work.goals.goal import Goal
from isdlc_cache.work.goals.snapshot import RECENT
from isdlc_cache.work.pull_request import pending_requests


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
    submitting.register(command, closes_goal=True)


def register_activate(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--soul-purpose", required=True, metavar="TEXT", help="the goal")
    parsing.handle(parser, _activate, "isdlc hook-activate --soul-purpose 'Add CSV export'")


def register_deactivate(parser: argparse.ArgumentParser) -> None:
    parsing.handle(parser, _deactivate, "isdlc hook-deactivate")


def _start(arguments: argparse.Namespace) -> None:
    root = find_workspace(arguments.folder)
    replaced = editing.start(
        root, arguments.purpose, replace=arguments.replace, conversation=running_conversation()
    )
    purpose = Goal(root).purpose
    said = f"Archived: {replaced}\nGoal: {purpose}" if replaced else f"Goal: {purpose}"
    output.report(arguments.json, {"purpose": purpose, "replaced": replaced or None}, said)


def _status(arguments: argparse.Namespace) -> None:
    root = find_workspace(arguments.folder)
    current, requests = Goal(root), pending_requests.load(root)
    workflow = workflow_shared.status_if_any(arguments.folder)
    if arguments.json:
        fields = _status_fields(current, requests, arguments.directive)
        output.print_json(fields | {"workflow": workflow and workflow._asdict()})
        return
    if current.purpose:
        _print_goal(current)
    else:
        output.advise("No goal is open. Open one with `isdlc session start PURPOSE`.")
    if workflow:
        workflow_shared.print_status(workflow)
    for branch, pending in requests.items():
        if pending.failed or branch == git.current_branch(root):
            output.say(f"No pull request yet on {branch} for: {one_line(pending.summary.purpose)}")
            output.advise("  `isdlc session close --retry` tries again.")


def _status_fields(
    current: Goal, requests: dict[str, pending_requests.Pending], directive: str
) -> dict[str, object]:
    return {
        "purpose": current.purpose or None,
        "reminder": current.reminder_status,
        "started_at": current.state.started_at if current.state else None,
        "tasks": [{"text": task.text, "done": task.done} for task in current.tasks],
        "notes": current.notes,
        "decisions": current.decisions(),
        "features": current.features(),
        "waiting_pull_requests": [
            {"branch": branch, "purpose": pending.summary.purpose, "failed": pending.failed}
            for branch, pending in requests.items()
        ],
        "brainstorm": _brainstorm_weight(Path(current.root), directive),
        "delegate": endpoint.has_key(),
    }


def _brainstorm_weight(root: Path, directive: str) -> str:
    """Say how much brainstorming a new goal needs: least where there is a README or code."""
    has_readme = any(path.name.lower().startswith("readme") for path in root.iterdir())
    if has_readme or any(language_of(path) for path in Tree(root).paths):
        return "lightweight"
    return "standard" if len(directive.split()) >= 3 else "full"


def _print_goal(current: Goal) -> None:
    output.say(f"Goal: {current.purpose}")
    for task in current.tasks:
        output.say(f"  [{task.mark}] {task.text}")
    for label, entries in (("Note", current.notes), ("Decision", current.decisions())):
        for entry in entries[-RECENT:]:
            output.say(f"{label} {entry.removeprefix('[SYNC] ')}")
    if current.reminder_status != "on":
        output.advise(f"Reminder: {current.reminder_status}. `isdlc session resume` turns it on.")


def _add_task(arguments: argparse.Namespace) -> None:
    text = editing.add_task(find_workspace(arguments.folder), arguments.text)
    output.report(arguments.json, {"text": text, "done": False}, f"[ ] {text}")


def _finish_task(arguments: argparse.Namespace) -> None:
    text = editing.finish_task(find_workspace(arguments.folder), arguments.text)
    output.report(arguments.json, {"text": text, "done": True}, f"[x] {text}")


def _note(arguments: argparse.Namespace) -> None:
    root = find_workspace(arguments.folder)
    editing.add_note(root, arguments.text, is_decision=arguments.decision)
    path = f"{storage.FOLDER}/{storage.DECISIONS if arguments.decision else storage.ACTIVE}"
    output.report(arguments.json, {"path": path}, f"Noted in {path}.")


def _set_active(arguments: argparse.Namespace) -> None:
    root = find_workspace(arguments.folder)
    purpose = editing.set_active(root, active=arguments.active, conversation=running_conversation())
    if arguments.active:
        reminder, said = "on", f"Resumed: {purpose}"
    else:
        reminder, said = "paused", f"Paused: {purpose}"
    output.report(arguments.json, {"purpose": purpose, "reminder": reminder}, said)


def _activate(arguments: argparse.Namespace) -> None:
    root = find_workspace(arguments.folder)
    purpose = editing.activate(root, arguments.soul_purpose, conversation=running_conversation())
    fields = {"purpose": purpose, "reminder": "on"}
    output.report(arguments.json, fields, f"The reminder is on for: {purpose}")


def _deactivate(arguments: argparse.Namespace) -> None:
    state.deactivate(find_workspace(arguments.folder))
    output.report(arguments.json, {"reminder": "off"}, "The reminder is off.")
