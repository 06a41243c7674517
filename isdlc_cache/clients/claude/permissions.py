"""The permission rules that let the model run our routine commands without asking."""

from collections.abc import Collection

from isdlc_cache.clients.shared.hook_entries import Settings
from isdlc_cache.errors import IsdlcError
from isdlc_cache.formats import jsonfile
from isdlc_cache.project import launchers

# The rules in each list of `permissions`.
Rules = dict[str, list[str]]

# Nothing here pushes, deletes, spends, or runs a command that the model names.
_FOR_GOALS = (
    "session status:*",
    "session start:*",
    "session task:*",
    "session note:*",
    "session pause:*",
    "session resume:*",
)
_FOR_PROJECTS = (
    "cache show:*",
    "cache brief:*",
    "cache status:*",
    "cache rebuild:*",
    "skill list:*",
    "discover",
    "discover --json",
    "discover save:*",
    "workflow start:*",
    "workflow status:*",
    "workflow next:*",
    "workflow check:*",
    "workflow advance:*",
)
# These flags run a command in another project or discard data, so the client must still ask.
_WIDENING_FLAGS = ("-C", "--replace")


def wanted(runtime: str, *, user: bool) -> Rules:
    cli = launchers.cli_command(runtime, user=user)
    commands = _FOR_GOALS if user else _FOR_GOALS + _FOR_PROJECTS
    return {
        "allow": [f"Bash({cli} {command})" for command in commands],
        "ask": [f"Bash({cli} * {flag}*)" for flag in _WIDENING_FLAGS],
    }


def every_rule(*, user: bool) -> set[str]:
    """Return each rule that an install may have written. Any other is the user's own."""
    rules: set[str] = set()
    for runtime in launchers.SCRIPTS:
        rules.update(*wanted(runtime, user=user).values())
    return rules


def has_ours(settings: Settings, *, user: bool) -> bool:
    """Look for our `ask` rules, since a user may have written one of our `allow` rules too."""
    return any(str(rule) in every_rule(user=user) for rule in listed(settings, "ask"))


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


def remove(settings: Settings, rules: Collection[str], original: Settings) -> None:
    """Take `rules` out, except those that `original` shows to be the user's."""
    for kind in ("allow", "ask"):
        before, theirs = listed(settings, kind), listed(original, kind)
        kept = [rule for rule in before if str(rule) not in rules or rule in theirs]
        if kept == before:
            continue
        settings["permissions"][kind] = kept
        if not kept:
            del settings["permissions"][kind]
        if not settings["permissions"]:
            del settings["permissions"]
