"""What every benchmark shares: the installed product, throw-away projects, timing and rows."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

from isdlc_cache.base import launchers
from tests.support import projects, releases
from tests.support.machine import Machine, write

# The commit that `Bench.baseline` installs. The default is release 0.3.0.
BASELINE = os.environ.get("ISDLC_BASELINE", "413bb18")


class Bench:
    """One installed version of the product: this checkout, or else `commit`."""

    def __init__(self, folder: Path, commit: str = "") -> None:
        self._folder = folder
        self.missed = 0
        source = folder / "source"
        if commit:
            archive = folder / "source.tar"
            releases.outside("git", "archive", "-o", archive, commit, cwd=releases.ROOT)
            releases.extract(archive, source)
        else:
            releases.copy_checkout(source)
        # An editable install slows every Python start, a bare one too.
        self.python, self.isdlc = folder / "venv/bin/python", folder / "venv/bin/isdlc"
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "venv"], check=True)
        pip = [sys.executable, "-m", "pip", "--python", self.python]
        subprocess.run([*pip, "install", source], check=True, capture_output=True)

    @cached_property
    def baseline(self) -> "Bench":
        """Install the commit to compare with. Give it projects of its own, and print no rows."""
        return Bench(Path(tempfile.mkdtemp(dir=self._folder)), BASELINE)

    def machine(self, corpus: str = "starter") -> Machine:
        """Make a project with an empty environment, so NODE_EXTRA_CA_CERTS never slows Node."""
        machine = Machine(Path(tempfile.mkdtemp(dir=self._folder)))
        machine.use_tool("node")
        projects.unpack(corpus, machine.project)
        # The corpus has none of the scripts that its settings name.
        write(machine.project / projects.SETTINGS, {})
        return machine

    def framework(self, name: str) -> Machine:
        machine = self.machine()
        shutil.unpack_archive(projects.corpus_file(f"frameworks/{name}.tar.gz"), machine.project)
        return machine

    def install(self, machine: Machine, *, is_lean: bool = False) -> None:
        options = ["--delivery", "lean"] if is_lean else []
        machine.run(self.isdlc, "init", *options)

    def table(self, header: Sequence[str], rows: Sequence[Sequence[str | float]]) -> None:
        print_table(header, rows)

    def row(self, label: str, value: float, unit: str = "", *, most: float | None = None) -> None:
        verdict = ""
        if most is not None:
            is_met = value <= most
            verdict = f"at most {most:g}: {'met' if is_met else 'MISSED'}"
            if not is_met:
                self.missed += 1
        print(f"  {label:58} {_shown(value):>9} {unit:5} {verdict}".rstrip(), flush=True)


def print_table(header: Sequence[str], rows: Sequence[Sequence[str | float]]) -> None:
    """Print a Markdown table, as in benchmarks/README.md."""
    for cells in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(map(_shown, cells))} |", flush=True)


def _shown(value: str | float) -> str:
    if isinstance(value, str):
        return value
    return f"{value:,}" if isinstance(value, int) else f"{value:,.2f}"


def set_hooks(machine: Machine, commands: Sequence[str]) -> None:
    """Leave the project with these start hooks and no other hook."""
    for name in launchers.SETTINGS_FILES.values():
        path = machine.project / name
        if path.exists():
            write(path, json.loads(path.read_text()) | {"hooks": {}})
    if commands:
        listed = [{"type": "command", "command": command} for command in commands]
        write(machine.project / projects.SETTINGS, {"hooks": {"SessionStart": [{"hooks": listed}]}})


def run_hook(machine: Machine, name: str, **fields: object) -> tuple[float, str]:
    """Return a hook's milliseconds and output. Without a `session_id`, the conversation is new."""
    stdin = json.dumps({"session_id": str(uuid.uuid4()), "cwd": str(machine.project), **fields})
    env = {"CLAUDE_PROJECT_DIR": str(machine.project), "CLAUDE_PID": "1"}
    command = launchers.hook_command("sh", name)
    started = time.perf_counter()
    output = machine.run("sh", "-c", command, stdin=stdin, env=env, timeout=None).stdout
    return (time.perf_counter() - started) * 1_000, output


def milliseconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return (time.perf_counter() - started) * 1_000


def medians(rounds: int, **measures: Callable[[], float]) -> dict[str, float]:
    """Run the measures in turn, so that load affects them alike. The first round is a warm-up."""
    samples = [{name: measure() for name, measure in measures.items()} for _ in range(rounds + 1)]
    return {name: statistics.median(sample[name] for sample in samples[1:]) for name in measures}


def timed(machine: Machine, *command: object, stdin: str = "", **env: str) -> float:
    # With a timeout, `subprocess` would poll for the exit and blur the figure.
    return milliseconds(lambda: machine.run(*command, stdin=stdin, env=env, timeout=None))
