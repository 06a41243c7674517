"""How much of other frameworks' required files is in the first request, with hooks off and on.

The required files are worked out here from each framework's files, with none of the product's code.
"""

import json
import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from benchmarks.bench import Bench, medians, run_hook
from benchmarks.model import Model, Need, Task, whole_file
from isdlc_cache.diagnose.driver import Request
from tests.support.machine import Machine, write

GSD, _KIRO, _SPEC_KIT = "gsd-core-1.14.0", "cc-sdd-agents-3.0.2", "spec-kit-1.2.3"
_GSD_PATH = r"@(?:\.claude/)?(gsd-core/[\w/-]+\.md)"
# What workflows/execute-phase.md has the parent paste into each executor's prompt.
_FOR_EXECUTOR = [
    ".claude/gsd-core/workflows/execute-plan.md",
    ".claude/gsd-core/templates/summary.md",
    ".claude/gsd-core/references/checkpoints.md",
    ".claude/gsd-core/references/worktree-path-safety.md",
    ".claude/gsd-core/references/executor-examples.md",
]


class _Recipient(NamedTuple):
    """An agent or a command."""

    first_request: Request
    required: set[Path]
    # The characters of the prompt that its parent wrote.
    written: int = 0


class _Totals(NamedTuple):
    recipients: int
    required: int
    percent_arrived: float
    written: int


def run(bench: Bench) -> None:
    off = {name: _machine(bench, name) for name in (GSD, _KIRO, _SPEC_KIT)}
    on = {name: _machine(bench, name) for name in off}
    for machine in on.values():
        bench.install(machine)
    cases = {
        "GSD agents: `@path` lines": (GSD, partial(_gsd_agents, rf"(?m)^\s*{_GSD_PATH}\s*$")),
        "GSD executor: its prompt's five files": (GSD, _gsd_executor),
        "Kiro agents: steering, rules, templates": (_KIRO, _kiro_agents),
        "spec-kit commands: the constitution": (_SPEC_KIT, _spec_kit_commands),
    }
    # A reference within a sentence is not a required file, so this case has no target.
    references = {"GSD agents: any `@path`": (GSD, partial(_gsd_agents, _GSD_PATH))}
    rows, lacking = [], {}
    for label, (name, play) in (cases | references).items():
        before, after = _measure(off[name], play), _measure(on[name], play)
        arrived = [before.percent_arrived, after.percent_arrived]
        rows.append(
            [label, after.recipients, after.required, *arrived, before.written, after.written]
        )
        lacking[label] = 100 - after.percent_arrived
    columns = ["Arrives off, %", "On, %", "Parent writes off", "On"]
    bench.table(["Who needs what", "Recipients", "Characters", *columns], rows)

    for label in cases:
        bench.row(f"lacking, {label}", lacking[label], "%", most=0)
    growth = _plain_size(on[GSD]) - _plain_size(off[GSD])
    bench.row("characters added to a plain GSD conversation", growth, most=3_999)
    brief = medians(15, brief=partial(_brief_executor, on[GSD]))["brief"]
    bench.row("the brief of a GSD executor with five `@path` lines", brief, "ms", most=100)


def _machine(bench: Bench, name: str) -> Machine:
    """Unpack a framework, and add the files that its user writes before any work begins."""
    machine = bench.framework(name)
    for template in machine.project.glob(".kiro/settings/templates/steering/*.md"):
        write(machine.project / ".kiro/steering" / template.name, template.read_text())
    for constitution in machine.project.glob(".specify/memory/constitution.md"):
        write(constitution, re.sub(r"\[([A-Z_\d]+)\]", r"Our \1", constitution.read_text()))
    return machine


def _measure(machine: Machine, play: Callable[[Machine], Iterator[_Recipient]]) -> _Totals:
    recipients = [recipient for recipient in play(machine) if recipient.required]
    required = arrived = 0
    for recipient in recipients:
        for path in recipient.required:
            size = len(path.read_text())
            required += size
            if whole_file(path).is_met(recipient.first_request.text):
                arrived += size
    written = sum(recipient.written for recipient in recipients)
    return _Totals(len(recipients), required, 100 * arrived / required, written)


@cache
def _start_every_agent(machine: Machine) -> Model:
    names = {path.name.partition(".")[0] for path in machine.project.glob(".claude/agents/*.md")}
    model = Model(tasks=[Task(name, "Do your part of phase 1.") for name in sorted(names)])
    model.answer_run(machine, "Go.")
    return model


def _gsd_agents(pattern: str, machine: Machine) -> Iterator[_Recipient]:
    folder, model = machine.project / ".claude", _start_every_agent(machine)
    for task, request in zip(model.tasks, model.first_requests, strict=True):
        # Most agents have two files under one name. This is the one that the client chose.
        definition = request.body["system"][-1]["text"]
        paths = {folder / path for path in re.findall(pattern, definition)}
        yield _Recipient(request, paths, len(task.prompt))


def gsd_executor_needs(project: Path) -> list[Need]:
    needs = []
    for name in _FOR_EXECUTOR:
        path = project / name
        needs.append(whole_file(path)._replace(pasted=path.read_text(), named=f"@{name}"))
    return needs


def gsd_definition_needs(project: Path, agent: str) -> list[Need]:
    """List the files on the `@path` lines of an agent's definition."""
    definition = (project / f".claude/agents/{agent}.md").read_text()
    names = dict.fromkeys(re.findall(rf"(?m)^\s*{_GSD_PATH}\s*$", definition))
    return [whole_file(project / ".claude" / name) for name in names]


def _gsd_executor(machine: Machine) -> Iterator[_Recipient]:
    needs = gsd_executor_needs(machine.project)
    model = Model(tasks=[Task("gsd-executor", "Execute plan 1 of phase 1.", needs)])
    model.answer_run(machine, "/gsd-execute-phase 1")
    yield _Recipient(model.first_requests[0], {need.path for need in needs}, model.written)


def _kiro_agents(machine: Machine) -> Iterator[_Recipient]:
    """Start each agent with the prompt in its command, which lists the files to read."""
    folder = machine.project / ".claude"
    for step in ("requirements", "design", "tasks", "impl"):
        command = (folder / f"commands/kiro/spec-{step}.md").read_text()
        agent, prompt = re.search(r'(?s)subagent_type="(.*?)".*?"""(.*?)"""', command).groups()
        definition = (folder / f"agents/kiro/spec-{step}.md").read_text()
        patterns = re.findall(r"(?m)^- (\.kiro/(?:steering|settings)/\S+)", prompt)
        patterns += re.findall(r"Read (?:and \w+ )?`(\.kiro/settings/\S+)`", definition)
        model = Model(tasks=[Task(agent, prompt.replace("$1", "export"))])
        model.answer_run(machine, f"/kiro:spec-{step} export")
        paths = {path for pattern in patterns for path in machine.project.glob(pattern)}
        yield _Recipient(model.first_requests[0], paths, model.written)


def _spec_kit_commands(machine: Machine) -> Iterator[_Recipient]:
    constitution = ".specify/memory/constitution.md"
    for skill in sorted(machine.project.glob(".claude/skills/speckit-*/SKILL.md")):
        if constitution in skill.read_text():
            model = Model()
            model.answer_run(machine, f"/{skill.parent.name}")
            yield _Recipient(model.requests[0], {machine.project / constitution})


def _plain_size(machine: Machine) -> int:
    model = Model()
    model.answer_run(machine, "What does this project do?")
    return len(model.requests[0].text)


def _brief_executor(machine: Machine) -> float:
    prompt = "\n".join(f"@{name}" for name in _FOR_EXECUTOR)
    call = {"subagent_type": "gsd-executor", "prompt": prompt}
    took, output = run_hook(machine, "brief", tool_input=call)
    briefed = json.loads(output)["hookSpecificOutput"]["updatedInput"]["prompt"]
    assert all(whole_file(machine.project / name).is_met(briefed) for name in _FOR_EXECUTOR)
    return took
