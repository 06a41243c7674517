"""What `doctor` checks in Claude Code: our hooks are registered once, and turned on."""

from collections.abc import Iterator

from isdlc_cache.clients.base import Finding, Setup
from isdlc_cache.clients.claude import registration, settings, settings_schema
from isdlc_cache.clients.claude.settings import SettingsFile
from isdlc_cache.clients.shared import hook_entries, hookfile
from isdlc_cache.clients.shared.hook_entries import Hook
from isdlc_cache.errors import IsdlcError
from isdlc_cache.formats.text import join_truncated

# Each name that the client may compare with one of our matchers.
_SUBJECTS = ("startup", "resume", "clear", "compact", "fork", "Agent", "Task", "Skill")


def examine(setup: Setup) -> Iterator[Finding]:
    loaded = settings.read(setup.root, ("user", "managed") if setup.is_user else settings.SCOPES)
    is_strict = settings_schema.is_client_strict()
    hooks = []
    for file in loaded:
        yield from _faults(file, is_strict)
        if file.scope in registration.settings_files(setup):
            hooks += file.hooks()
    ours = [hook for hook in hooks if registration.is_ours(hook.command)]
    yield _registration(setup, ours)
    yield from _typed_commands(setup, ours, is_strict)
    for name, place in settings.disabled_hooks(loaded).items():
        yield hookfile.turned_off(name, place)
    yield from _duplicates(setup, ours)
    if any(registration.is_upstream_hook(hook.command) for hook in hooks):
        message = "iSDLC's own cache hook is registered again, as its updater leaves it."
        yield Finding("warning", "duplicates", message, setup.update_remedy)
    yield _version()


def _faults(file: SettingsFile, is_strict: bool) -> Iterator[Finding]:
    if file.error:
        yield Finding.from_error("warning", "settings", file.error)
        return
    has_ours = any(registration.is_ours(hook.command) for hook in file.hooks())
    for fault in settings_schema.faults(file.content, is_strict=is_strict):
        lost = "the whole file" if fault.is_fatal else "that entry"
        message = f"{file.path}: {fault.cause}, so Claude Code ignores {lost}."
        level = "error" if fault.is_fatal and has_ours else "warning"
        yield Finding(level, "settings", message, "Correct it.")


def _typed_commands(setup: Setup, ours: list[Hook], is_strict: bool) -> Iterator[Finding]:
    for_invoked = [hook for hook in ours if hook.event == "PostToolUse"]
    for_typed = [hook for hook in ours if hook.event == "UserPromptExpansion"]
    if setup.personal.relies_on_commands and len(for_typed) < max(len(for_invoked), 1):
        message = "A command that you type does not get its context from a hook here."
        remedy = registration.TOO_OLD_FOR_COMMANDS if is_strict else setup.update_remedy
        yield Finding("warning", "hooks", message, remedy)


def _registration(setup: Setup, ours: list[Hook]) -> Finding:
    present = _by_event_and_name(ours)
    absent = []
    for wanted in hook_entries.hooks({"hooks": registration.all_hooks(setup, setup.personal)}):
        name = settings.arguments_of(wanted.command)
        candidates = present.get((wanted.event, name), [])
        for subject in str(wanted.matcher or "").split("|"):
            # 0.1.0 registered no hook for `fork`. Another check asks for the update.
            if subject == "fork" or name in absent:
                continue
            if not any(hook.matches(subject) for hook in candidates):
                absent.append(name)
    if absent:
        message = f"Not registered as they should be: {join_truncated(absent)}."
        return Finding("error", "hooks", message, setup.update_remedy)
    if setup.is_user:
        return Finding("ok", "hooks", "The goal hooks are registered.")
    return Finding("ok", "hooks", "They are registered for Claude Code.")


def _duplicates(setup: Setup, ours: list[Hook]) -> Iterator[Finding]:
    repeated = []
    for alike in _by_event_and_name(ours).values():
        for subject in _SUBJECTS:
            commands = [hook.command for hook in alike if hook.matches(subject)]
            if len(commands) > 1:
                repeated.append(set(commands))
    if any(len(spellings) > 1 for spellings in repeated):
        message = "Some are registered twice with different commands, so both run."
        yield Finding("error", "duplicates", message, setup.update_remedy)
    elif repeated:
        message = "Some are registered twice. The client runs identical commands once."
        yield Finding("warning", "duplicates", message, setup.update_remedy)


def _by_event_and_name(hooks: list[Hook]) -> dict[tuple[str, str], list[Hook]]:
    grouped: dict[tuple[str, str], list[Hook]] = {}
    for hook in hooks:
        grouped.setdefault((hook.event, settings.arguments_of(hook.command)), []).append(hook)
    return grouped


def _version() -> Finding:
    try:
        version = settings_schema.client_version()
    except IsdlcError as error:
        return Finding.from_error("warning", "client", error)
    if version < (oldest := settings_schema.OLDEST_TRIED):
        message = f"Claude Code {version} is older than {oldest}, the oldest one tried."
        return Finding("warning", "client", message, "Run `claude update`.")
    return Finding("ok", "client", f"Claude Code {version}.")
