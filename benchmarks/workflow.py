"""What a workflow costs: its quick commands, a gate in a large project, and a model's steps."""

import os
from functools import partial

from benchmarks.bench import Bench, medians, timed
from tests.support.machine import Machine, write
from tests.support.workflows import APPROVED, DOCUMENTS, FOLDER, commit, configure, on_github

# Runs a command, and prints the kilobytes that the largest of its processes took.
_PEAK_MEMORY = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=2);"
    " print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def run(bench: Bench) -> None:
    machine = bench.machine()
    machine.run(bench.isdlc, "init")
    open_workflow(bench, machine)
    measures = {
        command: partial(timed, machine, bench.isdlc, "workflow", command)
        for command in ("status", "next")
    }
    for command, took in medians(20, **measures).items():
        bench.row(f"workflow {command}", took, "ms", most=150)
    gate_cost(bench)
    for kind, most in (("quick", 3), ("fix", 8)):
        label = f"{kind}: the model's commands, up to the pull request"
        bench.row(label, count_commands(bench, kind), most=most)


def gate_cost(bench: Bench) -> None:
    """Pass a test gate whose command takes no time, at 20,000 files."""
    machine = _built_in_project(bench, "true")
    for number in range(20_000):
        write(machine.project / f"src/{number // 20}/{number}.py", f"x = {number}\n")
    commit(machine)
    machine.run(bench.isdlc, "workflow", "start", "quick", "Change one line", "--name", "one")
    write(machine.project / "src/0/0.py", "x = -1\n")
    stored = [machine.project / ".isdlc" / name for name in ("state.json", "work/one/gates.json")]
    at_start = {path: path.read_bytes() for path in stored}

    def step(*arguments: str) -> float:
        took = timed(machine, bench.isdlc, "workflow", *arguments)
        for path, content in at_start.items():
            path.write_bytes(content)
        return took

    took = medians(
        10,
        git=partial(timed, machine, "git", "status"),
        # The same step with no gate.
        skip=partial(step, "skip", "--reason", "Measured"),
        advance=partial(step, "advance"),
    )
    added = (took["advance"] - took["skip"]) / took["git"]
    bench.row("a gate at 20,000 files, against git status", added, "times", most=3)
    os.truncate(write(machine.project / "data.bin", b""), 1_100_000_000)
    configure(machine.project, test_command="yes a line of output | head -n 1000000; true")
    machine.use_tool("yes")
    advance = (bench.isdlc, "workflow", "advance")
    peak = machine.run(bench.python, "-c", _PEAK_MEMORY, *advance, timeout=None).stdout
    bench.row("with a new 1.1 GB file and a million lines", int(peak) / 1_000, "MB", most=100)


def count_commands(bench: Bench, kind: str) -> int:
    """Act as a model that does the work of each step and runs the command that the step names."""
    machine = _built_in_project(bench, "sh tests.sh")
    work = {
        "reproduce": ("tests.sh", "grep fixed app.py\n"),
        "build": ("app.py", "fixed = True\n"),
        "review": (".isdlc/work/one/review.md", "Verdict: pass\n"),
    }
    commands = []

    def model(*arguments: str) -> str:
        commands.append(arguments)
        env = {"CLAUDE_CODE_SESSION_ID": "one"}
        return machine.run(bench.isdlc, "workflow", *arguments, env=env).stdout

    with on_github(machine):
        said = model("start", kind, "Change one line", "--name", "one")
        while "workflow submit" not in said:
            path, text = next(work[phase] for phase in work if f"'one', at {phase}\n" in said)
            write(machine.project / path, text)
            assert "workflow advance" in said
            said = model("advance")
        commit(machine)
        model("submit", "--title", "Change one line")
    return len(commands)


def _built_in_project(bench: Bench, test_command: str) -> Machine:
    machine = bench.machine()
    machine.git("init")
    machine.run(bench.isdlc, "init", "--no-starter")
    write(machine.project / "tests.sh", "true\n")
    configure(machine.project, test_command=test_command)
    commit(machine)
    return machine


def open_workflow(bench: Bench, machine: Machine) -> None:
    """Advance a feature to its review, the phase with the most earlier artifacts."""
    isdlc = partial(machine.run, bench.isdlc)
    machine.git("init")
    isdlc("config", "set", "workflow.test_command", "echo passed")
    isdlc("workflow", "start", "feature", "Add an export", "--name", "csv")
    for phase, name in list(DOCUMENTS.items())[:-1]:
        write(machine.project / FOLDER / name, "A line of twenty ch\n" * 1_000)
        if phase in APPROVED:
            isdlc("workflow", "approve")
        isdlc("workflow", "advance")
    assert "08-code-review" in isdlc("workflow", "status").stdout
