"""Plans the launcher, the hooks that each client runs through it, and what else it must load."""

import contextlib
import copy
import functools
import json
import posixpath
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from isdlc_cache.base import config, files, launchers, paths
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.clients import table
from isdlc_cache.clients.base import HookCounts, Registration, Setup, SharedFile, SizeLimited
from isdlc_cache.context.catalog import Catalog
from isdlc_cache.sources import build, deliveries
from isdlc_cache.sources.lost_instructions import Losses
from isdlc_installer import apply, migrations, starter
from isdlc_installer.commands import Templates
from isdlc_installer.plan import COMMENT_BLOCK, Change, Plan
from isdlc_installer.target import Receipt, Target

_NO_HOOKS = HookCounts(start=0, compact=0, brief=0, command=0)
_CODEX_CONFIG = ".codex/config.toml"


def bare_setup(target: Target, receipt: Receipt) -> Setup:
    """Describe an install without counting its hooks, which takes a build of the cache."""
    return Setup(str(target.root), receipt.scope, receipt.runtime, _NO_HOOKS, _NO_HOOKS)


def register(plan: Plan) -> dict[str, Registration]:
    """Register our hooks with each client in the new receipt, and remove them from any other."""
    clients = plan.receipt.clients
    for client in ("", *launchers.OWN_COPIES.keys() & clients):
        _plan_launcher(plan, client)
    unregister(plan, [name for name in plan.known_clients() if name not in clients])
    setup = bare_setup(plan.target, plan.receipt)
    if not plan.target.is_user:
        team, personal = _count_hooks(plan, personal=False), _count_hooks(plan, personal=True)
        losing = _plan_lost_instructions(plan)
        setup = setup._replace(team=team, personal=personal, losing_nested_files=losing)
        # Only a project with some context has hooks that send it again after a compaction.
        if team.compact:
            _plan_notices(plan)
    registrations = {name: table.find(name).registration(setup) for name in clients}
    for registration in registrations.values():
        earlier_changes = plan.changes
        for path, data in registration.owned.items():
            plan.own_or_note(path, data)
        for shared in registration.shared:
            _edit_shared_file(plan, migrations.without_earlier_rules(plan, shared))
        if plan.changes != earlier_changes:
            plan.notes += registration.notes
    return registrations


def unregister(plan: Plan, names: Iterable[str]) -> None:
    """Take our entries out of these clients' files. `Plan.disown` removes the files that we own."""
    setup = bare_setup(plan.target, plan.previous or plan.receipt)
    for name in names:
        for shared in table.find(name).registration(setup).shared:
            plan.unpatch(shared.path, migrations.without_earlier_rules(plan, shared).remove)
        if name == "codex":
            plan.unpatch(_CODEX_CONFIG, COMMENT_BLOCK.remove)


def adjust(root: str) -> list[Change]:
    """Update an install's hooks to fit its settings and content. Return the changes."""
    target = Target(Path(root))
    with apply.exclusive(target):
        plan = Plan(target)
        plan.receipt = copy.deepcopy(plan.finished_receipt())
        plan.receipt.refuse_downgrade(target.receipt)
        migrations.require_migrated(plan.receipt)
        register(plan)
        changes = apply.checked_changes(plan)
        apply.install(plan)
    return changes


def orphaned(plan: Plan) -> Iterator[str]:
    """Yield the clients that have our hooks but are not in the receipt, as after a merge."""
    if not plan.installed or plan.installed.scope != "project":
        return
    setup = bare_setup(plan.target, plan.installed)
    for name in sorted(set(table.CLIENTS).difference(plan.known_clients())):
        for shared in table.find(name).registration(setup).shared:
            # The broken settings of a client that we do not serve are no reason to stop.
            with contextlib.suppress(IsdlcError):
                data = not shared.is_personal and plan.read(shared.path)
                if data and shared.remove(data, None) != data:
                    yield name


def _plan_launcher(plan: Plan, client: str) -> None:
    runtime = plan.receipt.runtime
    path = launchers.script(runtime, client)
    current, data = plan.read(path), launchers.shipped(path)
    if not current:
        # An empty file is nobody's work.
        plan.put(path, None)
    if not current or launchers.MARK in current:
        plan.own_or_note(path, data)
    elif runtime == "node" and b"session-cache.md" in current:
        # This is iSDLC's own cache hook, which `Plan.disown` restores from this backup.
        plan.backups.note(path, current, data)
        plan.put(path, data)
        plan.own(path, data)
    else:
        remedy = "Move it away, or choose the other --hook-runtime."
        raise IsdlcError("another script is in the launcher's place", path=path, remedy=remedy)
    # Files that the user edited may still name the launcher of an earlier runtime.
    for earlier in launchers.SCRIPTS.keys() - {runtime}:
        if plan.is_unedited(script := launchers.script(earlier, client)):
            plan.own(script, launchers.shipped(script))
    if launchers.script("sh", client) in plan.receipt.files and not plan.target.is_user:
        # With CRLF line ends from a Windows checkout, sh cannot run the launcher.
        rule = b"session-hooks.sh text eol=lf\n"
        plan.own(f"{posixpath.dirname(path)}/.gitattributes", rule, restore=not current)


def _plan_notices(plan: Plan) -> None:
    """Write what the launcher prints for a teammate who has no isdlc."""
    render = Templates(plan.target.root).render
    for_user = render("absent-for-user.md").strip().replace("{{install}}", launchers.INSTALL)
    context = {"additionalContext": render("absent-for-model.md").strip()}
    specific = {"hookEventName": "SessionStart", **context}
    output = {"systemMessage": for_user, "hookSpecificOutput": specific}
    plan.own(launchers.NOTICE, f"{json.dumps(output)}\n".encode())
    if "copilot" in plan.receipt.clients:
        progress = json.dumps({"type": "progress", "message": for_user})
        plan.own(launchers.COPILOT_NOTICE, f"{progress}\n{json.dumps(context)}\n".encode())


def _edit_shared_file(plan: Plan, shared: SharedFile) -> None:
    if shared.is_personal:
        plan.personal_paths.add(shared.path)
    # Checkouts often share one personal file by a link, and the team's hooks work without it.
    if shared.is_personal and plan.receipt.scope == "project" and not plan.may_touch(shared.path):
        plan.note_outside(shared.path)
    elif with_ours := shared.add(plan.read(shared.path)):
        plan.patch(shared.path, with_ours, shared.remove)


def _plan_lost_instructions(plan: Plan) -> list[str]:
    """Plan the generated files and Codex's settings. Return the clients that need a tool hook."""
    losses = Losses(str(plan.target.root))
    plan.generated = losses.remedies(plan.receipt.clients)
    if "codex" not in plan.receipt.clients:
        return []
    # Our keys go in a block at the top of the file, unless the user has set the same key.
    data, lines = plan.read(_CODEX_CONFIG), losses.codex_settings().splitlines()
    if lines:
        own = files.decode(COMMENT_BLOCK.remove(data or b"", b"") or b"", _CODEX_CONFIG)
        taken = config.parse(own, _CODEX_CONFIG)
        lines = [line for line in lines if line.split()[0] not in taken]
    if lines:
        data = COMMENT_BLOCK.put(data, "\n".join(lines), _CODEX_CONFIG)
        plan.patch(_CODEX_CONFIG, data, COMMENT_BLOCK.remove)
    else:
        plan.unpatch(_CODEX_CONFIG, COMMENT_BLOCK.remove)
    return ["codex"] if any(file.folder for file in losses.of("codex")) else []


def _count_hooks(plan: Plan, *, personal: bool) -> HookCounts:
    """Count the size-limited hooks needed, with or without this user's personal settings."""
    limited = [one for one in map(table.find, table.CLIENTS) if isinstance(one, SizeLimited)]
    settings = config.load(plan.target.root, personal=personal)
    delivery = plan.delivery or settings["cache.delivery"]
    counts = []
    for catalog in _catalogs(plan, personal=personal):
        planned = catalog._replace(options=catalog.options._replace(delivery=delivery))
        counts += [deliveries.needed(planned, client) for client in limited]
    return functools.reduce(HookCounts.covering, counts)


def _catalogs(plan: Plan, *, personal: bool) -> Iterator[Catalog]:
    root = str(plan.target.root)
    # One settings file serves every project of a monorepo.
    for member in paths.members(root) or [""]:
        yield build.compile_index(paths.select(root, root, member), personal=personal).catalog
    if plan.receipt.starter and not (plan.installed and plan.installed.starter):
        # The starter is not in the project yet.
        with tempfile.TemporaryDirectory(prefix="isdlc-") as scratch:
            folder = Path(scratch).resolve()
            for path, data in starter.contents(Templates(folder)).items():
                files.write_atomic(folder / path, data, inside=folder, durable=False)
            yield build.compile_index(paths.Layout(str(folder)), personal=False).catalog
