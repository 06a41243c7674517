"""`isdlc context --live`: adds a real client's measurements to the report."""

import itertools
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
    listings = [saving for saving in found.savings if saving.kind == savings.LISTINGS]
    disallowed = {saving.recipient: saving.disallowed for saving in listings}
    begun = f"Running {found.client.title} on a copy of the project, against a fake API server"
    total, done = len(names) + len(disallowed), itertools.count(1)
    with output.spinner(begun) as show:

        def check(box: sandbox.Sandbox) -> tuple[measure.Sizes, measure.Sizes]:
            return measure.run(box, original, names, disallowed, advance)

        def advance() -> None:
            show(f"{begun}: {next(done)} of {total}")

        now, changed = sandbox.run(found.client, found.layout.root, check)
    for one in found.shown:
        if sizes := now.get(_measured_as(one)):
            # A command is typed in a conversation that has the startup context.
            startup = found.everyone[0].tokens if one.kind == COMMAND else 0
            found.sources[one.name] = sizes | {"isdlc": startup + one.tokens}
    if missed := [name for name in names if name not in now]:
        output.warn(f"{found.client.title} sent no request for {join_truncated(missed)}.")
    for saving in listings:
        found.savings.remove(saving)
        if saving.recipient in now and saving.recipient in changed:
            saved = sum(now[saving.recipient].values()) - sum(changed[saving.recipient].values())
            if saved > 0:
                found.savings.append(saving._replace(tokens=saved))
    found.savings.sort(key=lambda saving: -saving.tokens)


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
