"""`json.loads` without importing `json`, which brings in `re` and is a third of a hook's time."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class _Defaults:
    strict = True
    object_hook = object_pairs_hook = None
    parse_int = int
    parse_float = parse_constant = float


def loads(data: bytes) -> "Any":
    """Whatever the scanner behind `json` does not take at once is left to `json` itself."""
    try:
        from _json import make_scanner

        text = data.decode().rstrip(" \t\r\n")
        value, end = make_scanner(_Defaults)(text, 0)  # type: ignore[arg-type]
    except Exception:
        return _loads_slowly(data)
    return value if end == len(text) else _loads_slowly(data)


def _loads_slowly(data: bytes) -> "Any":
    import json

    return json.loads(data)
