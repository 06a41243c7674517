"""Runs the user's client on a copy of the project, and measures each recipient's request."""

import json
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

from isdlc_cache.base import isolation
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.text import one_line, tokens
from isdlc_cache.context.catalog import MAIN
from isdlc_cache.diagnose.driver import PROMPT, Driver, Respond, Turn
from isdlc_cache.diagnose.replica import Original, Replica, local_name
from isdlc_cache.diagnose.server import Request

SOURCES = ("client", "tools", "memory", "agent_listing", "skill_listing", "definition")

# How Claude Code opens its listings. Another client's entries are known by their descriptions.
_HEADINGS = {
    "Available agent types for the Agent tool": "agent_listing",
    "The following skills are available": "skill_listing",
}
# A client may shorten a description, so only its start is compared.
_START = 30
# Clients number the lines of a file that they inline, and fill in a command's arguments.
_REWRITTEN = re.compile(r"^ *\d+\t|\$ARGUMENTS")


def split(request: Request, driver: Driver, replica: Replica, name: str) -> dict[str, int]:
    """Return the estimated tokens from each source, in the request of the recipient `name`."""
    sizes = dict.fromkeys(SOURCES, 0)
    sizes["tools"] = len(json.dumps(driver.tools_of(request.body), ensure_ascii=False))
    known = {"memory": _lines(replica.memory), "definition": _lines(replica.texts.get(name, ""))}
    described = _described(replica)
    lines = request.text.split("\n")
    for line, listing in zip(lines, _listings(lines, replica), strict=True):
        plain = _plain(line)
        source = listing or next((key for key in known if known[key][plain] > 0), "")
        if source in known:
            known[source][plain] -= 1
        source = source or next((key for start, key in described if start in line), "client")
        sizes[source] += len(line) + 1
    return {source: tokens(characters) for source, characters in sizes.items()}


def _listings(lines: list[str], replica: Replica) -> list[str]:
    """Name the listing that each line is in. One ends at a paragraph that is part of no entry."""
    starts = {line[:_START] for line in _lines("\n".join(replica.descriptions.values()))}
    found, current, is_new_paragraph = [], "", False
    for line in lines:
        is_entry = line.startswith("- ") or "(Tools: " in line or _plain(line)[:_START] in starts
        if line and is_new_paragraph and not is_entry:
            current = ""
        current = next((key for text, key in _HEADINGS.items() if line.startswith(text)), current)
        found.append(current)
        is_new_paragraph = not line
    return found


def _described(replica: Replica) -> list[tuple[str, str]]:
    if replica.original.client.name == "claude":
        return []
    return [
        (text[:_START], "skill_listing" if name.startswith("/") else "agent_listing")
        for name, text in replica.descriptions.items()
        if len(text) > 10
    ]


def _lines(text: str) -> Counter[str]:
    return Counter(map(_plain, text.split("\n")))


def _plain(line: str) -> str:
    return _REWRITTEN.sub("", line).strip()


# Some text arrives only after a tool call. No client has this tool, so the call does nothing.
_CALL = Turn(tool="isdlc_measure")
_TASK = "Size check for subagent"
_NUMBER = re.compile(rf"{_TASK} (\d+)")
_TYPED = re.compile(r"<command-name>/(?!clear<)([^<]+)</command-name>")
_NO_HOOKS = ["--settings", '{"disableAllHooks": true}']
_STREAM = ["--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]
# Each delegation makes its parent's later requests longer.
_AGENTS_PER_RUN = 25

# For each recipient, the estimated tokens from each source.
Sizes = dict[str, dict[str, int]]


class Measured(NamedTuple):
    now: Sizes
    # The agents that were tried again with another `disallowedTools` line.
    changed: Sizes


def run(
    driver: Driver,
    original: Original,
    names: Sequence[str],
    disallowed: Mapping[str, str],
    progress: Callable[[], object],
) -> Measured:
    """Measure `main`, the agents and the `/commands` in `names`. Call `progress` after each."""
    isolation.find_program(driver.program)
    with tempfile.TemporaryDirectory(prefix="isdlc-", ignore_cleanup_errors=True) as folder:
        trial = partial(_Trial, driver, original, Path(folder).resolve(), progress)
        return isolation.run(partial(_measure, trial, original, names, disallowed))


def _measure(
    trial: Callable[[str, Mapping[str, str]], "_Trial"],
    original: Original,
    names: Sequence[str],
    disallowed: Mapping[str, str],
) -> Measured:
    agents = [name for name in names if name != MAIN and not name.startswith("/")]
    commands = [name for name in names if name.startswith("/")]
    if original.client.name != "claude":
        alone = trial("all", {})
        now = alone.agents(agents, MAIN in names, per_run=1)
        return Measured(now | alone.commands_singly(commands), {})
    with ThreadPoolExecutor() as pool:
        first = pool.submit(lambda: trial("now", {}).agents(agents, MAIN in names))
        typed = pool.submit(lambda: trial("run", {}).commands_in_one_run(commands))
        again = pool.submit(lambda: trial("new", disallowed).agents(list(disallowed), False))
        return Measured(first.result() | typed.result(), again.result())


class _Trial:
    """One copy of the project, and the runs of the client in it."""

    def __init__(
        self,
        driver: Driver,
        original: Original,
        folder: Path,
        progress: Callable[[], object],
        label: str,
        disallowed: Mapping[str, str],
    ) -> None:
        self._driver = driver
        self._progress = progress
        self._options = _NO_HOOKS if original.client.name == "claude" else []
        self._replica = Replica(original, folder / label)
        self._replica.fill(disallowed)
        self._sizes: Sizes = {}

    def agents(self, names: list[str], with_main: bool, per_run: int = _AGENTS_PER_RUN) -> Sizes:
        batches = [names[start : start + per_run] for start in range(0, len(names), per_run)]
        for batch in batches or [[]] * with_main:
            self._run(PROMPT, self._model(MAIN if with_main else "", batch))
        return self._sizes

    def commands_singly(self, names: list[str]) -> Sizes:
        for name in names:
            if name in self._replica.texts:
                typed = self._replica.original.client.command_sign + local_name(name[1:])
                self._run(typed, self._model(name, []))
        return self._sizes

    def commands_in_one_run(self, names: list[str]) -> Sizes:
        """Type each command into one Claude Code, with /clear between, since a start is slow."""
        typed = {}
        for name in names:
            is_skill = self._replica.original.commands[name[1:]].path.endswith("SKILL.md")
            typed[local_name(name[1:]) if is_skill else name[1:]] = name

        def respond(request: Request) -> Turn:
            if request.tools and not request.blocks("tool_result"):
                return _CALL
            found = set(_TYPED.findall(request.text)) & typed.keys()
            if request.tools and len(found) == 1:
                self._record(typed[found.pop()], request)
            return Turn("ok")

        lines = []
        for command in typed:
            for prompt in (f"/{command}", "/clear"):
                message = {"role": "user", "content": prompt}
                lines.append(json.dumps({"type": "user", "message": message}) + "\n")
        if lines:
            arguments = ["-p", "--strict-mcp-config", *self._options, *_STREAM]
            home, project = self._replica.home, self._replica.project
            self._driver.run(home, project, arguments, respond, "".join(lines).encode())
        return self._sizes

    def _model(self, parent: str, agents: list[str]) -> Respond:
        """Return a model that calls a tool, and then starts each agent, which does the same."""
        driver = self._driver
        turns = [_CALL]
        for number, name in enumerate(agents):
            is_copied = name in self._replica.texts
            turns += driver.delegation(local_name(name) if is_copied else name, f"{_TASK} {number}")
        remaining, started = iter(turns), set()

        def respond(request: Request) -> Turn:
            if driver.is_side_request(request) and _TASK not in request.text:
                return Turn("ok")
            is_agent = driver.is_from_subagent(request, _TASK)
            number = _NUMBER.search(request.text) if is_agent else None
            name = agents[int(number[1])] if number else parent
            if name in started:
                self._record(name, request)
            elif is_agent:
                started.add(name)
                return _CALL
            started.add(name)
            return driver.finish if is_agent else next(remaining, Turn("ok"))

        return respond

    def _record(self, name: str, request: Request) -> None:
        if name and name not in self._sizes:
            self._sizes[name] = split(request, self._driver, self._replica, name)
            self._progress()

    def _run(self, prompt: str, respond: Respond) -> None:
        arguments = self._driver.arguments(prompt, self._options)
        result = self._driver.run(self._replica.home, self._replica.project, arguments, respond)
        if not result.requests:
            cause = f"`{self._driver.program}` sent no request: {one_line(result.said)[-300:]}"
            raise IsdlcError(cause, remedy="Check that it starts.")
