"""`isdlc stage` caches one command's output, and `isdlc run` runs a pipeline of such stages."""

from dataclasses import asdict
from functools import partial
from typing import Any

import click

from isdlc_cache.base import config
from isdlc_cache.cli import output, stage_run
from isdlc_cache.cli.parsing import POSITIVE, CliCommand, CliGroup, Invocation, pairs_option
from isdlc_cache.pipelines import definition
from isdlc_cache.pipelines.runner import PipelineRunner, StageResult
from isdlc_cache.pipelines.store import StageStore, is_expired, summarize

_EXAMPLE = "count --dep 'src/**' -- wc -l README.md"
_PREDICTIONS = {"hit": "hit", "miss": "would run", "uncached": "would run", "unknown": "may run"}

stage = CliGroup("stage", help="Cache any command's output.", example=f"run {_EXAMPLE}")


@stage.command("run", example=_EXAMPLE, json=False)
@click.argument("id")
@click.argument("command", nargs=-1, metavar="-- COMMAND…")
@click.option("--dep", multiple=True, metavar="GLOB", help="Files that it reads. Repeatable.")
@click.option("--out", multiple=True, metavar="GLOB", help="Files that it writes. Repeatable.")
@pairs_option("--input", "inputs", "Another value that it depends on. Repeatable.")
@click.option("--ttl-ms", type=click.IntRange(0), metavar="N", help="Default: stages.ttl_ms.")
@click.option("--force", is_flag=True, help="Run it, and replace the entry.")
@click.option("--stdin", is_flag=True, help="Pass piped input on, and put it in the key.")
def run_stage(call: Invocation, command: tuple[str, ...], **options: Any) -> int:
    """Run a command, or replay its output.

    Without --dep it is not cached. A hit needs the files under --out to be as the run left them.
    """
    if not command or call.argv[-len(command) - 1 :] != ["--", *command]:
        raise click.UsageError("Give the command after --.")
    return stage_run.run(stage_run.StageRequest(command=command, folder=call.folder, **options))


@stage.command("list")
def list_entries(call: Invocation) -> None:
    """List the entries, last used first."""
    store = stage_run.open_store(call.folder)
    entries, rows = [], []
    for path, status in store.listing().items():
        if entry := summarize(path):
            expired = is_expired(entry["created_ms"], store.ttl_ms)
            entries.append({**entry, "bytes": status.st_size, "expired": expired})
            times = (stage_run.age(entry["created_ms"]), output.duration(entry["duration_ms"]))
            note = "past stages.ttl_ms" if expired else ""
            sizes = (entry["tokens"], status.st_size)
            rows.append((entry["stage"], entry["key"][:8], *times, *sizes, note))
    call.fields = {"entries": entries}
    output.print_table(["Stage", "Key", "Age", "Took", "Tokens", "Bytes", ""], rows, "No entries.")


@stage.command()
def stats(call: Invocation) -> None:
    """Show hits, misses and savings."""
    store = stage_run.open_store(call.folder)
    totals, sizes = store.totals(), [status.st_size for status in store.listing().values()]
    lines = (
        f"Hits: {totals['hits']:,}",
        f"Misses: {totals['misses']:,}",
        f"Saved: {output.duration(totals['saved_ms'])} and {totals['saved_tokens']:,} tokens",
        f"Entries: {len(sizes):,} of {store.max_entries:,}",
        f"Bytes: {sum(sizes):,} of {store.max_bytes:,}",
    )
    call.report({**totals, "entries": len(sizes), "bytes": sum(sizes)}, "\n".join(lines))


@stage.command()
@click.argument("id", required=False)
def clear(call: Invocation, id: str | None) -> None:
    """Delete the entries, or those of one stage."""
    removed = stage_run.open_store(call.folder).clear(id)
    call.report({"removed": removed}, f"Entries removed: {removed:,}")


@click.command(cls=CliCommand, example="create-prd --arg specs_file=idea.md")
@click.argument("name", metavar="PIPELINE")
@pairs_option("--arg", "args", "The value of $ARG_K. Repeatable.")
@click.option("--dry-run", is_flag=True, help="Say what would run, and why.")
@click.option("--force", is_flag=True, help="Run every stage again.")
@click.option("--timeout", type=POSITIVE, metavar="SECONDS", help="The time for each stage.")
def run(
    call: Invocation, name: str, args: dict[str, str], dry_run: bool, force: bool, timeout: int
) -> None:
    """Run a pipeline of cached stages.

    PIPELINE is create-prd, create-backlog, generate-docs, one in .isdlc/pipelines/, or a YAML file.
    Its prompts run on Claude Code only.
    """
    root = call.root
    settings = config.load(root, output.warn)
    pipeline = definition.load(root, definition.find(root, name, call.folder))
    runner = PipelineRunner(StageStore(root, settings), pipeline, args, call.folder, force)
    outcomes = []
    for number, step in enumerate(pipeline.steps, 1):
        label = f"[{number}/{len(pipeline.steps)}] {step.stage}"
        if dry_run:
            outcome = runner.predict(step)
        else:
            seconds = timeout or step.timeout_seconds or settings["stages.timeout_seconds"]
            with output.spinner(label):
                outcome = runner.run(step, seconds, partial(output.progress, label))
            output.progress(label, _describe(outcome))
        _print_outcome(label, outcome, dry_run)
        outcomes.append(outcome)
    stages = list(map(asdict, outcomes))
    call.fields = {"pipeline": pipeline.name, "dry_run": dry_run, "stages": stages}
    if not dry_run and not outcomes[-1].documents:
        last = outcomes[-1].outputs
        print(definition.as_text(last if pipeline.steps[-1].outputs else last["output"]))


def _describe(outcome: StageResult) -> str:
    said, tokens = f"done in {output.duration(outcome.duration_ms)}", f"{outcome.tokens:,} tokens"
    if outcome.status == "hit":
        said, tokens = "hit", f"{tokens} saved"
    return f"{said}, {tokens}" if outcome.tokens else said


def _print_outcome(label: str, outcome: StageResult, dry_run: bool) -> None:
    if dry_run:
        output.say(": ".join(filter(None, [label, _PREDICTIONS[outcome.status], outcome.reason])))
    for document in outcome.documents:
        if not dry_run:
            backup = f" (the old one is in {document.backup})" if document.backup else ""
            print(f"{document.action}  {document.path}{backup}", flush=True)
        elif document.action != "unchanged":
            print(f"  {document.path} would be {document.action}")
