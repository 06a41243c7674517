"""How much brainstorming a new goal needs."""

_DIRECTIVE_WORDS = 3


def weight(directive: str, *, has_work: bool) -> str:
    """`has_work`: the project already has a README or code."""
    if has_work:
        return "lightweight"
    return "standard" if len(directive.split()) >= _DIRECTIVE_WORDS else "full"
