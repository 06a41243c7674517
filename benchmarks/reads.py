"""Static reads and characters written by the parent: a scripted model on the April corpus.

The script reads any needed file whose content is missing from its request, once a conversation.
As iSDLC's commands say, the parent pastes an agent's skills and gate, or the roundtable's personas
and topics, unless its context tells it not to. This shows what the client delivers, not what a
real model would do.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from benchmarks.bench import Bench
from isdlc_cache.clients.claude.standin import Reply, Request, StandIn, agent_call, tool_use
from isdlc_cache.profiles.isdlc.skills import parse
from tests.support.machine import write
from tests.support.projects import CACHE, CONSTITUTION, PHASE_AGENTS, SETTINGS, leaves
from tests.support.scripts import is_subagent


class Need(NamedTuple):
    path: Path
    # What a request must hold for the file to be unnecessary.
    facts: list[str]
    pasted: str = ""


class Task(NamedTuple):
    agent: str
    prompt: str
    needs: list[Need]


class Script:
    def __init__(self, needs: list[Need], tasks: list[Task]) -> None:
        self._needs = needs
        self._tasks = tasks
        self.reads = self.written = self.delegated = 0

    def __call__(self, request: Request) -> Reply:
        text = request.text
        if is_subagent(request):
            task = next(task for task in self._tasks if task.prompt in text)
            return self._read(request, task.needs) or "Done."
        if self.delegated == len(self._tasks):
            return "Done."
        task = self._tasks[self.delegated]
        to_paste = [] if "Do not paste them" in text else [n for n in task.needs if n.pasted]
        if reading := self._read(request, self._needs + to_paste):
            return reading
        prompt = "\n".join([task.prompt, *(need.pasted for need in to_paste)])
        self.written += len(prompt)
        self.delegated += 1
        return [agent_call(request, task.agent, prompt)]

    def _read(self, request: Request, needs: list[Need]) -> list[dict[str, object]]:
        done = {call["input"].get("file_path") for call in request.blocks("tool_use")}
        text = request.text
        lacking = {str(need.path) for need in needs if any(f not in text for f in need.facts)}
        self.reads += len(lacking - done)
        return [tool_use("Read", file_path=path) for path in sorted(lacking - done)]


def run(bench: Bench) -> None:
    for name, make in (("nine phases", _workflow), ("roundtable", _roundtable)):
        played = {
            mode: _play(bench, mode, make) for mode in ("hooks off", "one plain hook", "isdlc")
        }
        for mode, script in played.items():
            bench.row(f"{name}, {mode}: reads", script.reads, most=0 if mode == "isdlc" else None)
            bench.row(f"{name}, {mode}: characters", script.written)
    share = played["isdlc"].written / played["hooks off"].written
    bench.row("roundtable characters, isdlc / hooks off", 100 * share, "%", most=2)


def _play(bench: Bench, mode: str, make: Callable[[Path], Script]) -> Script:
    machine = bench.machine("april")
    machine.run(bench.isdlc, "init")
    if mode == "one plain hook":
        plain = {"type": "command", "command": f"cat {CACHE}"}
        write(machine.project / SETTINGS, {"hooks": {"SessionStart": [{"hooks": [plain]}]}})
    with StandIn(script := make(machine.project)) as standin:
        machine.use_client(standin)
        requests = machine.claude("Go.", env={"ISDLC_HOOKS": "off"} if mode == "hooks off" else {})
    agents = {request.headers.get("x-claude-code-agent-id") for request in requests} - {None}
    assert len(agents) == script.delegated > 0
    return script


def _workflow(project: Path) -> Script:
    constitution, config = _whole(project / CONSTITUTION), project / ".isdlc/config"
    owners = json.loads((config / "skills-manifest.json").read_text())["ownership"]
    skills = [(p, *parse(p.read_text())) for p in project.glob(".claude/skills/*/*/SKILL.md")]
    tasks = []
    for phase, agent in PHASE_AGENTS.items():
        gate = _member(config / "iteration-requirements.json", "phase_requirements", phase)
        paths = _member(config / "artifact-paths.json", "phases", phase)._replace(pasted="")
        owned = [
            Need(path, [identifier, description], f"{identifier}: {description}")
            for path, identifier, owner, description in skills
            if identifier in owners[agent]["skills"] and owner == agent
        ]
        prompt = f"Add a CSV export to the reports page.\nPhase key: {phase}"
        tasks.append(Task(agent, prompt, [constitution, gate, paths, *owned]))
    return Script([constitution, _member(config / "workflows.json", "workflows", "feature")], tasks)


def _roundtable(project: Path) -> Script:
    # The three personas that iSDLC always seats.
    names = ("business-analyst", "solutions-architect", "system-designer")
    paths = [project / f".claude/agents/persona-{name}.md" for name in names]
    paths += sorted(project.glob(".claude/skills/analysis-topics/*/*.md"))
    needs = [_whole(path)._replace(pasted=path.read_text()) for path in paths]
    prompt = "Analyse this idea: a CSV export on the reports page.\nArtifact folder: csv-export"
    return Script([], [Task("roundtable-analyst", prompt, needs)])


def _whole(path: Path) -> Need:
    return Need(path, [line.strip() for line in path.read_text().splitlines()])


def _member(path: Path, table: str, key: str) -> Need:
    value = json.loads(path.read_text())[table].get(key, {})
    facts = [json.dumps(leaf, ensure_ascii=False) for _, leaf in leaves(value)]
    return Need(path, facts, json.dumps(value, ensure_ascii=False))
