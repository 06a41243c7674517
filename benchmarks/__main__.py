"""`python -m benchmarks [NAME…]`: measures an installed wheel, and exits 1 on a missed target."""

import os
import platform
import sys
import tempfile
from pathlib import Path

from benchmarks import (
    agents,
    clients,
    context,
    costs,
    frameworks,
    hooks,
    instructions,
    rebuild,
    stages,
    start,
    workflow,
)
from benchmarks.bench import Bench

SUITES = {
    "instructions": instructions,
    "costs": costs,
    "context": context,
    "agents": agents,
    "frameworks": frameworks,
    "start": start,
    "clients": clients,
    "hooks": hooks,
    "rebuild": rebuild,
    "stages": stages,
    "workflow": workflow,
}


def main(names: list[str]) -> int:
    if not os.environ.get("ISDLC_CORPUS") or not set(names) <= set(SUITES):
        print(f"usage: ISDLC_CORPUS=DIR python -m benchmarks [{' '.join(SUITES)}]", file=sys.stderr)
        return 2
    print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores")
    with tempfile.TemporaryDirectory(prefix="isdlc-") as folder:
        bench = Bench(Path(folder).resolve())
        for name in names or SUITES:
            print(f"\n{SUITES[name].__doc__.splitlines()[0]}")
            SUITES[name].run(bench)
    print(f"\nTargets missed: {bench.missed}")
    return int(bench.missed > 0)


sys.exit(main(sys.argv[1:]))
