"""All that the installer knows about the installs of 0.1.0, 0.2.0 and 0.3.0.

Their launchers, commands and hooks need nothing here: `update` renews a file by its fingerprint in
the receipt, and a hook by the launcher that it names.
"""

import copy
import os
from typing import Any

from isdlc_cache.base import config, files, jsonfile, launchers, paths, program
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.text import join_truncated
from isdlc_cache.clients import hookfile
from isdlc_cache.clients.base import SharedFile
from isdlc_cache.context.catalog import MAIN
from isdlc_cache.context.items import ALL
from isdlc_cache.sources import build, choices, skill_items
from isdlc_cache.sources.frameworks import isdlc_files
from isdlc_installer.plan import MARKDOWN_BLOCK, Plan
from isdlc_installer.target import RECEIPT_FORMAT, Receipt, Target, fingerprint

# The commands that their permission rules allowed, and those that they asked about.
_ALLOWED = (
    *("session status:*", "session start:*", "session task:*", "session note:*", "session pause:*"),
    *("session resume:*", "cache show:*", "cache brief:*", "cache status:*", "cache rebuild:*"),
    *("workflow start:*", "workflow status:*", "workflow next:*", "workflow check:*", "context:*"),
    *("workflow advance:*", "skill list:*", "discover", "discover --json", "discover save:*"),
)
# Every release wrote this rule, and no user is likely to.
_MARK = "* --replace*"
_ASKED = (_MARK, "* -C*", "context* add *", "context* drop *", "context* --live*")
_DECISIONS = (
    *("workflow approve", "workflow skip", "workflow cancel", "workflow switch", "workflow -C"),
    *("session close", "session -C", "config set", "config -C"),
)
# How those releases had the model run a launcher.
_SPELLINGS = (
    *(f"{runtime} {script} cli" for runtime, script in launchers.SCRIPTS.items()),
    *(f"{runtime} ~/{script} --user cli" for runtime, script in launchers.SCRIPTS.items()),
)
_OTHER_TOOLS = (".cursor", ".github/copilot-instructions.md", ".github/instructions/", ".kiro/")
# The files that may tell a model to run isdlc.
_PROMPTS = (
    *("CLAUDE.md", "AGENTS.md"),
    *(".claude/agents/**/*.md", ".claude/commands/**/*.md", ".claude/skills/**/SKILL.md"),
)


def without_earlier_rules(plan: Plan, shared: SharedFile) -> SharedFile:
    """Make an edit of a settings file also remove the permission rules of earlier releases.

    The file itself shows whether it has them, since each teammate has a local one to migrate.
    """

    def add(data: bytes | None) -> bytes | None:
        if data and _has_earlier_rules(data):
            # A rule that this release writes too keeps its place.
            current = jsonfile.strings(hookfile.parse(shared.add(None), None))
            rules = _earlier_rules().difference(current, _rules_in_use(plan))
            data = _remove_rules(data, rules, plan.backups.original(shared.path))
        return shared.add(data)

    def remove(data: bytes, original: bytes | None) -> bytes | None:
        if _has_earlier_rules(data):
            data = _remove_rules(data, _earlier_rules(), original)
            if original is None and not hookfile.parse(data, shared.path):
                return None
        return shared.remove(data, original)

    return shared._replace(add=add, remove=remove)


def keep_other_tools_rules(plan: Plan) -> None:
    """Name in the settings the rules of other tools that 0.1.0 and 0.2.0 sent to everyone."""
    if not plan.installed or plan.installed.version == RECEIPT_FORMAT:
        return
    if not jsonfile.read_object(plan.target.receipt).get("sends_all_rules", True):
        return
    root = str(plan.target.root)
    explanation = build.compile_index(paths.select(root, root)).explanation
    rules = [one.path for one in explanation.suggestions if one.path.startswith(_OTHER_TOOLS)]
    if rules:
        path = config.PROJECT_FILE
        full = str(plan.target.root / path)
        plan.put(path, choices.edited(plan.read(path) or b"", full, rules, [MAIN, ALL]))
        plan.notes.append(
            f"{path} now names {join_truncated(rules)}, so that they are still sent. A new install"
            " would leave them out, and `isdlc context drop FILE` does that."
        )


def migrate_starter(plan: Plan) -> None:
    """Renew what the user's edits held back. Call it once the unedited files are renewed."""
    _keep_skills_of_edited_agents(plan)
    if not plan.installed or plan.installed.version == RECEIPT_FORMAT:
        return
    places, configs = {}, {}
    for section, name in isdlc_files.CONFIG_FILES.items():
        path = places[section] = f"{isdlc_files.CONFIG_FOLDERS[0]}/{name}"
        if data := plan.read(path):
            configs[section] = jsonfile.parse_object(files.decode(data, path), path)
    before = copy.deepcopy(configs)
    _add_change_type(configs)
    # Only `max_gate_attempts` ever counted, and no command checks criteria.
    gates = jsonfile.members(configs, config.ITERATION_REQUIREMENTS)
    jsonfile.members(gates, "gate_blocking_rules").pop("block_on_unmet_criteria", None)
    for gate in jsonfile.members(gates, "phase_requirements").values():
        jsonfile.members(gate, "test_iteration").pop("max_iterations", None)
    for section, path in places.items():
        if configs.get(section) != before.get(section):
            plan.put(path, jsonfile.update(plan.read(path) or b"", configs[section]))


def is_persona_left_behind(plan: Plan, path: str) -> bool:
    """Check whether the user edited or deleted this persona in `.claude/agents`, its old place."""
    folder, _, name = path.rpartition("/")
    if folder != isdlc_files.PERSONA_FOLDER or plan.read(path) is not None:
        return False
    former = f".claude/agents/persona-{name}"
    if plan.read(former) is not None:
        return not plan.is_unedited(former)
    return former in plan.owned_paths() and (plan.target.root / ".claude/agents").is_dir()


def require_migrated(receipt: Receipt) -> None:
    """Refuse to renew only a part of an earlier install."""
    if receipt.version < RECEIPT_FORMAT:
        raise IsdlcError("an earlier release set up this project", remedy="Run `isdlc update`.")


def remove_earlier_record(target: Target) -> None:
    """Remove the record that named the Python to run, where a sandboxed command could write it."""
    files.remove(target.local / "interpreter")


def _add_change_type(configs: dict[str, Any]) -> None:
    """Add the workflow type `change` to whichever of the starter's configs lacks it."""
    built_in = isdlc_files.configs()
    home = isdlc_files.written_home(configs.get(config.ARTIFACT_PATHS))
    isdlc_files.move_artifacts(built_in[config.ARTIFACT_PATHS], home)
    change = built_in[config.WORKFLOW_CONFIG]["workflows"][isdlc_files.USUAL_TYPE]
    workflows = jsonfile.members(configs, config.WORKFLOW_CONFIG, "workflows")
    theirs = workflows.setdefault(isdlc_files.USUAL_TYPE, change)
    if jsonfile.lookup(theirs, "phases") != change["phases"]:
        return
    # A phase that one of the user's own workflows has is theirs, with the gates that it has.
    taken: set[str] = set()
    for name, workflow in workflows.items():
        if name != isdlc_files.USUAL_TYPE:
            taken.update(jsonfile.strings(jsonfile.lookup(workflow, "phases")))
    for section in (config.ITERATION_REQUIREMENTS, config.ARTIFACT_PATHS):
        key = isdlc_files.PHASE_TABLES[section]
        table = jsonfile.members(configs, section).setdefault(key, {})
        for phase, entry in built_in[section][key].items():
            if phase in change["phases"] and phase not in taken and isinstance(table, dict):
                table.setdefault(phase, entry)


def _keep_skills_of_edited_agents(plan: Plan) -> None:
    """Keep an older starter's skills where the agent did not get the text that replaces them."""
    for path in plan.owned_paths():
        if not path.endswith("/SKILL.md") or path in plan.receipt.files:
            continue
        data = plan.read(path) or b""
        skill = skill_items.parse(data.decode(errors="replace"))
        owner = skill.owner if skill else ""
        if not plan.is_unedited(path) or not owner.replace("-", "").isalnum():
            continue
        agent_path = f".claude/agents/{owner}.md"
        agent = plan.read(agent_path)
        if agent and plan.receipt.files.get(agent_path) != fingerprint(agent):
            plan.receipt.files[path] = fingerprint(data)


def _rules_for(tool: str, spelling: str) -> set[str]:
    return {f"{tool}({spelling} {pattern})" for pattern in (*_ALLOWED, *_ASKED)}


def _earlier_rules() -> set[str]:
    rules = _rules_for("PowerShell", program.PERSON)
    for spelling in _SPELLINGS:
        rules |= _rules_for("Bash", spelling)
    for tool in ("Bash", "PowerShell"):
        for decision in _DECISIONS:
            rules |= {f"{tool}(*isdlc* {decision}*)", f"{tool}(* cli* {decision}*)"}
    return rules


def _rules_in_use(plan: Plan) -> set[str]:
    """Keep the launcher's rules for as long as a file that the user wrote or edited runs it."""
    root, rules, users = plan.target.root, set(), []
    for pattern in _PROMPTS:
        for file in sorted(filter(os.path.isfile, root.glob(pattern))):
            path = file.relative_to(root).as_posix()
            if plan.is_unedited(path):
                continue
            text = MARKDOWN_BLOCK.remove(plan.read(path) or b"", None) or b""
            for spelling in _SPELLINGS:
                if spelling.encode() in text:
                    rules |= _rules_for("Bash", spelling) | _rules_for("PowerShell", program.PERSON)
                    users.append(path)
    if users:
        plan.notes.append(
            f"Kept the permission rules for the launcher, which {join_truncated(users)} can run."
            f" Write `{program.AGENT}` there, or `{program.PERSON}` for a decision, and the next"
            " `isdlc update` removes them."
        )
    return rules


def _has_earlier_rules(data: bytes) -> bool:
    return any(f'"Bash({spelling} {_MARK})"'.encode() in data for spelling in _SPELLINGS)


def _remove_rules(data: bytes, rules: set[str], original: bytes | None) -> bytes:
    """Take `rules` out of a settings file, except those that it had before the install."""
    try:
        content, theirs = hookfile.parse(data, None), hookfile.parse(original, None)
    except IsdlcError:
        # The edit that follows names the fault.
        return data
    hookfile.remove_rules(content, {"allow": rules, "ask": rules}, theirs)
    return jsonfile.update(data, content)
