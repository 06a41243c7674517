"""Where pipelines and prompts are found: the project's own first, then the built-in ones."""

from pathlib import Path

from isdlc_cache.errors import IsdlcError, suggest

_BUILT_IN = Path(__file__).parent / "builtin"
_ENDINGS = {"pipelines": (".yaml", ".yml"), "prompts": (".md",)}


def available(root: str, kind: str) -> dict[str, Path]:
    found = {}
    for folder in (_BUILT_IN / kind, Path(root, ".isdlc", kind)):
        for path in sorted(folder.glob("*")):
            if path.suffix.lower() in _ENDINGS[kind]:
                found[path.stem.lower()] = path
    return found


def find_pipeline(root: str, name: str, folder: str) -> Path:
    """By name, or by its path from `folder`."""
    known, path = available(root, "pipelines"), Path(folder, name)
    if path.suffix.lower() in _ENDINGS["pipelines"]:
        if path.is_file():
            return path.absolute()
        if path.name == name:
            name = path.stem
    if name.lower() not in known:
        raise IsdlcError(f"no pipeline '{name}'", remedy=suggest(name, known))
    return known[name.lower()]
