"""Walks a real client through a project's folders, to see which instructions reach the model."""

import shlex

from isdlc_cache.diagnose import driver, drivers, sandbox
from isdlc_cache.diagnose.driver import Turn
from tests.support import other_clients
from tests.support.machine import CLIENT, missing, write
from tests.support.other_clients import TASK, OtherClient
from tests.support.scripts import is_for_summary

CLIENTS = ("claude", *other_clients.NAMES)
SAMPLE = "sample.txt"

_ADD_FOLDER = {"claude": "--add-dir", "gemini": "--include-directories", "copilot": "--add-dir"}
_READERS = {
    "claude": ("Read", "file_path"),
    "gemini": ("read_file", "file_path"),
    "copilot": ("view", "path"),
}


class Visitor:
    def __init__(self, machine, name):
        self.name = name
        self.driver = sandbox.DRIVERS[name]
        self._machine = machine
        self._other = None if name == "claude" else OtherClient(machine, name)

    def shell(self, command, **more):
        return self._other.shell(command, **more)

    def read(self, folder):
        """Return a turn in which the model reads a file in this folder."""
        path = write(self._machine.project / folder / SAMPLE, "A sample.\n")
        if self.name == "codex":
            return self.shell(shlex.join(["cat", str(path)]))
        tool, key = _READERS[self.name]
        return Turn(tool=tool, arguments={key: str(path)})

    def run(self, turns, *, started_in="", subagent=(), resume=False):
        """Return the requests of one run, in which the model and its subagent take these turns."""
        main, inner = self.driver.script(turns, TASK), iter(subagent)

        def respond(request):
            if is_for_summary(request):
                return Turn("A summary.")
            if self.driver.is_from_subagent(request, TASK):
                return next(inner, self.driver.finish)
            return main(request)

        cwd = self._machine.project / started_in
        # Without this, a client reads nothing above the folder that it started in.
        flags = []
        if started_in and self.name in _ADD_FOLDER:
            flags = [_ADD_FOLDER[self.name], str(self._machine.project)]
        if self._other:
            return self._other.run("hi", respond, cwd=cwd, resume=resume, flags=flags)
        with driver.FakeApi(self.driver, respond) as api:
            command = [CLIENT or missing("claude-agent-sdk"), "-p", "hi", *flags]
            command += ["--continue"] if resume else []
            self._machine.run(*command, cwd=cwd, env=drivers.variables(api.url))
            return api.requests
