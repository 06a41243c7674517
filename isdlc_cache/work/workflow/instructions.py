"""Writes what `workflow next` tells the model to do now."""

import os
from typing import NamedTuple

from isdlc_cache.base.program import AGENT, PERSON
from isdlc_cache.sources.frameworks import isdlc_files
from isdlc_cache.work.pull_request import description
from isdlc_cache.work.workflow import gates, status
from isdlc_cache.work.workflow.definition import Phase
from isdlc_cache.work.workflow.engine import GateResult, Run
from isdlc_cache.work.workflow.gates import Trial
from isdlc_cache.work.workflow.store import Store

WORK, ASK_APPROVAL, ASK_USER = "work", "ask for approval", "ask the user"

HOW_TO_AGREE = (
    "Find the test, lint and type commands in the project's instructions and CI. Take none that"
    " rewrites files. Run each once on the untouched code, and show the user which already fail."
    f" Store those that they agree to with `{PERSON} config set workflow.test_command 'COMMAND'`"
    f" and `{PERSON} config set workflow.checks '[\"COMMAND\"]'`, and offer to commit that by"
    " itself. Then start again."
)


class NextStep(NamedTuple):
    action: str
    phase: Phase
    # The request, and what whoever does the phase has no other way to know.
    task: str
    # The task with the lines that tell the hooks which brief to add.
    prompt: str
    unmet: list[GateResult]


def next_step(store: Store, run: Run) -> NextStep:
    trial = Trial(store, run)
    action, phase, unmet = WORK, trial.phases[run.phase], gates.unmet(trial.judge_step())
    if waiting := trial.waiting_for_user(unmet):
        action = ASK_USER if waiting.gate == gates.ATTEMPTS else ASK_APPROVAL
        phase = trial.phases[waiting.phase]
    task = _task(trial, phase)
    # Our lines come first, as the request may quote such a line.
    prompt = f"Phase key: {run.phase}\nWorkflow: {run.type}\nArtifact folder: {run.name}\n\n{task}"
    if phase.is_review:
        prompt += f" Above the verdict, put the line `{gates.SUBAGENT_LINE}`."
    return NextStep(action, phase, task, prompt, unmet)


def describe(step: NextStep, run: Run, *, inline: bool = False) -> str:
    """Return the step as text. With `inline`, the model is told to do the phase itself."""
    if step.action == ASK_USER:
        failure = run.failures[-1]
        paragraphs = [
            f"Stop: this gate has failed {len(run.failures)} times.",
            _listed("Tell the user what failed", [*failure.gates.values()] or [failure.reason]),
            f"They choose: `{PERSON} workflow approve` allows more attempts,"
            f" `{PERSON} workflow skip --reason 'TEXT'` goes on without this phase,"
            f" and `{PERSON} workflow cancel` ends the workflow.",
        ]
    elif step.action == ASK_APPROVAL:
        then = "advance" if step.phase.key == run.phase else "next"
        why = next(finding.evidence for finding in step.unmet if finding.gate == gates.APPROVAL)
        paragraphs = [
            f"{step.phase.key} waits for the user: {why}.",
            _listed("Summarise for them", step.phase.artifacts),
            _listed("No command checks these, so confirm them first", step.phase.criteria),
            f"On their yes, run `{PERSON} workflow approve`, then `{AGENT} workflow {then}`."
            " If they want changes, have those made first.",
        ]
    else:
        paragraphs = [*_assign(step, inline), *_gate(step), _finish(step, run)]
    title = f"Workflow {run.type} '{run.name}', at {run.phase}"
    return "\n\n".join([title, *filter(None, paragraphs)])


def what_to_commit(store: Store, run: Run) -> str:
    """Say what to commit now that a phase has ended, or return "" if that can wait."""
    if not run.branch or not run.events or run.events[-1] not in run.outcomes.values():
        return ""
    phase = Trial(store, run).phases[run.events[-1].phase]
    has_code = phase.runs_tests or not run.is_open
    if not store.is_local(run.name) and (has_code or phase.needs_approval):
        return f"Commit the work, with {store.definition.folder(run.name)}/."
    return "Commit the work, with its new files." if has_code else ""


def describe_finish(store: Store, run: Run) -> str:
    text = (
        f"The workflow '{run.name}' is finished. Ask whether the user wants a pull request. On"
        " their yes, submit it with a summary for its reviewer of what changed and why. The gates"
        " are added for you."
    )
    if run.branch and (found := description.find_template(store.root)):
        text += f" The request must follow the template {os.path.relpath(found, store.root)}."
    command = f"{PERSON} workflow submit --title 'TITLE' --body-file - <<'END_OF_BODY'"
    return f"{text}\n{command}\nThe summary.\nEND_OF_BODY"


def _task(trial: Trial, phase: Phase) -> str:
    run, paragraphs = trial.run, [trial.run.description]
    if run.rework:
        paragraphs.append(f"{run.rework.phase} sent the work back: {run.rework.reason}")
    for failure in run.failures[-1:]:
        paragraphs.append(_listed("The last attempt failed its gate", [*failure.gates.values()]))
    # The phase's usual agent has all this in its definition and its brief.
    if not phase.agent or phase.agent != trial.store.definition.usual_agent(phase.key):
        if steps := isdlc_files.instructions(phase.key):
            paragraphs.append(f"Steps:\n{steps}")
        paragraphs += [_listed("Earlier phases wrote", status.earlier_artifacts(trial, run.phase))]
        if phase.is_delegated:
            paragraphs.append(_listed("It is done when", phase.criteria))
        paragraphs.append(_listed("Write", phase.artifacts))
    if phase.is_review and (fork := trial.checkout.fork):
        paragraphs.append(f"The change is `git diff {fork[:12]}`, and new files in `git status`.")
    if phase.is_review:
        paragraphs.append(
            "Change no code, and leave the tests to the gate. End the report with its only verdict"
            f" line, exactly `{gates.PASS_LINE}`, or `Verdict: send back` if a finding blocks."
        )
    return "\n\n".join(filter(None, paragraphs))


def _assign(step: NextStep, inline: bool) -> list[str]:
    fence = "```"
    while fence in step.prompt:
        fence += "`"
    if inline or not step.phase.is_delegated:
        return ["Do this phase yourself. The task:", f"{fence}\n{step.task}\n{fence}"]
    who = "a new general-purpose subagent, which has not seen this conversation,"
    if step.phase.agent:
        who = f"the agent `{step.phase.agent}`"
    return [
        f"Delegate to {who} with this prompt, and wait for it:",
        f"{fence}\n{step.prompt}\n{fence}",
        "Put its questions to the user, and delegate again with the answers added. If it cannot"
        " write files, save its report for it. If this client has no such agent, run"
        f" `{AGENT} workflow next --inline --page 1` and do the phase yourself.",
    ]


def _gate(step: NextStep) -> list[str]:
    phase = step.phase
    checked = [f"{path} is written" for path in phase.artifacts]
    checked += [f"`{command}` exits 0" for command in phase.commands]
    checked += [gates.GATES[key].requirement for key in phase.gates]
    judged = list(phase.criteria)
    if phase.articles:
        judged.append(f"The constitution's articles {', '.join(phase.articles)} hold")
    undone = [f"{f.phase}: {f.evidence}" for f in step.unmet if f.phase != phase.key]
    return [
        _listed("The gate checks that", checked),
        _listed("No command checks these, so confirm them without repeating the work", judged),
        _listed("Fix first, from earlier phases", undone),
    ]


def _finish(step: NextStep, run: Run) -> str:
    phase, sentences = step.phase, []
    unmet = {finding.gate for finding in step.unmet if finding.phase == phase.key}
    if phase.artifacts and gates.ARTIFACT not in unmet and not run.rework:
        sentences.append("The artifacts are there already: if the work is done, do not repeat it.")
    if gates.APPROVAL in unmet:
        sentences.append(f"Show the user, and on their yes run `{PERSON} workflow approve`.")
    sentences.append(f"Then run `{AGENT} workflow advance`.")
    if unmet & {"tests", "check", "command", "reproduction"}:
        sentences.append("It runs the tests, so give it a long timeout.")
    if phase.is_review:
        sentences.append("If the verdict is to send back, add `--back --reason 'FINDINGS'` to it.")
    elif run.before(run.phase):
        sentences.append("If earlier work must be redone, add `--back --reason 'WHY'` to it.")
    else:
        sentences.append(f"If `{run.type}` does not fit, offer `{PERSON} workflow switch TYPE`.")
    return " ".join(sentences)


def _listed(title: str, entries: list[str]) -> str:
    return "\n- ".join([f"{title}:", *entries]) if entries else ""
