"""The adapter for Codex."""

import contextlib
import glob
import json
import os
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from isdlc_cache.base import files, git, jsonfile, launchers, paths, program
from isdlc_cache.base.errors import IN_CODEX, IsdlcError
from isdlc_cache.base.text import join_truncated, shell_words
from isdlc_cache.clients import autoloading, events, uncapped
from isdlc_cache.clients.base import Finding, Reading, Registration, Setup, ShellTool
from isdlc_cache.clients.events import Event, Fields, Handler, text
from isdlc_cache.context import instruction_files, markers
from isdlc_cache.context.source_files import Sources

# Codex loads no more of all the instruction files together, unless its settings say so.
DEFAULT_BYTES = 32_768

_CONFIG = ".codex/config.toml"
_MOST_FORKS = 50
_HEADER = "# Makes Codex ask you before these isdlc commands. `isdlc update` rewrites this file.\n"
# With any other limit, Codex cuts the middle out of a long text.
_UNLIMITED = {"timeout": 5, "additionalContextLimit": 0}
# A skill is named anywhere in a prompt. Capitals are left to shell variables.
_SKILL = r"(?s)(?:.*?\s)??\$([a-z][\w:-]*(?:\.[\w:-]+)*)\s*(.*)"
_PATCHED = r"(?m)^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+?)\s*$"
# Codex runs a hook where it was started, so the command walks up to the installed project.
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


class Codex(uncapped.Uncapped):
    name = "codex"
    title = "Codex"
    command_sign = "$"
    own_files = ("AGENTS.md", ".codex")
    agent_folders = (".codex/agents",)
    skill_folders = (".agents/skills", ".codex/skills")
    agent_extension = ".toml"
    built_in_agents = ("default", "worker", "explorer")

    oldest = "0.160.0"
    hook_file = ".codex/hooks.json"
    handlers: Mapping[str, Mapping[str, Any]] = {
        **dict.fromkeys(("SessionStart", "UserPromptSubmit", "SubagentStart"), _UNLIMITED),
        "Stop": {"timeout": 10},
        "PostToolUse": _UNLIMITED,
    }
    entry_fields: Mapping[str, Any] = {"PostToolUse": {"matcher": "^(Bash|apply_patch)$"}}
    stop_event, folder_event = "Stop", "PostToolUse"
    windows_key = "commandWindows"
    go_to_root = "while (!(Test-Path .isdlc/receipt.json) -and (Split-Path (pwd))) { cd .. }; "
    approval_note = (
        "Codex will ask you to trust this folder, then each of our hooks (/hooks lists them). Until"
        " you do, it skips them, and `codex exec` does not say so."
    )

    def answer(self, hook: str, fields: Fields, handle: Handler) -> str:
        sent = partial(_our_texts, text(fields, "transcript_path"))
        session = uncapped.session(text(fields, "session_id"), fields, sent)._replace(
            agent=text(fields, "agent_type"), agent_id=text(fields, "agent_id")
        )
        reply = handle(session, _parse(hook, fields), None)
        if hook == "Stop":
            return reply.with_notices(uncapped.block(reply.status))
        return reply.with_notices(events.context_output(hook, reply.context))

    def shell_tool(self) -> ShellTool:
        session = os.environ.get("CODEX_SESSION_ID", "")
        return ShellTool(session, escalation=IN_CODEX if session and _is_in_sandbox() else "")

    def reading(
        self, sources: Sources, folders: Sequence[str] = (), started_in: str = ""
    ) -> Reading:
        """Codex loads one file from each folder, from the top of the checkout down to the start."""
        config = _watch_config(sources, _user_config()) | _watch_config(sources, _CONFIG)
        if not isinstance(room := config.get("project_doc_max_bytes", DEFAULT_BYTES), int):
            room = 0
        fallbacks = list(jsonfile.strings(config.get("project_doc_fallback_filenames")))
        deciding = f"project_doc_max_bytes = {room}\n"
        deciding += f"project_doc_fallback_filenames = {json.dumps(fallbacks)}\n"
        chain, above = [started_in], []
        if top := git.top_of_checkout(sources.root):
            chain = autoloading.down_to(started_in)
            above = [one for one in autoloading.above(sources.root) if files.is_inside(one, top)]
        names = instruction_files.names_for(self.name) + fallbacks
        loaded: list[str] = []
        cut: list[str] = []
        for folder in above + chain:
            path = sources.first(*(posixpath.join(folder, name) for name in names))
            room -= sources.size(path)
            if folder in chain:
                (loaded if room >= 0 else cut).extend(instruction_files.loadable(sources, [path]))
        return Reading(loaded, cut=cut, settings={_CONFIG: deciding})

    def declared_agents(self, sources: Sources) -> dict[str, str]:
        """Read each `[agents.NAME]` table. Its `config_file` is relative to the configuration."""
        found = {}
        for name, role in jsonfile.members(_watch_config(sources, _CONFIG), "agents").items():
            if isinstance(role, dict):
                written = text(role, "config_file").replace("\\", "/") or "config.toml"
                path = posixpath.normpath(posixpath.join(".codex", written))
                found[name] = sources.first(path, _CONFIG)
        return found

    def command(self, runtime: str, arguments: str) -> str:
        script, records = launchers.script(runtime, "codex"), f"{launchers.STATE_FOLDER}/projects"
        return _FROM_ANY_FOLDER[runtime].format(script=script, records=records, arguments=arguments)

    def registration(self, setup: Setup) -> Registration:
        notes = [self.approval_note]
        notes += [f"{one.message} {one.remedy}" for one in self._worktree_faults(setup)]
        owned = {".codex/rules/isdlc.rules": _rules(setup.runtime)}
        return super().registration(setup)._replace(owned=owned, notes=notes)

    def obstacles(self, setup: Setup) -> Iterator[Finding]:
        for path in (os.path.join(setup.root, _CONFIG), _user_config()):
            features = jsonfile.members(_read_config(path), "features")
            switch = features.get("hooks", features.get("codex_hooks"))
            if switch is False:
                yield Finding.turned_off("features.hooks", path)
            if switch is not None:
                break
        yield from self._worktree_faults(setup)

    def approvals(self, setup: Setup) -> Iterator[Finding]:
        """Ask Codex itself, since only it can tell whether a hook is still the one approved."""
        # A hook would pay 30 ms for importing these.
        from isdlc_cache.base import isolation
        from isdlc_cache.clients import programs

        config = _read_config(_user_config())
        trust = {
            "projects": jsonfile.members(config, "projects"),
            "hooks": {"state": jsonfile.members(config, "hooks", "state")},
        }
        listed = isolation.run(partial(programs.codex_hooks, setup.root, trust))
        ours = [hook for hook in listed if self.is_ours(str(hook.get("command")))]
        running = [hook for hook in ours if hook["trustStatus"] == "trusted" and hook["enabled"]]
        if skipped := [hook["eventName"] for hook in ours if hook not in running]:
            message = "Codex skips hooks that are unapproved, changed or disabled"
            remedy = "Run `codex` here, and see /hooks."
            yield Finding("error", "approval", f"{message}: {join_truncated(skipped)}.", remedy)
        else:
            yield self.folder_trust(is_trusted=bool(ours))

    def _worktree_faults(self, setup: Setup) -> Iterator[Finding]:
        top, main_top = git.top_of_checkout(setup.root), paths.main_checkout(setup.root)
        if main_top in ("", top):
            return
        main = os.path.normpath(os.path.join(main_top, os.path.relpath(setup.root, top)))
        hooks = os.path.join(main, self.hook_file)
        if not os.path.isfile(hooks) or not self.is_ours(files.read_text(hooks)):
            message = "In a linked worktree Codex reads the hooks of the main checkout, and"
            remedy = "Run `isdlc init --client codex` there, or check this install out there."
            yield Finding("error", "hooks", f"{message} {main} has none of ours.", remedy)


def sandbox_advice(escalation: str) -> str:
    return (
        "The sandbox cannot write to `.git` or take the user's decisions. Run `workflow start`,\n"
        f"git's commits and every `{program.PERSON}` command\n{escalation}, and propose no"
        " `prefix_rule`."
    )


def _parse(hook: str, fields: Fields) -> Event:
    if hook == "Stop":
        # A reminder reaches the model with its tag escaped, and may come back so.
        message = uncapped.unescape(text(fields, "last_assistant_message"))
        headless = partial(_is_headless, text(fields, "transcript_path"))
        return events.Stop(message, bool(fields.get("stop_hook_active")), is_headless=headless)
    if hook == "PostToolUse":
        command = text(jsonfile.members(fields, "tool_input"), "command")
        return events.BeforeRequest(touch=events.Touch(_paths_named(command, text(fields, "cwd"))))
    source = text(fields, "source")
    if hook == "SubagentStart" or (hook == "SessionStart" and text(fields, "agent_id")):
        return events.AgentStart(is_compacted=source == "compact")
    if hook == "SessionStart":
        # A fork's transcript leads to all that it has inherited, so it is like a resume.
        return events.Start("resume" if source == "fork" else source)
    return events.BeforeRequest(command=uncapped.command_in(text(fields, "prompt"), _SKILL))


def _paths_named(command: str, cwd: str) -> list[str]:
    """Take each word for a path, from the working folder and from each folder after a `cd`."""
    if command.startswith("*** Begin Patch"):
        return [os.path.join(cwd, path) for path in re.findall(_PATCHED, command)]
    # The plain words also cover a script in quotes, and one that is not for sh.
    words = re.findall(r"""[^\s"'`;|&<>()=:,]+""", command)
    with contextlib.suppress(ValueError):
        words += shell_words(command)
    folders, named = [cwd], {cwd}
    for before, word in zip(["", *words], words, strict=False):
        named.update(os.path.join(folder, word) for folder in folders)
        if before == "cd":
            folders += [os.path.join(cwd, word), os.path.join(folders[-1], word)]
    return sorted(named)


def _our_texts(transcript: str) -> list[str]:
    """List our texts since the last compaction, oldest first, including those a fork inherited."""
    texts: list[str] = []
    end = None
    for _ in range(_MOST_FORKS):
        lines = uncapped.read_transcript(transcript).split(b"\n")
        for line in reversed(lines):
            if b'"type":"compacted"' not in line and b"[isdlc " not in line:
                continue
            record = jsonfile.parse_line(line)
            if end is not None and record.get("ordinal", 0) >= end:
                continue
            if record.get("type") == "compacted":
                return texts
            if jsonfile.lookup(record, "payload", "role") == "developer":
                for block in reversed(record["payload"].get("content") or []):
                    texts[:0] = markers.split_messages(str(jsonfile.lookup(block, "text")))
        about = jsonfile.members(jsonfile.parse_line(lines[0]), "payload")
        end = about.get("forked_from_ordinal_exclusive")
        if not isinstance(end, int):
            break
        # Transcripts are kept in `sessions/YEAR/MONTH/DAY/`.
        top = glob.escape(os.path.normpath(f"{transcript}/../../../.."))
        transcript = next(glob.iglob(f"{top}/*/*/*/*-{about.get('forked_from_id')}.jsonl"), "")
    return texts


def _is_headless(transcript: str) -> bool:
    """Check whether `codex exec` began the latest turn, or failing a record of that, the first."""
    data = uncapped.read_transcript(transcript)
    if triggers := re.findall(rb'"turn_trigger":"(\w+)"', data):
        return bool(triggers[-1] == b"exec")
    about = jsonfile.parse_line(data.partition(b"\n")[0])
    return bool(jsonfile.lookup(about, "payload", "source") == "exec")


def _is_in_sandbox() -> bool:
    """Look for a read-only `.codex` folder. Codex's variables are the same outside its sandbox."""
    nearest = (os.path.join(folder, ".codex") for folder in files.folders_upwards("."))
    in_home = os.path.dirname(_user_config())
    folders = (next(filter(os.path.isdir, nearest), in_home), in_home)
    return any(os.path.isdir(folder) and not os.access(folder, os.W_OK) for folder in folders)


def _rules(runtime: str) -> bytes:
    scripts = [launchers.script(runtime), launchers.script(runtime, "codex")]
    spellings: list[list[object]] = [
        # Codex matches a path to a program by its last part.
        [["isdlc", program.PERSON]],
        [["python", "python3"], "-m", "isdlc_cache"],
        [runtime, scripts, "cli"],
    ]
    rules = _HEADER
    # A rule matches only a prefix, so it cannot see what follows `-C DIR`.
    endings: list[list[object]] = [["-C"]]
    endings += [[command, [*words, "-C"]] for command, words in program.DECISIONS.items()]
    for spelling in spellings:
        for rest in endings:
            rules += f'prefix_rule(pattern={json.dumps([*spelling, *rest])}, decision="prompt")\n'
    return rules.encode()


def _user_config() -> str:
    folder = os.environ.get("CODEX_HOME") or os.path.expanduser("~/.codex")
    return os.path.join(folder, "config.toml")


def _watch_config(sources: Sources, path: str) -> dict[str, Any]:
    try:
        return _read_config(sources.full(path)) if sources.watch(path) else {}
    except IsdlcError:
        # Codex does not start with a damaged file, and `doctor` reports it.
        return {}


def _read_config(path: str) -> dict[str, Any]:
    # Most hooks read no settings, and need not pay for the parser.
    import tomllib

    try:
        return tomllib.loads(files.read_text(path)) if os.path.exists(path) else {}
    except (ValueError, RecursionError) as error:
        raise IsdlcError(f"invalid TOML: {error}", path=path, remedy="Correct it.") from None
