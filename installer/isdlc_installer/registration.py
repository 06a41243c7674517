"""Plans which hooks stand in which settings file."""

from collections.abc import Callable
from functools import partial

from isdlc_cache import config, launchers, layout
from isdlc_cache.context.compiler import compile_context
from isdlc_cache.context.sources import TooMuch
from isdlc_cache.errors import IsdlcError
from isdlc_installer import apply, payload, settings
from isdlc_installer.plan import Plan, Undo
from isdlc_installer.receipt import refuse_downgrade
from isdlc_installer.target import Target


def wanted(plan: Plan, *, spare_parts: bool = True) -> settings.Hooks:
    """Without `spare_parts`, just the hooks that today's sources need."""
    target, runtime = plan.target, plan.receipt.runtime
    if target.is_user:
        return settings.wanted(runtime, 0, user=True)
    chosen = config.load(target.root)
    needed = _parts_needed(str(target.root))
    parts = settings.parts_for(chosen, needed) if spare_parts else max(needed, 1)
    return settings.wanted(runtime, parts, after_compact=chosen["cache.after_compact"])


def register(plan: Plan) -> None:
    """Ours go in the scope's file and leave every other; iSDLC's own cache hook leaves all."""
    is_ours = _recogniser(plan)

    def is_replaced(command: str) -> bool:
        return is_ours(command) or (settings.is_upstreams(command) and not plan.target.is_user)

    for scope, path in plan.target.settings_files.items():
        hooks = wanted(plan) if scope == plan.receipt.scope else {}
        if data := settings.register(plan.read(path), path, hooks, is_replaced):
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
    is_foreign = content is not None and payload.LAUNCHER_MARK not in content
    return lambda command: settings.is_ours(command) and not (is_foreign and script in command)


def _parts_needed(root: str) -> int:
    try:
        return compile_context(layout.select(root, root), hooks={}).index["report"]["parts_needed"]
    except TooMuch:
        # The build at the end of the install reports it.
        return 0
