"""`isdlc stats` reports what past conversations read and cost."""

import re
from dataclasses import asdict, astuple
from datetime import UTC, datetime, timedelta

import click

from isdlc_cache.base import paths
from isdlc_cache.base.text import CHARACTERS_PER_TOKEN
from isdlc_cache.cli import context_report, output
from isdlc_cache.cli.parsing import CliCommand, Invocation
from isdlc_cache.clients import table
from isdlc_cache.clients.claude import transcripts
from isdlc_cache.clients.claude.transcripts import Tokens
from isdlc_cache.context.items import Audience
from isdlc_cache.diagnose.pricing import DEFAULT_PRICE, SectionUsage
from isdlc_cache.diagnose.tally import Counts, Tally
from isdlc_cache.sources import freshness

_MOST_SHOWN = 20
_ALL_TIME = datetime.min.replace(tzinfo=UTC)
_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_SETTINGS = ("As they ran", "With a one-hour prompt cache", "With lean delivery", "With both")
_TOKEN_KINDS = ("Input", "Cache writes", "Cache reads", "Output", "All")
_PLAIN_COUNTS = ("subagents", "reads", "parts", "shares", "briefs", "delegation_characters")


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
    cached = {paths.CACHE}
    for item in catalog.items:
        if item.audience != Audience() and not item.remedy:
            cached.add(item.path)
    tally = Tally(selected.root, cached, start or _ALL_TIME)
    usage = SectionUsage(catalog, tally.conversations)
    found = output.count(len(tally.conversations), "conversation")
    period = f" since {_stamp(start)}" if start else ""
    output.say(f"{found} of this project{period} in Claude Code's {transcripts.folder()}.")
    if tally.conversations:
        _print_conversations(tally.conversations)
        _print_tokens(tally.tokens, tally.our_tokens)
        _print_costs(usage)
    suggestions = []
    for one in tally.rereads(catalog, table.find(table.DEFAULT)):
        command = context_report.add_command(selected.root, call.folder, one.path, one.recipients)
        about = {"path": one.path, "reads": one.reads, "for": one.recipients}
        suggestions.append({**about, "tokens_estimate": one.tokens, "command": command})
        runs = f"{one.reads:,} runs of {', '.join(one.recipients)}"
        output.say(f"\n{one.path} ({one.tokens:,} tokens) was read in {runs}, and never edited.")
        print(f"  {command}")
    since = {"client": "claude", "since": start and _stamp(start)}
    call.fields = {**since, **_as_json(tally, usage), "suggestions": suggestions}


def _as_json(tally: Tally, usage: SectionUsage) -> dict[str, object]:
    advice, dollars = usage.advice(), asdict(usage.costs)
    # The same costs, in tokens of the default model's uncached input.
    in_tokens = {name: round(cost * 1e6 / DEFAULT_PRICE.input) for name, cost in dollars.items()}
    return {
        "conversations": [_describe(one, usage) for one in tally.conversations],
        "tokens": tally.tokens._asdict(),
        "our_tokens_estimate": tally.our_tokens._asdict(),
        "sections": [section._asdict() for section in usage.sections()],
        "cost_usd": dollars,
        "cost_estimate": in_tokens,
        "unpriced_models": sorted(usage.unpriced_models),
        "delivery": advice and advice._asdict(),
    }


def _describe(conversation: Counts, usage: SectionUsage) -> dict[str, object]:
    return {
        "id": conversation.id,
        "requests": conversation.requests,
        **{name: getattr(conversation, name) for name in _PLAIN_COUNTS},
        "started_at": _stamp(conversation.started_at),
        "static_reads": conversation.static_files.total(),
        "static_files": conversation.static_files,
        "tokens": conversation.tokens._asdict(),
        "our_tokens_estimate": conversation.our_tokens._asdict(),
        "unneeded_sections": usage.unneeded(conversation),
    }


def _stamp(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _print_conversations(conversations: list[Counts]) -> None:
    rows = []
    for one in output.first_entries("Conversations", conversations, _MOST_SHOWN):
        begun = (one.id[:8], f"{one.started_at:%Y-%m-%d %H:%M}")
        counts = (one.static_files.total(), one.reads, one.subagents, one.briefs)
        prompts = one.delegation_characters // CHARACTERS_PER_TOKEN
        rows.append((*begun, *counts, prompts, sum(one.tokens)))
    headers = ["ID", "Started (UTC)", "Needless reads", "Reads", "Agents", "Briefs"]
    output.print_table([*headers, "Prompt tokens", "Tokens"], rows)
    print("Needless reads are reads of files that isdlc sends now.\n")


def _print_tokens(tokens: Tokens, ours: Tokens) -> None:
    rows = []
    kinds = zip(_TOKEN_KINDS, (*tokens, sum(tokens)), (*ours, sum(ours)), strict=True)
    for kind, counted, estimated in kinds:
        rows.append((kind, counted, estimated, f"{estimated / max(counted, 1):.0%}"))
    output.print_table(["Tokens", "Counted", "Ours (estimate)", "Share"], rows)
    print(f"The estimate takes {CHARACTERS_PER_TOKEN} characters of our text for a token.\n")


def _print_costs(usage: SectionUsage) -> None:
    costs, rows = usage.costs, []
    if costs.recorded:
        for name, cost in zip(_SETTINGS, astuple(costs), strict=True):
            rows.append([name, f"${cost:,.2f}", f"{cost / costs.recorded - 1:+.0%}"])
        output.print_table(["These conversations", "Cost (estimate)", "Change"], rows)
        output.say("Costs are at each model's list price, as Claude Code bills them.")
    if models := ", ".join(sorted(usage.unpriced_models)):
        output.say(f"The costs leave out these models, of unknown price: {models}.")
    if costs.one_hour_cache < costs.recorded:
        setting = '`"promptCacheTtl": "1h"`'
        output.say(f"For the one-hour cache, add {setting} to ~/.claude/settings.json.")
    if advice := usage.advice():
        step = f"To switch, run `{advice.command}`." if advice.command else "You already use it."
        output.advise(
            f"\nRecommended delivery: {advice.recommended}. Of the text that only full sends at a"
            f" start, {advice.unneeded_share:.0%} was not needed.\n{step}"
        )
