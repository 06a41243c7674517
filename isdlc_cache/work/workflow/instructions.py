"""Writes what `workflow next` tells the model to do now."""

import os
from typing import NamedTuple

from isdlc_cache.base import git
from isdlc_cache.base.program import AGENT, PERSON
from isdlc_cache.sources.frameworks import isdlc_files
from isdlc_cache.work.pull_request import description
from isdlc_cache.work.workflow import gates, status
from isdlc_cache.work.workflow.definition import Phase
from isdlc_cache.work.workflow.engine import EventKind, Finding, Run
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
    unmet: list[Finding]


def next_step(store: Store, run: Run) -> NextStep:
    unmet, phases = gates.unmet(gates.judge_step(store, run)), gates.phases_of(store, run)
    action, phase = WORK, phases[run.phase]
    if waiting := gates.waiting_for_user(store, run, unmet):
        action = ASK_USER if waiting.gate == gates.ATTEMPTS else ASK_APPROVAL
        phase = phases[waiting.phase]
    task = _task(store, run, phase)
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
            _listed(
                "Tell the user what failed", [*failure.gates.values()] or [failure.reason]
            ),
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
            _listed("Yours to judge first, as no command checks them", step.phase.criteria),
            f"On their yes, run `{PERSON} workflow approve`, then `{AGENT} workflow {then}`."
            " If they want changes, have those made first.",
        ]
    else:
        is_delegated = step.phase.is_delegated and not inline
        paragraphs = [*_assign(step, is_delegated), *_gate(step, is_delegated), _finish(step, run)]
    title = f"Workflow {run.type} '{run.name}', at {run.phase}"
    return "\n\n".join([title, *filter(None, paragraphs)])


def what_to_commit(store: Store, run: Run) -> str:
    """Say what to commit now that a phase has ended, or return "" if that can wait."""
    endings = (EventKind.PASSED, EventKind.SKIPPED)
    if not run.branch or not run.events or run.events[-1].kind not in endings:
        return ""
    phase = gates.phases_of(store, run)[run.events[-1].phase]
    has_code = phase.runs_tests or not run.is_open
    if git.ask(store.root, "check-ignore", "--", store.record_path(run.name)):
        return "Commit the work, with its new files." if has_code else ""
    if has_code or phase.needs_approval:
        return f"Commit the work, with {store.definition.folder(run.name)}/."
    return ""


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


def _task(store: Store, run: Run, phase: Phase) -> str:
    paragraphs = [run.description]
    if run.rework:
        paragraphs.append(f"{run.rework.phase} sent the work back: {run.rework.reason}")
    for failure in run.failures[-1:]:
        paragraphs.append(_listed("The last attempt failed its gate", [*failure.gates.values()]))
    # The phase's usual agent has all this in its definition and its brief.
    if not phase.agent or phase.agent != store.definition.usual_agent(phase.key):
        if steps := isdlc_files.instructions(phase.key):
            paragraphs.append(f"Steps:\n{steps}")
        earlier = status.earlier_artifacts(store, run, run.phase)
        paragraphs.append(_listed("Earlier phases wrote", earlier))
        if phase.is_delegated:
            paragraphs.append(_listed("It is done when", phase.criteria))
        paragraphs.append(_listed("Write", phase.artifacts))
    if phase.is_review:
        paragraphs.append(_review_notes(store, run))
    return "\n\n".join(filter(None, paragraphs))


def _review_notes(store: Store, run: Run) -> str:
    notes = []
    if fork := gates.checkout_of(store, run).fork:
        notes.append(f"The change is `git diff {fork[:12]}`, and any new file in `git status -s`.")
        notes.append(f"The files in {store.definition.folder(run.name)}/ need no review.")
    if gates.code_under_review(store, run, run.phase):
        notes.append("The gate takes care of the tests, so do not run them all again.")
    notes.append(
        f"Change no code. End the report with its only verdict line, exactly `{gates.PASS_LINE}`,"
        " or `Verdict: send back` if a finding blocks."
    )
    return " ".join(notes)


def _assign(step: NextStep, is_delegated: bool) -> list[str]:
    fence = "```"
    while fence in step.prompt:
        fence += "`"
    if not is_delegated:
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


def _gate(step: NextStep, is_delegated: bool) -> list[str]:
    phase = step.phase
    checked = [f"{path} is written" for path in phase.artifacts]
    checked += [f"`{command}` exits 0" for command in phase.commands]
    checked += [gates.GATES[key].requirement for key in phase.gates]
    judged = list(phase.criteria)
    if phase.articles:
        judged.append(f"The constitution's articles {', '.join(phase.articles)} hold")
    # The parent must not take these for a reason to do its agent's work again.
    judge = "Confirm from its reply" if is_delegated else "Yours to judge"
    undone = [f"{f.phase}: {f.evidence}" for f in step.unmet if f.phase != phase.key]
    return [
        _listed("The gate checks that", checked),
        _listed(f"{judge}, as no command checks them", judged),
        _listed("Fix first, from earlier phases", undone),
    ]


def _finish(step: NextStep, run: Run) -> str:
    phase, sentences = step.phase, []
    unmet = {finding.gate for finding in step.unmet if finding.phase == phase.key}
    if phase.artifacts and gates.ARTIFACT not in unmet and not run.rework:
        sentences.append("The artifacts are there already: if the work is done, do not repeat it.")
    if gates.APPROVAL in unmet:
        sentences.append(
            f"Show the user, and on their yes run `{PERSON} workflow approve`."
        )
    sentences.append(f"Then run `{AGENT} workflow advance`.")
    if unmet & {"tests", "check", "command", "reproduction"}:
        sentences.append("It runs the tests, so give it a long timeout.")
    if phase.is_review:
        sentences.append("If the verdict is to send back, add `--back --reason 'FINDINGS'` to it.")
    elif run.before(run.phase):
        sentences.append("If earlier work must be redone, add `--back --reason 'WHY'` to it.")
    else:
        sentences.append(
            f"If the work is too large or too small for `{run.type}`, first offer the user"
            f" `{PERSON} workflow switch TYPE`."
        )
    return " ".join(sentences)


def _listed(title: str, entries: list[str]) -> str:
    return "\n- ".join([f"{title}:", *entries]) if entries else ""
