"""Which hooks and permission rules belong in Claude Code's settings, and whether they are there."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

from isdlc_cache.base import files, git, launchers, paths, program, signing
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.text import join_truncated
from isdlc_cache.clients import hookfile, programs
from isdlc_cache.clients.base import Finding, HookCounts, Registration, Setup, SharedFile
from isdlc_cache.clients.claude import settings
from isdlc_cache.clients.claude.settings import numbered
from isdlc_cache.clients.hookfile import Entry, Hooks, Settings

_LOCAL = launchers.SETTINGS_FILES["local"]
_IN_PROJECT = r"""(?:CLAUDE_PROJECT_DIR\}?["']?/|(?<![^\s"'])(?:\./)?)"""
_SH_IN_PROJECT = re.compile(_IN_PROJECT + re.escape(launchers.SCRIPTS["sh"]))
_NODE = re.compile(r"""inject-session-cache\.cjs["']?( +(?:--user|[a-z]))?""")
# An older client drops a whole settings file that has the hook for typed commands.
_OLDEST = "2.1.150"
# The oldest that was seen to obey the git root's local settings in a subfolder.
_OLDEST_IN_SUBFOLDERS = "2.1.240"

_Hooks = list[hookfile.RegisteredHook]


def describe(setup: Setup) -> Registration:
    shared, notes = [], []
    for scope, path in _settings_files(setup).items():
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


def _settings_files(setup: Setup) -> dict[str, str]:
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
            hookfile.remove_rules(settings, self._rules, {})
        self.replace(settings, self.hooks, self._is_replaced)

    def delete(self, settings: Settings, original: bytes | None) -> None:
        earlier = {}
        with suppress(IsdlcError):
            earlier = hookfile.parse(original, None)
        allowed = hookfile.rules_in(settings, "allow")
        has_rules = all(rule in allowed for rule in self._rules["allow"])
        had_hooks = self._has_our_hooks(settings)
        super().delete(settings, original)
        if had_hooks:
            _restore_upstream_hook(settings, earlier)
        if had_hooks or has_rules or original is not None:
            hookfile.remove_rules(settings, self._rules, earlier)

    def _add_rules(self, content: Settings) -> None:
        permissions = content.setdefault("permissions", {})
        for kind, ours in self._rules.items():
            if not isinstance(permissions, dict) or not isinstance(permissions.get(kind, []), list):
                cause = f"`permissions` must be an object in which `{kind}` is a list"
                raise IsdlcError(cause, path=self.path, remedy="Correct it.")
            present = permissions.setdefault(kind, [])
            present += [rule for rule in ours if rule not in present]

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


def examine(setup: Setup) -> Iterator[Finding]:
    loaded = settings.read(setup.root, ("user", "managed") if setup.is_user else settings.SCOPES)
    hooks: dict[str, _Hooks] = {}
    for file in loaded:
        if file.error:
            yield Finding.from_error("warning", "settings", file.error)
        ours = [hook for hook in file.hooks() if is_ours(hook.command)]
        if fault := file.fault():
            yield Finding("error" if ours else "warning", "settings", fault, "Correct it.")
        if file.scope in _settings_files(setup):
            hooks[file.scope] = ours
            if any(is_upstream_hook(hook.command) for hook in file.hooks()):
                message = "iSDLC's own cache hook is registered again, as its updater leaves it."
                yield Finding("warning", "duplicates", message, setup.update_remedy)
    if not setup.is_user and not hooks.get("local") and (top := paths.main_checkout(setup.root)):
        # A new worktree has no local file, and the client runs the hooks of the main checkout's.
        hooks["local"] = settings.our_hooks(top, ["local"])
    yield from _check_registered(setup, list(chain(*hooks.values())), hooks.get(setup.scope, []))
    for name, place in settings.disabled_hooks(loaded).items():
        yield Finding.turned_off(name, place)
    if not setup.is_user:
        yield from _check_subfolders(setup)
    yield programs.check_version("claude", "Claude Code", _OLDEST, _OLDEST_IN_SUBFOLDERS)


def _check_registered(setup: Setup, ours: _Hooks, in_own_file: _Hooks) -> Iterator[Finding]:
    # A teammate has only the install's own file, so the local one cannot make up for it.
    for_anyone = HookCounts(start=min(setup.personal.start, 1), compact=0, brief=0, command=0)
    running = [*_running(setup, for_anyone, in_own_file), *_running(setup, setup.personal, ours)]
    if absent := list({name: None for name, commands in running if not commands}):
        message = f"Not registered as they should be: {join_truncated(absent)}."
        yield Finding("error", "hooks", message, setup.update_remedy)
    else:
        yield Finding("ok", "hooks", "They are registered for Claude Code.")
    # The client runs identical commands once, so only those that differ are a fault.
    if any(len(commands) > 1 for _, commands in running):
        message = "Some are registered twice with different commands, so both run."
        yield Finding("error", "duplicates", message, setup.update_remedy)


def _running(setup: Setup, counts: HookCounts, hooks: _Hooks) -> Iterator[tuple[str, set[str]]]:
    """Yield the name of each hook that is needed on each occasion, and the commands that run it."""
    for wanted in hookfile.hooks({"hooks": all_hooks(setup, counts)}):
        name = settings.arguments_of(wanted.command)
        named = [hook for hook in hooks if settings.arguments_of(hook.command) == name]
        for subject in str(wanted.matcher or "").split("|"):
            yield name, {h.command for h in named if h.event == wanted.event and h.matches(subject)}


def _check_subfolders(setup: Setup) -> Iterator[Finding]:
    """Find why a conversation that starts below the project's root would get nothing."""
    top = paths.main_checkout(setup.root)
    local = os.path.join(top, launchers.SETTINGS_FILES["local"])
    if not top:
        if os.path.realpath(setup.run_from) == setup.root:
            return
        cause, remedy = "it looks above a subfolder only in a git repository", "Run `git init`."
    elif not settings.are_current(settings.our_hooks(top, ["local"])):
        cause, remedy = f"there it reads only {local}, which lacks our hooks", setup.update_remedy
    elif not os.path.isfile(launchers.finder()):
        cause, remedy = f"{launchers.finder()} is missing", setup.update_remedy
    else:
        return
    message = f"Claude Code gets no context when it is started in a subfolder: {cause}."
    yield Finding("warning", "subfolders", message, remedy)
