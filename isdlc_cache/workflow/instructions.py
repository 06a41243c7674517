"""Writes what `workflow next` tells the model to do now."""

from typing import NamedTuple

from isdlc_cache.workflow import engine, gates
from isdlc_cache.workflow.definition import Phase
from isdlc_cache.workflow.engine import Run
from isdlc_cache.workflow.gates import Finding
from isdlc_cache.workflow.store import Store

WORK = "work"
ASK_APPROVAL = "ask for approval"
ASK_USER = "ask the user"


class Step(NamedTuple):
    action: str
    phase: Phase
    prompt: str
    unmet: list[Finding]


def next_step(store: Store, run: Run) -> Step:
    findings = gates.judge_step(store, run)
    unmet = gates.unmet(findings)
    phase = gates.phase_of(store, run, run.phase)
    action = WORK
    if engine.is_out_of_attempts(run, store.definition.max_attempts):
        action = ASK_USER
    elif (waiting := gates.awaiting_approval(store, run)) and _is_written(waiting, run, unmet):
        action, phase = ASK_APPROVAL, waiting
    return Step(action, phase, _prompt(run), unmet)


def describe(step: Step, run: Run, cli: str, *, inline: bool = False) -> str:
    """Return the step as text. With `inline`, the model is told to do the phase itself."""
    number = run.phases.index(run.phase) + 1
    title = f"Workflow {run.type} '{run.name}', phase {number} of {len(run.phases)}: {run.phase}"
    if step.action == ASK_USER:
        paragraphs = _ask_user(run, cli)
    elif step.action == ASK_APPROVAL:
        paragraphs = _ask_approval(step, cli)
    else:
        paragraphs = [*_assign(step, cli, inline), *_gate(step), _finish(step, run, cli)]
    return "\n\n".join([title, *filter(None, paragraphs)])


def _is_written(phase: Phase, run: Run, unmet: list[Finding]) -> bool:
    """Say whether the phase has work to show. A reopened one has to be done again first."""
    if phase.key == run.phase and (not phase.artifacts or run.rework):
        return False
    return not any(f.phase == phase.key and f.gate == gates.ARTIFACT for f in unmet)


def _prompt(run: Run) -> str:
    """Return the agent's prompt. Our lines come first, as the request may quote such a line."""
    lines = [f"Phase key: {run.phase}", f"Workflow: {run.type}", f"Artifact folder: {run.name}"]
    lines += ["", run.description]
    if run.rework:
        lines += ["", f"{run.rework.phase} sent the work back: {run.rework.reason}"]
    if run.failures and run.failures[-1].gates:
        lines += ["", _listed("The last attempt failed its gate", _evidence(run.failures[-1]))]
    return "\n".join(lines)


def _assign(step: Step, cli: str, inline: bool) -> list[str]:
    fence = "```"
    while fence in step.prompt:
        fence += "`"
    quoted = f"{fence}\n{step.prompt}\n{fence}"
    if inline or not step.phase.agent:
        return ["Do this phase yourself. The task:", quoted]
    return [
        f"Delegate to the agent `{step.phase.agent}` with this prompt, and wait for it:",
        quoted,
        "Put its questions to the user, and delegate again with the answers added. If this client"
        f" has no such agent, run `{cli} workflow next --inline --page 1` and do the phase"
        " yourself.",
    ]


def _gate(step: Step) -> list[str]:
    phase = step.phase
    checked = [f"{path} is written" for path in phase.artifacts]
    if phase.runs_tests:
        checked.append("the project's tests pass")
    checked += [f"`{command}` exits 0" for command in phase.commands]
    if phase.needs_approval:
        checked.append("the user has approved the work")
    judged = list(phase.criteria)
    if phase.articles:
        judged.append(f"The constitution's articles {', '.join(phase.articles)} hold")
    undone = [f"{f.phase}: {f.evidence}" for f in step.unmet if f.phase != phase.key]
    return [
        _listed("The gate checks that", checked),
        _listed("Yours to judge, as no command checks them", judged),
        _listed("Fix first, from earlier phases", undone),
    ]


def _finish(step: Step, run: Run, cli: str) -> str:
    phase, sentences = step.phase, []
    is_written = not any(finding.gate == gates.ARTIFACT for finding in step.unmet)
    if phase.artifacts and is_written and not run.rework:
        sentences.append("The artifacts are there already: if the work is done, do not repeat it.")
    if phase.needs_approval:
        sentences.append(
            f"Then show the user the work, and on their yes run `{cli} workflow approve`."
        )
    sentences.append(f"Then run `{cli} workflow advance`.")
    if phase.runs_tests or phase.commands:
        sentences.append("Allow it as long as the tests take.")
    if run.before(run.phase):
        sentences.append(
            "If a finding means that earlier work must be redone, add"
            " `--back --reason 'FINDING'` to it."
        )
    return " ".join(sentences)


def _ask_approval(step: Step, cli: str) -> list[str]:
    waits = [f for f in step.unmet if f.gate == gates.APPROVAL and f.phase == step.phase.key]
    return [
        f"{step.phase.key} waits for the user: {waits[0].evidence}.",
        _listed("Summarise for them", step.phase.artifacts),
        _listed("Yours to judge first, as no command checks them", step.phase.criteria),
        f"On their yes, run `{cli} workflow approve`, then `{cli} workflow next`."
        " If they want changes, have those made first.",
    ]


def _ask_user(run: Run, cli: str) -> list[str]:
    return [
        f"Stop: this gate has failed {len(run.failures)} times.",
        _listed("Tell the user what failed last", _evidence(run.failures[-1])),
        f"They choose: `{cli} workflow approve` allows more attempts,"
        f" `{cli} workflow skip --reason 'TEXT'` goes on without this phase,"
        f" and `{cli} workflow cancel` ends the workflow.",
    ]


def _evidence(failure: engine.Event) -> list[str]:
    return [evidence for _, evidence in failure.gates] or [failure.reason]


def _listed(title: str, entries: list[str]) -> str:
    if not entries:
        return ""
    return "\n".join([f"{title}:", *(f"- {entry}" for entry in entries)])
