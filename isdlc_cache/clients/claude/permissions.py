"""The permission rules that allow our routine commands, and ask before a person's decisions."""

from collections.abc import Collection

from isdlc_cache.clients.shared.decisions import DECISIONS
from isdlc_cache.clients.shared.hook_entries import Settings
from isdlc_cache.errors import IsdlcError
from isdlc_cache.formats import jsonfile
from isdlc_cache.project import launchers, program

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
    "context:*",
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
# These forms of `context` edit the settings or start a client.
_BEYOND_READING = ("context* add *", "context* drop *", "context* --live*")
# Between them, these match each of our programs and launchers, with any path or prefix.
_ANY_SPELLING = ("*isdlc*", "* cli*")


def wanted(runtime: str, *, user: bool) -> Rules:
    rules: Rules = {"allow": [], "ask": []}
    spellings = {"Bash": launchers.cli_command(runtime, user=user), "PowerShell": program.BY_NAME}
    for tool, cli in spellings.items():
        allowed = _FOR_GOALS if user else _FOR_GOALS + _FOR_PROJECTS
        asked = [f"{cli} * {flag}*" for flag in _WIDENING_FLAGS] + _decisions()
        if not user:
            asked += [f"{cli} {form}" for form in _BEYOND_READING]
            # An allowed command would otherwise leave the sandbox unasked, and a gate would
            # then run tests that the model wrote.
            asked.append("dangerouslyDisableSandbox:true")
        rules["allow"] += [f"{tool}({cli} {command})" for command in allowed]
        rules["ask"] += [f"{tool}({pattern})" for pattern in asked]
    return rules


def _decisions() -> list[str]:
    """List patterns for a person's decisions. With no rule, auto mode would ask a classifier."""
    patterns = []
    for spelling in _ANY_SPELLING:
        for command, subcommands in DECISIONS.items():
            # `-C DIR` is the only flag that can come between a command and its subcommand.
            patterns += [f"{spelling} {command} {word}*" for word in (*subcommands, "-C")]
    return patterns


def every_rule(*, user: bool) -> set[str]:
    """Return each rule that an install may have written. Any other is the user's own."""
    rules: set[str] = set()
    for runtime in launchers.SCRIPTS:
        rules.update(*wanted(runtime, user=user).values())
    return rules


def has_ours(settings: Settings, *, user: bool) -> bool:
    """Look for an `ask` rule that every release writes, and that no user is likely to."""
    ours = {rule for rule in every_rule(user=user) if rule.endswith("* --replace*)")}
    return any(str(rule) in ours for rule in listed(settings, "ask"))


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
