"""Workflows through the real client, in its default permission mode."""

import json
import re
import subprocess

import pytest

from isdlc_cache.diagnose.drivers import tool_use
from tests.support.machine import ISDLC, write
from tests.support.projects import markdown
from tests.support.scripts import agent_call, delegating, in_turn, is_subagent, request_with
from tests.support.workflows import FOLDER, STATE, commit, on_github

CLI = "isdlc-agent"
PERSON = "isdlc-cache"
NOTICE = "# isdlc workflow"
THOUGHT = "The author is sure that this is right."
ADVANCE = f"{CLI} workflow advance"


@pytest.fixture
def starter(machine, project, fake_api):
    """A committed starter install whose tests want an `export.py`, in a trusted workspace."""
    machine.git("init")
    (machine.bin / PERSON).symlink_to(ISDLC.with_name(PERSON))
    machine.install("--starter")
    machine.isdlc("config", "set", "workflow.test_command", "grep csv export.py")
    commit(machine)
    trust = {"projects": {str(project): {"hasTrustDialogAccepted": True}}}
    write(machine.home / ".claude.json", trust)
    return project


@pytest.fixture
def feature(machine, starter):
    machine.isdlc("workflow", "start", "feature", "Add CSV export", "--name", "csv")
    return starter


def talk(machine, *prompts):
    """Send the prompts, allow whatever the client asks about, and return what it asked."""
    formats = ["--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]
    command = ["claude", "-p", *formats, "--permission-prompt-tool", "stdio"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    asked = []
    # An error in the scripted model must fail the test, and not be retried for minutes.
    env = machine.env | {"CLAUDE_CODE_MAX_RETRIES": "0"}
    with subprocess.Popen(command, cwd=machine.project, env=env, **pipes) as client:

        def send(**message):
            print(json.dumps(message), file=client.stdin, flush=True)

        for prompt in prompts:
            send(type="user", message={"role": "user", "content": prompt})
            while (message := json.loads(client.stdout.readline()))["type"] != "result":
                if message["type"] == "control_request":
                    call = message["request"]
                    asked.append(call["input"].get("command", call["tool_name"]))
                    answer = {"subtype": "success", "request_id": message["request_id"]}
                    answer["response"] = {"behavior": "allow", "updatedInput": call["input"]}
                    send(type="control_response", response=answer)
        client.communicate(timeout=60)
    return asked


def last_result(request):
    content = request.blocks("tool_result")[-1]["content"]
    return content if isinstance(content, str) else "\n".join(b["text"] for b in content)


class Model:
    """A scripted model that knows only what each request tells it. Its steps are generators."""

    def __init__(self, project):
        self.project = project
        self.first_requests = []
        self.said = []
        self._steps = self._conversation()
        next(self._steps)

    def __call__(self, request):
        if is_subagent(request):
            return self._do_phase(request)
        self.request = request
        return next(self._steps, "Nothing is left to do.")

    def _conversation(self):
        yield
        yield from self._run(f"{CLI} workflow start feature 'Add CSV export' --name csv")
        yield from self._delegate("software-developer", "Just write it.")
        yield from self._loop(until="02-impact-analysis")
        self.first_requests.append(self.request)
        yield from self._run(f"{PERSON} workflow skip --reason 'One new file'")
        yield from self._loop(until="06-implementation")
        yield "<summary>Some work was done.</summary>"
        self.first_requests.append(self.request)
        yield from self._loop()
        yield from self._run(f"{PERSON} workflow submit")

    def _loop(self, until=None):
        while "is finished" not in (step := (yield from self._run(f"{CLI} workflow next"))):
            if step.partition("\n")[0].endswith(f" at {until}"):
                break
            agent, prompt = re.search(r"(?s)the agent `(.+?)`.*?```\n(.*)\n```", step).groups()
            yield from self._delegate(agent, prompt)
            for command in re.findall(r"run `([^`]+ workflow (?:approve|advance))`", step):
                outcome = yield from self._run(command)
            if "Passed" in outcome:
                yield from self._run("git add --all && git commit --quiet -m 'Finish a phase'")
        yield "That is all for now."

    def _run(self, command):
        return (yield from self._call(tool_use("Bash", command=command)))

    def _delegate(self, agent, prompt):
        return (yield from self._call(agent_call(agent, prompt)))

    def _call(self, block):
        yield [block]
        self.said.append(last_result(self.request))
        return self.said[-1]

    def _do_phase(self, request):
        """Write what the brief asks for. The developer forgets the code until a gate says so."""
        if request.blocks("tool_result"):
            return "Done."
        path = re.search(r'"paths":\["([^"]+)"', request.text)[1]
        if "The last attempt failed" in request.text:
            path = "export.py"
        return [
            tool_use("Write", file_path=str(self.project / path), content="# csv\nVerdict: pass\n")
        ]


def test_a_feature_goes_from_the_command_to_a_pull_request(machine, starter, fake_api):
    # The phases that are left out here work like those that stay.
    path = starter / ".isdlc/config/workflows.json"
    defined = json.loads(path.read_text())
    for phase in ("01-requirements", "04-design", "05-test-strategy", "16-quality-loop"):
        defined["workflows"]["feature"]["phases"].remove(phase)
    write(path, defined)
    commit(machine)
    fake_api.respond = model = Model(starter)
    prompts = ("/isdlc feature Add CSV export", "/clear", "Go on.", "/compact", "Go on.", "Close.")
    with on_github(machine) as hub:
        asked = talk(machine, *prompts)

    assert set(asked) == {
        "Write",
        "git add --all && git commit --quiet -m 'Finish a phase'",
        f"{PERSON} workflow approve",
        f"{PERSON} workflow skip --reason 'One new file'",
        f"{PERSON} workflow submit",
    }
    assert asked.count(f"{PERSON} workflow approve") == 1
    assert "but the workflow 'csv' is at 00-quick-scan" in model.said[1]
    assert not any("Just write it." in r.text for r in fake_api.requests if is_subagent(r))
    after_clear, after_compaction = model.first_requests
    assert "'csv', at 02-impact-analysis" in after_clear.text
    assert "'csv', at 06-implementation" in after_compaction.text
    assert after_compaction.text.count(NOTICE) == 1
    developer = request_with(fake_api.requests, "Phase key: 06-implementation").text
    assert f"{FOLDER}/architecture-overview.md" in developer
    assert "impact-analysis.md" not in developer
    (request,) = hub.created
    assert request["headRefName"] == "feature/csv"
    assert not request["draft"]
    assert "| 06-implementation | passed, after 1 failed |" in request["body"]
    assert "02-impact-analysis: skipped: One new file" in request["body"]
    clone = machine.home / "clone"
    machine.git("clone", "--branch", "feature/csv", machine.home / "remote.git", clone)
    machine.isdlc("workflow", "check", "csv", cwd=clone)


def test_a_resumed_conversation_hears_of_a_change(machine, feature):
    machine.claude("Hello.")
    machine.isdlc("workflow", "skip", "--reason", "Small")
    assert "at 01-requirements" in machine.claude("Again.", "--continue")[0].text
    machine.isdlc("workflow", "cancel")
    assert "The workflow has ended" in machine.claude("Again.", "--continue")[0].text


def test_a_damaged_state_stops_no_delegation_and_the_user_is_told(machine, feature, fake_api):
    write(feature / STATE, "{")
    fake_api.respond = delegating(("software-developer", "Write it."))
    formats = ("--output-format", "stream-json", "--verbose")
    shown = machine.run("claude", "-p", "Go.", *formats).stdout
    assert "[isdlc brief" in request_with(fake_api.requests, "Write it.").text
    assert STATE in fake_api.requests[0].text
    assert "goes ahead without a check of its gates" in shown


def test_an_agent_that_a_skill_forks_ahead_is_told_to_stop(machine, feature, fake_api):
    skill = markdown("Build it now.", description="x", context="fork", agent="software-developer")
    write(feature / ".claude/skills/build/SKILL.md", skill)
    (request, *_) = machine.claude("/build")
    assert "Do no work" in request.text
    assert "is at 00-quick-scan" in request.text


def fix(machine, fake_api, add_test, add_fix):
    """Run a model that is given the two edits, and return the pull request."""

    def shell(command):
        return [tool_use("Bash", command=command)]

    def delegate(request):
        prompt = re.search(r"(?s)```\n(.*)\n```", last_result(request))[1]
        return [agent_call("general-purpose", prompt)]

    def submit(request):
        return shell(
            re.search(r"(?ms)^\S+ workflow submit .*^END_OF_BODY", last_result(request))[0]
        )

    def review(request):
        path = re.search(r"Write:\n- (\S+)", request.text)[1]
        signature = re.search(r"put the line `(.+?)`", request.text)[1]
        report = f"No findings.\n\n{signature}\nVerdict: pass\n"
        return [tool_use("Write", file_path=str(machine.project / path), content=report)]

    author = in_turn(
        shell("isdlc-agent workflow start fix 'Mend it' --name mend"),
        *map(shell, (add_test, ADVANCE, f"{add_fix} # {THOUGHT}", ADVANCE)),
        delegate,
        shell("git add --all && git commit --quiet -m Mend"),
        shell(ADVANCE),
        submit,
    )
    reviewer = in_turn(review)
    fake_api.respond = lambda request: (reviewer if is_subagent(request) else author)(request)
    trust = {str(machine.project): {"hasTrustDialogAccepted": True}}
    write(machine.home / ".claude.json", {"projects": trust})
    (machine.bin / "isdlc-cache").symlink_to(ISDLC.with_name("isdlc-cache"))
    with on_github(machine) as hub:
        talk(machine, "/isdlc fix Mend it")
    (request,) = hub.created
    return request


def test_a_fix_is_proved_and_then_reviewed_in_a_fresh_context(machine, project, fake_api):
    machine.git("init")
    write(project / "tests.sh", "true\n")
    machine.install("--no-starter")
    machine.isdlc("config", "set", "workflow.test_command", "sh tests.sh")
    commit(machine)

    request = fix(machine, fake_api, "echo 'cat app.py' >tests.sh", "echo mended >app.py")

    assert not request["draft"]
    for evidence in ("with changes to tests.sh", "`sh tests.sh` exited 0", "a subagent"):
        assert evidence in request["body"]
    assert not any(THOUGHT in seen.text for seen in fake_api.requests if is_subagent(seen))
