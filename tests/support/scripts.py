"""Scripted models for the fake API server."""

from isdlc_cache.diagnose.drivers import tool_use


def agent_call(agent, prompt, **more):
    fields = {"description": "Delegated work", "run_in_background": False, **more}
    return tool_use("Agent", subagent_type=agent, prompt=prompt, **fields)


def is_subagent(request):
    return "x-claude-code-agent-id" in request.headers


def delegating(*calls):
    """Make a model that starts one subagent per (agent, prompt), all at once, and then stops."""

    def respond(request):
        if is_subagent(request) or request.blocks("tool_result"):
            return "done"
        return [agent_call(agent, prompt) for agent, prompt in calls]

    return respond


def request_with(requests, text):
    """Return the first subagent request that holds `text`."""
    return next(r for r in requests if is_subagent(r) and text in r.text)


def in_turn(*replies):
    """Make a model that gives each reply once, then "ok". A reply may be a function."""
    pending = list(replies)

    def respond(request):
        reply = pending.pop(0) if pending and request.tools else "ok"
        return reply(request) if callable(reply) else reply

    return respond


def is_for_summary(request):
    """Tell whether a request is part of a compaction, in any client's words."""
    signs = ("CONTEXT CHECKPOINT COMPACTION", "distilling chat history", "<overview>")
    if "anthropic-version" in request.headers:
        return "<summary>" in request.text[-6_000:]
    return any(sign in request.text for sign in signs)
