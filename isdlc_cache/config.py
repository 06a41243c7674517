"""Settings: the defaults, then the user's file, then the project's."""

import os
import sys
from collections.abc import Callable, Iterator
from typing import Any

from isdlc_cache.errors import IsdlcError, pasting_remedy, suggest
from isdlc_cache.formats import sections
from isdlc_cache.system import files

FORMAT = 1
PROJECT_FILE = ".isdlc/isdlc.toml"


class Setting:
    """One key. Its default also gives its type."""

    def __init__(
        self,
        default: Any,
        *,
        choices: tuple[str, ...] = (),
        within: tuple[int, int] = (1, 2**53),
        user_only: bool = False,
    ) -> None:
        self.default = default
        self.choices = choices
        self.within = within
        # A cloned repository must not choose where keys go or which outside files are read.
        self.user_only = user_only

    def check(self, value: Any) -> Any:
        """The value in its standard form. `ValueError` says what was expected instead."""
        if self.choices:
            if str(value).strip().lower() not in self.choices:
                raise ValueError(" or ".join(self.choices))
            return value.strip().lower()
        if type(self.default) is int:
            if type(value) is not int or not self.within[0] <= value <= self.within[1]:
                low, high = self.within
                limit = f"from {low:,} to {high:,}" if high < 2**53 else f"of at least {low:,}"
                raise ValueError(f"a whole number {limit}")
        elif isinstance(self.default, list):
            if not _is_text_list(value):
                raise ValueError("a list of strings")
        elif type(value) is not type(self.default):
            raise ValueError("true or false" if type(self.default) is bool else "a string")
        return value


class _Extras(Setting):
    _AUDIENCES = ("agents", "phases", "commands")
    _SHAPE = (
        "[[cache.extra]] tables, each with `name` and `files` (globs), and perhaps `agents`,"
        " `phases`, `commands` (lists) and `main` (true or false)"
    )

    def check(self, value: Any) -> Any:
        extras: list[dict[str, Any]] = []
        for table in value if isinstance(value, list) else [value]:
            extra = self._check_table(table)
            alike = (known for known in extras if known | {"files": extra["files"]} == extra)
            if earlier := next(alike, None):
                earlier["files"] += extra["files"]
            else:
                extras.append(extra)
        return extras

    def _check_table(self, table: Any) -> dict[str, Any]:
        if not isinstance(table, dict):
            raise ValueError(self._SHAPE)
        extra = {key.lower(): member for key, member in table.items()}
        if not {"name", "files"} <= extra.keys() <= {"name", "files", "main", *self._AUDIENCES}:
            raise ValueError(self._SHAPE)
        for key in extra.keys() - {"name", "main"}:
            extra[key] = [extra[key]] if isinstance(extra[key], str) else extra[key]
            if not _is_text_list(extra[key]):
                raise ValueError(self._SHAPE)
        if not isinstance(extra.get("main", True), bool):
            raise ValueError(self._SHAPE)
        name = str(extra["name"]).strip().upper().replace("-", "_").replace(" ", "_")
        if (
            not (name.isascii() and name.isidentifier())
            or len(name) > 64
            or name in sections.BUILT_IN
        ):
            raise ValueError("given a name of ASCII letters and digits, not a built-in one")
        return extra | {"name": name}


SETTINGS = {
    "cache.budget": Setting(128_000, within=(2_000, 1_000_000)),
    "cache.priority": Setting(list(sections.BUILT_IN)),
    "cache.delivery": Setting("full", choices=("full", "lean")),
    "cache.after_compact": Setting(False),
    "cache.brief_budget": Setting(400_000, within=(2_000, 4_000_000)),
    "cache.constitution": Setting(""),
    "cache.extra": _Extras([]),
    "cache.trusted_folders": Setting([], user_only=True),
    "session.remind": Setting("once", choices=("once", "always", "never")),
    "workflow.enforce": Setting("deny", choices=("deny", "warn", "off")),
    "workflow.test_command": Setting(""),
    "workflow.timeout_seconds": Setting(600, within=(1, 86_400)),
    "delegate.base_url": Setting("https://api.z.ai/api/anthropic", user_only=True),
    "delegate.key_env": Setting("Z_AI_API_KEY", user_only=True),
    "delegate.model": Setting("glm-5.3", user_only=True),
    "delegate.fast_model": Setting("glm-5.3-flash", user_only=True),
    "delegate.allowed_tools": Setting([], user_only=True),
    "delegate.timeout_seconds": Setting(1_800),
    "stages.ttl_ms": Setting(3_600_000, within=(0, 2**53)),
    "stages.max_entries": Setting(100),
    "stages.max_bytes": Setting(256_000_000),
    "stages.timeout_seconds": Setting(900),
}


def user_file() -> str:
    if sys.platform == "linux":
        # platformdirs gives the same answer, at the cost of a whole interpreter start-up.
        base = os.environ.get("XDG_CONFIG_HOME", "").strip()
        base = base if os.path.isabs(base) else os.path.expanduser("~/.config")
        return os.path.join(base, "isdlc", "isdlc.toml")
    import platformdirs

    return os.path.join(platformdirs.user_config_dir("isdlc", appauthor=False), "isdlc.toml")


def load(
    root: files.StrPath | None,
    warn: Callable[[IsdlcError], object] = lambda error: None,
    *,
    strict: bool = True,
    personal: bool = True,
) -> dict[str, Any]:
    """Every setting by its dotted key.

    A bad file or value raises; with `strict=False` it is a warning and costs only itself.
    `personal=False` leaves the user's own file out.
    """
    settings = {key: setting.default for key, setting in SETTINGS.items()}
    paths = [*[user_file()] * personal, *([os.path.join(root, PROJECT_FILE)] if root else [])]
    for path in filter(os.path.exists, paths):
        try:
            pairs = list(_flatten(parse(files.read_text(path), path)))
        except IsdlcError as error:
            if strict:
                raise
            warn(error)
            continue
        for key, value in pairs:
            try:
                settings[key] = check(key, value, path)
            except IsdlcError as error:
                # A later release's key, or one that a project may not set, stops no command.
                if strict and _is_allowed(key, path):
                    raise
                warn(error)
    return settings


def parse(text: str, path: str) -> dict[str, Any]:
    # A new project's file holds comments only, and importing the parser is not free.
    lines = (line.strip() for line in text.split("\n"))
    if all(not line or line[0] == "#" or line == f"version = {FORMAT}" for line in lines):
        return {}
    import tomllib

    try:
        tables = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        why = "nested too deep" if isinstance(error, RecursionError) else error
        remedy = pasting_remedy(text, "Correct it.")
        raise IsdlcError(f"invalid TOML: {why}", path=path, remedy=remedy) from error
    if str(tables.pop("version", FORMAT)) != str(FORMAT):
        raise IsdlcError(f"not settings version {FORMAT}", path=path, remedy="Upgrade isdlc.")
    return tables


def check(key: str, value: Any, path: str) -> Any:
    """`value` in its standard form, if the file at `path` may give it to `key`."""
    if key not in SETTINGS:
        raise IsdlcError(f"unknown setting '{key}'", path=path, remedy=suggest(key, SETTINGS))
    if not _is_allowed(key, path):
        remedy = f"Run `isdlc config set --user {key} VALUE`."
        raise IsdlcError(f"a project cannot set {key}", path=path, remedy=remedy)
    try:
        return SETTINGS[key].check(value)
    except ValueError as expected:
        cause = f"{key} must be {expected}, not {repr(value)[:80]}"
        raise IsdlcError(cause, path=path, remedy="Correct the value.") from None


def _is_allowed(key: str, path: str) -> bool:
    return key in SETTINGS and (not SETTINGS[key].user_only or path == user_file())


def _flatten(tables: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for table, entries in tables.items():
        if isinstance(entries, dict):
            yield from ((f"{table}.{key}".lower(), value) for key, value in entries.items())
        else:
            yield table.lower(), entries


def _is_text_list(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(element, str) for element in value)
