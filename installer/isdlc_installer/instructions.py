"""Plans what delivers the instruction files that the installed clients would lose."""

import tomllib

from isdlc_cache.base import files
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.text import join_truncated
from isdlc_cache.context import generated
from isdlc_cache.sources.lost_instructions import Losses
from isdlc_installer.plan import GITIGNORE_BLOCK, Plan

_CODEX_CONFIG = ".codex/config.toml"


def plan_delivery(plan: Plan) -> list[str]:
    """Plan the generated files and Codex's settings. Return the clients that need a tool hook."""
    root, clients = str(plan.target.root), plan.receipt.clients
    losses = Losses(root)
    plan.generated = losses.remedies(clients)
    earlier = set(generated.existing(root))
    if new := sorted(plan.generated.keys() - earlier):
        names = dict.fromkeys(generated.RULES if generated.RULES in path else path for path in new)
        plan.notes.append(
            "So that every instruction file arrives, isdlc generates these, which git ignores:"
            f" {join_truncated(list(names))}."
        )
    has_codex = "codex" in clients
    if has_codex or "codex" in plan.known_clients():
        plan_codex_settings(plan, losses.codex_settings() if has_codex else "")
    if has_codex and any(file.folder for file in losses.of("codex")):
        return ["codex"]
    return []


def plan_codex_settings(plan: Plan, lines: str) -> None:
    """Keep these lines in a block at the top of the file, unless the user has set the same key."""
    if lines:
        own = GITIGNORE_BLOCK.remove(plan.read(_CODEX_CONFIG) or b"", b"")
        try:
            taken = tomllib.loads(files.decode(own or b"", _CODEX_CONFIG))
        except tomllib.TOMLDecodeError as error:
            cause = f"invalid TOML: {error}"
            raise IsdlcError(cause, path=_CODEX_CONFIG, remedy="Correct it.") from None
        lines = "\n".join(line for line in lines.splitlines() if line.split()[0] not in taken)
    if lines:
        data = GITIGNORE_BLOCK.put(plan.read(_CODEX_CONFIG), lines, _CODEX_CONFIG)
        plan.patch(_CODEX_CONFIG, data, GITIGNORE_BLOCK.remove)
    else:
        plan.unpatch(_CODEX_CONFIG, GITIGNORE_BLOCK.remove)
