"""What a conversation sends and costs: the real client and a scripted model, on iSDLC."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from benchmarks import prices
from benchmarks.bench import Bench, set_hooks
from benchmarks.model import Model, Need, Task, whole
from isdlc_cache.formats import frontmatter
from tests.support.machine import Machine, write
from tests.support.projects import CACHE, CONSTITUTION, PHASE_AGENTS, config, leaves
from tests.support.scripts import is_subagent

_IDEA = "a CSV export on the reports page"
_MODES = ("hooks off", "full", "lean")


class _Scene(NamedTuple):
    corpus: str
    prompt: str
    cast: Callable[[Path], Model]
    modes: tuple[str, ...] = _MODES


class _Bill(NamedTuple):
    requests: int
    sent: int
    peak: int
    reads: int
    written: int
    cost: int


def run(bench: Bench) -> None:
    question, workflow, delegated = "Plain question", "Nine phases", "Delegated roundtable"
    bare = "Nine bare phases"
    analyze = f'/isdlc analyze "{_IDEA}"'
    scenes = {
        question: _Scene("april", "What does this project do?", lambda project: Model()),
        workflow: _Scene(
            "april", f'/isdlc build "{_IDEA}"', _nine_phases, (*_MODES, "one plain hook", "floor")
        ),
        bare: _Scene("april", f'/build "{_IDEA}"', _nine_bare_phases),
        "Inline roundtable": _Scene("april", analyze, _inline_roundtable),
        delegated: _Scene("february", analyze, _delegated_roundtable),
    }
    bills, rows = {}, []
    for name, scene in scenes.items():
        for mode in scene.modes:
            bill = bills[name, mode] = _play(bench, scene, mode)
            rows.append([name, mode, *bill, bill.cost / bills[name, "hooks off"].cost])
    columns = ["Requests", "Sent", "Peak", "Static reads", "Parent writes", "Cost", "Cost / off"]
    bench.table(["Conversation", "Mode", *columns], rows)

    growth = bills[question, "lean"].sent / bills[question, "hooks off"].sent
    bench.row("plain question, sent, lean / hooks off", growth, "x", most=1.3)
    for mode in ("full", "lean"):
        bench.row(f"nine phases, {mode}: static reads", bills[workflow, mode].reads, most=0)
    cost = bills[bare, "lean"].cost / bills[bare, "hooks off"].cost
    bench.row("nine bare phases, cost, lean / hooks off", cost, "x", most=0.5)
    written = bills[delegated, "full"].written / bills[delegated, "hooks off"].written
    bench.row("delegated roundtable, parent writes, full / hooks off", 100 * written, "%", most=2)


def _machine(bench: Bench, corpus: str, mode: str) -> Machine:
    machine = bench.machine(corpus)
    # With hooks off nothing is installed, so the framework's files are its own.
    if mode not in ("hooks off", "floor"):
        bench.install(machine, is_lean=mode == "lean")
    if mode == "one plain hook":
        set_hooks(machine, [f"cat {CACHE}"])
    return machine


def _play(bench: Bench, scene: _Scene, mode: str) -> _Bill:
    machine = _machine(bench, scene.corpus, mode)
    model = scene.cast(machine.project)
    if mode == "floor":
        # What the client and the framework cost by themselves: nobody gets any static context.
        model = Model(tasks=[task._replace(needs=[_work(machine.project)]) for task in model.tasks])
    model.play(machine, scene.prompt)
    return _Bill(
        requests=len(model.requests),
        sent=sum(len(request.text) for request in model.requests),
        peak=max(len(request.text) for request in model.requests if not is_subagent(request)),
        reads=model.reads,
        written=model.written,
        cost=round(prices.of_input(model.requests) + prices.of_output(model.output)),
    )


def _nine_phases(project: Path) -> Model:
    """As `/isdlc` says: each prompt has the agent's skill index, its gate and its artifacts."""
    constitution, folder = whole(project / CONSTITUTION), project / ".isdlc/config"
    tasks = []
    for phase, agent in PHASE_AGENTS.items():
        gate = _member(folder / "iteration-requirements.json", "phase_requirements", phase)
        artifacts = _member(folder / "artifact-paths.json", "phases", phase)
        needs = [_work(project), constitution, gate, artifacts, _skill_index(project, agent)]
        tasks.append(Task(agent, f"Add {_IDEA}.\nPhase key: {phase}", needs))
    return Model([constitution, _member(folder / "workflows.json", "workflows", "feature")], tasks)


def _nine_bare_phases(project: Path) -> Model:
    """Static context and nothing else: agents do no work, and read each skill that they own."""
    model = _nine_phases(project)
    tasks = []
    for task in model.tasks:
        static = [need for need in task.needs if need.is_static and not need.is_printed]
        skills = [
            Need(path, facts, ": ".join(facts)) for path, facts, _ in _skills(project, task.agent)
        ]
        tasks.append(task._replace(needs=static + skills))
    model.tasks = tasks
    return model


def _inline_roundtable(project: Path) -> Model:
    protocol = whole(project / ".claude/agents/roundtable-analyst.md")
    return Model([whole(project / CONSTITUTION), *map(whole, _seated(project)), protocol])


def _delegated_roundtable(project: Path) -> Model:
    needs = [whole(path)._replace(pasted=path.read_text()) for path in _seated(project)]
    prompt = f"Analyse this idea: {_IDEA}.\nArtifact folder: csv-export"
    constitution = whole(project / CONSTITUTION)
    task = Task("roundtable-analyst", prompt, [_work(project), constitution, *needs])
    return Model([constitution], [task])


def _work(project: Path) -> Need:
    """Every agent calls a tool. The client adds its list of agents after the first call, so an
    agent that made none would credit the hooks with a saving that no real one sees."""
    return whole(project / ".isdlc/state.json")._replace(is_static=False)


def _seated(project: Path) -> list[Path]:
    """The three personas that iSDLC always seats, and its topics."""
    names = ("business-analyst", "solutions-architect", "system-designer")
    personas = [project / f".claude/agents/persona-{name}.md" for name in names]
    return personas + sorted(project.glob(".claude/skills/analysis-topics/*/*.md"))


def _skill_index(project: Path, agent: str) -> Need:
    """Without a cache, one of iSDLC's scripts prints this. The corpus has none, so `cat` does."""
    skills = _skills(project, agent)
    facts = [fact for _, its_facts, _ in skills for fact in its_facts]
    index = "\n".join(line for _, _, line in skills)
    return Need(write(project / f"{agent}.txt", index), facts, index, is_printed=True)


def _skills(project: Path, agent: str) -> list[tuple[Path, list[str], str]]:
    """Each skill's file, its id and description, and its line in iSDLC's own index."""
    owned = config(project, "skills-manifest.json")["ownership"][agent]["skills"]
    skills = []
    for path in sorted(project.glob(".claude/skills/*/*/SKILL.md")):
        fields = frontmatter.split(path.read_text())[0]
        identifier, name, owner, description = (
            frontmatter.text_of(fields, key) for key in ("skill_id", "name", "owner", "description")
        )
        if identifier in owned and owner == agent:
            line = f"{identifier}: {name} | {description} | {path.relative_to(project)}"
            skills.append((path, [identifier, description], line))
    return skills


def _member(path: Path, table: str, key: str) -> Need:
    value = json.loads(path.read_text())[table].get(key, {})
    facts = [json.dumps(leaf, ensure_ascii=False) for _, leaf in leaves(value)]
    return Need(path, facts, json.dumps(value, ensure_ascii=False))
