"""What every benchmark shares: the installed product, throw-away projects, timing and rows."""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from tests.support import projects
from tests.support.machine import Machine, write

_ROOT = Path(__file__).parent.parent


class Bench:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.missed = 0
        # An editable install slows every Python start, the baseline's too.
        self.python, self.isdlc = folder / "venv/bin/python", folder / "venv/bin/isdlc"
        skipped = shutil.ignore_patterns(".*", "build", "*.egg-info", "__pycache__")
        source = shutil.copytree(_ROOT, folder / "source", ignore=skipped)
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "venv"], check=True)
        pip = [sys.executable, "-m", "pip", "--python", self.python]
        subprocess.run([*pip, "install", source], check=True, capture_output=True)

    def machine(self, corpus: str = "starter") -> Machine:
        """Its environment is built from nothing, so NODE_EXTRA_CA_CERTS never slows Node."""
        machine = Machine(Path(tempfile.mkdtemp(dir=self._folder)))
        machine.use_tool("node")
        projects.unpack(corpus, machine.project)
        # The corpus has none of the scripts that its settings name.
        write(machine.project / projects.SETTINGS, {})
        return machine

    def row(self, label: str, value: float, unit: str = "", *, most: float | None = None) -> None:
        shown = f"{value:,}" if isinstance(value, int) else f"{value:,.2f}"
        verdict = (
            "" if most is None else f"at most {most:g}: {'met' if value <= most else 'MISSED'}"
        )
        self.missed += most is not None and value > most
        print(f"  {label:58} {shown:>9} {unit:5} {verdict}".rstrip(), flush=True)


def milliseconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return (time.perf_counter() - started) * 1_000


def medians(rounds: int, **measures: Callable[[], float]) -> dict[str, float]:
    """The measures take turns, so that a busy moment costs them all alike. One round warms up."""
    samples = [{name: measure() for name, measure in measures.items()} for _ in range(rounds + 1)]
    return {name: statistics.median(sample[name] for sample in samples[1:]) for name in measures}


def timed(machine: Machine, *command: object, stdin: str = "", **env: str) -> float:
    # With a timeout, `subprocess` would poll for the exit and blur the figure.
    return milliseconds(lambda: machine.run(*command, stdin=stdin, env=env, timeout=None))
