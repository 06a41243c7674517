import gc
import shutil
import signal

import pytest

from tests.support import workflows

# A copy of the project for each state that an earlier test reached.
_REACHED = {}


@pytest.fixture(autouse=True)
def _process_left_as_it_was():
    """The entry point sets up the process that it runs in."""
    numbers = (number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP"))
    handlers = {number: signal.getsignal(number) for number in numbers}
    threshold = gc.get_threshold()
    yield
    gc.unfreeze()
    gc.set_threshold(*threshold)
    for number, handler in handlers.items():
        signal.signal(number, handler)


@pytest.fixture
def repo(machine):
    workflows.lay_out(machine)
    return machine.project


@pytest.fixture
def reach(machine, tmp_path_factory):
    """Gives a function that takes a new workflow `csv` to a phase, or with None to its end."""

    def go_to(phase, kind="feature"):
        if (kind, phase) not in _REACHED:
            if not (machine.project / ".git").exists():
                workflows.lay_out(machine)
            if not workflows.current():
                workflows.start(kind)
            workflows.work_until(machine.project, phase)
            copy = tmp_path_factory.mktemp("reached") / "project"
            _REACHED[kind, phase] = shutil.copytree(machine.project, copy)
        else:
            machine.use_shell()
            shutil.rmtree(machine.project / ".git", ignore_errors=True)
            shutil.copytree(_REACHED[kind, phase], machine.project, dirs_exist_ok=True)
        return machine.project

    return go_to


@pytest.fixture
def feature(reach):
    """A feature workflow named `csv`, at its first phase."""
    return reach("00-quick-scan")


@pytest.fixture
def quick(reach):
    """A quick workflow whose document is written, so that only the tests are left."""
    project = reach("06-implementation", "quick")
    workflows.document(project, "06-implementation")
    return project
