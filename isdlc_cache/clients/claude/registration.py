"""Decides which hooks and permission rules go into which of Claude Code's settings files."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from isdlc_cache.base import files, git, jsonfile, launchers, paths, program, signing
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.paths import main_checkout
from isdlc_cache.clients import hook_entries, hookfile
from isdlc_cache.clients.base import HookCounts, Registration, Setup, SharedFile
from isdlc_cache.clients.claude import settings, settings_schema
from isdlc_cache.clients.hook_entries import Entry, Hooks, Settings

# The rules in each list of `permissions`.
Rules = dict[str, list[str]]


def wanted(*, user: bool) -> Rules:
    """List our rules. Without an ask rule, auto mode would leave a decision to a classifier."""
    rules: Rules = {"allow": [], "ask": []}
    for tool in ("Bash", "PowerShell"):
        asked = _decisions(tool)
        if user:
            # A rule for every project must not run the gates of one that was only cloned.
            rules["allow"].append(f"{tool}({program.AGENT} session *)")
        else:
            rules["allow"].append(f"{tool}({program.AGENT} *)")
            # An allowed command would otherwise leave the sandbox unasked, and a gate would
            # then run tests that the model wrote.
            asked.append("dangerouslyDisableSandbox:true")
        rules["ask"] += [f"{tool}({pattern})" for pattern in asked]
    return rules


def _decisions(tool: str) -> list[str]:
    """List a pattern for each decision. `*isdlc*` is either name, with any path and with `-C`."""
    patterns = [f"*isdlc* workflow {word}*" for word in program.DECISIONS["workflow"]]
    patterns += ["*isdlc* session close*", "*isdlc* session start* --replace*"]
    patterns.append("*isdlc* config set *")
    if tool == "PowerShell":
        # The model reads the report with its own program, so here one rule does for three.
        return [*patterns, f"*{program.PERSON}* context *"]
    return [*patterns, *(f"*isdlc* context* {end}" for end in ("add *", "drop *", "--apply*"))]


def has_all(settings: Settings, rules: Rules) -> bool:
    return all(rule in listed(settings, kind) for kind, ours in rules.items() for rule in ours)


def listed(settings: Settings, kind: str) -> list[object]:
    rules = jsonfile.lookup(settings, "permissions", kind)
    return list(rules) if isinstance(rules, list) else []


def add(settings: Settings, rules: Rules, path: object) -> None:
    for kind, ours in rules.items():
        permissions = settings.setdefault("permissions", {})
        if not isinstance(permissions, dict) or not isinstance(permissions.get(kind, []), list):
            cause = f"`permissions` must be an object in which `{kind}` is a list"
            raise IsdlcError(cause, path=path, remedy="Correct it and try again.")
        present = permissions.setdefault(kind, [])
        present += [rule for rule in ours if rule not in present]


def remove(settings: Settings, rules: Rules, original: Settings) -> None:
    """Take `rules` out, except those that `original` shows to be the user's."""
    for kind, ours in rules.items():
        before, theirs = listed(settings, kind), listed(original, kind)
        kept = [rule for rule in before if rule not in ours or rule in theirs]
        if kept == before:
            continue
        settings["permissions"][kind] = kept
        if not kept:
            del settings["permissions"][kind]
        if not settings["permissions"]:
            del settings["permissions"]


_LOCAL = launchers.SETTINGS_FILES["local"]
_STARTS = "startup|resume|clear|fork"
_EVERY_START = "startup|resume|clear|compact|fork"
_IN_PROJECT = r"""(?:CLAUDE_PROJECT_DIR\}?["']?/|(?<![^\s"'])(?:\./)?)"""
_SH_IN_PROJECT = re.compile(_IN_PROJECT + re.escape(launchers.SCRIPTS["sh"]))
_NODE = re.compile(r"""inject-session-cache\.cjs["']?( +(?:--user|[a-z]))?""")


class _Row(NamedTuple):
    """One entry of a settings file, with the names of the hooks that it runs."""

    event: str
    matcher: str
    hooks: list[str]
    seconds: int = 5


def describe(setup: Setup) -> Registration:
    shared, notes = [], []
    for scope, path in settings_files(setup).items():
        edit = _SettingsEditor(setup, path, _hooks_in(scope, setup))
        shared.append(SharedFile(path, edit.add, edit.remove, is_personal=scope == "local"))
        notes += _fatal_faults(settings.SettingsFile(scope, str(Path(setup.root, path))))
    for file in [] if setup.is_user else _at_git_root(setup):
        shared.append(file)
        if not git.ask(main_checkout(setup.root), "check-ignore", _LOCAL):
            notes.append(
                f"Our hooks are also in {file.path}, for a start in a subfolder. That file is"
                f" yours alone: add {_LOCAL} to the repository's .gitignore."
            )
    folder = _folder(setup)
    rival_starts = [
        f"{folder}/commands/start.md",
        os.path.join(settings.user_folder(), "skills/start/SKILL.md"),
        os.path.join(settings.user_folder(), "commands/start.md"),
    ]
    start_skill = f"{folder}/skills/start/SKILL.md"
    return Registration(
        shared=shared, notes=notes, start_skill=start_skill, rival_starts=rival_starts
    )


def settings_files(setup: Setup) -> dict[str, str]:
    """Return the path of each of the install's own settings files, by scope."""
    if setup.is_user:
        return {"user": f"{_folder(setup)}/settings.json"}
    return launchers.SETTINGS_FILES


def is_ours(command: str) -> bool:
    match = _NODE.search(command)
    is_user_wide = f'{launchers.SCRIPTS["sh"]}" --user ' in command
    return bool((match and match[1]) or is_user_wide or _SH_IN_PROJECT.search(command))


def is_upstream_hook(command: str) -> bool:
    """Recognise iSDLC's own cache hook. It has our Node launcher's name, but no argument."""
    match = _NODE.search(command)
    return bool(match and not match[1])


def all_hooks(setup: Setup, counts: HookCounts) -> Hooks:
    for_large = _numbered("subagent", counts.large_brief)[counts.brief :]
    rows = [
        _Row("SessionStart", _STARTS, _numbered("part", counts.start)),
        _Row("SessionStart", "compact", _numbered("part", counts.compact)),
        _Row("SessionStart", _EVERY_START, ["session-start"]),
        _Row("SubagentStart", "", _numbered("subagent", counts.brief)),
        _Row("SubagentStart", settings.matcher_for(counts.large_agents), for_large),
        _Row("UserPromptExpansion", "", _numbered("command", counts.command)),
        _Row("PostToolUse", "Skill", _numbered("command", counts.command)),
        _Row("PreToolUse", "Task|Agent", [] if setup.is_user else ["brief"]),
        _Row("PreCompact", "", ["pre-compact"], seconds=3),
        _Row("Stop", "", ["stop"], seconds=10),
    ]
    hooks: Hooks = {}
    for row in rows:
        if not row.hooks:
            continue
        entry: Entry = {"matcher": row.matcher} if row.matcher else {}
        entry["hooks"] = []
        for arguments in row.hooks:
            command = launchers.hook_command(setup.runtime, arguments, user=setup.is_user)
            entry["hooks"].append({"type": "command", "command": command, "timeout": row.seconds})
        hooks.setdefault(row.event, []).append(entry)
    return hooks


def _hooks_in(scope: str, setup: Setup) -> Hooks:
    """The local file repeats the team's hooks, because only it counts in a subfolder."""
    if scope == "project":
        return all_hooks(setup, setup.team) if setup.scope == "project" else {}
    # A subfolder's hooks find the project through the home folder.
    is_needed = scope == setup.scope or setup.personal != setup.team or signing.can_have_key()
    return all_hooks(setup, setup.personal) if is_needed else {}


def _at_git_root(setup: Setup) -> list[SharedFile]:
    """Describe the git root's local file, for a project that is in a subfolder or a worktree."""
    top = main_checkout(setup.root)
    if top in ("", os.path.realpath(setup.root)):
        return []
    full = os.path.join(top, _LOCAL)
    if not files.is_inside(full, top) or git.is_tracked(full) or not signing.can_have_key():
        return []
    path = Path(os.path.relpath(full, setup.root)).as_posix()
    # The repository's other projects use the same hooks, so their number is never lowered.
    present = settings.hook_counts(top, ["local"])
    edit = _SettingsEditor(setup, path, all_hooks(setup, present.covering(setup.personal)))
    if os.path.exists(os.path.join(top, paths.RECEIPT)):
        # The git root's own install removes them.
        return [SharedFile(path, edit.add, lambda data, original: data, is_personal=True)]
    return [SharedFile(path, edit.add, edit.remove, is_personal=True)]


def _fatal_faults(file: settings.SettingsFile) -> list[str]:
    causes = [fault.cause for fault in settings_schema.faults(file.content) if fault.is_fatal]
    return [f"Claude Code will ignore all of {file.path} until you fix it: {c}." for c in causes]


def _numbered(name: str, count: int) -> list[str]:
    return [f"{name} {number}" for number in range(1, count + 1)]


def _folder(setup: Setup) -> str:
    if setup.is_user:
        return Path(os.path.relpath(settings.user_folder(), setup.root)).as_posix()
    return ".claude"


class _SettingsEditor(hookfile.HookEditor):
    """Also writes our permission rules beside our hooks, and replaces iSDLC's own cache hook."""

    def __init__(self, setup: Setup, path: str, hooks: Hooks) -> None:
        super().__init__(path, hooks, self._runs_our_launcher, allows_bom=True)
        self._is_user = setup.is_user
        self._rules = wanted(user=setup.is_user)
        script = Path(setup.root, launchers.SCRIPTS["sh"])
        content = files.read_bytes(script) if script.is_file() else b""
        self._is_script_foreign = bool(content) and launchers.MARK not in content

    def insert(self, settings: Settings) -> None:
        had_hooks = self._has_our_hooks(settings)
        self.replace(settings, self.hooks, self._is_replaced)
        if self.hooks:
            add(settings, self._rules, self.path)
        elif had_hooks:
            remove(settings, self._rules, {})

    def delete(self, settings: Settings, original: bytes | None) -> None:
        had_hooks = self._has_our_hooks(settings)
        try:
            earlier = hookfile.parse(original, None)
        except IsdlcError:
            earlier = {}
        super().delete(settings, original)
        if had_hooks:
            _restore_upstream_hook(settings, earlier)
        if had_hooks or original is not None or has_all(settings, self._rules):
            remove(settings, self._rules, earlier)

    def _has_our_hooks(self, settings: Settings) -> bool:
        return any(self.is_ours(hook.command) for hook in hook_entries.hooks(settings))

    def _runs_our_launcher(self, command: str) -> bool:
        """Know our hooks by the launcher's path, unless another tool's script is at that path."""
        if self._is_script_foreign and launchers.SCRIPTS["sh"] in command:
            return False
        return is_ours(command)

    def _is_replaced(self, command: str) -> bool:
        if is_upstream_hook(command):
            return not self._is_user
        return self.is_ours(command)


def _restore_upstream_hook(content: Settings, original: Settings) -> None:
    if any(is_upstream_hook(hook.command) for hook in hook_entries.hooks(content)):
        return
    for event, entries in hook_entries.events(original).items():
        for entry in entries:
            handlers = hook_entries.handlers_of(entry)
            if theirs := [h for h in handlers if is_upstream_hook(hook_entries.command_of(h))]:
                listed = content.setdefault("hooks", {}).setdefault(event, [])
                listed.append({**entry, "hooks": theirs})
