"""What a conversation sends and costs on iSDLC and GSD: the real client, a scripted model."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from benchmarks import frameworks
from benchmarks.bench import Bench, set_hooks
from benchmarks.model import Model, Need, Task, whole_file, work_files
from benchmarks.totals import Totals, deny_listings, print_costs, total
from isdlc_cache.base import frontmatter
from isdlc_cache.diagnose.pricing import CACHE_WRITE
from tests.support.machine import Machine, write
from tests.support.projects import CACHE, CONSTITUTION, PHASE_AGENTS, SETTINGS, config, leaves

_IDEA = "a CSV export on the reports page"
_MODES = ("hooks off", "default", "--apply")
_MORE_MODES = (
    *("hooks off + one-hour cache", "default + one-hour cache", "--apply + one-hour cache"),
    *("lean", "lean + every agent denied", "one plain hook", "floor"),
)


class _Scenario(NamedTuple):
    corpus: str
    prompt: str
    make_model: Callable[[Path], Model]
    modes: tuple[str, ...] = _MODES


def run(bench: Bench) -> None:
    question, workflow, delegated = "Plain question", "Nine phases", "Delegated roundtable"
    bare = "Nine bare phases"
    analyze = f'/isdlc analyze "{_IDEA}"'
    scenarios = {
        question: _Scenario("april", "What does this project do?", lambda project: Model()),
        workflow: _Scenario(
            "april", f'/isdlc build "{_IDEA}"', _nine_phases, (*_MODES, *_MORE_MODES)
        ),
        "Nine phases, working agents": _Scenario(
            "april", f'/isdlc build "{_IDEA}"', _nine_working_phases
        ),
        bare: _Scenario("april", f'/build "{_IDEA}"', _nine_bare_phases),
        "Inline roundtable": _Scenario("april", analyze, _inline_roundtable),
        delegated: _Scenario("february", analyze, _delegated_roundtable),
        "GSD's execute-phase": _Scenario(
            "gsd", "/gsd-execute-phase 1", _gsd_execute_phase, ("hooks off", "default")
        ),
    }
    results = {}
    for name, scenario in scenarios.items():
        for mode in scenario.modes:
            results[name, mode] = _measure(bench, scenario, mode)
    print_costs(bench, results)

    def ratio(name: str, mode: str, column: str = "cost") -> float:
        return getattr(results[name, mode], column) / getattr(results[name, "hooks off"], column)

    bench.row("nine phases, after --apply", ratio(workflow, "--apply"), "x", most=0.72)
    slow = ratio(workflow, "--apply + one-hour cache", "slow_cost")
    bench.row("the same when slow, with the one-hour cache", slow, "x", most=0.35)
    bench.row("plain question, after --apply", ratio(question, "--apply"), "x", most=1.15)
    constitution = len((bench.machine("april").project / CONSTITUTION).read_text())
    floor = 1 + CACHE_WRITE["5m"] * constitution / results[question, "hooks off"].cost
    bench.row("the same with only the constitution's own text", floor, "x")
    for mode in ("default", "--apply"):
        bench.row(f"nine phases, {mode}: static reads", results[workflow, mode].reads, most=0)
    bench.row("nine bare phases, after --apply", ratio(bare, "--apply"), "x", most=0.5)
    written = 100 * ratio(delegated, "default", "written")
    bench.row("delegated roundtable: what the parent writes", written, "%", most=2)


def _machine(bench: Bench, corpus: str, mode: str) -> Machine:
    machine = bench.machine(corpus)
    mode, _, setting = mode.partition(" + ")
    if setting == "one-hour cache":
        write(machine.home / SETTINGS, {"promptCacheTtl": "1h"})
    elif setting:
        deny_listings(machine.project)
    # With hooks off nothing is installed, so the framework's files are its own.
    if mode not in ("hooks off", "floor"):
        bench.install(machine, is_lean=mode == "lean")
    if mode == "--apply":
        machine.run(bench.isdlc, "context", "--apply")
    if mode == "one plain hook":
        set_hooks(machine, [f"cat {CACHE}"])
    return machine


def _measure(bench: Bench, scenario: _Scenario, mode: str) -> Totals:
    machine = _machine(bench, scenario.corpus, mode)
    model = scenario.make_model(machine.project)
    if mode == "floor":
        # Give nobody any static context, to show what the client and framework cost alone.
        model = Model(
            tasks=[task._replace(needs=[_changing_file(machine.project)]) for task in model.tasks]
        )
    return total(machine, model, scenario.prompt)


def _nine_phases(project: Path) -> Model:
    """Follow `/isdlc`, which puts the skill index, gate and artifacts in each agent's prompt."""
    constitution, folder = whole_file(project / CONSTITUTION), project / ".isdlc/config"
    tasks = []
    for phase, agent in PHASE_AGENTS.items():
        gate = _json_entry(folder / "iteration-requirements.json", "phase_requirements", phase)
        artifacts = _json_entry(folder / "artifact-paths.json", "phases", phase)
        needs = [
            _changing_file(project),
            constitution,
            gate,
            artifacts,
            _skill_index(project, agent),
        ]
        tasks.append(Task(agent, f"Add {_IDEA}.\nPhase key: {phase}", needs))
    return Model(
        [constitution, _json_entry(folder / "workflows.json", "workflows", "feature")], tasks
    )


def _nine_working_phases(project: Path) -> Model:
    model = _nine_phases(project)
    model.work = work_files(project, 15)
    return model


def _gsd_execute_phase(project: Path) -> Model:
    """Start four executors, whose files GSD has the parent paste, and then the verifier."""
    plan = whole_file(write(project / ".planning/PLAN.md", f"Add {_IDEA}."))
    plan = plan._replace(is_static=False)
    needs = [
        *frameworks.gsd_executor_needs(project),
        *frameworks.gsd_definition_needs(project, "gsd-executor"),
        plan,
    ]
    tasks = [Task("gsd-executor", f"Execute plan {n} of phase 1.", needs) for n in range(1, 5)]
    needs = [*frameworks.gsd_definition_needs(project, "gsd-verifier"), plan]
    return Model(tasks=[*tasks, Task("gsd-verifier", "Verify phase 1.", needs)])


def _nine_bare_phases(project: Path) -> Model:
    """Script agents that do no work, but read their static context and each of their skills."""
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
    protocol = whole_file(project / ".claude/agents/roundtable-analyst.md")
    return Model(
        [whole_file(project / CONSTITUTION), *map(whole_file, _roundtable_files(project)), protocol]
    )


def _delegated_roundtable(project: Path) -> Model:
    needs = [
        whole_file(path)._replace(pasted=path.read_text()) for path in _roundtable_files(project)
    ]
    prompt = f"Analyse this idea: {_IDEA}.\nArtifact folder: csv-export"
    constitution = whole_file(project / CONSTITUTION)
    task = Task("roundtable-analyst", prompt, [_changing_file(project), constitution, *needs])
    return Model([constitution], [task])


def _changing_file(project: Path) -> Need:
    """Return a file that cannot be cached, so that every agent calls a tool.

    The client adds its list of agents after the first call. An agent that made none would credit
    the hooks with a saving that no real agent gets.
    """
    return whole_file(project / ".isdlc/state.json")._replace(is_static=False)


def _roundtable_files(project: Path) -> list[Path]:
    """List the three personas in every iSDLC roundtable, and its topics."""
    names = ("business-analyst", "solutions-architect", "system-designer")
    personas = [project / f".claude/agents/persona-{name}.md" for name in names]
    return personas + sorted(project.glob(".claude/skills/analysis-topics/*/*.md"))


def _skill_index(project: Path, agent: str) -> Need:
    """Write the skill index to a file, since the corpus lacks the iSDLC script that prints it."""
    skills = _skills(project, agent)
    facts = [fact for _, its_facts, _ in skills for fact in its_facts]
    index = "\n".join(line for _, _, line in skills)
    return Need(write(project / f"{agent}.txt", index), facts, index, is_printed=True)


def _skills(project: Path, agent: str) -> list[tuple[Path, list[str], str]]:
    """List each skill's file, its ID and description, and its line in iSDLC's own index."""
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


def _json_entry(path: Path, table: str, key: str) -> Need:
    value = json.loads(path.read_text())[table].get(key, {})
    facts = [json.dumps(leaf, ensure_ascii=False) for _, leaf in leaves(value)]
    return Need(path, facts, json.dumps(value, ensure_ascii=False))
