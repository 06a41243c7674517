"""Decides which hooks and permission rules go into which of Claude Code's settings files."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from isdlc_cache.base import files, git, jsonfile, launchers, paths, program, signing
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.clients import hookfile
from isdlc_cache.clients.base import HookCounts, Registration, Setup, SharedFile
from isdlc_cache.clients.claude import settings
from isdlc_cache.clients.claude.settings import numbered
from isdlc_cache.clients.hookfile import Entry, Hooks, Settings

_LOCAL = launchers.SETTINGS_FILES["local"]
_IN_PROJECT = r"""(?:CLAUDE_PROJECT_DIR\}?["']?/|(?<![^\s"'])(?:\./)?)"""
_SH_IN_PROJECT = re.compile(_IN_PROJECT + re.escape(launchers.SCRIPTS["sh"]))
_NODE = re.compile(r"""inject-session-cache\.cjs["']?( +(?:--user|[a-z]))?""")


def describe(setup: Setup) -> Registration:
    shared, notes = [], []
    for scope, path in settings_files(setup).items():
        edit = _SettingsEditor(setup, path, _hooks_in(scope, setup))
        shared.append(SharedFile(path, edit.add, edit.remove, is_personal=scope == "local"))
        if fault := settings.SettingsFile(scope, os.path.join(setup.root, path)).fault():
            notes.append(fault)
    for file in _at_git_root(setup):
        shared.append(file)
        if not git.ask(paths.main_checkout(setup.root), "check-ignore", _LOCAL):
            notes.append(
                f"Our hooks are also in {file.path}, for a start in a subfolder. That file is"
                f" yours alone: add {_LOCAL} to the repository's .gitignore."
            )
    folder, personal = _folder(setup), paths.claude_folder()
    rivals = [f"{folder}/commands/start.md", f"{personal}/commands/start.md"]
    rivals.append(f"{personal}/skills/start/SKILL.md")
    return Registration({}, shared, notes, f"{folder}/skills/start/SKILL.md", rivals)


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
    hooks: Hooks = {}

    def add(event: str, matcher: str, names: list[str], seconds: int = 5) -> None:
        entry: Entry = {"matcher": matcher} if matcher else {}
        for name in names:
            command = launchers.hook_command(setup.runtime, name, user=setup.is_user)
            handler = {"type": "command", "command": command, "timeout": seconds}
            entry.setdefault("hooks", []).append(handler)
        if names:
            hooks.setdefault(event, []).append(entry)

    add("SessionStart", "startup|resume|clear|fork", numbered("part", counts.start))
    add("SessionStart", "compact", numbered("part", counts.compact))
    add("SessionStart", "startup|resume|clear|compact|fork", ["session-start"])
    add("SubagentStart", "", numbered("subagent", counts.brief))
    for_large = numbered("subagent", counts.large_brief)[counts.brief :]
    add("SubagentStart", settings.matcher_for(counts.large_agents), for_large)
    add("UserPromptExpansion", "", numbered("command", counts.command))
    add("PostToolUse", "Skill", numbered("command", counts.command))
    if not setup.is_user:
        add("PreToolUse", "Task|Agent", ["brief"])
    add("PreCompact", "", ["pre-compact"], seconds=3)
    add("Stop", "", ["stop"], seconds=10)
    return hooks


def _hooks_in(scope: str, setup: Setup) -> Hooks:
    """The local file repeats the team's hooks, because only it counts in a subfolder."""
    if scope == "project":
        return all_hooks(setup, setup.team) if setup.scope == "project" else {}
    # A subfolder's hooks find the project through the home folder.
    is_needed = scope == setup.scope or setup.personal != setup.team or signing.can_have_key()
    return all_hooks(setup, setup.personal) if is_needed else {}


def _at_git_root(setup: Setup) -> Iterator[SharedFile]:
    """Describe the git root's local file, for a project that is in a subfolder or a worktree."""
    top = paths.main_checkout(setup.root)
    full = os.path.join(top, _LOCAL)
    if setup.is_user or top in ("", os.path.realpath(setup.root)):
        return
    if not files.is_inside(full, top) or git.is_tracked(full) or not signing.can_have_key():
        return
    path = Path(os.path.relpath(full, setup.root)).as_posix()
    # The repository's other projects use the same hooks, so their number is never lowered.
    present = settings.hook_counts(top, ["local"])
    edit = _SettingsEditor(setup, path, all_hooks(setup, present.covering(setup.personal)))
    if os.path.exists(os.path.join(top, paths.RECEIPT)):
        # The git root's own install removes them.
        yield SharedFile(path, edit.add, lambda data, original: data, is_personal=True)
    else:
        yield SharedFile(path, edit.add, edit.remove, is_personal=True)


def _folder(setup: Setup) -> str:
    if setup.is_user:
        return Path(os.path.relpath(paths.claude_folder(), setup.root)).as_posix()
    return ".claude"


def _permissions(*, is_user: bool) -> dict[str, list[str]]:
    """List our rules. Without an ask rule, auto mode would leave a decision to a classifier."""
    # `*isdlc*` is either name of the person's program, with any path and with `-C`.
    asked = [f"*isdlc* workflow {word}*" for word in program.DECISIONS["workflow"]]
    asked += ["*isdlc* session close*", "*isdlc* session start* --replace*", "*isdlc* config set *"]
    context = {
        "Bash": ["*isdlc* context* add *", "*isdlc* context* drop *", "*isdlc* context* --apply*"],
        # The model reads the report with its own program, so here one rule does for three.
        "PowerShell": [f"*{program.PERSON}* context *"],
    }
    # A rule for every project must not run the gates of one that was only cloned.
    allowed = f"{program.AGENT} session *" if is_user else f"{program.AGENT} *"
    rules: dict[str, list[str]] = {"allow": [], "ask": []}
    for tool, patterns in context.items():
        rules["allow"].append(f"{tool}({allowed})")
        rules["ask"] += [f"{tool}({pattern})" for pattern in asked + patterns]
        if not is_user:
            # An allowed command would otherwise leave the sandbox unasked, and a gate would
            # then run tests that the model wrote.
            rules["ask"].append(f"{tool}(dangerouslyDisableSandbox:true)")
    return rules


def _listed(content: Settings, kind: str) -> list[object]:
    rules = jsonfile.lookup(content, "permissions", kind)
    return rules if isinstance(rules, list) else []


class _SettingsEditor(hookfile.HookEditor):
    """Also writes our permission rules beside our hooks, and replaces iSDLC's own cache hook."""

    allows_bom = True

    def __init__(self, setup: Setup, path: str, hooks: Hooks) -> None:
        super().__init__(path, hooks, self._runs_our_launcher)
        self._is_user = setup.is_user
        self._rules = _permissions(is_user=setup.is_user)
        script = Path(setup.root, launchers.SCRIPTS["sh"])
        content = files.read_bytes(script) if script.is_file() else b""
        self._is_script_foreign = bool(content) and launchers.MARK not in content

    def insert(self, settings: Settings) -> None:
        if self.hooks:
            self._add_rules(settings)
        elif self._has_our_hooks(settings):
            self._remove_rules(settings, {})
        self.replace(settings, self.hooks, self._is_replaced)

    def delete(self, settings: Settings, original: bytes | None) -> None:
        earlier = {}
        with suppress(IsdlcError):
            earlier = hookfile.parse(original, None)
        has_rules = all(rule in _listed(settings, "allow") for rule in self._rules["allow"])
        had_hooks = self._has_our_hooks(settings)
        super().delete(settings, original)
        if had_hooks:
            _restore_upstream_hook(settings, earlier)
        if had_hooks or has_rules or original is not None:
            self._remove_rules(settings, earlier)

    def _add_rules(self, content: Settings) -> None:
        permissions = content.setdefault("permissions", {})
        for kind, ours in self._rules.items():
            if not isinstance(permissions, dict) or not isinstance(permissions.get(kind, []), list):
                cause = f"`permissions` must be an object in which `{kind}` is a list"
                raise IsdlcError(cause, path=self.path, remedy="Correct it.")
            present = permissions.setdefault(kind, [])
            present += [rule for rule in ours if rule not in present]

    def _remove_rules(self, content: Settings, original: Settings) -> None:
        """Take our rules out, except those that `original` shows to be the user's."""
        for kind, ours in self._rules.items():
            before, theirs = _listed(content, kind), _listed(original, kind)
            kept = [rule for rule in before if rule not in ours or rule in theirs]
            if kept:
                content["permissions"][kind] = kept
            elif before:
                del content["permissions"][kind]
                if not content["permissions"]:
                    del content["permissions"]

    def _has_our_hooks(self, content: Settings) -> bool:
        return any(self.is_ours(hook.command) for hook in hookfile.hooks(content))

    def _runs_our_launcher(self, command: str) -> bool:
        """Know our hooks by the launcher's path, unless another tool's script is at that path."""
        is_foreign = self._is_script_foreign and launchers.SCRIPTS["sh"] in command
        return is_ours(command) and not is_foreign

    def _is_replaced(self, command: str) -> bool:
        return self.is_ours(command) or (is_upstream_hook(command) and not self._is_user)


def _restore_upstream_hook(content: Settings, original: Settings) -> None:
    if any(is_upstream_hook(hook.command) for hook in hookfile.hooks(content)):
        return
    for event, entries in hookfile.events(original).items():
        for entry in entries:
            handlers = hookfile.handlers_of(entry)
            if theirs := [one for one in handlers if is_upstream_hook(hookfile.command_of(one))]:
                listed = content.setdefault("hooks", {}).setdefault(event, [])
                listed.append({**entry, "hooks": theirs})
