"""`isdlc run`: run a pipeline of cached stages."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial

from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from isdlc_cache.base import config, program
from isdlc_cache.base.paths import find_workspace
from isdlc_cache.cli import output, parsing
from isdlc_cache.pipelines import definition
from isdlc_cache.pipelines.runner import Runner, StageResult
from isdlc_cache.pipelines.store import Store

_PREDICTIONS = {"hit": "hit", "miss": "would run", "uncached": "would run", "unknown": "may run"}


def register(parser: argparse.ArgumentParser) -> None:
    parser.description = f"{parser.description} Its prompts run on Claude Code only."
    text = "create-prd, create-backlog, generate-docs, one in .isdlc/pipelines/, or a YAML file"
    parser.add_argument("pipeline", metavar="PIPELINE", help=text)
    parsing.add_pairs(parser, "--arg", "the value of $ARG_K; repeatable")
    parser.add_argument("--dry-run", action="store_true", help="say what would run, and why")
    parser.add_argument("--force", action="store_true", help="run every stage again")
    text = "for each stage; default: its own, else stages.timeout_seconds"
    parser.add_argument("--timeout", type=parsing.at_least(1), metavar="SECONDS", help=text)
    parsing.handle(parser, _run, "isdlc run create-prd --arg specs_file=idea.md")


def _run(arguments: argparse.Namespace) -> None:
    root, folder = find_workspace(arguments.folder), arguments.folder
    settings = config.load(root, output.warn)
    pipeline = definition.load(root, definition.find(root, arguments.pipeline, folder))
    runner = Runner(Store(root, settings), pipeline, dict(arguments.arg), folder, arguments.force)
    outcomes = []
    for number, step in enumerate(pipeline.steps, 1):
        label = f"[{number}/{len(pipeline.steps)}] {step.name}"
        if arguments.dry_run:
            outcomes.append(runner.predict(step))
            if not arguments.json:
                _show_prediction(label, outcomes[-1])
            continue
        timeout = arguments.timeout or step.timeout_seconds or settings["stages.timeout_seconds"]
        with _spinner(label):
            outcomes.append(runner.run(step, timeout, partial(_progress, label)))
        _show_outcome(label, outcomes[-1], quiet=arguments.json)
    if arguments.json:
        stages = [asdict(outcome) for outcome in outcomes]
        output.print_json(
            {"pipeline": pipeline.name, "dry_run": arguments.dry_run, "stages": stages}
        )
    elif not arguments.dry_run and not outcomes[-1].documents:
        last = outcomes[-1].outputs
        print(definition.as_text(last if pipeline.steps[-1].declared else last["output"]))


def _show_prediction(label: str, outcome: StageResult) -> None:
    output.say(": ".join(filter(None, [label, _PREDICTIONS[outcome.status], outcome.reason])))
    for document in outcome.documents:
        if document.action != "unchanged":
            print(f"  {document.path} would be {document.action}")


def _show_outcome(label: str, outcome: StageResult, *, quiet: bool) -> None:
    tokens = f", {outcome.tokens:,} tokens" if outcome.tokens else ""
    if outcome.status != "hit":
        _progress(label, f"done in {output.duration(outcome.duration_ms)}{tokens}")
    elif tokens:
        _progress(label, f"hit{tokens} saved")
    else:
        _progress(label, "hit")
    if quiet:
        return
    for document in outcome.documents:
        backup = f" (the old one is in {document.backup})" if document.backup else ""
        print(f"{document.action}  {document.path}{backup}", flush=True)


def _progress(label: str, message: str) -> None:
    print(f"{label}: {program.in_remedies(message)}", file=sys.stderr)


@contextmanager
def _spinner(label: str) -> Iterator[None]:
    if not sys.stderr.isatty():
        yield
        return
    columns = (SpinnerColumn(), TextColumn(label, markup=False), TimeElapsedColumn())
    with Progress(*columns, console=Console(file=sys.__stderr__), transient=True) as progress:
        progress.add_task(label, total=None)
        yield
