"""The adapter for Codex: its hook input and output, and the files that it loads by itself."""

import contextlib
import json
import os
import posixpath
import re
import tomllib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from isdlc_cache.base import files, git, jsonfile, launchers
from isdlc_cache.base.errors import IN_CODEX, IsdlcError
from isdlc_cache.base.files import folders_upwards
from isdlc_cache.base.text import shell_words
from isdlc_cache.clients import autoloading, events, wire
from isdlc_cache.clients.base import Reading, Registration, Setup, ShellTool
from isdlc_cache.clients.events import Event, Handler, text
from isdlc_cache.clients.uncapped import Uncapped
from isdlc_cache.context import markers
from isdlc_cache.context.instruction_files import loadable
from isdlc_cache.context.source_files import Sources

# Codex loads no more of all the files together, unless its settings say so.
DEFAULT_BYTES = 32_768
_CONFIG = ".codex/config.toml"


def describe(sources: Sources, started_in: str) -> Reading:
    """Codex loads one file from each folder, from the top of the checkout down to the start."""
    config = settings(sources)
    room = config.get("project_doc_max_bytes", DEFAULT_BYTES)
    room = room if isinstance(room, int) else 0
    fallbacks = list(jsonfile.strings(config.get("project_doc_fallback_filenames")))
    deciding = f"project_doc_max_bytes = {room}\n"
    deciding += f"project_doc_fallback_filenames = {json.dumps(fallbacks)}\n"
    names = ["AGENTS.override.md", "AGENTS.md", *fallbacks]
    top = git.top_of_checkout(sources.root)
    above = [
        one.as_posix() for one in Path(sources.root).parents if top and one.is_relative_to(top)
    ]
    chain, _ = autoloading.split_folders((), started_in)
    loaded: list[str] = []
    cut: list[str] = []
    for folder in [*reversed(above), *(chain if top else chain[-1:])]:
        path = sources.first(*(posixpath.join(folder, name) for name in names))
        room -= sources.size(path)
        if folder in chain:
            (loaded if room >= 0 else cut).extend(loadable(sources, [path]))
    return Reading(loaded, cut=cut, settings={_CONFIG: deciding})


def settings(sources: Sources) -> dict[str, Any]:
    """Return the user's settings, with the project's over them."""
    user_folder = os.environ.get("CODEX_HOME") or os.path.expanduser("~/.codex")
    found: dict[str, Any] = {}
    for path in (os.path.join(user_folder, "config.toml"), _CONFIG):
        # Codex does not start with a damaged file, and `doctor` reports it.
        with suppress(IsdlcError, ValueError, RecursionError):
            found |= (
                tomllib.loads(files.read_text(sources.full(path))) if sources.watch(path) else {}
            )
    return found


_COMPACTED = b'"type":"compacted"'
_MOST_FORKS = 50


def our_texts(transcript: str) -> list[str]:
    """List our texts since the last compaction, oldest first, including those a fork inherited."""
    texts: list[str] = []
    end = None
    for _ in range(_MOST_FORKS):
        lines = wire.transcript(transcript).split(b"\n")
        about = jsonfile.members(jsonfile.parse_line(lines[0]), "payload")
        for line in reversed(lines):
            if _COMPACTED not in line and b"[isdlc " not in line:
                continue
            record = jsonfile.parse_line(line)
            if end is not None and record.get("ordinal", 0) >= end:
                continue
            if record.get("type") == "compacted":
                return texts
            texts[:0] = _delivered(jsonfile.members(record, "payload"))
        end = about.get("forked_from_ordinal_exclusive")
        if not isinstance(end, int):
            break
        transcript = _find(str(about.get("forked_from_id")), transcript)
    return texts


def is_headless(transcript: str) -> bool:
    """Check whether `codex exec` began the latest turn, or failing a record of that, the first."""
    data = wire.transcript(transcript)
    if triggers := re.findall(rb'"turn_trigger":"(\w+)"', data):
        return bool(triggers[-1] == b"exec")
    about = jsonfile.parse_line(data.partition(b"\n")[0])
    return bool(jsonfile.lookup(about, "payload", "source") == "exec")


def _delivered(message: dict[str, object]) -> list[str]:
    content = message.get("content")
    if message.get("role") != "developer" or not isinstance(content, list):
        return []
    texts = []
    for block in content:
        texts += markers.split_messages(str(jsonfile.lookup(block, "text")))
    return texts


def _find(session: str, sibling: str) -> str:
    """Find another session's transcript. They are kept in `sessions/YEAR/MONTH/DAY/`."""
    top = os.path.normpath(os.path.join(sibling, *[os.pardir] * 4))
    for folder, _, names in os.walk(top):
        for name in names:
            if name.endswith(f"-{session}.jsonl"):
                return os.path.join(folder, name)
    return ""


_PATCHED = re.compile(r"(?m)^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+?)\s*$")


def paths_named(command: str, cwd: str) -> list[str]:
    """Take each word for a path, from the working folder and from each folder after a `cd`."""
    if command.startswith("*** Begin Patch"):
        return [os.path.join(cwd, path) for path in _PATCHED.findall(command)]
    # The plain words also cover a script in quotes, and one that is not for sh.
    words = re.findall(r"""[^\s"'`;|&<>()=:,]+""", command)
    with contextlib.suppress(ValueError):
        words += shell_words(command)
    folders, paths = [cwd], {cwd}
    for before, word in zip(["", *words], words, strict=False):
        paths.update(os.path.join(folder, word) for folder in folders)
        if before == "cd":
            folders += [os.path.join(cwd, word), os.path.join(folders[-1], word)]
    return sorted(paths)


if TYPE_CHECKING:
    from isdlc_cache.context.source_files import Sources

# A skill is named anywhere in a prompt. Capitals are left to shell variables.
_SKILL = r"(?s)(?:.*?\s)??\$([a-z][\w:-]*(?:\.[\w:-]+)*)\s*(.*)"


class Codex(Uncapped):
    name = "codex"
    title = "Codex"
    command_sign = "$"
    own_files: tuple[str, ...] = ("AGENTS.md", ".codex")
    agent_folders = (".codex/agents",)
    skill_folders = (".agents/skills", ".codex/skills")
    agent_extension = ".toml"
    built_in_agents = ("default", "worker", "explorer")

    def answer(self, hook: str, fields: Mapping[str, Any], handle: Handler) -> str:
        sent = partial(our_texts, text(fields, "transcript_path"))
        session = wire.session(text(fields, "session_id"), fields, sent)._replace(
            agent=text(fields, "agent_type"), agent_id=text(fields, "agent_id")
        )
        reply = handle(session, _parse(hook, fields), None)
        output = wire.block(reply.status) if hook == "Stop" else wire.context(hook, reply.context)
        return wire.with_notices(output, reply)

    def shell_tool(self) -> ShellTool:
        session = os.environ.get("CODEX_SESSION_ID", "")
        if not session:
            return ShellTool()
        escalation = IN_CODEX if _is_in_sandbox() else ""
        return ShellTool(session, escalation=escalation)

    def registration(self, setup: Setup) -> Registration:
        codex_install = self._install()
        registration = super().registration(setup)
        owned = {**registration.owned, codex_install.PATH: codex_install.render(setup.runtime)}
        return registration._replace(owned=owned)

    def reading(
        self, sources: "Sources", folders: Sequence[str] = (), started_in: str = ""
    ) -> Reading:

        return describe(sources, started_in)

    def declared_agents(self, sources: "Sources") -> dict[str, str]:
        roles = sources.peek(_CONFIG, "roles", _roles_in) or {}
        return {name: path if sources.watch(path) else _CONFIG for name, path in roles.items()}


def _roles_in(config: str) -> dict[str, str]:
    """Read each `[agents.NAME]` table. Its `config_file` is relative to the configuration."""
    # Hooks import this module, and only a rebuild reads the configuration.
    import tomllib

    try:
        agents = jsonfile.members(tomllib.loads(config), "agents")
    except (ValueError, RecursionError):
        # Codex does not start with it either, and `doctor` reports it.
        return {}
    roles = {}
    for name, role in agents.items():
        if isinstance(role, dict):
            written = text(role, "config_file").replace("\\", "/") or "config.toml"
            roles[name] = posixpath.normpath(posixpath.join(".codex", written))
    return roles


def _is_in_sandbox() -> bool:
    """Look for a read-only `.codex` folder. Codex's variables are the same outside its sandbox."""
    nearest = (os.path.join(folder, ".codex") for folder in folders_upwards("."))
    in_home = os.environ.get("CODEX_HOME") or os.path.expanduser("~/.codex")
    folders = (next(filter(os.path.isdir, nearest), in_home), in_home)
    return any(os.path.isdir(folder) and not os.access(folder, os.W_OK) for folder in folders)


def _parse(hook: str, fields: Mapping[str, Any]) -> Event:
    if hook == "Stop":
        # A reminder reaches the model with its tag escaped, and may come back so.
        message = wire.unescape(text(fields, "last_assistant_message"))
        headless = partial(is_headless, text(fields, "transcript_path"))
        return events.Stop(message, bool(fields.get("stop_hook_active")), is_headless=headless)
    if hook == "PostToolUse":
        command = text(jsonfile.members(fields, "tool_input"), "command")
        return events.Turn(touch=events.Touch(paths_named(command, text(fields, "cwd"))))
    source = text(fields, "source")
    if hook == "SubagentStart" or (hook == "SessionStart" and text(fields, "agent_id")):
        return events.AgentStart(is_compacted=source == "compact")
    if hook == "SessionStart":
        # A fork's transcript leads to all that it has inherited, so it is like a resume.
        return events.Start("resume" if source == "fork" else source)
    return events.Turn(command=wire.command_in(text(fields, "prompt"), _SKILL))


_FROM_ANY_FOLDER = {
    "sh": "/bin/sh -c 'root=/; cd -P .; until [ -f {script} ] && [ ! -k . ] && root=$PWD"
    ' && [ -f "$HOME/{records}$PWD/.interpreter" ] || [ . -ef .. ]; do cd .. || break; done;'
    ' cd "$root" && /bin/sh {script} {arguments}; exit 0\'',
    "node": 'node -e "let root; for (let at = process.cwd(); ; at = path.dirname(at)) {{'
    " if (fs.existsSync(at + '/{script}') && (fs.statSync(at).mode & 512) == 0) {{ root = at;"
    " if (fs.existsSync(path.join(os.homedir(), '{records}', at.replace(':', ''), '.interpreter')))"
    " break }} if (at == path.dirname(at)) break }} if (root) {{ process.chdir(root);"
    " require(path.resolve('{script}')).main(process.argv.slice(1)) }}\" -- {arguments}",
}


def hook_command(runtime: str, arguments: str) -> str:
    script, records = launchers.script(runtime, "codex"), f"{launchers.STATE_FOLDER}/projects"
    return _FROM_ANY_FOLDER[runtime].format(script=script, records=records, arguments=arguments)
