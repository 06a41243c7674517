"""Writes what `workflow next` tells the model to do now."""

import os
from typing import NamedTuple

from isdlc_cache.base import git
from isdlc_cache.base.program import AGENT, PERSON
from isdlc_cache.sources.frameworks import isdlc_files
from isdlc_cache.work.pull_request import description
from isdlc_cache.work.workflow import changes, engine, gates
from isdlc_cache.work.workflow.definition import Phase
from isdlc_cache.work.workflow.engine import Run
from isdlc_cache.work.workflow.gates import Finding
from isdlc_cache.work.workflow.store import Store

WORK = "work"
ASK_APPROVAL = "ask for approval"
ASK_USER = "ask the user"


class Step(NamedTuple):
    action: str
    phase: Phase
    # The request, and what whoever does the phase has no other way to know.
    task: str
    # The task with the lines that tell the hooks which brief to add.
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
    task = _task(store, run, phase)
    # Our lines come first, as the request may quote such a line.
    keys = f"Phase key: {run.phase}\nWorkflow: {run.type}\nArtifact folder: {run.name}"
    prompt = f"{keys}\n\n{task}"
    if phase.is_review:
        prompt += f" Above the verdict, put the line `{gates.SUBAGENT_LINE}`."
    return Step(action, phase, task, prompt, unmet)


def describe(step: Step, run: Run, *, inline: bool = False) -> str:
    """Return the step as text. With `inline`, the model is told to do the phase itself."""
    title = f"Workflow {run.type} '{run.name}', at {run.phase}"
    if step.action == ASK_USER:
        paragraphs = _ask_user(run)
    elif step.action == ASK_APPROVAL:
        paragraphs = _ask_approval(step, run)
    else:
        paragraphs = [*_assign(step, inline), *_gate(step, inline), _finish(step, run)]
    return "\n\n".join([title, *filter(None, paragraphs)])


def what_to_commit(store: Store, run: Run) -> str:
    """Say what to commit now that a phase has ended, or return "" if that can wait."""
    if not run.branch or not run.events:
        return ""
    last = run.events[-1]
    if last.kind not in (engine.PASSED, engine.SKIPPED):
        return ""
    phase = gates.phase_of(store, run, last.phase)
    if git.ask(store.root, "check-ignore", "--", store.record_path(run.name)):
        return "Commit the work, with its new files." if phase.runs_tests or not run.is_open else ""
    if phase.runs_tests or phase.needs_approval or not run.is_open:
        return f"Commit the work, with {store.definition.folder(run.name)}/."
    return ""


def describe_finish(store: Store, run: Run) -> str:
    sentences = [
        f"The workflow '{run.name}' is finished. Ask whether the user wants a pull request.",
        "On their yes, submit it with a summary for its reviewer of what changed and why.",
        "The gates are added for you.",
    ]
    if run.branch and (found := description.find(store.root)):
        path = os.path.relpath(found, os.path.realpath(store.root))
        sentences.append(f"The request must follow the template {path}.")
    command = f"{PERSON} workflow submit --title 'TITLE' --body-file - <<'END_OF_BODY'"
    return "\n".join([" ".join(sentences), command, "The summary.", "END_OF_BODY"])


def how_to_agree() -> str:
    """Say how to choose the commands that the gates run."""
    return (
        "Find the test, lint and type commands in the project's instructions and CI. Take none that"
        " rewrites files. Run each once on the untouched code, and show the user which already"
        " fail. Store those that they agree to with"
        f" `{PERSON} config set workflow.test_command 'COMMAND'` and"
        f" `{PERSON} config set workflow.checks '[\"COMMAND\"]'`, and offer to commit that by"
        " itself. Then start again."
    )


def _is_written(phase: Phase, run: Run, unmet: list[Finding]) -> bool:
    """Say whether the phase has work to show. A reopened one has to be done again first."""
    if phase.key == run.phase and (not phase.artifacts or run.rework):
        return False
    return not any(f.phase == phase.key and f.gate == gates.ARTIFACT for f in unmet)


def _task(store: Store, run: Run, phase: Phase) -> str:
    paragraphs = [run.description]
    if run.rework:
        paragraphs.append(f"{run.rework.phase} sent the work back: {run.rework.reason}")
    if run.failures and run.failures[-1].gates:
        paragraphs.append(_listed("The last attempt failed its gate", _evidence(run.failures[-1])))
    # The phase's usual agent has all this in its definition and its brief.
    if not phase.agent or phase.agent != store.definition.usual_agent(phase.key):
        if steps := isdlc_files.instructions(phase.key):
            paragraphs.append(f"Steps:\n{steps}")
        paragraphs.append(_listed("Earlier phases wrote", _earlier_artifacts(store, run)))
        if phase.is_delegated:
            paragraphs.append(_listed("It is done when", phase.criteria))
        paragraphs.append(_listed("Write", phase.artifacts))
    if phase.is_review:
        paragraphs.append(_review_notes(store, run))
    return "\n\n".join(filter(None, paragraphs))


def _earlier_artifacts(store: Store, run: Run) -> list[str]:
    keys = [key for key in run.before(run.phase) if key in run.completed]
    if run.rework and run.rework.phase != run.phase:
        keys.append(run.rework.phase)
    return [path for key in keys for path in gates.phase_of(store, run, key).artifacts]


def _review_notes(store: Store, run: Run) -> str:
    notes = []
    if fork := run.branch and changes.fork(store, run):
        notes.append(
            f"The change is `git diff {fork[:12]}`, and any new file in `git status --short`."
            f" The files in {store.definition.folder(run.name)}/ need no review."
        )
    if any(gates.phase_of(store, run, key).runs_tests for key in run.completed):
        notes.append("The tests have passed, so do not run them all again.")
    notes.append(
        f"Change no code. End the report with its only verdict line, exactly `{gates.PASS_LINE}`,"
        " or `Verdict: send back` if a finding blocks."
    )
    return " ".join(notes)


def _assign(step: Step, inline: bool) -> list[str]:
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


def _gate(step: Step, inline: bool) -> list[str]:
    phase = step.phase
    checked = [f"{path} is written" for path in phase.artifacts]
    if phase.runs_tests:
        checked.append("the project's tests and agreed checks pass")
    if phase.reproduces:
        checked.append("the project's tests run and fail, with a test that you added or changed")
    checked += [f"`{command}` exits 0" for command in phase.commands]
    if phase.is_review:
        checked.append("the verdict is to pass, and the code is as it passed the tests")
    if phase.needs_approval:
        checked.append("the user has approved the work")
    judged = list(phase.criteria)
    if phase.articles:
        judged.append(f"The constitution's articles {', '.join(phase.articles)} hold")
    # The parent must not take these for a reason to do its agent's work again.
    judge = "Confirm from its reply" if phase.is_delegated and not inline else "Yours to judge"
    undone = [f"{f.phase}: {f.evidence}" for f in step.unmet if f.phase != phase.key]
    return [
        _listed("The gate checks that", checked),
        _listed(f"{judge}, as no command checks them", judged),
        _listed("Fix first, from earlier phases", undone),
    ]


def _finish(step: Step, run: Run) -> str:
    phase, sentences = step.phase, []
    is_written = not any(finding.gate == gates.ARTIFACT for finding in step.unmet)
    if phase.artifacts and is_written and not run.rework:
        sentences.append("The artifacts are there already: if the work is done, do not repeat it.")
    if any(f.gate == gates.APPROVAL and f.phase == phase.key for f in step.unmet):
        sentences.append(
            f"Then show the user the work, and on their yes run `{PERSON} workflow approve`."
        )
    sentences.append(f"Then run `{AGENT} workflow advance`.")
    if phase.runs_tests or phase.reproduces or phase.commands:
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


def _ask_approval(step: Step, run: Run) -> list[str]:
    then = "advance" if step.phase.key == run.phase else "next"
    waits = [f for f in step.unmet if f.gate == gates.APPROVAL and f.phase == step.phase.key]
    return [
        f"{step.phase.key} waits for the user: {waits[0].evidence}.",
        _listed("Summarise for them", step.phase.artifacts),
        _listed("Yours to judge first, as no command checks them", step.phase.criteria),
        f"On their yes, run `{PERSON} workflow approve`, then `{AGENT} workflow {then}`."
        " If they want changes, have those made first.",
    ]


def _ask_user(run: Run) -> list[str]:
    return [
        f"Stop: this gate has failed {len(run.failures)} times.",
        _listed("Tell the user what failed last", _evidence(run.failures[-1])),
        f"They choose: `{PERSON} workflow approve` allows more attempts,"
        f" `{PERSON} workflow skip --reason 'TEXT'` goes on without this phase,"
        f" and `{PERSON} workflow cancel` ends the workflow.",
    ]


def _evidence(failure: engine.Event) -> list[str]:
    return [evidence for _, evidence in failure.gates] or [failure.reason]


def _listed(title: str, entries: list[str]) -> str:
    if not entries:
        return ""
    return "\n".join([f"{title}:", *(f"- {entry}" for entry in entries)])
