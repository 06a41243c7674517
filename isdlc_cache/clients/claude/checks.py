"""What `doctor` checks in Claude Code: our hooks are registered once, and turned on."""

import os
from collections.abc import Iterator

from packaging.version import Version

from isdlc_cache.base import isolation, launchers
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.paths import main_checkout
from isdlc_cache.base.text import join_truncated
from isdlc_cache.clients import hook_entries, hookfile
from isdlc_cache.clients.base import Finding, HookCounts, Setup
from isdlc_cache.clients.claude import registration, settings, settings_schema
from isdlc_cache.clients.claude.settings import SettingsFile
from isdlc_cache.clients.hook_entries import Hook

# An older client drops a whole settings file that has the hook for typed commands.
_OLDEST = Version("2.1.150")
# The oldest that was seen to obey the git root's local settings in a subfolder.
_OLDEST_IN_SUBFOLDERS = Version("2.1.240")
# Each name that the client may compare with one of our matchers.
_SUBJECTS = ("startup", "resume", "clear", "compact", "fork", "Agent", "Task", "Skill")


def examine(setup: Setup) -> Iterator[Finding]:
    loaded = settings.read(setup.root, ("user", "managed") if setup.is_user else settings.SCOPES)
    hooks, own_file = [], []
    for file in loaded:
        yield from _faults(file)
        if file.scope in registration.settings_files(setup):
            hooks += file.hooks()
        if file.scope == setup.scope:
            own_file = file.hooks()
    ours = [hook for hook in hooks if registration.is_ours(hook.command)]
    yield _registration(setup, ours, own_file)
    for name, place in settings.disabled_hooks(loaded).items():
        yield hookfile.turned_off(name, place)
    yield from _duplicates(setup, ours)
    if any(registration.is_upstream_hook(hook.command) for hook in hooks):
        message = "iSDLC's own cache hook is registered again, as its updater leaves it."
        yield Finding("warning", "duplicates", message, setup.update_remedy)
    if not setup.is_user:
        yield from _subfolders(setup)
    yield from _version()


def _faults(file: SettingsFile) -> Iterator[Finding]:
    if file.error:
        yield Finding.from_error("warning", "settings", file.error)
        return
    has_ours = any(registration.is_ours(hook.command) for hook in file.hooks())
    for fault in settings_schema.faults(file.content):
        lost = "the whole file" if fault.is_fatal else "that entry"
        message = f"{file.path}: {fault.cause}, so Claude Code ignores {lost}."
        level = "error" if fault.is_fatal and has_ours else "warning"
        yield Finding(level, "settings", message, "Correct it.")


def _subfolders(setup: Setup) -> Iterator[Finding]:
    """Find why a conversation that starts below the project's root would get nothing."""
    top = main_checkout(setup.root)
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


def _registration(setup: Setup, ours: list[Hook], own_file: list[Hook]) -> Finding:
    # A teammate has only the install's own file, so the local one cannot make up for it.
    for_anyone = HookCounts(start=min(setup.personal.start, 1), compact=0, brief=0, command=0)
    if absent := _absent(setup, for_anyone, own_file) or _absent(setup, setup.personal, ours):
        message = f"Not registered as they should be: {join_truncated(absent)}."
        return Finding("error", "hooks", message, setup.update_remedy)
    if setup.is_user:
        return Finding("ok", "hooks", "The goal hooks are registered.")
    return Finding("ok", "hooks", "They are registered for Claude Code.")


def _absent(setup: Setup, counts: HookCounts, hooks: list[Hook]) -> list[str]:
    present = _by_event_and_name(hooks)
    absent = []
    for wanted in hook_entries.hooks({"hooks": registration.all_hooks(setup, counts)}):
        name = settings.arguments_of(wanted.command)
        candidates = present.get((wanted.event, name), [])
        for subject in str(wanted.matcher or "").split("|"):
            if name not in absent and not any(hook.matches(subject) for hook in candidates):
                absent.append(name)
    return absent


def _duplicates(setup: Setup, ours: list[Hook]) -> Iterator[Finding]:
    """The client runs identical commands once, so only those that differ are a fault."""
    for alike in _by_event_and_name(ours).values():
        for subject in _SUBJECTS:
            if len({hook.command for hook in alike if hook.matches(subject)}) > 1:
                message = "Some are registered twice with different commands, so both run."
                yield Finding("error", "duplicates", message, setup.update_remedy)
                return


def _by_event_and_name(hooks: list[Hook]) -> dict[tuple[str, str], list[Hook]]:
    grouped: dict[tuple[str, str], list[Hook]] = {}
    for hook in hooks:
        grouped.setdefault((hook.event, settings.arguments_of(hook.command)), []).append(hook)
    return grouped


def _version() -> Iterator[Finding]:
    try:
        version = Version(isolation.version_of("claude"))
    except IsdlcError as error:
        yield Finding.from_error("warning", "client", error)
        return
    if version < _OLDEST:
        message = f"Claude Code {version} is older than {_OLDEST}, the oldest supported."
        yield Finding("error", "client", message, "Run `claude update`.")
    elif version < _OLDEST_IN_SUBFOLDERS:
        message = f"Claude Code {version} may run no hook when it is started in a subfolder."
        yield Finding("warning", "client", message, "Run `claude update`.")
    else:
        yield Finding("ok", "client", f"Claude Code {version}.")
