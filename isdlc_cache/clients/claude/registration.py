"""Which hooks and permission rules stand in which of the client's settings files."""

import copy
import os
from dataclasses import dataclass
from pathlib import Path

from isdlc_cache.clients.base import HookCounts, Registration, Setup, SharedFile
from isdlc_cache.clients.claude import home, permissions, settings, settings_schema, versions
from isdlc_cache.clients.claude.settings import Hooks, Settings
from isdlc_cache.errors import IsdlcError
from isdlc_cache.formats import jsonfile
from isdlc_cache.project import launchers
from isdlc_cache.system import files

NO_NEEDS = HookCounts(start=0, compact=0, brief=0, command=0)
TOO_OLD_FOR_COMMANDS = (
    f"Before {versions.LENIENT}, Claude Code has no hook for a command that you type, so the model"
    " has to fetch its context. Run `claude update`, then `isdlc update`."
)

_STARTS = "startup|resume|clear|fork"
_EVERY_START = "startup|resume|clear|compact|fork"
_LAUNCHER_MARK = b"isdlc launcher:"


@dataclass(frozen=True)
class _Row:
    """One entry of a settings file."""

    event: str
    matcher: str
    hooks: list[str]
    seconds: int = 5


def describe(setup: Setup) -> Registration:
    notes = []
    is_for_team = _scope_of_typed_commands(setup) == "project"
    typed_commands = setup.team.command if is_for_team else setup.personal.command
    if typed_commands and versions.is_strict():
        typed_commands = 0
        notes.append(TOO_OLD_FOR_COMMANDS)
    elif is_for_team:
        notes.append(
            f"Everyone who uses these hooks needs Claude Code {versions.LENIENT} or newer."
        )
    shared = []
    for scope, path in settings_files(setup).items():
        hooks = _hooks_in(scope, setup)
        if scope == _scope_of_typed_commands(setup):
            hooks |= typed_command_hooks(setup, typed_commands)
        # The team's rules count only in a trusted workspace; one's own count at once.
        rules = {}
        if scope in (setup.scope, "local"):
            rules = permissions.wanted(setup.runtime, user=setup.is_user)
        editor = _Editor(setup, path, hooks, rules)
        shared.append(SharedFile(path, editor.add, editor.remove, is_personal=scope == "local"))
        notes += _fatal_faults(Path(setup.root, path))
    folder = _folder(setup)
    rival_starts = [
        f"{folder}/commands/start.md",
        str(home.folder() / "skills/start/SKILL.md"),
        str(home.folder() / "commands/start.md"),
    ]
    start_skill = f"{folder}/skills/start/SKILL.md"
    return Registration(
        shared=shared, notes=notes, start_skill=start_skill, rival_starts=rival_starts
    )


def settings_files(setup: Setup) -> dict[str, str]:
    """The path of each scope's file."""
    if setup.is_user:
        return {"user": f"{_folder(setup)}/settings.json"}
    return launchers.SETTINGS_FILES


def all_hooks(setup: Setup, needs: HookCounts) -> Hooks:
    rows = _numbered_rows(NO_NEEDS, needs)
    rows.append(_Row("SessionStart", _EVERY_START, ["session-start"]))
    if not setup.is_user:
        rows.append(_Row("PreToolUse", "Task|Agent", ["brief"]))
    rows.append(_Row("PreCompact", "", ["pre-compact"], seconds=3))
    rows.append(_Row("Stop", "", ["stop"], seconds=10))
    return _as_hooks(setup, rows)


def typed_command_hooks(setup: Setup, count: int) -> Hooks:
    return _as_hooks(setup, [_Row("UserPromptExpansion", "", _numbered("command", 0, count))])


def _scope_of_typed_commands(setup: Setup) -> str:
    """The team's file only if it must be: an older client drops a whole file for this event."""
    return "project" if setup.scope == "project" and setup.team.relies_on_commands else "local"


def _fatal_faults(path: Path) -> list[str]:
    faults = settings_schema.faults(
        _parse_or_empty(files.read_bytes(path) if path.is_file() else None)
    )
    causes = [fault.cause for fault in faults if fault.is_fatal]
    return [f"Claude Code will ignore all of {path} until you mend it: {c}." for c in causes]


def _parse_or_empty(data: bytes | None) -> Settings:
    try:
        return settings.parse(data, None)
    except IsdlcError:
        return {}


def _hooks_in(scope: str, setup: Setup) -> Hooks:
    if setup.scope != "project":
        return all_hooks(setup, setup.personal) if scope == setup.scope else {}
    if scope == "project":
        return all_hooks(setup, setup.team)
    # One person's settings must not change the team's file.
    return _as_hooks(setup, _numbered_rows(setup.team, setup.personal))


def _numbered_rows(present: HookCounts, wanted: HookCounts) -> list[_Row]:
    """The capped hooks that `wanted` has beyond those `present`."""
    return [
        _Row("SessionStart", _STARTS, _numbered("part", present.start, wanted.start)),
        _Row("SessionStart", "compact", _numbered("part", present.compact, wanted.compact)),
        _Row("SubagentStart", "", _numbered("subagent", present.brief, wanted.brief)),
        _Row("PostToolUse", "Skill", _numbered("command", present.command, wanted.command)),
    ]


def _numbered(name: str, after: int, last: int) -> list[str]:
    return [f"{name} {number}" for number in range(after + 1, last + 1)]


def _as_hooks(setup: Setup, rows: list[_Row]) -> Hooks:
    hooks: Hooks = {}
    for row in rows:
        if not row.hooks:
            continue
        entry: settings.Entry = {"matcher": row.matcher} if row.matcher else {}
        entry["hooks"] = []
        for arguments in row.hooks:
            command = launchers.hook_command(setup.runtime, arguments, user=setup.is_user)
            entry["hooks"].append({"type": "command", "command": command, "timeout": row.seconds})
        hooks.setdefault(row.event, []).append(entry)
    return hooks


def _folder(setup: Setup) -> str:
    if setup.is_user:
        return Path(os.path.relpath(home.folder(), setup.root)).as_posix()
    return ".claude"


class _Editor:
    """Adds our entries to one settings file, and takes them out again."""

    def __init__(self, setup: Setup, path: str, hooks: Hooks, rules: permissions.Rules) -> None:
        self._setup = setup
        self._path = path
        self._hooks = hooks
        self._rules = rules
        self._every_rule = permissions.every_rule(user=setup.is_user)
        script = Path(setup.root, launchers.SCRIPTS["sh"])
        content = files.read_bytes(script) if script.is_file() else b""
        self._is_script_foreign = bool(content) and _LAUNCHER_MARK not in content

    def add(self, data: bytes | None) -> bytes | None:
        before = settings.parse(data, self._path)
        after = copy.deepcopy(before)
        settings.replace_hooks(after, self._hooks, self._is_replaced, self._path)
        if self._has_ours(before):
            permissions.remove(after, self._every_rule.difference(*self._rules.values()), {})
        permissions.add(after, self._rules, self._path)
        if after == before:
            return data
        data = data or b""
        # The client reads settings as UTF-8 only.
        if files.saved_as(data)[1] != "utf-8":
            data = files.decode_exactly(data).encode()
        return jsonfile.update(data, after)

    def remove(self, data: bytes, original: bytes | None) -> bytes | None:
        before = settings.parse(data, self._path)
        after = copy.deepcopy(before)
        earlier = _parse_or_empty(original)
        settings.replace_hooks(after, {}, self._is_ours, self._path)
        if after != before:
            settings.restore_upstreams(after, earlier)
        if self._has_ours(before) or original is not None:
            permissions.remove(after, self._every_rule, earlier)
        if after == before:
            return data
        if not after and not original:
            return None
        return jsonfile.update(data, after)

    def _has_ours(self, content: Settings) -> bool:
        has_hooks = any(self._is_ours(hook.command) for hook in settings.hooks(content))
        return has_hooks or permissions.has_ours(content, user=self._setup.is_user)

    def _is_ours(self, command: str) -> bool:
        """Our entries are known by their script's path, unless another tool's script is there."""
        if self._is_script_foreign and launchers.SCRIPTS["sh"] in command:
            return False
        return settings.is_ours(command)

    def _is_replaced(self, command: str) -> bool:
        if settings.is_upstreams(command):
            return not self._setup.is_user
        return self._is_ours(command)
