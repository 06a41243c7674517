"""Rebuilds of the cache that run at the same time as the hooks."""

import random
import re
import subprocess
import sys

from tests.support import hooks
from tests.support.machine import write
from tests.support.projects import CACHE, CONSTITUTION

LINES = 300
BUILDER = f"""
import os, random, sys, time
from isdlc_cache import rebuild_session_cache
name = sys.argv[1]
pauses = random.Random(name)
for count in range(50):
    with open(name, "w") as draft:
        draft.write((f"v{{name}}{{count}} ".ljust(99, "x") + "\\n") * {LINES})
    os.replace(name, "{CONSTITUTION}")
    rebuild_session_cache()
    time.sleep(pauses.random() / 50)
"""


def is_one_whole_version(text):
    stamps = re.findall(r"(?m)^v(\w+) x", text)
    return len(stamps) == LINES and len(set(stamps)) == 1


def test_hundreds_of_rebuilds_racing_starts_never_mix_versions(machine, mini):
    write(mini / ".isdlc/isdlc.toml", "[cache]\nbudget = 48000")
    write(mini / CONSTITUTION, ("v0 ".ljust(99, "x") + "\n") * LINES)
    machine.isdlc("init")
    builders = [subprocess.Popen([sys.executable, "-c", BUILDER, name]) for name in "abcd"]
    choices, delivered = random.Random(1), []
    while any(builder.poll() is None for builder in builders):
        # With a name that the shell's shortcut refuses, every part goes through Python.
        env = choices.choice([{}, {"CLAUDE_PID": "?"}])
        delivered.append(hooks.start(machine, env=env))
        assert is_one_whole_version((mini / CACHE).read_text())
    assert [builder.returncode for builder in builders] == [0] * 4
    # A start that is starved past its deadline may send nothing, but never a part of it.
    assert all(is_one_whole_version(text) for text in delivered if "could not be sent" not in text)
    assert len(set(delivered)) > 2
