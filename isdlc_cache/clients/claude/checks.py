"""Checks that our hooks are registered once, switched on and not contested."""

from collections.abc import Iterator

from isdlc_cache.clients.base import Finding, Setup
from isdlc_cache.clients.claude import (
    conflicting_hooks,
    registration,
    settings,
    settings_schema,
    versions,
)
from isdlc_cache.clients.claude.loaded import LoadedSettings
from isdlc_cache.clients.claude.settings import Hook
from isdlc_cache.errors import IsdlcError
from isdlc_cache.formats.text import join_truncated

_OCCASIONS = ("startup", "resume", "clear", "compact", "fork", "Agent", "Task", "Skill")


def examine(setup: Setup) -> Iterator[Finding]:
    loaded = LoadedSettings(setup)
    for error in loaded.unreadable:
        yield Finding.from_error("warning", "settings", error)
    is_strict = versions.is_strict()
    yield from _faults(loaded, is_strict)
    yield _registration(setup, loaded.ours())
    yield from _typed_commands(setup, loaded.ours(), is_strict)
    for name, place in loaded.switches().items():
        yield Finding("error", "hooks", f"{name} in {place} turns them off.", "Remove it.")
    yield from _duplicates(setup, loaded)
    if not setup.is_user:
        yield from _rivals(setup, loaded)
    yield _version()


def _faults(loaded: LoadedSettings, is_strict: bool) -> Iterator[Finding]:
    with_ours = {path for path, hook in loaded.hooks() if settings.is_ours(hook.command)}
    for path, content in loaded.files.items():
        for fault in settings_schema.faults(content, is_strict=is_strict):
            lost = "the whole file" if fault.is_fatal else "that entry"
            message = f"{path}: {fault.cause}, so Claude Code ignores {lost}."
            level = "error" if fault.is_fatal and path in with_ours else "warning"
            yield Finding(level, "settings", message, "Correct it.")


def _typed_commands(setup: Setup, ours: list[Hook], is_strict: bool) -> Iterator[Finding]:
    for_invoked = [hook for hook in ours if hook.event == "PostToolUse"]
    for_typed = [hook for hook in ours if hook.event == "UserPromptExpansion"]
    if setup.personal.relies_on_commands and len(for_typed) < max(len(for_invoked), 1):
        message = "A command that you type does not get its context from a hook here."
        remedy = registration.TOO_OLD_FOR_COMMANDS if is_strict else setup.update_remedy
        yield Finding("warning", "hooks", message, remedy)


def _registration(setup: Setup, ours: list[Hook]) -> Finding:
    present = _by_purpose(ours)
    absent = []
    for wanted in settings.hooks({"hooks": registration.all_hooks(setup, setup.personal)}):
        name = settings.arguments_of(wanted.command)
        candidates = present.get((wanted.event, name), [])
        for occasion in str(wanted.matcher or "").split("|"):
            # The first release registered no fork. The check of the install asks for the update.
            if occasion == "fork" or name in absent:
                continue
            if not any(hook.matches(occasion) for hook in candidates):
                absent.append(name)
    if absent:
        message = f"Not registered as they should be: {join_truncated(absent)}."
        return Finding("error", "hooks", message, setup.update_remedy)
    if setup.is_user:
        return Finding("ok", "hooks", "The goal hooks are registered.")
    parts = [name for _, name in present if name.startswith("part ")]
    return Finding("ok", "hooks", f"{len(present)} are registered, {len(parts)} of them for parts.")


def _duplicates(setup: Setup, loaded: LoadedSettings) -> Iterator[Finding]:
    repeated = []
    for alike in _by_purpose(loaded.ours()).values():
        for occasion in _OCCASIONS:
            commands = [hook.command for hook in alike if hook.matches(occasion)]
            if len(commands) > 1:
                repeated.append(set(commands))
    if any(len(spellings) > 1 for spellings in repeated):
        message = "Some are registered twice with different commands, so both run."
        yield Finding("error", "duplicates", message, setup.update_remedy)
    elif repeated:
        message = "Some are registered twice. The client runs identical commands once."
        yield Finding("warning", "duplicates", message, setup.update_remedy)
    if any(settings.is_upstreams(hook.command) for hook in loaded.in_own_files()):
        message = "iSDLC's own cache hook is registered again, as its updater leaves it."
        yield Finding("warning", "duplicates", message, setup.update_remedy)


def _by_purpose(hooks: list[Hook]) -> dict[tuple[str, str], list[Hook]]:
    grouped: dict[tuple[str, str], list[Hook]] = {}
    for hook in hooks:
        grouped.setdefault((hook.event, settings.arguments_of(hook.command)), []).append(hook)
    return grouped


def _rivals(setup: Setup, loaded: LoadedSettings) -> Iterator[Finding]:
    for path, hook in loaded.hooks():
        if conflicting_hooks.is_rival(hook, setup.root):
            message = f"`{hook.command}` in {path} also rewrites tool input; a brief may be lost."
            remedy = "Give it a matcher that leaves out Agent and Task."
            yield Finding("warning", "briefs", message, remedy)


def _version() -> Finding:
    try:
        version = versions.installed()
    except IsdlcError as error:
        return Finding.from_error("warning", "client", error)
    if version < versions.OLDEST_TRIED:
        message = (
            f"Claude Code {version} is older than {versions.OLDEST_TRIED}, the oldest one tried."
        )
        return Finding("warning", "client", message, "Run `claude update`.")
    return Finding("ok", "client", f"Claude Code {version}.")
