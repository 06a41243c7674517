"""How much brainstorming a new goal needs."""

from pathlib import Path

from isdlc_cache.discovery.scan import language_of
from isdlc_cache.discovery.tree import Tree

_DIRECTIVE_WORDS = 3


def weight(root: Path, directive: str) -> str:
    has_readme = any(path.name.lower().startswith("readme") for path in root.iterdir())
    if has_readme or any(map(language_of, Tree(root).paths)):
        return "lightweight"
    return "standard" if len(directive.split()) >= _DIRECTIVE_WORDS else "full"
