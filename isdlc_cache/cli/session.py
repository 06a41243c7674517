"""`isdlc session` keeps a goal, and `hook-activate` and `hook-deactivate` switch its reminder."""

from pathlib import Path
from typing import Any

import click

from isdlc_cache.base import git
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.text import one_line
from isdlc_cache.cli import output, workflow
from isdlc_cache.cli.conversation import running_conversation
from isdlc_cache.cli.parsing import CliCommand, CliGroup, Invocation
from isdlc_cache.sources.scan import scan
from isdlc_cache.work.closing import pending_requests
from isdlc_cache.work.delegation import provider
from isdlc_cache.work.goals import editing, storage
from isdlc_cache.work.goals.goal import Goal
from isdlc_cache.work.goals.reminders import RECENT
from isdlc_cache.work.workflow import status

session = CliGroup(
    "session", help="Keep a goal alive, and close it with a pull request.", example="status"
)


@session.command(example="'Add CSV export'")
@click.argument("purpose")
@click.option("--replace", is_flag=True, help="Archive the goal that is open.")
def start(call: Invocation, purpose: str, replace: bool) -> None:
    """Open a goal."""
    root = call.root
    replaced = editing.start(root, purpose, replace=replace, conversation=running_conversation())
    if replaced:
        output.say(f"Archived: {replaced}")
    purpose = Goal(root).purpose
    call.report({"purpose": purpose, "replaced": replaced or None}, f"Goal: {purpose}")


@session.command("status")
@click.option("--directive", default="", help="What the user asked for; it sets `brainstorm`.")
def show_status(call: Invocation, directive: str) -> None:
    """Show the goal, its tasks and its notes."""
    goal, requests = Goal(call.root), pending_requests(call.root)
    try:
        current = status.status(call.workspace())
    except IsdlcError as error:
        output.warn(error)
        current = None
    waiting = []
    _print_goal(goal)
    if current:
        workflow.print_status(current)
    for branch, pending in requests.items():
        purpose = pending.summary.purpose
        waiting.append({"branch": branch, "purpose": purpose, "failed": pending.failed})
        if pending.failed or branch == git.current_branch(goal.root):
            output.say(f"No pull request yet on {branch} for: {one_line(purpose)}")
            output.advise("  `isdlc session close --retry` tries again.")
    call.fields = {
        "purpose": goal.purpose or None,
        "reminder": goal.reminder_status,
        "started_at": goal.state and goal.state.started_at,
        "tasks": [{"text": task.text, "done": task.done} for task in goal.tasks],
        "notes": goal.notes,
        "decisions": goal.decisions(),
        "features": goal.features(),
        # This may take a scan of the project.
        "brainstorm": call.json and _brainstorm_weight(Path(goal.root), directive),
        "delegate": call.json and provider.has_key(),
        "waiting_pull_requests": waiting,
        "workflow": current and current._asdict(),
    }


def _brainstorm_weight(root: Path, directive: str) -> str:
    """Say how much brainstorming a new goal needs: least where there is a README or code."""
    has_readme = any(path.name.lower().startswith("readme") for path in root.iterdir())
    if has_readme or scan(root).languages:
        return "lightweight"
    return "standard" if len(directive.split()) >= 3 else "full"


def _print_goal(goal: Goal) -> None:
    if not goal.purpose:
        output.advise("No goal is open. Open one with `isdlc session start PURPOSE`.")
        return
    output.say(f"Goal: {goal.purpose}")
    for task in goal.tasks:
        output.say(f"  [{task.mark}] {task.text}")
    for label, entries in (("Note", goal.notes), ("Decision", goal.decisions())):
        for entry in entries[-RECENT:]:
            output.say(f"{label} {entry.removeprefix('[SYNC] ')}")
    if goal.reminder_status != "on":
        output.advise(f"Reminder: {goal.reminder_status}. `isdlc session resume` turns it on.")


tasks = CliGroup("task", help="Add or finish a task.", example="add 'Write the parser'")
session.add_command(tasks)


@tasks.command(example="'Write the parser'")
@click.argument("text")
def add(call: Invocation, text: str) -> None:
    """Add a task."""
    text = editing.add_task(call.root, text)
    call.report({"text": text, "done": False}, f"[ ] {text}")


@tasks.command(example="parser")
@click.argument("text")
def done(call: Invocation, text: str) -> None:
    """Tick a task. TEXT is the task, or a part that only it has."""
    text = editing.finish_task(call.root, text)
    call.report({"text": text, "done": True}, f"[x] {text}")


@session.command(example="--decision 'Dates are ISO 8601'")
@click.argument("text")
@click.option("--decision", is_flag=True, help="Keep it past this goal.")
def note(call: Invocation, text: str, decision: bool) -> None:
    """Record progress or a decision."""
    editing.add_note(call.root, text, is_decision=decision)
    path = f"{storage.FOLDER}/{storage.DECISIONS if decision else storage.ACTIVE}"
    call.report({"path": path}, f"Noted in {path}.")


@session.command()
def pause(call: Invocation) -> None:
    """Stop the reminders."""
    purpose = editing.set_active(call.root, active=False, conversation=running_conversation())
    call.report({"purpose": purpose, "reminder": "paused"}, f"Paused: {purpose}")


@session.command()
def resume(call: Invocation) -> None:
    """Turn the reminders on."""
    purpose = editing.set_active(call.root, active=True, conversation=running_conversation())
    call.report({"purpose": purpose, "reminder": "on"}, f"Resumed: {purpose}")


@session.command(example="--title 'Add CSV export' --body-file -")
@workflow.request_options
def close(call: Invocation, **options: Any) -> None:
    """Archive the goal, and open or update the pull request."""
    workflow.propose(call, closes_goal=True, **options)


@click.command(cls=CliCommand, hidden=True, example="--soul-purpose 'Add CSV export'")
@click.option("--soul-purpose", required=True, help="The goal.")
def hook_activate(call: Invocation, soul_purpose: str) -> None:
    """Turn on the reminder for a goal."""
    purpose = editing.activate(call.root, soul_purpose, conversation=running_conversation())
    call.report({"purpose": purpose, "reminder": "on"}, f"The reminder is on for: {purpose}")


@click.command(cls=CliCommand, hidden=True)
def hook_deactivate(call: Invocation) -> None:
    """Turn off the reminder."""
    editing.deactivate(call.root)
    call.report({"reminder": "off"}, "The reminder is off.")
