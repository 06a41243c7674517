"""`isdlc context` shows what each recipient is sent. `add`, `drop` and `--apply` change that."""

import os
from functools import partial
from pathlib import Path

import click

from isdlc_cache.base import config, globs
from isdlc_cache.base.errors import IsdlcError, suggest
from isdlc_cache.base.paths import Layout
from isdlc_cache.base.text import join_truncated
from isdlc_cache.cli import instructions_report, output
from isdlc_cache.cli.cache import rebuild_after_change
from isdlc_cache.cli.config import rewrite
from isdlc_cache.cli.context_report import Overview
from isdlc_cache.cli.instructions_report import InstructionsReport
from isdlc_cache.cli.parsing import CliCommand, Invocation
from isdlc_cache.clients import ignored_definitions, table
from isdlc_cache.clients.base import Client
from isdlc_cache.context.catalog import MAIN
from isdlc_cache.context.door import Origin
from isdlc_cache.diagnose import measure, probe, sandbox
from isdlc_cache.sources import choices, savings
from isdlc_cache.sources.deliveries import COMMAND
from isdlc_cache.sources.savings import Edits
from isdlc_installer.target import Target


class _ContextCommand(CliCommand):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Turn `--for a b` into `--for a --for b`, since a click option takes one value."""
        spread: list[str] = []
        for word in args:
            if spread[-2:-1] == ["--for"] and not word.startswith("-"):
                spread.append("--for")
            spread.append(word)
        return super().parse_args(ctx, spread)


@click.command(cls=_ContextCommand, example="add docs/style.md --for reviewer /ship")
@click.argument("words", nargs=-1, metavar="[NAME | add FILE… | drop FILE…]")
@click.option("--live", is_flag=True, help="Run your client against a local fake API server.")
@click.option("--check", is_flag=True, help="Exit 1 if a client loses or ignores something.")
@click.option("--apply", is_flag=True, help="Make the savings and the fixes to headers.")
@click.option("--dry-run", is_flag=True, help="With --apply: only show the diff.")
@click.option("--client", metavar="NAME", help="As this client gets it.")
@click.option("--for", "names", multiple=True, metavar="NAME…", help="Whom to add or drop for.")
def context(
    call: Invocation, words: list[str], names: list[str], client: str, **flags: bool
) -> int:
    """Show what each agent is sent and why, and change it.

    NAME is main, an agent, or a /command. Without --for, drop is for everyone.
    """
    _check_usage(words, names, {flag for flag in flags if flags[flag]})
    layout = call.workspace()
    if layout.problem:
        raise layout.problem
    chosen = table.find(client) if client else None
    overview = Overview(layout, chosen or table.usual(layout.root), call.folder)
    if words and words[0] in ("add", "drop"):
        _add_or_drop(call, overview, words[0], words[1:], names)
        return 0
    if words:
        overview.narrow(" ".join(words))
        _show(call, overview, None, is_live=flags["live"])
        return 0
    folder = Path(call.folder).resolve()
    below = folder.relative_to(layout.root).parts if folder.is_relative_to(layout.root) else ()
    report = InstructionsReport(layout.root, "/".join(below), overview.catalog, chosen)
    if flags["apply"]:
        return _apply(call, overview, report, is_dry=flags["dry_run"])
    if flags["live"]:
        _prove_instructions(report, overview.client)
    instructions_report.show(report)
    if flags["check"]:
        call.fields = instructions_report.as_json(report)
        return int(not report.passes)
    overview.leave_out(ignored_definitions.unlisted_skills(report.sources, overview.client))
    _show(call, overview, report, is_live=flags["live"])
    return 0


def _check_usage(words: list[str], names: list[str], flags: set[str]) -> None:
    verb, *written = words or [""]
    if flags & {"apply", "dry_run"} and flags not in ({"apply"}, {"apply", "dry_run"}):
        raise click.UsageError("--dry-run needs --apply, which does not go with --live or --check")
    if words and flags & {"apply", "check"}:
        raise click.UsageError("--apply and --check take no NAME")
    if verb in ("add", "drop"):
        if flags or not written or (verb == "add" and not names):
            raise click.UsageError("expected add FILE… --for NAME…, or drop FILE… [--for NAME…]")
    elif names or (written and not verb.startswith("/")):
        raise click.UsageError("expected one NAME, or add or drop")


def _show(
    call: Invocation, overview: Overview, report: InstructionsReport | None, *, is_live: bool
) -> None:
    if is_live:
        _add_measurements(overview)
    instructions = instructions_report.as_json(report) if report else {}
    call.fields = instructions | overview.as_json(is_live=is_live)
    if is_live or not overview.is_empty or not (report and report.found.files):
        if report:
            print()
        overview.show()
    overview.warn_of_problems()
    if not overview.is_installed:
        output.advise(f"\nNothing was written. {_how_to_install(overview)}")


def _how_to_install(overview: Overview) -> str:
    client = overview.client
    flag = "" if client.name == table.DEFAULT else f" --client {client.name}"
    return f"isdlc is not installed for {client.title}; `isdlc init{flag}` installs it."


def _prove_instructions(report: InstructionsReport, client: Client) -> None:
    """Have the user's client confirm its own column."""
    check = partial(probe.prove, started_in=report.started_in)
    for column in report.columns:
        if column.client.name == client.name and column.rows:
            proof = sandbox.run(client, report.sources.root, check)
            column.measured, column.verdict = proof.measured, proof.verdict


def _add_measurements(found: Overview) -> None:
    """Fill in each recipient's sources, and replace the estimated savings with measured ones."""
    names = list(dict.fromkeys(one.plain_name for one in found.shown))
    listings = [saving for saving in found.savings if saving.kind == savings.LISTINGS]
    disallowed = {saving.recipient: saving.disallowed for saving in listings}
    check = partial(measure.run, found.catalog, names, disallowed)
    with output.spinner(f"Running {found.client.title} on a copy, against a fake API server"):
        now, changed = sandbox.run(found.client, found.layout.root, check)
    for one in found.shown:
        if sizes := now.get(one.plain_name):
            # A command is typed in a conversation that has the startup context.
            startup = found.everyone[0].tokens if one.kind == COMMAND else 0
            found.sources[one.name] = sizes | {"isdlc": startup + one.tokens}
    if missed := [name for name in names if name not in now]:
        output.warn(f"{found.client.title} sent no request for {join_truncated(missed)}.")
    for saving in listings:
        found.savings.remove(saving)
        if saving.recipient in now.keys() & changed.keys():
            saved = sum(now[saving.recipient].values()) - sum(changed[saving.recipient].values())
            if saved > 0:
                found.savings.append(saving._replace(tokens=saved))
    found.savings.sort(key=lambda saving: -saving.tokens)


def _apply(
    call: Invocation, overview: Overview, report: InstructionsReport, *, is_dry: bool
) -> int:
    layout = overview.layout
    _require_project(layout)
    edits = Edits(layout.root)
    for column in report.columns:
        for ignored in column.ignored:
            if ignored.corrected:
                repair = partial(ignored_definitions.repaired, ignored.path, client=column.client)
                edits.change(ignored.path, repair)
    for folder in overview.client.agent_folders:
        for path in globs.expand(layout.root, f"{folder}/**/*.md"):
            # This changes nothing, but refuses a file that does not parse.
            edits.change(path, str)
    if edits.all:
        # A repaired agent may have a saving too.
        overview = Overview(layout, overview.client, call.folder, edits.door())
    for saving in overview.savings:
        edits.save(saving)
    if edits.all and not is_dry:
        edits.write()
        if table.installed_names(layout.root):
            rebuild_after_change(layout)
    changes = [{"file": edit.path, "diff": edit.diff()} for edit in edits.all]
    summary = f"{'Would change' if is_dry else 'Changed'} {output.count(len(changes), 'file')}."
    text = "\n".join([*(change["diff"] for change in changes), summary])
    call.report({"changes": changes, "refused": list(edits.refused)}, text, verbatim=True)
    output.warn(*edits.refused.values())
    return int(bool(edits.refused))


def _require_project(layout: Layout) -> None:
    path = Path(layout.root, config.PROJECT_FILE)
    if Path(layout.root) == Path.home() and not path.exists():
        remedy = "Run it in a project."
        raise IsdlcError("this is your home folder", path=layout.root, remedy=remedy)
    Target(Path(layout.root)).require_touchable(path)


def _add_or_drop(
    call: Invocation, overview: Overview, verb: str, written: list[str], names: list[str]
) -> None:
    layout, root = overview.layout, overview.layout.root
    _require_project(layout)
    names = list(dict.fromkeys(map(overview.known_name, names)))
    patterns = [_from_root(root, call.folder, one) for one in written]
    for pattern in patterns:
        _check_file(overview, pattern, is_added=verb == "add")
    path = os.path.join(root, config.PROJECT_FILE)
    rewrite(root, lambda original, path: choices.edited(original, path, patterns, names, verb))
    done = "Added" if verb == "add" else "Dropped"
    said = f"{done} {', '.join(patterns)} for {', '.join(names) or 'everyone'}"
    call.report({"files": patterns, "for": names, "path": path}, f"{said}, in {path}.")
    _warn_if_in_vain(Overview(layout, overview.client, call.folder), verb, patterns, names)
    if table.installed_names(root):
        rebuild_after_change(layout)
    else:
        output.advise(_how_to_install(overview))


def _warn_if_in_vain(after: Overview, verb: str, patterns: list[str], names: list[str]) -> None:
    """Name each file that the change does not affect, and say why."""
    sent: set[str] = set()
    for one in after.everyone:
        if one.kind == MAIN or one.plain_name in names:
            sent.update(one.files)
    for pattern in patterns:
        for path in globs.expand(after.layout.root, pattern):
            if verb == "add" and path not in sent and (problem := after.door.refusal(path)):
                output.warn(f"{path} is not sent: {problem.cause}. {problem.remedy}")
            elif path in after.catalog.native.get(after.client.name, ()) and path not in sent:
                output.warn(f"{after.client.title} loads {path} by itself, whatever isdlc sends.")
            elif verb == "add" and path != pattern and path not in sent:
                output.warn(f"{path} is still dropped for everyone. Add it by its own path.")


def _from_root(root: str, folder: str, written: str) -> str:
    """Return a file, folder or glob from the root. It is looked for in `folder` first."""
    written = os.path.expanduser(written.replace("\\", "/"))
    base = os.path.realpath(folder)
    if not os.path.isabs(written) and not globs.expand(base, written):
        base = root
    path = os.path.normpath(os.path.join(base, written))
    path = os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
    if path == root:
        raise IsdlcError("this is the whole project", path=written, remedy="Name its documents.")
    if not path.startswith(root + os.sep):
        remedy = "The settings are shared with your team, so name a file of the project."
        raise IsdlcError("it lies outside the project", path=written, remedy=remedy)
    return path.removeprefix(root + os.sep).replace(os.sep, "/")


def _check_file(overview: Overview, pattern: str, *, is_added: bool) -> None:
    root = overview.layout.root
    matches = globs.expand(root, pattern)
    if is_added and pattern in matches:
        overview.door.read(pattern, Origin.NAMED)
    if not is_added:
        # A file that was added can still be dropped once it is deleted.
        for extra in config.load(root, strict=False)["cache.extra"]:
            matches += [one for one in extra["files"] if globs.covers(root, [pattern], one)]
    if not matches:
        known = {item.path for item in overview.catalog.items if item.path}
        remedy = "Check the path." if is_added or not known else suggest(pattern, known)
        raise IsdlcError("no such file", path=pattern, remedy=remedy)
