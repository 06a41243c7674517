"""The pinned Codex, Gemini CLI and Copilot CLI, each run with no network but loopback."""

import os
from pathlib import Path

from isdlc_cache.base import isolation
from isdlc_cache.clients import table
from isdlc_cache.diagnose import driver, sandbox
from tests.support.machine import missing

NAMES = ("codex", "gemini", "copilot")
TASK = "The task of a subagent."

_FOLDER = Path(os.environ.get("ISDLC_TEST_CLIENTS", ".venv-clients")).resolve()
CACHES = {
    # Copilot unpacks itself there once, and Node keeps compiled code.
    "XDG_CACHE_HOME": str(_FOLDER / "cache"),
    "NODE_COMPILE_CACHE": str(_FOLDER / "cache/node"),
}
# Two have a Node script in front, which only starts these.
_PROGRAMS = {
    "codex": "@openai/codex-*/vendor/*/bin/codex",
    "gemini": "@google/gemini-cli/bundle/gemini.js",
    "copilot": "@github/copilot-*/copilot",
}
_RESUME = {
    "codex": ["resume", "--last"],
    "gemini": ["--resume", "latest"],
    "copilot": ["--continue"],
}
OPTIONS = {
    # Its sandbox would put placeholders in /tmp, above every other test's project. Leaving /tmp
    # out also makes the throw-away home read-only, as a real one is.
    "codex": ["-c", "sandbox_workspace_write.exclude_slash_tmp=true"],
    "gemini": ["--yolo"],
    "copilot": ["--allow-all-tools"],
}
_SHELLS = {
    "codex": ("exec_command", "cmd"),
    "gemini": ("run_shell_command", "command"),
    "copilot": ("bash", "command"),
}


class OtherClient:
    def __init__(self, machine, name):
        self.name = name
        self.driver = sandbox.DRIVERS[name]
        self.hook_file = table.find(name).hook_file
        self._machine = machine
        program = next(_FOLDER.glob(f"node_modules/{_PROGRAMS[name]}"), None)
        (machine.bin / name).symlink_to(program or missing(f"{name} in ISDLC_TEST_CLIENTS"))
        if not (machine.bin / "node").exists():
            machine.use_tool("node")
        if not isolation.run(isolation.is_cut_off):
            missing("a network namespace")

    def approve(self):
        """Record that the user has trusted the folder and the hooks."""
        machine = self._machine
        isolation.run(
            lambda: self.driver.prepare(machine.home, machine.project, "http://127.0.0.1:1")
        )

    def shell(self, command, **more):
        """Return a turn in which the model runs a command."""
        tool, key = _SHELLS[self.name]
        return driver.Turn(tool=tool, arguments={key: command, "description": "A step"}, **more)

    def script(self, *turns):
        """Return a model that takes these turns and then says ok. Its subagents finish at once."""
        return self.driver.script(turns, TASK)

    def is_from_subagent(self, request):
        return self.driver.is_from_subagent(request, TASK)

    def run(self, prompt, respond=None, *, resume=False, flags=(), cwd=None, before=None):
        """Return the requests of one run. `before` may change the home once it is prepared."""
        return self.whole_run(prompt, respond, resume, flags, cwd, before).requests

    def whole_run(self, prompt, respond=None, resume=False, flags=(), cwd=None, before=None):
        machine = self._machine
        options = [*OPTIONS[self.name], *flags, *(_RESUME[self.name] if resume else ())]
        arguments = self.driver.arguments(prompt, options)

        hosts = []

        def refuse(handler):
            hosts.append(handler.path)
            handler.send_error(404)

        def work():
            assert isolation.is_cut_off()
            with driver.FakeApi(self.driver, respond or self.script()) as fake_api:
                # The server is also the client's proxy, and refuses whatever comes to it as one.
                fake_api.RequestHandlerClass = type(
                    "Handler", (fake_api.RequestHandlerClass,), {"do_CONNECT": refuse}
                )
                variables = self.driver.prepare(machine.home, machine.project, fake_api.url)
                if before:
                    before()
                env = machine.env | variables | CACHES
                run = self.driver.run_against(fake_api, cwd or machine.project, arguments, env)
            assert hosts == []
            return run

        run = isolation.run(work)
        assert run.requests, run.said
        return run
