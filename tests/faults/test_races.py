"""Rebuilds of the cache that run at the same time as the hooks."""

import itertools
import re
import subprocess
import sys

from tests.support import hooks
from tests.support.machine import write
from tests.support.projects import CACHE, CONSTITUTION

LINES = 300
BUILDER = f"""
import itertools, os, random, sys, time
from isdlc_cache import rebuild_session_cache
name = sys.argv[1]
pauses = random.Random(name)
for count in itertools.count():
    if os.path.exists("stop"):
        break
    with open(name, "w") as draft:
        draft.write((f"v{{name}}{{count}} ".ljust(99, "x") + "\\n") * {LINES})
    os.replace(name, "{CONSTITUTION}")
    rebuild_session_cache()
    time.sleep(pauses.random() / 10)
"""


def stamps(text):
    return re.findall(r"(?m)^v(\w+) x", text)


def is_one_whole_version(text):
    return len(stamps(text)) == LINES and len(set(stamps(text))) == 1


def test_rebuilds_racing_starts_never_mix_versions(machine, mini):
    write(mini / ".isdlc/isdlc.toml", "[cache]\nbudget = 48000")
    write(mini / CONSTITUTION, ("v0 ".ljust(99, "x") + "\n") * LINES)
    machine.isdlc("init")
    builders = [subprocess.Popen([sys.executable, "-c", BUILDER, name]) for name in "abc"]
    delivered = set()
    try:
        # With a name that the shell's shortcut refuses, every part goes through Python.
        for env in itertools.islice(itertools.cycle([{}, {}, {"CLAUDE_PID": "?"}]), 50):
            text = hooks.start(machine, env=env)
            assert is_one_whole_version((mini / CACHE).read_text())
            # A start that is starved past its deadline may send nothing, but never a part.
            if stamps(text):
                assert is_one_whole_version(text)
                delivered.add(text)
            if len(delivered) == 5:
                break
    finally:
        write(mini / "stop", "")
        statuses = [builder.wait() for builder in builders]
    assert (len(delivered), statuses) == (5, [0, 0, 0])
