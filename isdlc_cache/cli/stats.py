"""`isdlc stats` reports what past conversations read and cost."""

import re
from dataclasses import asdict, astuple
from datetime import UTC, datetime, timedelta

import click

from isdlc_cache.base import paths, program
from isdlc_cache.base.text import CHARACTERS_PER_TOKEN, join_truncated
from isdlc_cache.cli import context_report, output
from isdlc_cache.cli.parsing import CliCommand, Invocation
from isdlc_cache.clients import table
from isdlc_cache.clients.claude import transcripts
from isdlc_cache.clients.claude.transcripts import Tokens
from isdlc_cache.context.items import Audience
from isdlc_cache.diagnose.pricing import DEFAULT_PRICE, Advice, Costs, SectionUsage, SectionUse
from isdlc_cache.diagnose.tally import Counts, Reread, Tally
from isdlc_cache.sources import freshness

_MOST_SHOWN = 20
_ALL_TIME = datetime.min.replace(tzinfo=UTC)
_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_SETTINGS = ("As they ran", "With a one-hour prompt cache", "With lean delivery", "With both")
_TOKEN_KINDS = ("Input", "Cache writes", "Cache reads", "Output")


def _moment(text: str) -> datetime:
    text = text.strip().upper()
    try:
        if age := re.fullmatch(r"(\d+) ?([MHDW])", text):
            return datetime.now(UTC) - timedelta(**{_UNITS[age[2].lower()]: int(age[1])})
        moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        expected = "expected a date such as 2026-03-31, or an age such as 12h or 7d"
        raise click.BadParameter(expected) from None


@click.command(cls=CliCommand, example="--since 7d")
@click.option("--since", "start", type=_moment, metavar="WHEN", help="A date, or an age like 7d.")
def stats(call: Invocation, start: datetime | None) -> None:
    """Count the reads and tokens of your real conversations."""
    selected = call.workspace()
    catalog = freshness.check(selected).upcoming
    delivered = (item for item in catalog.items if item.audience != Audience() and not item.remedy)
    cached = {paths.CACHE, *(item.path for item in delivered)}
    tally = Tally(selected.root, cached, start or _ALL_TIME)
    usage = SectionUsage(catalog, tally.conversations)
    suggestions = tally.rereads(catalog, table.find(table.DEFAULT))
    commands = {}
    for one in suggestions:
        commands[one.path] = context_report.add_command(
            selected.root, call.folder, one.path, one.recipients
        )
    since = _stamp(start) if start else None
    if call.json:
        files = [_describe_reread(one, commands) for one in suggestions]
        report = {"client": "claude", "since": since, **_as_json(tally, usage)}
        output.print_json({**report, "suggestions": files})
    else:
        _print_report(tally, usage, since)
        if suggestions:
            _print_suggestions(suggestions, commands)


def _as_json(tally: Tally, usage: SectionUsage) -> dict[str, object]:
    advice = usage.advice()
    dollars = asdict(usage.costs)
    return {
        "conversations": [_describe(one, usage) for one in tally.conversations],
        "tokens": tally.tokens._asdict(),
        "our_tokens_estimate": tally.our_tokens._asdict(),
        "sections": [section._asdict() for section in usage.sections()],
        "cost_usd": dollars,
        # The same, in tokens of the default model's uncached input.
        "cost_estimate": {
            name: round(dollars[name] * 1e6 / DEFAULT_PRICE.input) for name in dollars
        },
        "unpriced_models": sorted(usage.unpriced_models),
        "delivery": advice._asdict() if advice else None,
    }


def _print_report(tally: Tally, usage: SectionUsage, since: str | None) -> None:
    conversations = tally.conversations
    period = f" since {since}" if since else ""
    found = output.count(len(conversations), "conversation") if conversations else "No conversation"
    output.say(f"{found} of this project{period} in {transcripts.folder()}.")
    print("Only Claude Code's transcripts are read.")
    if conversations:
        _print_conversations(conversations)
        _print_tokens(tally.tokens, tally.our_tokens)
    if sections := usage.sections():
        _print_sections(sections)
    if (costs := usage.costs).recorded:
        _print_costs(costs)
    if models := sorted(usage.unpriced_models):
        output.say(f"\nThe costs leave out these models, of unknown price: {', '.join(models)}.")
    if advice := usage.advice():
        _print_advice(advice)


def _stamp(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _describe(conversation: Counts, usage: SectionUsage) -> dict[str, object]:
    return {
        "id": conversation.id,
        "started_at": _stamp(conversation.started_at),
        "subagents": conversation.subagents,
        "reads": conversation.reads,
        "static_reads": conversation.static_files.total(),
        "parts": conversation.parts,
        "shares": conversation.shares,
        "briefs": conversation.briefs,
        "delegation_characters": conversation.delegation_characters,
        "static_files": conversation.static_files,
        "requests": conversation.requests,
        "tokens": conversation.tokens._asdict(),
        "our_tokens_estimate": conversation.our_tokens._asdict(),
        "unneeded_sections": usage.unneeded(conversation),
    }


def _columns(conversation: Counts) -> dict[str, str | int]:
    return {
        "ID": conversation.id[:8],
        "Started (UTC)": f"{conversation.started_at:%Y-%m-%d %H:%M}",
        "Needless reads": conversation.static_files.total(),
        "Reads": conversation.reads,
        "Agents": conversation.subagents,
        "Briefs": conversation.briefs,
        "Prompt tokens": conversation.delegation_characters // CHARACTERS_PER_TOKEN,
        "Tokens": sum(conversation.tokens),
    }


def _print_conversations(conversations: list[Counts]) -> None:
    rows = [_columns(conversation) for conversation in conversations[:_MOST_SHOWN]]
    print()
    output.print_table(list(rows[0]), [list(row.values()) for row in rows])
    if older := len(conversations[_MOST_SHOWN:]):
        print(f"and {older:,} older; --json lists all.")
    print("Needless reads are reads of files that isdlc sends now.")


def _print_tokens(tokens: Tokens, ours: Tokens) -> None:
    rows: list[list[str | int]] = []
    kinds = zip((*_TOKEN_KINDS, "All"), (*tokens, sum(tokens)), (*ours, sum(ours)), strict=True)
    for kind, counted, estimated in kinds:
        rows.append([kind, counted, estimated, f"{estimated / max(counted, 1):.0%}"])
    print()
    output.print_table(["Tokens", "Counted", "Ours (estimate)", "Share"], rows)
    print(f"The estimate takes {CHARACTERS_PER_TOKEN} characters of our text for a token.")


def _print_sections(sections: list[SectionUse]) -> None:
    rows: list[list[str | int]] = []
    for use in sections:
        users = join_truncated(use.needed_by, 3) or "nothing"
        rows.append([use.name, use.delivered, use.unneeded, use.unneeded_tokens_estimate, users])
    print()
    headers = ["Section", "Delivered", "Unneeded", "Unneeded tokens (estimate)", "Needed by"]
    output.print_table(headers, rows)
    print("Unneeded counts the conversations that got it and ran no command that uses it.")


def _print_costs(costs: Costs) -> None:
    rows: list[list[str | int]] = []
    for name, cost in zip(_SETTINGS, astuple(costs), strict=True):
        rows.append([name, f"${cost:,.2f}", f"{cost / costs.recorded - 1:+.0%}"])
    print()
    output.print_table(["These conversations", "Cost (estimate)", "Change"], rows)
    output.say("Costs are at each model's list price, as Claude Code bills them.")
    if costs.one_hour_cache < costs.recorded:
        setting = '`"promptCacheTtl": "1h"`'
        output.say(f"For the one-hour cache, add {setting} to ~/.claude/settings.json.")


def _print_advice(advice: Advice) -> None:
    output.say(
        f"\nRecommended delivery: {advice.recommended}. Of the text that only full sends at a"
        f" start, {advice.unneeded_share:.0%} was not needed."
    )
    if advice.command:
        print(program.in_remedies(f"To switch, run `{advice.command}`."))
    else:
        print("This project already uses it.")


def _describe_reread(one: Reread, commands: dict[str, str]) -> dict[str, object]:
    return {
        "path": one.path,
        "reads": one.reads,
        "for": one.recipients,
        "tokens_estimate": one.tokens,
        "command": commands[one.path],
    }


def _print_suggestions(suggestions: list[Reread], commands: dict[str, str]) -> None:
    print("\nRead in most runs and never edited, in estimated tokens")
    for path, names, reads, size in suggestions:
        output.say(f"{path}: read in {reads:,} runs of {', '.join(names)}", f"{size:>8,}  ")
        print(" " * 10 + commands[path])
