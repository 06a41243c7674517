"""Each pinned client in its default mode, with a scripted model and a person who is asked.

The person answers through the protocol that an editor would use. No flag changes a permission.
"""

import json
import shlex
import subprocess
from dataclasses import dataclass

from isdlc_cache.base import isolation, jsonfile, processes
from isdlc_cache.diagnose import driver, drivers
from tests.support.fake_api import FakeApi
from tests.support.machine import ISDLC, missing, write
from tests.support.other_clients import CACHES, OtherClient
from tests.support.workflows import commit


@dataclass
class Step:
    """One shell command of the model's, and what came of it."""

    command: str
    # Whether the model asks to run it outside the sandbox.
    escalates: bool = False
    # What the person says if they are asked.
    answer: bool = True
    tool: str = "Bash"
    asked: bool = False
    output: str = ""


def set_up(machine, client):
    """Commit an install whose tests want an `export.py`."""
    machine.git("init")
    write(machine.project / "app.py", "print('app')\n")
    machine.install("--client", client, "--no-starter")
    machine.isdlc("config", "set", "workflow.test_command", "grep csv export.py")
    commit(machine)
    (machine.bin / "isdlc-cache").symlink_to(ISDLC.with_name("isdlc-cache"))


def converse(machine, name, prompt, script):
    """Send one prompt, and return the steps that the model took.

    `script` is given the text of the first request and yields steps. Each has its output by the
    time that the script goes on.
    """
    if not isolation.run(isolation.is_cut_off):
        missing("a network namespace")
    client = _CLIENTS[name](machine, name, script)
    return isolation.run(lambda: client.converse(prompt))


class _Client:
    def __init__(self, machine, name, script):
        self.machine = machine
        self.steps = []
        self._script = script
        self._remaining = None
        self._error = None

    def converse(self, prompt):
        assert isolation.is_cut_off()
        with self.fake_api() as fake_api:
            env = self.machine.env | self.prepare(fake_api) | fake_api.proxy_variables()
            options = {"stdin": subprocess.PIPE, "stderr": None, "encoding": "utf-8"}
            with processes.start(self.command, cwd=self.machine.project, env=env, **options) as ran:
                self.process = ran
                try:
                    self.talk(prompt)
                finally:
                    processes.end_group(ran)
        if self._error:
            raise self._error
        return self.steps

    def respond(self, request):
        try:
            if self._remaining is None:
                self._remaining = iter(self._script(request.text))
            elif self.steps:
                self.steps[-1].output = self.steps[-1].output or self.last_output(request)
            step = next(self._remaining, None)
        except Exception as error:
            # An error in the server's thread would only make the client try again.
            error.add_note("\n".join(map(repr, self.steps)))
            self._error, step = error, None
        if step:
            self.steps.append(step)
        return self.reply(step)

    def ask_person(self):
        self.steps[-1].asked = True
        return self.steps[-1].answer

    def send(self, **message):
        print(json.dumps(message), file=self.process.stdin, flush=True)

    def messages(self):
        yield from map(json.loads, self.process.stdout)
        raise AssertionError(f"the client ended early, after {self.steps}")


class _Claude(_Client):
    command = (
        *("claude", "-p", "--input-format", "stream-json", "--output-format", "stream-json"),
        *("--verbose", "--permission-prompt-tool", "stdio"),
    )

    def fake_api(self):
        return FakeApi(lambda request: self.respond(request) if request.tools else "No verdict.")

    def prepare(self, fake_api):
        self.machine.use_client(fake_api)
        trust = {str(self.machine.project): {"hasTrustDialogAccepted": True}}
        write(self.machine.home / ".claude.json", {"projects": trust})
        return {"CLAUDE_CODE_MAX_RETRIES": "0"}

    def reply(self, step):
        if not step:
            return "Done."
        more = {"dangerouslyDisableSandbox": True} if step.escalates else {}
        return [drivers.tool_use(step.tool, command=step.command, **more)]

    def last_output(self, request):
        return drivers.text_of({"messages": request.blocks("tool_result")[-1:]})

    def talk(self, prompt):
        self.send(type="user", message={"role": "user", "content": prompt})
        for message in self.messages():
            if message["type"] == "result":
                return
            if message["type"] == "control_request":
                response = {"behavior": "deny", "message": "The person said no."}
                if self.ask_person():
                    response = {"behavior": "allow", "updatedInput": message["request"]["input"]}
                about = {"subtype": "success", "request_id": message["request_id"]}
                self.send(type="control_response", response={**about, "response": response})


class _JsonRpcClient(_Client):
    def __init__(self, machine, name, script):
        super().__init__(machine, name, script)
        self.client = OtherClient(machine, name)

    def fake_api(self):
        return driver.FakeApi(self.client.driver, self.respond)

    def prepare(self, fake_api):
        machine = self.machine
        return self.client.driver.prepare(machine.home, machine.project, fake_api.url) | CACHES

    def reply(self, step):
        if not step:
            return driver.Turn("Done.")
        turn = self.client.shell(step.command)
        if step.escalates:
            turn.arguments.update(sandbox_permissions="require_escalated", justification="Git")
        return turn

    def call(self, method, **params):
        self.send(jsonrpc="2.0", id=method, method=method, params=params)
        answer = self.wait_for(lambda message: message.get("id") == method)
        assert "result" in answer, answer
        return answer["result"]

    def wait_for(self, is_wanted):
        messages = self.messages()
        while not is_wanted(message := next(messages)):
            if "id" in message and "method" in message:
                result = self.decision(message["params"], self.ask_person())
                self.send(jsonrpc="2.0", id=message["id"], result=result)
        return message


class _Codex(_JsonRpcClient):
    command = ("codex", "app-server")

    def prepare(self, fake_api):
        variables, home = super().prepare(fake_api), self.machine.home
        # Codex starts a login shell, which would drop this machine's PATH.
        write(home / ".profile", f"PATH={shlex.quote(self.machine.env['PATH'])}\n")
        # A real home is read-only in the sandbox, because it is not under /tmp as this one is.
        with (home / ".codex/config.toml").open("a") as config:
            config.write("\n[sandbox_workspace_write]\nexclude_slash_tmp = true\n")
        return variables

    def talk(self, prompt):
        self.call("initialize", clientInfo={"name": "test", "version": "0"})
        started = self.call("thread/start", cwd=str(self.machine.project))
        assert started["sandbox"]["type"] == "workspaceWrite"
        text = {"type": "text", "text": prompt}
        self.call("turn/start", threadId=started["thread"]["id"], input=[text])
        self.wait_for(lambda message: message.get("method") == "turn/completed")

    def reply(self, step):
        turn = super().reply(step)
        # Left at its ten seconds, Codex would hand back a slow command's output in parts.
        return turn._replace(arguments={**turn.arguments, "yield_time_ms": 30_000})

    def decision(self, params, is_yes):
        return {"decision": "accept" if is_yes else "decline"}

    def last_output(self, request):
        outputs = [item["output"] for item in request.body["input"] if "output" in item]
        return "\n".join(jsonfile.strings(outputs[-1]))


class _Acp(_JsonRpcClient):
    """A client that speaks the Agent Client Protocol."""

    def talk(self, prompt):
        self.call("initialize", protocolVersion=1, clientCapabilities={})
        session = self.call("session/new", cwd=str(self.machine.project), mcpServers=[])
        text = {"type": "text", "text": prompt}
        self.call("session/prompt", sessionId=session["sessionId"], prompt=[text])

    def decision(self, params, is_yes):
        options = {option["kind"]: option["optionId"] for option in params["options"]}
        chosen = options["allow_once" if is_yes else "reject_once"]
        return {"outcome": {"outcome": "selected", "optionId": chosen}}


class _Gemini(_Acp):
    command = ("gemini", "--acp")

    def last_output(self, request):
        return "\n".join(jsonfile.strings(request.body["contents"][-1]))


class _Copilot(_Acp):
    command = ("copilot", "--acp")

    def last_output(self, request):
        return [m["content"] for m in request.body["messages"] if m["role"] == "tool"][-1]


_CLIENTS = {"claude": _Claude, "codex": _Codex, "gemini": _Gemini, "copilot": _Copilot}
