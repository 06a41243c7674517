"""`isdlc context --live`: adds a real client's measurements to the report."""

import itertools
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from isdlc_cache.base.text import canonical, join_truncated
from isdlc_cache.cli import output
from isdlc_cache.cli.context_report import Overview
from isdlc_cache.cli.instructions_report import Report
from isdlc_cache.clients.base import Client
from isdlc_cache.context.catalog import Catalog
from isdlc_cache.diagnose import measure, probe, sandbox
from isdlc_cache.diagnose.measure import Original
from isdlc_cache.sources import savings
from isdlc_cache.sources.deliveries import AGENT, COMMAND, Delivery

# The user's own memory files, from the home folder.
_PERSONAL = {
    "claude": (".claude/CLAUDE.md", ".claude/rules/**/*.md"),
    "codex": (".codex/AGENTS.md",),
    "gemini": (".gemini/GEMINI.md",),
    "copilot": (".copilot/copilot-instructions.md",),
}


def prove_instructions(report: Report, client: Client) -> None:
    """Have the user's client confirm its own column."""
    check = partial(probe.prove, started_in=report.started_in)
    for column in report.columns:
        if column.client.name == client.name and column.rows:
            proof = sandbox.run(client, report.sources.root, check)
            column.measured, column.verdict = proof.measured, proof.verdict


def add_measurements(found: Overview) -> None:
    """Fill in each recipient's sources, and replace the estimated savings with measured ones."""
    original = _original(found.catalog, found.client, found.everyone)
    names = list(dict.fromkeys(_measured_as(one) for one in found.shown))
    names = [name for name in names if name[0] != "/" or name in original.definitions]
    disallowed = {}
    for saving in found.savings:
        if saving.kind == savings.LISTINGS:
            disallowed[saving.recipient] = saving.disallowed
    progress = _progress(found.client, len(names) + len(disallowed))

    def check(box: sandbox.Sandbox) -> tuple[measure.Sizes, measure.Sizes]:
        return measure.run(box, original, names, disallowed, progress)

    try:
        now, changed = sandbox.run(found.client, found.layout.root, check)
    finally:
        if sys.stderr.isatty():
            print("\r\033[K", end="", file=sys.stderr)
    for one in found.shown:
        if sizes := now.get(_measured_as(one)):
            # A command is typed in a conversation that has the startup context.
            startup = found.everyone[0].tokens if one.kind == COMMAND else 0
            found.sources[one.name] = sizes | {"isdlc": startup + one.tokens}
    if missed := [name for name in names if name not in now]:
        output.warn(f"{found.client.title} sent no request for {join_truncated(missed)}.")
    kept = [saving for saving in found.savings if saving.kind != savings.LISTINGS]
    for saving in found.savings:
        name = saving.recipient if saving.kind == savings.LISTINGS else ""
        if name in now and name in changed:
            saved = sum(now[name].values()) - sum(changed[name].values())
            kept += [saving._replace(tokens=saved)] if saved > 0 else []
    found.savings = sorted(kept, key=lambda saving: -saving.tokens)


def _measured_as(one: Delivery) -> str:
    """Return the recipient's name, without a command's first argument."""
    return one.name.partition(" ")[0] if one.kind == COMMAND else one.name


def _original(catalog: Catalog, client: Client, everyone: list[Delivery]) -> Original:
    memory = list(catalog.native.get(client.name, ()))
    for pattern in _PERSONAL.get(client.name, ()):
        memory += map(str, sorted(Path.home().glob(pattern)))
    definitions = {}
    for one in everyone:
        if one.kind == AGENT and one.definition:
            preloaded = catalog.agents[canonical(one.name)].preloaded
            definitions[one.name] = [one.definition, *preloaded]
    for command in catalog.commands.values():
        # Before an install, a client without commands of its own has only its skills.
        if client.command_folders or command.path.startswith(client.skill_folders):
            definitions[f"/{command.name}"] = [command.path, *command.inlined]
    return Original(memory, definitions)


def _progress(client: Client, total: int) -> Callable[[], None]:
    """Say that the run has begun, and return what to call after each request."""
    begun = f"Running {client.title} on a copy of the project, against a local fake API server."
    print(output.wrap(begun), file=sys.stderr, flush=True)
    counter = itertools.count(1)

    def advance() -> None:
        done = next(counter)
        said = f"Measured {done} of {total} requests"
        if sys.stderr.isatty():
            print(f"\r{said}", end="", file=sys.stderr, flush=True)
        elif done % 25 == 0 or done == total:
            print(said, file=sys.stderr, flush=True)

    return advance
