"""Reports a workflow's status to commands and hooks. Nothing here runs a test or writes."""

from typing import Any, NamedTuple

from isdlc_cache.base import config
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.jsonfile import members
from isdlc_cache.base.paths import Layout
from isdlc_cache.base.text import canonical, clip, one_line
from isdlc_cache.work.workflow import artifacts, engine, gates
from isdlc_cache.work.workflow.engine import Run
from isdlc_cache.work.workflow.gates import Finding
from isdlc_cache.work.workflow.store import Store

ENDED = "The workflow has ended, and none is in progress."
ALLOW, WARN, DENY = "allow", "warn", "deny"

_MOST_BLOCKERS = 3
# With these two limits, the status and the goal fit in one size-limited hook.
_MAX_LINE = 200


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
    if store.is_kept_by_upstream:
        return _upstream_status(members(store.state_json, "active_workflow"))
    return own_status(store)


def own_status(store: Store) -> Status | None:
    """Return the status of the workflow in progress, unless iSDLC keeps it."""
    run = store.run_in_progress
    if not run:
        return None
    findings = gates.judge_step(store, run)
    approvable = gates.approvable(findings)
    return Status(
        type=run.type,
        name=run.name,
        phase=run.phase,
        completed=run.completed,
        blocked_by=_blockers(findings),
        description=run.description,
        phases=list(run.phases),
        skipped=run.skipped,
        folder=store.definition.folder(run.name),
        branch=run.branch or None,
        can_approve=approvable and describe_approval(store, run, approvable),
        is_waiting=approvable is not None and _is_waiting(store, run, approvable),
    )


def describe_approval(store: Store, run: Run, finding: Finding) -> str:
    """Say what the user grants by approving this gate."""
    if finding.gate == gates.ATTEMPTS:
        return f"more attempts at {finding.phase}"
    if finding.gate == gates.REVIEW:
        return f"the code as it is now, without repeating {finding.phase}"
    if finding.gate == gates.REWORK:
        return f"{finding.phase} with no change, although the work was sent back"
    return ", ".join(gates.phase_of(store, run, finding.phase).artifacts) or finding.phase


def _is_waiting(store: Store, run: Run, finding: Finding) -> bool:
    """Say whether it is the user's turn, and not the model's to do or redo the work first."""
    if finding.gate == gates.APPROVAL and finding.phase == run.phase:
        return bool(gates.phase_of(store, run, run.phase).artifacts) and not run.rework
    return finding.gate in (gates.APPROVAL, gates.ATTEMPTS)


def headline(current: Status) -> str:
    line = f"Workflow: {current.type} '{current.name}', at {current.phase}"
    if current.phase in current.phases and len(current.phases) > 1:
        line += f" (phase {current.phases.index(current.phase) + 1} of {len(current.phases)})"
    return line


def for_model(current: Status, cli: str) -> str:
    lines = [headline(current), f"Request: {current.description}", f"Folder: {current.folder}/"]
    lines += [f"Still needed: {blocker}" for blocker in current.blocked_by[:_MOST_BLOCKERS]]
    if len(current.blocked_by) > _MOST_BLOCKERS:
        lines.append(f"Still needed: {len(current.blocked_by) - _MOST_BLOCKERS} more.")
    closing = (
        f"To go on, run `{cli} workflow next` from the project's root and do as it says."
        " Commands keep the state: never edit it."
        " Only the user approves, skips, switches or cancels."
    )
    return "\n".join(
        ["# isdlc workflow", *(clip(one_line(line), _MAX_LINE) for line in lines), closing]
    )


def judge_delegation(layout: Layout, agent: str, stated_phase: str, cli: str) -> Ruling:
    """Decide whether `agent` may work now. `stated_phase` is the prompt's `Phase key`, if any."""
    try:
        store = Store(layout)
        run = store.run_in_progress
        if not run or not run.started_at:
            return Ruling(ALLOW)
        wanted = _phase_wanted(store, run, agent, stated_phase)
        if not run.is_ahead(wanted):
            return Ruling(ALLOW)
        blockers = _blockers(gates.judge_step(store, run))[:_MOST_BLOCKERS]
    except IsdlcError as error:
        return Ruling(WARN, f"The delegation goes ahead without a check of its gates: {error}")
    enforce = config.load(layout.root, strict=False)["workflow.enforce"]
    if enforce == "off":
        return Ruling(ALLOW)
    reason = f"{agent} would work on {wanted}, but the workflow '{run.name}' is at {run.phase}"
    if blockers:
        reason += f" ({'; '.join(blockers)})"
    if enforce == "warn":
        return Ruling(WARN, f"{reason}. It goes ahead, as workflow.enforce is warn.")
    step = f"Run `{cli} workflow next` and do as it says. Only the user can skip a phase."
    return Ruling(DENY, f"{reason}. {step}")


def earlier_artifacts(layout: Layout, phase: str) -> list[str]:
    """Return what the phases before `phase` wrote, and any report that sent the work back."""
    store = Store(layout)
    run = store.run_in_progress
    if not run:
        return []
    keys = [key for key in run.before(phase) if key in run.outcomes]
    if run.rework:
        keys.append(run.rework.phase)
    paths = []
    for key in keys:
        paths += gates.phase_of(store, run, key).artifacts
    return list(artifacts.fingerprints(store.root, paths))


def _blockers(findings: list[Finding]) -> list[str]:
    return [f"{finding.gate}: {finding.evidence}" for finding in gates.unmet(findings)]


def _phase_wanted(store: Store, run: Run, agent: str, stated_phase: str) -> str:
    """Return the phase that the agent would work on: the stated one, else its first."""
    for key in run.phases:
        if key.lower() == stated_phase.lower() and run.is_ahead(key):
            return key
    for key in run.phases:
        owner = gates.phase_of(store, run, key).agent
        is_skipped = key in run.outcomes and run.outcomes[key].kind == engine.SKIPPED
        if owner and canonical(owner) == canonical(agent) and not is_skipped:
            return key
    return ""


def _upstream_status(fields: dict[str, Any]) -> Status | None:
    if not fields:
        return None
    progress = members(fields, "phase_status")
    phases = fields.get("phases")
    return Status(
        type=str(fields.get("type") or ""),
        name=str(fields.get("artifact_folder") or fields.get("slug") or fields.get("id") or ""),
        phase=str(fields.get("current_phase") or ""),
        completed=[phase for phase, said in progress.items() if said == "completed"],
        blocked_by=[],
        description=str(fields.get("description") or ""),
        phases=list(map(str, phases)) if isinstance(phases, list) else [],
        skipped=[phase for phase, said in progress.items() if said == "skipped"],
        kept_by="upstream",
    )
