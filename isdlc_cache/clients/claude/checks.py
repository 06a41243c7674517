"""What `doctor` checks in Claude Code: our hooks are registered once, and turned on."""

import os
from collections.abc import Iterator
from itertools import chain

from isdlc_cache.base import launchers, paths
from isdlc_cache.base.text import join_truncated
from isdlc_cache.clients import hookfile, programs
from isdlc_cache.clients.base import Finding, HookCounts, Setup
from isdlc_cache.clients.claude import registration, settings

# An older client drops a whole settings file that has the hook for typed commands.
_OLDEST = "2.1.150"
# The oldest that was seen to obey the git root's local settings in a subfolder.
_OLDEST_IN_SUBFOLDERS = "2.1.240"

_Hooks = list[hookfile.RegisteredHook]


def examine(setup: Setup) -> Iterator[Finding]:
    loaded = settings.read(setup.root, ("user", "managed") if setup.is_user else settings.SCOPES)
    hooks: dict[str, _Hooks] = {}
    for file in loaded:
        if file.error:
            yield Finding.from_error("warning", "settings", file.error)
        ours = [hook for hook in file.hooks() if registration.is_ours(hook.command)]
        if fault := file.fault():
            yield Finding("error" if ours else "warning", "settings", fault, "Correct it.")
        if file.scope in registration.settings_files(setup):
            hooks[file.scope] = ours
            if any(registration.is_upstream_hook(hook.command) for hook in file.hooks()):
                message = "iSDLC's own cache hook is registered again, as its updater leaves it."
                yield Finding("warning", "duplicates", message, setup.update_remedy)
    yield from _registration(setup, list(chain(*hooks.values())), hooks.get(setup.scope, []))
    for name, place in settings.disabled_hooks(loaded).items():
        yield Finding.turned_off(name, place)
    if not setup.is_user:
        yield from _subfolders(setup)
    yield programs.check_version("claude", "Claude Code", _OLDEST, _OLDEST_IN_SUBFOLDERS)


def _registration(setup: Setup, ours: _Hooks, in_own_file: _Hooks) -> Iterator[Finding]:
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
    for wanted in hookfile.hooks({"hooks": registration.all_hooks(setup, counts)}):
        name = settings.arguments_of(wanted.command)
        named = [hook for hook in hooks if settings.arguments_of(hook.command) == name]
        for subject in str(wanted.matcher or "").split("|"):
            yield name, {h.command for h in named if h.event == wanted.event and h.matches(subject)}


def _subfolders(setup: Setup) -> Iterator[Finding]:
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
