"""Finds out what reaches the model: the instruction files, and the text that our hooks send.

The client works on a copy of the instruction files. Our hooks do their work in the real project.
"""

import html
import os
import re
import shlex
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from isdlc_cache.base import files, git, isolation, jsonfile, launchers
from isdlc_cache.base.text import join_truncated, without_frontmatter
from isdlc_cache.clients import autoloading, hookfile, table
from isdlc_cache.clients.arrivals import CUT, NEVER, START, TOUCH, TWICE, Arrival, arrivals
from isdlc_cache.clients.base import Finding, Setup
from isdlc_cache.clients.claude import settings
from isdlc_cache.clients.uncapped import Uncapped
from isdlc_cache.context import conversations, generated, instruction_files, source_files
from isdlc_cache.context.instruction_files import InstructionFile, Instructions, WithoutGenerated
from isdlc_cache.diagnose.driver import PROMPT, Request, Turn, write
from isdlc_cache.diagnose.sandbox import Sandbox
from isdlc_cache.sources import lost_instructions

_RUNS_SOMETHING = re.compile(r"(?i)command|helper|refresh|export|script|program|wrapper|args")
# The client only matches text against these values, and never runs or opens them.
_INERT_KEYS = ("$schema", "allow", "ask", "deny", "matcher", "if")


def copy_hooks(sandbox: Sandbox, setup: Setup, relay: Callable[[str], str]) -> Iterator[Finding]:
    """Register in the sandbox our hooks that would load, and name each file that is rejected.

    Claude Code is never given the real settings. It judges sanitized copies, which can do nothing.
    """
    loaded = settings.read(setup.root)
    rejected = dict(_rejected(Sandbox(sandbox.client, setup.root, sandbox.folder / "own"), loaded))
    hooks: hookfile.Hooks = {}
    for file in loaded:
        if file.scope not in settings.PROJECT_SCOPES or file.path in rejected:
            continue
        for hook in file.hooks():
            verbatim = launchers.hook_command(setup.runtime, settings.arguments_of(hook.command))
            if hook.command == verbatim and hook.event != "Stop":
                handler = {"type": "command", "command": relay(hook.command), "timeout": 5}
                entry = {"matcher": hook.matcher or "", "hooks": [handler]}
                hooks.setdefault(hook.event, []).append(entry)
    if not settings.disabled_hooks(loaded):
        write(sandbox.project / ".claude/settings.json", {"hooks": hooks})
    for path, cause in rejected.items():
        message = f"Claude Code rejects {path}, so nothing in it applies: {cause}."
        yield Finding("error", "settings", message, "Correct it.")


def _rejected(sandbox: Sandbox, loaded: list[settings.SettingsFile]) -> Iterator[tuple[str, str]]:
    """Yield each rejected file and the reason. A hook added to its copy shows whether it loaded."""
    copies = {}
    for file in loaded:
        folder = sandbox.home if file.scope == "user" else sandbox.project
        if file.error:
            yield file.path, file.error.cause
        # The client reads the managed file itself.
        elif file.scope != "managed":
            copy = copies[file.path] = folder / ".claude" / os.path.basename(file.path)
            content = sanitize("", file.content, str(sandbox.project))
            mark = {"type": "command", "command": f"echo >{shlex.quote(copy.as_posix())}.loaded"}
            starts = [*hookfile.events(content).get("SessionStart", []), {"hooks": [mark]}]
            write(copy, jsonfile.merge(content, {"hooks": {"SessionStart": starts}}))
    said = sandbox.run(PROMPT, lambda request: Turn("ok")).said
    for path, copy in copies.items():
        # Where an administrator has turned hooks off, no copy leaves a mark.
        if not os.path.exists(f"{copy}.loaded") and not settings.disabled_hooks(loaded):
            reason = said.partition(str(copy))[2].partition("\n")[0].strip(" :.")[:300]
            yield path, reason or "a key has the wrong shape, which `claude doctor` names"


def sanitize(key: str, value: Any, folder: str) -> Any:
    """Replace whatever could name a program, a file, a host or a secret with a value like it.

    Keys, types and single words stay, because the client's checks are about those.
    """
    if isinstance(value, list):
        return [sanitize(key, element, folder) for element in value]
    if isinstance(value, dict):
        if key == "env":
            # The names themselves can do harm here, such as ANTHROPIC_BASE_URL.
            values = sanitize("command", list(value.values()), folder)
            return {f"ISDLC_COPY_{number}": one for number, one in enumerate(values)}
        if key == "source" and isinstance(value.get("source"), str):
            # A marketplace can be fetched over ssh, which no proxy stops.
            return {"source": "directory", "path": folder}
        return {name: sanitize(name, member, folder) for name, member in value.items()}
    if isinstance(value, bool):
        # No plugin or sandbox starts, and hooks stay on.
        return False
    if not isinstance(value, str) or not value or key in _INERT_KEYS:
        return value
    if not _RUNS_SOMETHING.search(key):
        if re.fullmatch(r"[\w-]*|\d+\.\d+\.\d+", value):
            return value
        if re.match(r"(?i)[a-z][a-z+]*://", value):
            return "http://fake-api.invalid"
        if value.startswith(("/", "~")):
            return folder
    return "echo harmless"


# The model reads one file in each folder, and every read makes the later requests longer.
_MOST_FOLDERS = 40
_TASK = "Delivery check for a subagent."
# A shorter line could be in the client's own prompt by chance.
_SHORTEST_LINE = 12
_NOT_CUT_OFF = "With no network namespace here, offline settings and a proxy held the client."
# Passes a hook's input on with the real project's path in place of the copy's, and logs it.
_SWAP = """import os, sys
copy, real, log = map(os.fsencode, sys.argv[1:])
data = sys.stdin.buffer.read().replace(copy, real)
open(log, "ab", buffering=0).write(data)
sys.stdout.buffer.write(data)"""


class Proof(NamedTuple):
    # How each instruction file arrived. One that could not be tried is left out.
    measured: dict[str, str]
    # There is none for a project without instruction files.
    verdict: Finding | None
    # The text of the first request of the main conversation, and of the subagent.
    main: str
    subagent: str
    # With our hooks: the first request after the command was typed, and what else was noticed.
    command: str = ""
    findings: Sequence[Finding] = ()


def try_hooks(sandbox: Sandbox, setup: Setup, member: str, agent: str, command: str) -> Proof:
    """Try a start, and the agent and the typed command if given. `member` is a monorepo's."""
    (inputs := sandbox.folder / "inputs").touch()
    findings = _copy_hooks(sandbox, setup, member)
    sandbox.has_hooks = True
    if not isolation.is_cut_off():
        findings.append(Finding("ok", "live", _NOT_CUT_OFF))
    try:
        proof = prove(sandbox, agent=agent)._replace(findings=findings)
        if not command:
            return proof
        if sandbox.client.name == "claude":
            # The real command may run programs, so an empty one takes its name.
            path = sandbox.project / f".claude/commands{command.split()[0].replace(':', '/')}.md"
            files.write_atomic(path, PROMPT.encode(), inside=sandbox.project)
        requests = sandbox.run(command, sandbox.driver.script([], _TASK)).requests
        return proof._replace(command=requests[0].text)
    finally:
        # The hooks have kept a record of each conversation.
        logged = inputs.read_text("utf-8", "replace")
        for session in set(re.findall(r'"session(?:_id|Id)":\s*"([^"]+)"', logged)):
            conversations.forget(setup.root, session)


def prove(sandbox: Sandbox, started_in: str = "", agent: str = "") -> Proof:
    """Have the model read a file in each folder and start `agent`, and compare with our table."""
    root, client, driver = sandbox.root, sandbox.client, sandbox.driver
    sources = WithoutGenerated(root)
    found = instruction_files.find(sources)
    rows = arrivals(sources, client, found, started_in)
    sandbox.started_in = started_in
    _copy_instructions(sandbox, found)
    folders = [started_in, *autoloading.below(started_in, found.folders)[:_MOST_FOLDERS]]
    # Codex gets lost files from our hooks, which know only the real project's folders.
    place = Path(root) if client.name == "codex" else sandbox.project
    turns, options = [], []
    for folder in folders:
        write(sandbox.project / folder / "isdlc-check.txt", "A file.\n")
        turns.append(driver.read(place / folder / "isdlc-check.txt"))
    if agent:
        options = driver.define_agent(sandbox.project, agent)
        turns += driver.delegation(agent, _TASK)
    run = sandbox.run(PROMPT, driver.script(turns, _TASK), *options)
    main = [one for one in run.requests if not driver.is_from_subagent(one, _TASK)]
    subagent = next((one.text for one in run.requests if one not in main), "")
    observed, tried = observe(found.files, main), {*autoloading.down_to(started_in), *folders}
    served = lost_instructions.served(root, rows)
    measured, wrong = {}, []
    for row in rows:
        path, expected = row.file.path, _expected(sandbox, row, served)
        if expected and path in observed and row.file.folder in tried:
            measured[path] = observed[path]
            if observed[path] not in expected:
                wrong.append(f"{path} ({observed[path]})")
    message = f"{client.title}'s own requests confirm the table for {len(measured):,} of"
    verdict = Finding("ok", "live", f"{message} {len(rows):,} instruction files.")
    if wrong:
        message = f"{client.title} did not do as `isdlc context` says: {join_truncated(wrong)}."
        verdict = Finding("error", "live", message, "Update the client, or report its version.")
    return Proof(measured, verdict if rows else None, main[0].text, subagent)


def _expected(sandbox: Sandbox, row: Arrival, served: set[tuple[str, str]]) -> list[str]:
    """List the ways in which the file may arrive, or none if this run cannot show it."""
    if (row.file.path, row.client) in served:
        return [START, TOUCH] if sandbox.has_hooks or row.client != "codex" else []
    if row.file.kind == instruction_files.RULE and row.arrives == TOUCH:
        # We cannot tell which file a rule with patterns is waiting for.
        return []
    if row.arrives == NEVER and sandbox.has_hooks:
        # It may come as required reading.
        return [NEVER, START]
    return [row.arrives]


def observe(found: Sequence[InstructionFile], requests: Sequence[Request]) -> dict[str, str]:
    """Look for the lines that only one file has. A file with no such line is left out."""
    lines = {}
    for file in found:
        # A client may drop a comment, and puts an import's text in the place of its name.
        text = re.sub(r"(?s)<!--.*?-->|@\S+", "\n", without_frontmatter(file.text))
        lines[file.path] = list(map(_letters, text.split("\n")))
    everything = "\n".join(map("".join, lines.values()))
    first, last = _letters(requests[0].text), _letters(requests[-1].text)
    observed = {}
    for path, own in lines.items():
        distinct = [one for one in own if len(one) >= _SHORTEST_LINE and everything.count(one) == 1]
        copies = Counter(map(last.count, distinct))
        if copies[0]:
            observed[path] = CUT if distinct[0] in last else NEVER
        elif copies[1]:
            observed[path] = START if all(line in first for line in distinct) else TOUCH
        elif copies:
            observed[path] = TWICE
    return observed


def _letters(text: str) -> str:
    """Drop all but letters and digits, since each client escapes and indents in its own way."""
    return re.sub(r"\W|_", "", html.unescape(html.unescape(text)))


def _copy_instructions(sandbox: Sandbox, found: Instructions) -> None:
    """Copy the files, what we generate for them, and the settings that decide which load."""
    root, project = sandbox.root, sandbox.project
    if git.top_of_checkout(root):
        git.run(project, "init", "--template=")
    reading = sandbox.client.reading(WithoutGenerated(root), found.folders, sandbox.started_in)
    for path in sorted({*found.paths, *reading.loaded, *reading.on_touch, *reading.cut}):
        sandbox.copy(path)
    for path, text in reading.settings.items():
        place = sandbox.home / path[2:] if path.startswith("~/") else project / path
        text = text.replace(Path(root).as_posix(), project.as_posix())
        if place.exists():
            # Gemini CLI has our hooks in the same file.
            text = jsonfile.minify(jsonfile.read_object(place) | jsonfile.parse(text))
        write(place, text)
    installed = table.installed_names(root)
    remedies = lost_instructions.Losses(root).remedies(installed)
    generated.sync(str(project), remedies)
    if sandbox.has_hooks:
        # In a fresh clone the first hook would send the root file too, as none was generated yet.
        generated.sync(root, remedies)


def _copy_hooks(sandbox: Sandbox, setup: Setup, member: str) -> list[Finding]:
    """Register those of our hooks that are as we wrote them, since doctor has checked only those.

    The stop hook is left out, because running it would use up a reminder of the goal.
    """
    client = sandbox.client
    if not isinstance(client, Uncapped):
        return list(copy_hooks(sandbox, setup, partial(_relay, sandbox, member)))
    hooks: hookfile.Hooks = {}
    registered = hookfile.events(jsonfile.read_with_comments(Path(setup.root, client.hook_file)))
    for event in client.handlers.keys() - {client.stop_event}:
        command = client.handler(setup.runtime, event)["command"]
        for entry in registered.get(event, []):
            for handler in hookfile.handlers_of(entry) or [entry]:
                if hookfile.command_of(handler) == command:
                    copy = {key: handler[key] for key in client.handlers[event] if key in handler}
                    copy |= {"type": "command", "command": _relay(sandbox, member, command)}
                    hooks.setdefault(event, []).append(client.entry(event, copy))
    write(sandbox.project / client.hook_file, {**client.header, "hooks": hooks})
    return []


def _relay(sandbox: Sandbox, member: str, command: str) -> str:
    """Return a command that runs one of our hooks in the real project, with the user's home."""
    homes = os.environ.keys() & {"HOME", "USERPROFILE", "XDG_CONFIG_HOME"}
    variables = {name: os.environ[name] for name in homes}
    variables |= {"CLAUDE_PROJECT_DIR": sandbox.root, "ISDLC_PROJECT": member}
    lines = [f"export {name}={shlex.quote(value)}" for name, value in variables.items()]
    copy, real = (jsonfile.minify(str(one))[1:-1] for one in (sandbox.project, sandbox.root))
    swap = shlex.join([sys.executable, "-ISc", _SWAP, copy, real, str(sandbox.folder / "inputs")])
    lines.append(f'cd "$CLAUDE_PROJECT_DIR" && {swap} | sh -c {shlex.quote(command)}')
    # Equal commands stay equal, because a client may run those only once.
    script = sandbox.folder / f"{source_files.digest(command)}.sh"
    write(script, "\n".join(lines))
    return f"sh {shlex.quote(script.as_posix())}"
