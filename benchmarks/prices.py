"""What a run's requests would cost under prompt caching, in characters of uncached input."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from isdlc_cache.diagnose.driver import Request
from isdlc_cache.diagnose.drivers import Block
from isdlc_cache.diagnose.pricing import CACHE_WRITE, DEFAULT_PRICE, OUTPUT

_MINUTES = {"5m": 5, "1h": 60}
# The client sends this as a system block, but it is addressed to the API and not to the model.
_BILLING_LINE = "x-anthropic-billing-header:"


class _Prefix(NamedTuple):
    """A request up to the end of one block."""

    key: str
    size: int
    # How long it is cached, if the block is a breakpoint.
    lifetime: str


def of_input(requests: Sequence[Request], minutes: Sequence[float] = ()) -> float:
    """Price the requests' input, with a prompt cache that starts empty.

    Each request reads the longest prefix that an earlier one marked, and writes up to its own
    last mark. `minutes` has the time of each request; without it nothing expires.
    """
    # When each cached prefix was last used, and for how many minutes it is kept after that.
    cached: dict[str, tuple[float, int]] = {}
    cost = 0.0
    for request, now in zip(requests, minutes or [0] * len(requests), strict=True):
        cached = {key: (used, kept) for key, (used, kept) in cached.items() if now - used < kept}
        prefixes = list(_prefixes(request))
        marks = [prefix for prefix in prefixes if prefix.lifetime]
        last_mark = marks[-1].size if marks else 0
        hits = [p for p in prefixes if p.key in cached and p.size <= last_mark]
        for hit in hits:
            cached[hit.key] = now, cached[hit.key][1]
        paid_up_to = hits[-1].size if hits else 0
        cost += paid_up_to * DEFAULT_PRICE.cache_read
        for mark in marks:
            if mark.size > paid_up_to:
                cost += (mark.size - paid_up_to) * CACHE_WRITE[mark.lifetime]
                paid_up_to = mark.size
                cached[mark.key] = now, _MINUTES[mark.lifetime]
        cost += prefixes[-1].size - paid_up_to
    return cost


def of_output(blocks: Sequence[Block]) -> float:
    return OUTPUT * sum(len(_content(block)) for block in blocks)


def _prefixes(request: Request) -> Iterator[_Prefix]:
    digest, size = hashlib.sha256(request.body["model"].encode()), 0
    for role, block in _blocks(request.body):
        content = _content(block)
        if content.startswith(_BILLING_LINE):
            continue
        digest.update(json.dumps([role, content]).encode())
        size += len(content)
        lifetime = ""
        if "cache_control" in block:
            lifetime = block["cache_control"].get("ttl", "5m")
        yield _Prefix(digest.hexdigest(), size, lifetime)


def _blocks(body: dict[str, Any]) -> Iterator[tuple[str, Block]]:
    """Yield a request's blocks in the order in which the API caches them."""
    for part in ("tools", "system"):
        for block in _as_blocks(body.get(part, [])):
            yield part, block
    for message in body["messages"]:
        for block in _as_blocks(message["content"]):
            yield message["role"], block


def _as_blocks(content: str | list[Block]) -> list[Block]:
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return content


def _content(block: Block) -> str:
    if block.get("type") == "text":
        return block["text"]
    if block.get("type") == "tool_result":
        return "".join(_content(inner) for inner in _as_blocks(block.get("content", "")))
    if block.get("type") == "tool_use":
        return block["name"] + json.dumps(block["input"], ensure_ascii=False)
    definition = {key: value for key, value in block.items() if key != "cache_control"}
    return json.dumps(definition, ensure_ascii=False)
