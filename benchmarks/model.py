"""The scripted model: it fetches what it needs and lacks, delegates its tasks in turn, and stops.

This shows what the client delivers, not what a real model would do.
"""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from isdlc_cache.diagnose.driver import Request
from isdlc_cache.diagnose.drivers import Block, tool_use
from tests.support.fake_api import FakeApi
from tests.support.machine import Machine, write
from tests.support.scripts import agent_call, is_subagent

# These phrases are in our guide and in our note for GSD's commands.
_TOLD_NOT_TO_PASTE = re.compile(r"Do not paste them|embed them in such a prompt, do neither")
_DONE = [{"type": "text", "text": "Done."}]


class Need(NamedTuple):
    """A file that the model reads unless the request already has its content."""

    path: Path
    # What a request must hold for the file to be unnecessary.
    facts: list[str]
    # What the framework has the parent put in the prompt, and what it puts when told not to.
    pasted: str = ""
    named: str = ""
    # Whether the model gets it by running a command instead of reading a file.
    is_printed: bool = False
    is_static: bool = True

    def is_met(self, text: str) -> bool:
        return all(fact in text for fact in self.facts)


class Task(NamedTuple):
    agent: str
    prompt: str
    needs: Sequence[Need] = ()


def whole_file(path: Path) -> Need:
    """Need each line of a file separately, because the client numbers the lines that it reads."""
    return Need(path, [line.strip() for line in path.read_text().splitlines()])


def work_files(project: Path, count: int) -> list[Path]:
    """Write source files of about 4,000 characters each, for agents to read as their work."""
    paths = []
    for number in range(count):
        lines = [
            f"value_{number}_{line} = compute({line}, scale=2)  # a line" for line in range(80)
        ]
        paths.append(write(project / f"app/module_{number}.py", "\n".join(lines)))
    return paths


class Model:
    def __init__(self, needs: Sequence[Need] = (), tasks: Sequence[Task] = ()) -> None:
        self.tasks = tasks
        # The files that each agent then reads one at a time, which stands for its own work.
        self.work: Sequence[Path] = ()
        self.variables: dict[str, str] = {}
        self._needs = needs
        self._delegated = 0
        self.requests: list[Request] = []
        # Each task's first request.
        self.first_requests: list[Request] = []
        self.output: list[Block] = []
        self.reads = 0
        # The characters of the parent's prompts.
        self.written = 0

    def answer_run(self, machine: Machine, prompt: str) -> None:
        """Answer one run of the real client."""
        with FakeApi(self._respond) as fake_api:
            (machine.bin / "claude").unlink(missing_ok=True)
            machine.use_client(fake_api)
            self.requests = machine.claude(prompt, env=self.variables)
        for request in self.requests:
            for result in request.blocks("tool_result"):
                assert not result.get("is_error"), result
        assert len(self.first_requests) == len(self.tasks)

    def _respond(self, request: Request) -> list[Block]:
        reply = self._as_agent(request) if is_subagent(request) else self._as_parent(request)
        self.output += reply
        return reply

    def _as_agent(self, request: Request) -> list[Block]:
        if len(self.first_requests) < self._delegated:
            self.first_requests.append(request)
        if calls := self._fetch(request, self.tasks[self._delegated - 1].needs):
            return calls
        for path in self.work:
            if calls := self._fetch(request, [whole_file(path)._replace(is_static=False)]):
                return calls
        return _DONE

    def _as_parent(self, request: Request) -> list[Block]:
        if self._delegated == len(self.tasks):
            return self._fetch(request, self._needs) or _DONE
        task = self.tasks[self._delegated]
        if _TOLD_NOT_TO_PASTE.search(request.text):
            to_paste, additions = [], [need.named for need in task.needs if need.named]
        else:
            to_paste = [need for need in task.needs if need.pasted]
            additions = [need.pasted for need in to_paste]
        if calls := self._fetch(request, [*self._needs, *to_paste]):
            return calls
        prompt = "\n".join([task.prompt, *additions])
        self.written += len(prompt)
        self._delegated += 1
        return [agent_call(task.agent, prompt)]

    def _fetch(self, request: Request, needs: Sequence[Need]) -> list[Block]:
        """Return the calls that read what is missing. No file is read twice in a conversation."""
        text = request.text
        asked = [call["input"] for call in request.blocks("tool_use")]
        calls = []
        for need in needs:
            call = _call_for(need)
            if call["input"] not in asked and not need.is_met(text):
                asked.append(call["input"])
                calls.append(call)
                if need.is_static:
                    self.reads += 1
        return calls


def _call_for(need: Need) -> Block:
    if need.is_printed:
        return tool_use("Bash", command=f"cat {shlex.quote(str(need.path))}")
    return tool_use("Read", file_path=str(need.path))
