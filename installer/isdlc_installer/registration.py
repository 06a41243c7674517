"""Plans which hooks stand in which settings file."""

from collections.abc import Callable
from functools import partial
from typing import Any

from isdlc_cache import config, launchers, layout
from isdlc_cache.context import store
from isdlc_cache.context.compiler import compile_context, lacks_hooks
from isdlc_cache.context.sources import TooMuch
from isdlc_cache.errors import IsdlcError
from isdlc_installer import apply, payload, settings
from isdlc_installer.plan import Plan, Undo
from isdlc_installer.receipt import refuse_downgrade
from isdlc_installer.target import Target

_DECIDING = ("cache.budget", "cache.delivery", "cache.after_compact")


def wanted(plan: Plan) -> dict[str, settings.Hooks]:
    """The hooks for each scope's file."""
    target, runtime = plan.target, plan.receipt.runtime
    if target.is_user:
        return {"user": settings.wanted(runtime, 0, user=True)}
    own, shared = config.load(target.root), config.load(target.root, personal=False)
    parts, resent = _parts_for(str(target.root), own, runtime), own["cache.after_compact"]
    if plan.receipt.scope == "local" or all(own[key] == shared[key] for key in _DECIDING):
        return {plan.receipt.scope: settings.wanted(runtime, parts, after_compact=resent)}
    # One person's settings must not change the team's file.
    for_all, resent_for_all = settings.parts_for(shared), shared["cache.after_compact"]
    return {
        "project": settings.wanted(runtime, for_all, after_compact=resent_for_all),
        "local": settings.beyond(runtime, parts, resent, for_all, resent_for_all),
    }


def register(plan: Plan) -> None:
    """Ours go in the scope's file and leave every other; iSDLC's own cache hook leaves all."""
    is_ours = _recogniser(plan)

    def is_replaced(command: str) -> bool:
        return is_ours(command) or (settings.is_upstreams(command) and not plan.target.is_user)

    hooks = wanted(plan)
    for scope, path in plan.target.settings_files.items():
        if data := settings.register(plan.read(path), path, hooks.get(scope, {}), is_replaced):
            plan.patch(path, data, _undo(path, is_ours))


def adjust(target: Target) -> bool:
    """Bring an install's hooks in line with its settings. True if they changed."""
    with apply.exclusive(target):
        plan = Plan(target)
        if not plan.installed or plan.interrupted:
            raise IsdlcError(
                "the install is unfinished", path=target.root, remedy="Run `isdlc init`."
            )
        refuse_downgrade(plan.installed, target.receipt)
        plan.receipt = plan.installed
        register(plan)
        apply.install(plan)
    return bool(plan.changes)


def unregister(plan: Plan) -> None:
    is_ours = _recogniser(plan)
    for path in plan.target.settings_files.values():
        plan.unpatch(path, _undo(path, is_ours))


def _undo(path: str, is_ours: Callable[[str], bool]) -> Undo:
    return partial(settings.undo, path=path, is_removed=is_ours)


def _recogniser(plan: Plan) -> Callable[[str], bool]:
    """Our entries are known by their script's path, unless another tool's script is there."""
    script = launchers.SCRIPTS["sh"]
    content = plan.read(script)
    is_foreign = bool(content and payload.LAUNCHER_MARK not in content)
    return lambda command: settings.is_ours(command) and not (is_foreign and script in command)


def _parts_for(root: str, chosen: dict[str, Any], runtime: str) -> int:
    """Enough hooks for the budget, and more only if today's sources would not fit them."""
    usual = settings.parts_for(chosen)
    hooks = {f"part {number + 1}": runtime for number in range(usual)}
    selected = layout.select(root, root)
    try:
        report = compile_context(selected, store.load(selected), hooks).index["report"]
    except TooMuch:
        # The build at the end of the install reports it.
        return usual
    return report["parts_needed"] if lacks_hooks(report) else usual
