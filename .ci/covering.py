"""Records which lines run in the tests, and in each command and hook that they start.

coverage.py takes longer to start and save than one of our commands takes to run, and the tests
start thousands. So this module collects the lines, and coverage.py only writes the report.

    covering.py install    makes every Python of this environment load this module
    covering.py gather     writes .coverage from the recorded lines
"""

import atexit
import marshal
import os
import sys
import threading

PACKAGES = ("isdlc_cache", "installer/isdlc_installer", "hooks/isdlc_hooks")
RECORDS = os.path.join(sys.prefix, "covered-lines")
# The launchers pass -S, which would skip the file that loads this module.
PYTHON_WITH_SITE = os.path.join(sys.prefix, "bin", "python-with-site")
WRAPPER = """#!/bin/sh
for word; do shift; [ "$word" = -S ] || set -- "$@" "$word"; done
exec "${0%/*}/python" "$@"
"""

lines_by_file = {}


def start():
    """Begin tracing, if this process is a command, a hook, the warm server or the tests."""
    is_command = os.path.basename(sys.argv[0]) in ("isdlc", "isdlc-cache", "warm.py")
    is_launched = any(word.endswith("bootstrap.py") for word in sys.orig_argv)
    if is_command or is_launched:
        # This is what `init` records for the launchers.
        sys.executable = PYTHON_WITH_SITE
    elif "COVERAGE_OF_TESTS" not in os.environ:
        return
    real_exit = os._exit

    # Hooks and forks end with os._exit, which skips atexit.
    def save_and_exit(status):
        save()
        real_exit(status)

    os._exit = save_and_exit
    atexit.register(save)
    os.register_at_fork(after_in_child=forget)
    threading.settrace(on_call)
    sys.settrace(on_call)


class Tracers(dict):
    """The line tracer for each file, made once. Other packages' files have none."""

    def __missing__(self, name):
        self[name] = None
        if "/isdlc_" in name:
            note = lines_by_file.setdefault(name, set()).add
            self[name] = lambda frame, event, argument: note(frame.f_lineno)
        return self[name]


tracers = Tracers()


def on_call(frame, event, argument):
    return tracers[frame.f_code.co_filename]


def forget():
    """Drop the lines that a fork inherits, which its parent will save."""
    for lines in lines_by_file.values():
        lines.clear()


def save():
    noted = {name: lines for name, lines in lines_by_file.items() if lines}
    if not noted:
        return
    try:
        with open(os.path.join(RECORDS, os.urandom(8).hex()), "wb") as file:
            file.write(marshal.dumps(noted))
    except OSError:
        # Some tests fill the disk.
        return


def install():
    # These two steps run once, so only they pay for their imports.
    import shutil
    import sysconfig
    from pathlib import Path

    site = Path(sysconfig.get_path("purelib"))
    shutil.copy(__file__, site)
    (site / "covering.pth").write_text("import covering; covering.start()\n")
    Path(PYTHON_WITH_SITE).write_text(WRAPPER)
    Path(PYTHON_WITH_SITE).chmod(0o755)
    shutil.rmtree(RECORDS, ignore_errors=True)
    os.mkdir(RECORDS)


def gather():
    from pathlib import Path

    from coverage import CoverageData

    # A file that never ran counts too.
    sources = [path for package in PACKAGES for path in Path(package).rglob("*.py")]
    ran = {str(path.absolute()): set() for path in sources}
    for path in Path(RECORDS).iterdir():
        try:
            noted = marshal.loads(path.read_bytes())
        except EOFError:
            # Its process was killed, or the disk was full.
            continue
        for name in noted.keys() & ran.keys():
            ran[name].update(filter(None, noted[name]))
    data = CoverageData()
    data.erase()
    data.add_lines(ran)


if __name__ == "__main__":
    {"install": install, "gather": gather}[sys.argv[1]]()
