"""What a project's own agents cost with isdlc and without it, and what the starter's cost."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.model import Model, Task, whole_file, work_files
from benchmarks.totals import print_costs, total
from tests.support.machine import Machine, snapshot, write
from tests.support.projects import markdown

# Each agent must read the conventions and a guide of its own.
_AGENTS = ("planner", "developer", "tester", "reviewer")
_SHARED = "docs/conventions.md"


def run(bench: Bench) -> None:
    modes: dict[str, Callable[[Machine], object]] = {
        "nothing": lambda machine: None,
        "isdlc": bench.install,
        "`CLAUDE.md` imports": _import_everything,
        "`skills:`": _preload_as_skills,
        "nothing + --apply": partial(_apply, bench),
        "isdlc + --apply": lambda machine: (bench.install(machine), _apply(bench, machine)),
    }
    results = {}
    for name, tasks in (("Four agents", _AGENTS), ("Plain question", ())):
        for mode, set_up in modes.items():
            if tasks or "+" not in mode:
                machine = _own_project(bench)
                set_up(machine)
                results[name, mode] = total(machine, _own_model(machine.project, tasks), "Go.")
    print_costs(bench, results)
    applied = (
        results["Four agents", "isdlc + --apply"].cost / results["Four agents", "nothing"].cost
    )
    bench.row("four agents, after --apply", applied, "x", most=0.82)
    _starter(bench)


def _apply(bench: Bench, machine: Machine) -> None:
    machine.run(bench.isdlc, "context", "--apply")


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
    machine = bench.machine()
    bench.install(machine)
    files = [name for name in snapshot(machine.project) if not name.startswith(".isdlc/local/")]
    bench.row("starter: files in a new project", len(files), most=45)
    start = _first_request(machine, "on") - _first_request(machine, "off")
    bench.row("starter: characters that its hooks add to a start", start, most=11_000)


def _first_request(machine: Machine, hooks: str) -> int:
    model = Model()
    model.variables = {"ISDLC_HOOKS": hooks}
    return total(machine, model, "Hello.").sent
