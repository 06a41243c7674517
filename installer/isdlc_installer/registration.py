"""Plans the launcher, and the hooks that each client runs through it."""

import copy
import functools
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from isdlc_cache.base import config, launchers, paths
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.clients import table
from isdlc_cache.clients.base import HookCounts, Registration, Setup, SharedFile, SizeLimited
from isdlc_cache.context.catalog import Catalog
from isdlc_cache.context.source_files import SourceLimitError
from isdlc_cache.sources import build, deliveries, freshness
from isdlc_installer import apply, instructions, migrations, packaged_files
from isdlc_installer.packaged_files import Templates
from isdlc_installer.plan import Change, Plan
from isdlc_installer.receipt import Receipt, refuse_downgrade
from isdlc_installer.target import Target

_NO_HOOKS = HookCounts(start=0, compact=0, brief=0, command=0)
# Used when the sources are past a limit. The build at the end of the install reports that.
_FALLBACK_COUNTS = HookCounts(start=4, compact=3, brief=3, command=3)


def bare_setup(target: Target, receipt: Receipt) -> Setup:
    """Describe an install without counting its hooks, which takes a build of the cache."""
    scope = "user" if target.is_user else receipt.scope
    return Setup(str(target.root), scope, receipt.runtime, _NO_HOOKS, _NO_HOOKS)


def plan_launcher(plan: Plan) -> None:
    _plan_launcher_in(plan, launchers.SCRIPTS)
    for name in plan.receipt.clients:
        if scripts := launchers.OWN_COPIES.get(name):
            _plan_launcher_in(plan, scripts)


def _plan_launcher_in(plan: Plan, scripts: dict[str, str]) -> None:
    runtime = plan.receipt.runtime
    path, data = scripts[runtime], packaged_files.launcher(runtime)
    current = plan.read(path) or b""
    if not current:
        plan.put(path, None)
    if current and launchers.MARK not in current:
        if runtime != "node" or b"session-cache.md" not in current:
            remedy = f"Move it away, or use --hook-runtime {packaged_files.other_runtime(runtime)}."
            raise IsdlcError("another script is in the launcher's place", path=path, remedy=remedy)
        plan.displace(path, data)
    elif not plan.own(path, data):
        plan.note_kept(path)
    # Files that the user edited may still name the launcher of an earlier runtime.
    for earlier, script in scripts.items():
        if earlier != runtime and plan.is_unedited(script):
            plan.own(script, packaged_files.launcher(earlier))
    if scripts["sh"] in plan.receipt.files and not plan.target.is_user:
        # With CRLF line ends from a Windows checkout, sh cannot run the launcher.
        rule = b"session-hooks.sh text eol=lf\n"
        plan.own(f"{Path(path).parent.as_posix()}/.gitattributes", rule, restore=not current)


def register(plan: Plan) -> list[Registration]:
    """Register our hooks with each client in the new receipt, and remove them from any other."""
    unregister(plan, [name for name in plan.known_clients() if name not in plan.receipt.clients])
    setup = bare_setup(plan.target, plan.receipt)
    if not plan.target.is_user:
        team = _count_hooks(plan, personal=False)
        is_personal = build.has_personal_sources(str(plan.target.root))
        personal = _count_hooks(plan, personal=True) if is_personal else team
        losing = instructions.plan_delivery(plan)
        setup = setup._replace(team=team, personal=personal, losing_nested_files=losing)
        # Only a project with some context has hooks that send it again after a compaction.
        if team.compact:
            _plan_notices(plan)
    registrations = [table.find(name).registration(setup) for name in plan.receipt.clients]
    for registration in registrations:
        earlier_changes = plan.changes
        for path, data in registration.owned.items():
            if not plan.own(path, data):
                plan.note_kept(path)
        for shared in registration.shared:
            _edit_shared_file(plan, shared)
        if plan.changes != earlier_changes:
            plan.notes += registration.notes
    return registrations


def _plan_notices(plan: Plan) -> None:
    """Write what the launcher prints for a teammate who has no isdlc."""
    plan.own(launchers.NOTICE, packaged_files.not_installed(for_copilot=False))
    if "copilot" in plan.receipt.clients:
        plan.own(launchers.COPILOT_NOTICE, packaged_files.not_installed(for_copilot=True))


def _edit_shared_file(plan: Plan, shared: SharedFile) -> None:
    shared = migrations.without_earlier_rules(plan, shared)
    if shared.is_personal:
        plan.personal_paths.add(shared.path)
        # Checkouts often share one personal file by a link, and the team's hooks work without it.
        if plan.receipt.scope == "project" and not plan.may_touch(shared.path):
            plan.note_outside(shared.path)
            return
    if with_ours := shared.add(plan.read(shared.path)):
        plan.patch(shared.path, with_ours, shared.remove)


def orphaned(plan: Plan) -> list[str]:
    """List the clients that have our hooks but are not in the receipt, as after a merge."""
    if not plan.installed or plan.installed.scope != "project":
        return []
    setup = bare_setup(plan.target, plan.installed)
    found = []
    for name in table.CLIENTS:
        if name not in plan.known_clients():
            shared = table.find(name).registration(setup).shared
            if any(_has_our_entries(plan, file) for file in shared if not file.is_personal):
                found.append(name)
    return found


def _has_our_entries(plan: Plan, shared: SharedFile) -> bool:
    try:
        data = plan.read(shared.path)
        return data is not None and shared.remove(data, None) != data
    except IsdlcError:
        # The broken settings of a client that we do not serve are no reason to stop.
        return False


def unregister(plan: Plan, names: Iterable[str]) -> None:
    """Take our entries out of these clients' files. `Plan.disown` removes the files that we own."""
    setup = bare_setup(plan.target, plan.previous or Receipt())
    for name in names:
        for shared in table.find(name).registration(setup).shared:
            plan.unpatch(shared.path, migrations.without_earlier_rules(plan, shared).remove)


def adjust(root: str) -> list[Change]:
    """Update an install's hooks to fit its settings and content. Return the changes."""
    target = Target(Path(root))
    with apply.exclusive(target):
        plan = Plan(target)
        plan.receipt = copy.deepcopy(plan.finished_receipt())
        refuse_downgrade(plan.receipt, target.receipt)
        migrations.require_migrated(plan)
        # Today's commands need today's launchers.
        plan_launcher(plan)
        register(plan)
        apply.install(plan)
    return plan.changes


def _count_hooks(plan: Plan, *, personal: bool) -> HookCounts:
    """Count the size-limited hooks needed, with or without this user's personal settings."""
    limited = [
        client for client in map(table.find, table.CLIENTS) if isinstance(client, SizeLimited)
    ]
    settings = config.load(plan.target.root, personal=personal)
    delivery = plan.delivery or settings["cache.delivery"]
    counts = []
    try:
        for catalog in _catalogs(plan, personal=personal):
            planned = catalog._replace(options=catalog.options._replace(delivery=delivery))
            counts += [deliveries.needed(planned, client) for client in limited]
    except SourceLimitError:
        return _FALLBACK_COUNTS
    return functools.reduce(HookCounts.covering, counts)


def _catalogs(plan: Plan, *, personal: bool) -> Iterator[Catalog]:
    root = str(plan.target.root)
    is_as_stored = personal or not build.has_personal_sources(root)
    # One settings file serves every project of a monorepo.
    for member in paths.members(root) or [""]:
        selected = paths.select(root, root, member)
        if is_as_stored:
            yield freshness.check(selected).upcoming
        else:
            yield build.compile_index(selected, personal=False).catalog
    if plan.receipt.starter and not (plan.installed and plan.installed.starter):
        yield _starter_catalog()


def _starter_catalog() -> Catalog:
    """Build the starter's catalog in a temporary folder, since it is not in the project yet."""
    with tempfile.TemporaryDirectory(prefix="isdlc-") as folder:
        root = Path(folder).resolve()
        for path, data in Templates(root).starter():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_bytes(data)
        return build.compile_index(paths.Layout(str(root)), personal=False).catalog
