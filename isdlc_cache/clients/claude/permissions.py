"""The permission rules that allow the model's program, and ask before a person's decisions."""

from isdlc_cache.clients.shared.hook_entries import Settings
from isdlc_cache.errors import IsdlcError
from isdlc_cache.formats import jsonfile
from isdlc_cache.project import program

# The rules in each list of `permissions`.
Rules = dict[str, list[str]]


def wanted(*, user: bool) -> Rules:
    """List our rules. Without an ask rule, auto mode would leave a decision to a classifier."""
    rules: Rules = {"allow": [], "ask": []}
    for tool in ("Bash", "PowerShell"):
        asked = _decisions(tool)
        if user:
            # A rule for every project must not run the gates of one that was only cloned.
            rules["allow"].append(f"{tool}({program.AGENT} session *)")
        else:
            rules["allow"].append(f"{tool}({program.AGENT} *)")
            # An allowed command would otherwise leave the sandbox unasked, and a gate would
            # then run tests that the model wrote.
            asked.append("dangerouslyDisableSandbox:true")
        rules["ask"] += [f"{tool}({pattern})" for pattern in asked]
    return rules


def _decisions(tool: str) -> list[str]:
    """List a pattern for each decision. `*isdlc*` is either name, with any path and with `-C`."""
    patterns = [f"*isdlc* workflow {word}*" for word in program.DECISIONS["workflow"]]
    patterns += ["*isdlc* session close*", "*isdlc* session start* --replace*"]
    patterns.append("*isdlc* config set *")
    if tool == "PowerShell":
        # The model reads the report with its own program, so here one rule does for three.
        return [*patterns, f"*{program.PERSON}* context *"]
    return [*patterns, *(f"*isdlc* context* {end}" for end in ("add *", "drop *", "--apply*"))]


def has_all(settings: Settings, rules: Rules) -> bool:
    return all(rule in listed(settings, kind) for kind, ours in rules.items() for rule in ours)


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


def remove(settings: Settings, rules: Rules, original: Settings) -> None:
    """Take `rules` out, except those that `original` shows to be the user's."""
    for kind, ours in rules.items():
        before, theirs = listed(settings, kind), listed(original, kind)
        kept = [rule for rule in before if rule not in ours or rule in theirs]
        if kept == before:
            continue
        settings["permissions"][kind] = kept
        if not kept:
            del settings["permissions"][kind]
        if not settings["permissions"]:
            del settings["permissions"]
