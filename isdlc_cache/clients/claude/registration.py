"""Decides which hooks and permission rules go into which of Claude Code's settings files."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from isdlc_cache.clients.base import HookCounts, Registration, Setup, SharedFile
from isdlc_cache.clients.claude import permissions, settings, settings_schema
from isdlc_cache.clients.shared import editor, hook_entries
from isdlc_cache.clients.shared.hook_entries import Entry, Hooks, Settings
from isdlc_cache.errors import IsdlcError
from isdlc_cache.project import launchers
from isdlc_cache.system import files

_NO_HOOKS = HookCounts(start=0, compact=0, brief=0, command=0)
TOO_OLD_FOR_COMMANDS = (
    f"Before {settings_schema.LENIENT}, Claude Code has no hook for a command that you type, so the"
    " model has to fetch its context. Run `claude update`, then `isdlc update`."
)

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
    notes = []
    # An older client drops a whole file that has the event for typed commands, so that event
    # goes into the team's file only if it must.
    is_for_team = setup.scope == "project" and setup.team.relies_on_commands
    typed_commands = setup.team.command if is_for_team else setup.personal.command
    if typed_commands and settings_schema.is_client_strict():
        typed_commands = 0
        notes.append(TOO_OLD_FOR_COMMANDS)
    elif is_for_team:
        notes.append(
            f"Everyone who uses these hooks needs Claude Code {settings_schema.LENIENT} or newer."
        )
    shared = []
    for scope, path in settings_files(setup).items():
        hooks = _hooks_in(scope, setup)
        if scope == ("project" if is_for_team else "local"):
            names = _numbered("command", 0, typed_commands)
            hooks |= _as_hooks(setup, [_Row("UserPromptExpansion", "", names)])
        # The team's rules apply only in a trusted workspace, so the local file has them too.
        rules = {}
        if scope in (setup.scope, "local"):
            rules = permissions.wanted(setup.runtime, user=setup.is_user)
        edit = _SettingsEditor(setup, path, hooks, rules)
        shared.append(SharedFile(path, edit.add, edit.remove, is_personal=scope == "local"))
        notes += _fatal_faults(settings.SettingsFile(scope, str(Path(setup.root, path))))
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
    """Return the path of each file that this install may write, by scope."""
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
    rows = _numbered_rows(_NO_HOOKS, counts)
    rows.append(_Row("SessionStart", _EVERY_START, ["session-start"]))
    if not setup.is_user:
        rows.append(_Row("PreToolUse", "Task|Agent", ["brief"]))
    rows.append(_Row("PreCompact", "", ["pre-compact"], seconds=3))
    rows.append(_Row("Stop", "", ["stop"], seconds=10))
    return _as_hooks(setup, rows)


def _fatal_faults(file: settings.SettingsFile) -> list[str]:
    causes = [fault.cause for fault in settings_schema.faults(file.content) if fault.is_fatal]
    return [f"Claude Code will ignore all of {file.path} until you fix it: {c}." for c in causes]


def _hooks_in(scope: str, setup: Setup) -> Hooks:
    if setup.scope != "project":
        return all_hooks(setup, setup.personal) if scope == setup.scope else {}
    if scope == "project":
        return all_hooks(setup, setup.team)
    # One person's settings must not change the team's file.
    return _as_hooks(setup, _numbered_rows(setup.team, setup.personal))


def _numbered_rows(present: HookCounts, wanted: HookCounts) -> list[_Row]:
    """Return the size-limited hooks that `wanted` has beyond those `present`."""
    for_large = _numbered("subagent", wanted.brief, wanted.large_brief)
    if (wanted.large_brief, wanted.large_agents) == (present.large_brief, present.large_agents):
        for_large = []
    return [
        _Row("SessionStart", _STARTS, _numbered("part", present.start, wanted.start)),
        _Row("SessionStart", "compact", _numbered("part", present.compact, wanted.compact)),
        _Row("SubagentStart", "", _numbered("subagent", present.brief, wanted.brief)),
        _Row("SubagentStart", settings.matcher_for(wanted.large_agents), for_large),
        _Row("PostToolUse", "Skill", _numbered("command", present.command, wanted.command)),
    ]


def _numbered(name: str, after: int, last: int) -> list[str]:
    return [f"{name} {number}" for number in range(after + 1, last + 1)]


def _as_hooks(setup: Setup, rows: list[_Row]) -> Hooks:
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


def _folder(setup: Setup) -> str:
    if setup.is_user:
        return Path(os.path.relpath(settings.user_folder(), setup.root)).as_posix()
    return ".claude"


class _SettingsEditor(editor.HookEditor):
    """Also writes our permission rules, and replaces iSDLC's own cache hook."""

    def __init__(self, setup: Setup, path: str, hooks: Hooks, rules: permissions.Rules) -> None:
        super().__init__(path, hooks, self._runs_our_launcher, allows_bom=True)
        self._is_user = setup.is_user
        self._rules = rules
        self._every_rule = permissions.every_rule(user=setup.is_user)
        script = Path(setup.root, launchers.SCRIPTS["sh"])
        content = files.read_bytes(script) if script.is_file() else b""
        self._is_script_foreign = bool(content) and launchers.MARK not in content

    def insert(self, settings: Settings) -> None:
        was_installed = self._is_installed(settings)
        self.replace(settings, self.hooks, self._is_replaced)
        if was_installed:
            permissions.remove(settings, self._every_rule.difference(*self._rules.values()), {})
        permissions.add(settings, self._rules, self.path)

    def delete(self, settings: Settings, original: bytes | None) -> None:
        was_installed, had_hooks = self._is_installed(settings), self._has_our_hooks(settings)
        try:
            earlier = editor.parse(original, None)
        except IsdlcError:
            earlier = {}
        super().delete(settings, original)
        if had_hooks:
            _restore_upstream_hook(settings, earlier)
        if was_installed or original is not None:
            permissions.remove(settings, self._every_rule, earlier)

    def _has_our_hooks(self, settings: Settings) -> bool:
        return any(self.is_ours(hook.command) for hook in hook_entries.hooks(settings))

    def _is_installed(self, settings: Settings) -> bool:
        return self._has_our_hooks(settings) or permissions.has_ours(settings, user=self._is_user)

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
