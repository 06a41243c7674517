import gc
import signal

import pytest

from tests.support import workflows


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
def feature(repo):
    """A feature workflow named `csv`, at its first phase."""
    workflows.start()
    return repo


@pytest.fixture
def quick(repo):
    """A quick workflow whose document is written, so that only the tests are left."""
    workflows.start("quick")
    workflows.document(repo, "06-implementation")
    return repo
