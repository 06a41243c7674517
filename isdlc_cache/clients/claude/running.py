"""Runs `claude -p` and reads its result."""

import shutil
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from isdlc_cache.base import jsonfile, processes
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.files import StrPath
from isdlc_cache.base.text import one_line

_CONTINUE = "Output token limit"
_LOGGED_OUT = ("/login", "not logged in", "invalid api key", "failed to authenticate")


class Answer(NamedTuple):
    text: str
    input_tokens: int
    output_tokens: int


class AuthenticationError(IsdlcError):
    """The client has no credentials, or the endpoint refused them."""


class RunError(IsdlcError):
    """The client ran and failed for any other reason."""


def find() -> str:
    program = shutil.which("claude")
    if not program:
        remedy = "Install Claude Code and log in. Pipelines and `delegate` run on no other client."
        raise IsdlcError("`claude` is not on PATH", remedy=remedy)
    return program


def ask(
    prompt: str,
    options: Sequence[str] = (),
    *,
    cwd: StrPath,
    env: Mapping[str, str],
    timeout: float | None,
) -> Answer:
    """Run the client once with our hooks off. The prompt goes by stdin, so any text is safe."""
    result = processes.run(
        [find(), "-p", "--output-format", "stream-json", "--verbose", *options],
        cwd=cwd,
        # Some releases refuse to start inside another session, which they detect by CLAUDECODE.
        env={**env, "ISDLC_HOOKS": "off", "CLAUDECODE": ""},
        stdin=prompt.encode(errors="replace"),
        timeout=timeout,
    )
    events = list(map(jsonfile.parse_line, result.stdout.split(b"\n")))
    report = {event.get("type"): event for event in events}.get("result", {})
    if result.returncode or report.get("is_error") or "result" not in report:
        output = (result.stderr or result.stdout[-400:]).decode(errors="replace")
        raise _failure(result.returncode, str(report.get("result") or output))
    usage = report.get("usage") or {}
    kinds = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
    read = sum(usage.get(kind) or 0 for kind in kinds)
    text = _last_reply(events) or str(report["result"])
    return Answer(text, read, usage.get("output_tokens") or 0)


def _failure(status: int, output: str) -> IsdlcError:
    said = one_line(output)[:400].rstrip(".")
    if any(sign in said.lower() for sign in _LOGGED_OUT):
        remedy = "Run `claude` and log in, or set ANTHROPIC_API_KEY."
        return AuthenticationError(f"`claude` is not logged in ({said})", remedy=remedy)
    cause = f"`claude` failed with exit code {status}: {said or 'no output'}"
    return RunError(cause, remedy="Check that `claude -p hello` works.")


def _last_reply(events: list[dict[str, Any]]) -> str:
    """Join a reply that the output limit split into messages, since `result` has only the last."""
    pieces: list[str] = []
    for event in events:
        message = event.get("message")
        if not isinstance(message, dict) or event.get("parent_tool_use_id"):
            continue
        content = message.get("content")
        blocks = content if isinstance(content, list) else [{"text": str(content)}]
        text = "".join(block.get("text", "") for block in blocks)
        if event["type"] == "user" and not text.startswith(_CONTINUE):
            pieces = []
        elif event["type"] == "assistant" and message.get("model") != "<synthetic>":
            pieces.append(text)
    return "".join(pieces)
