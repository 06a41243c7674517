"""What a project's own agents cost with isdlc and without it, and what the starter's cost."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.model import Model, Task, whole_file, work_files
from benchmarks.totals import deny_listings, print_costs, total
from tests.support import releases
from tests.support.machine import Machine, snapshot, write
from tests.support.projects import CONSTITUTION, PHASE_AGENTS, markdown

# Each agent must read the conventions and a guide of its own.
_AGENTS = ("planner", "developer", "tester", "reviewer")
_SHARED = "docs/conventions.md"
_EARLIER_RELEASE = "32a92c0"


def run(bench: Bench) -> None:
    modes: dict[str, Callable[[Machine], object]] = {
        "nothing": lambda machine: None,
        "isdlc": bench.install,
        "`CLAUDE.md` imports": _import_everything,
        "`skills:`": _preload_as_skills,
        "nothing + disallowedTools": lambda machine: deny_listings(machine.project),
        "isdlc + disallowedTools": lambda m: (deny_listings(m.project), bench.install(m)),
    }
    results = {}
    for name, tasks in (("Four agents", _AGENTS), ("Plain question", ())):
        for mode, set_up in modes.items():
            if tasks or "+" not in mode:
                machine = _own_project(bench)
                set_up(machine)
                results[name, mode] = total(machine, _own_model(machine.project, tasks), "Go.")
    print_costs(bench, results)
    _starter(bench)


def _documents(agent: str) -> list[str]:
    return [_SHARED, f"docs/{agent}-guide.md"]


def _own_project(bench: Bench) -> Machine:
    machine = bench.machine()
    for agent in _AGENTS:
        for path in _documents(agent):
            rules = (
                f"- Rule {n} of {path}: keep each change small and tested." for n in range(110)
            )
            write(machine.project / path, "\n".join(rules))
        steps = "\n".join(f"Read `{path}`." for path in _documents(agent))
        definition = markdown(steps, name=agent, description=f"The {agent}.")
        write(machine.project / f".claude/agents/{agent}.md", definition)
    return machine


def _own_model(project: Path, agents: tuple[str, ...]) -> Model:
    tasks = []
    for agent in agents:
        needs = [whole_file(project / path) for path in _documents(agent)]
        tasks.append(Task(agent, "Do your part of the export.", needs))
    model = Model(tasks=tasks)
    model.work = work_files(project, 5)
    return model


def _import_everything(machine: Machine) -> None:
    paths = dict.fromkeys(path for agent in _AGENTS for path in _documents(agent))
    write(machine.project / "CLAUDE.md", "\n".join(f"@{path}" for path in paths))


def _preload_as_skills(machine: Machine) -> None:
    project = machine.project
    for agent in _AGENTS:
        names = [Path(path).stem for path in _documents(agent)]
        for name, path in zip(names, _documents(agent), strict=True):
            skill = markdown((project / path).read_text(), name=name, description=f"The {name}.")
            write(project / f".claude/skills/{name}/SKILL.md", skill)
        path = project / f".claude/agents/{agent}.md"
        write(path, path.read_text().replace("---\n", f"---\nskills: {', '.join(names)}\n", 1))


def _starter(bench: Bench) -> None:
    earlier, current, undenied = bench.machine(), bench.machine(), bench.machine()
    with tempfile.TemporaryDirectory(prefix="isdlc-") as folder:
        source = releases.source_of(_EARLIER_RELEASE, Path(folder, "source"))
        earlier.run(*releases.install(source, Path(folder, "environment")), "init")
        before = _nine_agents(earlier)
    bench.install(current)
    files = [name for name in snapshot(current.project) if not name.startswith(".isdlc/local/")]
    bench.row("starter: files in a new project", len(files), most=45)
    after = _nine_agents(current)
    bench.row("starter: its nine agents' cost, over 0.2.0's", after / before, "x", most=0.75)
    bench.install(undenied)
    for path in undenied.project.glob(".claude/agents/*.md"):
        kept = [line for line in path.read_text().split("\n") if "disallowedTools" not in line]
        write(path, "\n".join(kept))
    bench.row("the same without `disallowedTools`", _nine_agents(undenied) / before, "x")
    start = _first_request(current, "on") - _first_request(current, "off")
    bench.row("starter: characters that its hooks add to a start", start, most=11_000)


def _nine_agents(machine: Machine) -> int:
    needs = [whole_file(machine.project / CONSTITUTION)]
    tasks = [Task(agent, f"Go.\nPhase key: {p}", needs) for p, agent in PHASE_AGENTS.items()]
    model = Model(tasks=tasks)
    model.work = work_files(machine.project, 1)
    return total(machine, model, "Go.").agents_cost


def _first_request(machine: Machine, hooks: str) -> int:
    model = Model()
    model.variables = {"ISDLC_HOOKS": hooks}
    return total(machine, model, "Hello.").sent
