"""Reports a workflow's status to commands and hooks. Nothing here runs a test or writes."""

from typing import NamedTuple

from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.jsonfile import members
from isdlc_cache.base.paths import Layout
from isdlc_cache.base.text import canonical, clip, one_line
from isdlc_cache.work.workflow import active_entry, gates
from isdlc_cache.work.workflow.engine import EventKind, GateResult
from isdlc_cache.work.workflow.gates import Trial
from isdlc_cache.work.workflow.store import Store

ENDED = "The workflow has ended, and none is in progress."
ALLOW, WARN, DENY = "allow", "warn", "deny"

# With this limit and short lines, the status and the goal fit in one size-limited hook.
_MOST_BLOCKERS = 3


class Ruling(NamedTuple):
    """Says whether an agent may start. A denial's message goes to the model, others to the user."""

    action: str
    message: str = ""


class Status(NamedTuple):
    type: str
    name: str
    phase: str
    completed: list[str]
    blocked_by: list[str]
    description: str
    phases: list[str]
    skipped: list[str]
    folder: str | None = None
    branch: str | None = None
    # "upstream" where iSDLC itself keeps the state and judges the gates.
    kept_by: str = "isdlc"
    # What `workflow approve` would grant now, in words, and whether the run is waiting for that.
    can_approve: str | None = None
    is_waiting: bool = False


def status(layout: Layout) -> Status | None:
    """Return the status of the workflow in progress, ours or iSDLC's. A damaged file raises."""
    store = Store(layout)
    if not store.is_kept_by_upstream or not (entry := active_entry(layout)):
        return own_status(store)
    progress, phases = members(entry, "phase_status"), entry.get("phases")
    return Status(
        type=str(entry.get("type") or ""),
        name=str(entry.get("artifact_folder") or entry.get("slug") or entry.get("id") or ""),
        phase=str(entry.get("current_phase") or ""),
        completed=[phase for phase in progress if progress[phase] == "completed"],
        blocked_by=[],
        description=str(entry.get("description") or ""),
        phases=list(map(str, phases)) if isinstance(phases, list) else [],
        skipped=[phase for phase in progress if progress[phase] == "skipped"],
        kept_by="upstream",
    )


def own_status(store: Store) -> Status | None:
    """Return the status of the workflow in progress, unless iSDLC keeps it."""
    if not (run := store.run_in_progress):
        return None
    trial = Trial(store, run)
    findings = trial.judge_step()
    approvable = gates.approvable(findings)
    return Status(
        type=run.type,
        name=run.name,
        phase=run.phase,
        completed=run.completed,
        blocked_by=_blockers(findings),
        description=run.description,
        phases=list(run.phases),
        skipped=run.ended_as(EventKind.SKIPPED),
        folder=store.definition.folder(run.name),
        branch=run.branch or None,
        can_approve=approvable and describe_approval(trial, approvable),
        is_waiting=bool(trial.waiting_for_user(findings)),
    )


def describe_approval(trial: Trial, finding: GateResult) -> str:
    """Say what the user grants by approving this gate."""
    phase = trial.phases[finding.phase]
    return {
        gates.ATTEMPTS: f"more attempts at {phase.key}",
        gates.REVIEW: f"the code as it is now, without repeating {phase.key}",
        gates.REWORK: f"{phase.key} with no change, although the work was sent back",
        gates.APPROVAL: ", ".join(phase.artifacts) or phase.key,
    }[finding.gate]


def headline(current: Status) -> str:
    line = f"Workflow: {current.type} '{current.name}', at {current.phase}"
    if current.phase in current.phases and len(current.phases) > 1:
        line += f" (phase {current.phases.index(current.phase) + 1} of {len(current.phases)})"
    return line


def for_model(current: Status, cli: str) -> str:
    lines = [headline(current), f"Request: {current.description}", f"Folder: {current.folder}/"]
    lines += map("Still needed: {}".format, current.blocked_by[:_MOST_BLOCKERS])
    lines = [clip(one_line(line), 200) for line in lines]
    closing = (
        f"To go on, run `{cli} workflow next` from the project's root and do as it says."
        " Never edit the state. Only the user approves, skips, switches or cancels."
    )
    return "\n".join(["# isdlc workflow", *lines, closing])


def judge_delegation(layout: Layout, agent: str, stated_phase: str, cli: str) -> Ruling:
    """Decide whether `agent` may work now. `stated_phase` is the prompt's `Phase key`, if any."""
    try:
        store = Store(layout)
        run = store.run_in_progress
        if not run or not run.started_at or store.definition.settings["workflow.enforce"] == "off":
            return Ruling(ALLOW)
        trial = Trial(store, run)
        if not (wanted := _later_phase(trial, agent, stated_phase)):
            return Ruling(ALLOW)
        blockers = _blockers(trial.judge_step())[:_MOST_BLOCKERS]
    except IsdlcError as error:
        return Ruling(WARN, f"The delegation goes ahead without a check of its gates: {error}")
    reason = f"{agent} would work on {wanted}, but the workflow '{run.name}' is at {run.phase}"
    reason = "; ".join([reason, *blockers])
    if store.definition.settings["workflow.enforce"] == "warn":
        return Ruling(WARN, f"{reason}. It goes ahead, as workflow.enforce is warn.")
    step = f"Run `{cli} workflow next` and do as it says. Only the user can skip a phase."
    return Ruling(DENY, f"{reason}. {step}")


def earlier_artifacts(trial: Trial, phase: str) -> list[str]:
    """Return what the phases before `phase` wrote, and any report that sent the work back."""
    keys = [key for key in trial.run.before(phase) if key in trial.run.outcomes]
    if (rework := trial.run.rework) and rework.phase != phase:
        keys.append(rework.phase)
    return list(trial.fingerprints(*keys))


def _blockers(findings: list[GateResult]) -> list[str]:
    return [f"{finding.gate}: {finding.evidence}" for finding in gates.unmet(findings)]


def _later_phase(trial: Trial, agent: str, stated_phase: str) -> str:
    """Return the later phase that the agent would work on: the stated one, else its first."""
    run = trial.run
    later = run.phases[run.phases.index(run.phase) + 1 :]
    for key in later:
        if key.lower() == stated_phase.lower():
            return key
    for key, phase in trial.phases.items():
        is_its_own = phase.agent and canonical(phase.agent) == canonical(agent)
        if is_its_own and key not in run.ended_as(EventKind.SKIPPED):
            return key if key in later else ""
    return ""
