"""Measures each recipient's whole request by source, on a copy in which nothing can run."""

import json
import re
import tomllib
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import tomlkit

from isdlc_cache.base import files, frontmatter
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.text import canonical, tokens
from isdlc_cache.clients.base import Client
from isdlc_cache.context.catalog import MAIN, Catalog
from isdlc_cache.diagnose.driver import PROMPT, Request, Turn, write
from isdlc_cache.diagnose.sandbox import Sandbox
from isdlc_cache.sources import deliveries

SOURCES = ("client", "tools", "memory", "agent_listing", "skill_listing", "definition")

# The fields that shape a request. Any other may start something, as `hooks` and `mcpServers` do.
_KEPT = (
    *("description", "when_to_use", "argument-hint", "disable-model-invocation"),
    *("tools", "disallowedTools", "skills", "memory", "omitClaudeMd", "paths", "applyTo"),
)
# Claude Code runs !`command`, and a fenced block that is marked with `!`.
_SHELL = re.compile(r"!(?=`)|(?<=```)!|(?<=~~~)!")
# How Claude Code opens its listings. Another client's entries are known by their descriptions.
_HEADINGS = {
    "Available agent types for the Agent tool": "agent_listing",
    "The following skills are available": "skill_listing",
}
# A client may shorten a description, so only its start is compared.
_START = 30
# Some text arrives only after a tool call. No client has this tool, so the call does nothing.
_CALL = Turn(tool="isdlc_measure")
_TASK = "Size check for subagent"
_STREAM = ["--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]
# Each delegation makes its parent's later requests longer.
_AGENTS_PER_RUN = 25

# The user's own memory files, from the home folder.
_PERSONAL = {
    "claude": (".claude/CLAUDE.md", ".claude/rules/**/*.md"),
    "codex": (".codex/AGENTS.md",),
    "gemini": (".gemini/GEMINI.md",),
    "copilot": (".copilot/copilot-instructions.md",),
}

# For each recipient, the estimated tokens from each source.
Sizes = dict[str, dict[str, int]]


def run(
    catalog: Catalog, names: Sequence[str], disallowed: Mapping[str, str], sandbox: Sandbox
) -> tuple[Sizes, Sizes]:
    """Measure these recipients, and then the agents in `disallowed` with that `disallowedTools`."""
    meter = _Meter(sandbox, catalog)
    meter.agents([name for name in names if name[0] != "/"])
    meter.commands([name for name in names if name[0] == "/" and name in meter.texts])
    now, meter.sizes = meter.sizes, {}
    for name, tools in disallowed.items():
        meter.define(name, {"disallowedTools": tools})
    meter.agents(list(disallowed))
    return now, meter.sizes


class _Meter:
    def __init__(self, sandbox: Sandbox, catalog: Catalog) -> None:
        self._sandbox = sandbox
        self._definitions = _definitions(catalog, sandbox.client)
        self._is_claude = sandbox.client.name == "claude"
        self._options = ["--settings", '{"disableAllHooks": true}'] if self._is_claude else []
        memory = list(catalog.native.get(sandbox.client.name, ()))
        for pattern in _PERSONAL.get(sandbox.client.name, ()):
            memory += map(str, sorted(Path.home().glob(pattern)))
        self._memory = _lines("\n".join(map(self._copy, memory)))
        # The text of each agent and `/command`, with what it loads.
        self.texts: dict[str, str] = {}
        self._descriptions: dict[str, str] = {}
        self.sizes: Sizes = {}
        for name in self._definitions:
            # The build has reported any file that cannot be read.
            with suppress(IsdlcError):
                self.define(name, {})

    def define(self, name: str, changed: dict[str, str]) -> None:
        """Write an agent or a command where the client looks for it."""
        path, *loaded = self._definitions[name]
        text = self._sandbox.door.read_listed(path)
        stated = {"name": _local_name(name), **changed}
        if self._place(name).endswith(".toml"):
            fields = tomllib.loads(text)
            body = str(fields.get("developer_instructions", ""))
            about = {"description": str(fields.get("description", "")), **stated}
            copy = tomlkit.dumps(about | {"developer_instructions": body})
        else:
            fields, body = frontmatter.split(text)
            if self._is_claude and name[0] != "/" and fields.get("model"):
                # Its own text and tools differ from model to model.
                stated["model"] = frontmatter.text_of(fields, "model")
            copy = _inert(text, stated)
        others = [self._copy(one) for one in loaded if one != path]
        write(self._sandbox.project / self._place(name), copy)
        self.texts[name] = "\n".join([_SHELL.sub("?", body), *others])
        self._descriptions[name] = frontmatter.text_of(fields, "description")

    def agents(self, names: list[str]) -> None:
        """Measure these agents, and the main conversation if it is among them."""
        per_run = _AGENTS_PER_RUN if self._is_claude else 1
        agents = [name for name in names if name != MAIN]
        for start in range(0, len(agents) or len(names), per_run):
            self._converse(PROMPT, MAIN if MAIN in names else "", agents[start : start + per_run])

    def commands(self, names: list[str]) -> None:
        if names and self._is_claude:
            self._commands_in_one_run(names)
            return
        for name in names:
            self._converse(self._sandbox.client.command_sign + _local_name(name), name, [])

    def _converse(self, prompt: str, parent: str, agents: list[str]) -> None:
        """Have the model call a tool, and then start each agent, which does the same."""
        driver, turns = self._sandbox.driver, [_CALL]
        for number, name in enumerate(agents):
            known_as = _local_name(name) if name in self.texts else name
            turns += driver.delegation(known_as, f"{_TASK} {number}")
        main, started = driver.script(turns, _TASK), set()

        def respond(request: Request) -> Turn:
            number = re.search(rf"{_TASK} (\d+)", request.text)
            name = parent
            if number and driver.is_from_subagent(request, _TASK):
                name = agents[int(number[1])]
            elif driver.is_side_request(request):
                return Turn("ok")
            if name in started:
                self._record(name, request)
            is_new_agent = name != parent and name not in started
            started.add(name)
            return _CALL if is_new_agent else main(request)

        self._sandbox.run(prompt, respond, *self._options)

    def _commands_in_one_run(self, names: list[str]) -> None:
        """Type each command into one Claude Code, with /clear between, since a start is slow."""
        typed, lines = {}, ""
        for name in names:
            command = f"/{_local_name(name)}" if self._place(name).endswith("SKILL.md") else name
            typed[command] = name
            for prompt in (command, "/clear"):
                message = {"role": "user", "content": prompt}
                lines += json.dumps({"type": "user", "message": message}) + "\n"

        def respond(request: Request) -> Turn:
            if request.tools and not request.blocks("tool_result"):
                return _CALL
            found = typed.keys() & re.findall("<command-name>([^<]+)<", request.text)
            if request.tools and len(found) == 1:
                self._record(typed[found.pop()], request)
            return Turn("ok")

        self._sandbox.run("", respond, *self._options, *_STREAM, stdin=lines.encode())

    def _record(self, name: str, request: Request) -> None:
        """Split a recipient's request by source, one line at a time."""
        if not name or name in self.sizes:
            return
        sizes = dict.fromkeys(SOURCES, 0)
        tools = self._sandbox.driver.tools_of(request.body)
        sizes["tools"] = len(json.dumps(tools, ensure_ascii=False))
        unseen = {"memory": self._memory.copy(), "definition": _lines(self.texts.get(name, ""))}
        starts = {line[:_START] for line in _lines("\n".join(self._descriptions.values()))}
        listing, is_new_paragraph = "", False
        for line in request.text.split("\n"):
            plain = _plain(line)
            # A listing ends at a paragraph that is part of no entry.
            is_entry = line.startswith("- ") or "(Tools: " in line or plain[:_START] in starts
            if line and is_new_paragraph and not is_entry:
                listing = ""
            listing = next((_HEADINGS[one] for one in _HEADINGS if line.startswith(one)), listing)
            is_new_paragraph = not line
            source = listing or next((key for key in unseen if unseen[key][plain]), "")
            if source in unseen:
                unseen[source][plain] -= 1
            sizes[source or self._listed_in(line)] += len(line) + 1
        self.sizes[name] = {source: tokens(characters) for source, characters in sizes.items()}

    def _listed_in(self, line: str) -> str:
        for name, description in self._descriptions.items():
            if not self._is_claude and len(description) > 10 and description[:_START] in line:
                return "skill_listing" if name[0] == "/" else "agent_listing"
        return "client"

    def _place(self, name: str) -> str:
        client = self._sandbox.client
        if name[0] != "/":
            return f"{client.agent_folders[0]}/{_local_name(name)}{client.agent_extension}"
        if self._definitions[name][0].endswith("/SKILL.md") or not client.command_folders:
            return f"{client.skill_folders[0]}/{_local_name(name)}/SKILL.md"
        return f"{client.command_folders[0]}{name.replace(':', '/')}.md"

    def _copy(self, path: str) -> str:
        """Copy a document to the same place, and return its text."""
        copy = self._sandbox.copy(path)
        if not copy:
            return ""
        if path.lower().endswith(".md"):
            write(copy, _inert(files.read_text(copy), {}))
        return files.read_text(copy)


def _definitions(catalog: Catalog, client: Client) -> dict[str, list[str]]:
    """For each agent and `/command`, list its file and then those that the client loads with it."""
    found = {}
    for one in deliveries.agents(catalog, client):
        if one.definition:
            found[one.name] = [one.definition, *catalog.agents[canonical(one.name)].preloaded]
    for command in catalog.commands.values():
        # Before an install, a client without commands of its own has only its skills.
        if client.command_folders or command.path.startswith(client.skill_folders):
            found[f"/{command.name}"] = [command.path, *command.inlined]
    return found


def _local_name(name: str) -> str:
    """Return a name that can be a file's, and that a project's own agent or skill may have."""
    return re.sub(r"[^\w-]", "-", name.removeprefix("/"))


def _inert(text: str, stated: dict[str, str]) -> str:
    fields, body = frontmatter.split(text)
    kept = {key: fields[key.lower()] for key in _KEPT if fields.get(key.lower())} | stated
    body = _SHELL.sub("?", body)
    if not kept and not body.lstrip().startswith("---"):
        return body
    lines = [f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in kept.items()]
    return "\n".join(["---", *(lines or ["copied: true"]), "---", body])


def _lines(text: str) -> Counter[str]:
    return Counter(map(_plain, text.split("\n")))


def _plain(line: str) -> str:
    """Clients number the lines of a file that they inline, and fill in a command's arguments."""
    return re.sub(r"^ *\d+\t|\$ARGUMENTS", "", line).strip()
