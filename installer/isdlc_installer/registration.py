"""Plans each client's registration of our hooks."""

import copy
import os
from collections.abc import Iterable
from pathlib import Path

from isdlc_cache import config
from isdlc_cache.clients import table
from isdlc_cache.clients.base import HookCounts, Registration, Setup, SharedFile
from isdlc_cache.errors import IsdlcError
from isdlc_installer import apply, needs
from isdlc_installer.plan import Plan
from isdlc_installer.receipt import Receipt, refuse_downgrade
from isdlc_installer.target import Target

_NO_NEEDS = HookCounts(start=0, compact=0, brief=0, command=0)


def bare_setup(target: Target, receipt: Receipt) -> Setup:
    """For where the number of hooks does not matter."""
    scope = "user" if target.is_user else receipt.scope
    return Setup(str(target.root), scope, receipt.runtime, _NO_NEEDS, _NO_NEEDS)


def full_setup(plan: Plan) -> Setup:
    setup = bare_setup(plan.target, plan.receipt)
    if plan.target.is_user:
        return setup
    team = needs.count(plan, personal=False)
    personal = team
    if os.path.exists(config.user_file()):
        personal = needs.count(plan, personal=True)
    return setup._replace(team=team, personal=personal)


def register(plan: Plan) -> list[Registration]:
    """Register with each client of the new receipt, and leave any other."""
    unregister(plan, [name for name in plan.known_clients() if name not in plan.receipt.clients])
    setup = full_setup(plan)
    registrations = [table.find(name).registration(setup) for name in plan.receipt.clients]
    for registration in registrations:
        earlier_changes = plan.changes
        for path, data in registration.owned.items():
            if not plan.own(path, data):
                plan.note_kept(path)
        for shared in registration.shared:
            _share(plan, shared)
        if plan.changes != earlier_changes:
            plan.notes += registration.notes
    return registrations


def _share(plan: Plan, shared: SharedFile) -> None:
    if shared.is_personal:
        plan.personal_paths.add(shared.path)
        # Checkouts often share one personal file by a link, and the team's hooks work without it.
        if plan.receipt.scope == "project" and not plan.may_touch(shared.path):
            plan.note_outside(shared.path)
            return
    if with_ours := shared.add(plan.read(shared.path)):
        plan.patch(shared.path, with_ours, shared.remove)


def unregister(plan: Plan, names: Iterable[str]) -> None:
    """Take our entries out of shared files. The receipt lists the files that are wholly ours."""
    setup = bare_setup(plan.target, plan.previous or Receipt())
    for name in names:
        for shared in table.find(name).registration(setup).shared:
            plan.unpatch(shared.path, shared.remove)


def adjust(root: str) -> bool:
    """Bring an install's hooks in line with its settings and content. True if they changed."""
    target = Target(Path(root))
    with apply.exclusive(target):
        plan = Plan(target)
        if not plan.installed or plan.interrupted:
            remedy = "Run `isdlc init`."
            raise IsdlcError("the install is unfinished", path=target.root, remedy=remedy)
        refuse_downgrade(plan.installed, target.receipt)
        plan.receipt = copy.deepcopy(plan.installed)
        register(plan)
        apply.install(plan)
    return bool(plan.changes)
