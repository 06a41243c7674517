"""Load and edit the settings: the defaults, overridden by the user's file, then the project's.

Hooks and stage hits read the settings, so the slower libraries load only once they are needed.
"""

import json
import os
import sys
import tomllib
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Required, TypedDict

from isdlc_cache.base import files
from isdlc_cache.base.errors import IsdlcError, pasting_remedy, suggest

FORMAT = 1
PROJECT_FILE = ".isdlc/isdlc.toml"

# The sections of the cache that `cache.priority` orders, in their default order.
CONSTITUTION = "CONSTITUTION"
WORKFLOW_CONFIG = "WORKFLOW_CONFIG"
ITERATION_REQUIREMENTS = "ITERATION_REQUIREMENTS"
ARTIFACT_PATHS = "ARTIFACT_PATHS"
SKILL_INDEX = "SKILL_INDEX"
EXTERNAL_SKILLS = "EXTERNAL_SKILLS"
ROUNDTABLE_CONTEXT = "ROUNDTABLE_CONTEXT"
BUILT_IN = (
    CONSTITUTION,
    WORKFLOW_CONFIG,
    ITERATION_REQUIREMENTS,
    ARTIFACT_PATHS,
    SKILL_INDEX,
    EXTERNAL_SKILLS,
    ROUNDTABLE_CONTEXT,
)


class SettingError(IsdlcError):
    """A setting is unknown, not allowed in its file, or has a bad value."""

    key = ""


class _DropTable(TypedDict, total=False):
    files: Required[list[str]]
    agents: list[str]
    commands: list[str]
    main: bool


class _ExtraTable(_DropTable, total=False):
    name: Required[str]
    phases: list[str]


class Setting(NamedTuple):
    kind: Any
    default: Any
    choices: tuple[str, ...] = ()
    within: tuple[int, int] = (1, 2**53)
    # This returns a value's standard form, or raises `ValueError` with what the value must be.
    tidy: Callable[[Any], Any] = lambda value: value
    # A cloned repository must not choose where keys go or which outside files are read.
    user_only: bool = False


def _tidy_extras(tables: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Spell the names alike, and merge the tables that differ only in their files."""
    extras: list[dict[str, Any]] = []
    for table in tables:
        name = table["name"].strip().upper().replace("-", "_").replace(" ", "_")
        if not (name.isascii() and name.isidentifier() and len(name) <= 64) or name in BUILT_IN:
            raise ValueError(f"named in ASCII letters and digits, and not as a built-in ({name})")
        extra = table | {"name": name}
        for earlier in extras:
            if earlier | {"files": extra["files"]} == extra:
                earlier["files"] += extra["files"]
                break
        else:
            extras.append(extra)
    return extras


def _tidy_folder(written: str) -> str:
    written = written.strip().replace("\\", "/")
    parts = [part for part in written.split("/") if part not in ("", ".")]
    is_outside = written.startswith(("/", "~")) or {"..", ".git"} & set(map(str.lower, parts))
    if written and (is_outside or not parts or set(written) & set(":{}\0\n")):
        raise ValueError("a folder inside the project, such as 'work'")
    return "/".join(parts)


def _tidy_branch(pattern: str) -> str:
    rest = pattern.replace("{type}", "").replace("{name}", "")
    if "{name}" not in pattern or "{" in rest or "}" in rest:
        raise ValueError("a pattern with {name} and perhaps {type}")
    return pattern.strip()


SETTINGS = {
    "cache.budget": Setting(int, 128_000, within=(2_000, 1_000_000)),
    "cache.priority": Setting(list[str], list(BUILT_IN)),
    "cache.delivery": Setting(str, "full", choices=("full", "lean")),
    "cache.after_compact": Setting(bool, False),
    "cache.brief_budget": Setting(int, 400_000, within=(2_000, 4_000_000)),
    "cache.constitution": Setting(str, ""),
    "cache.extra": Setting(_ExtraTable, [], tidy=_tidy_extras),
    "cache.drop": Setting(_DropTable, []),
    "cache.trusted_folders": Setting(list[str], [], user_only=True),
    "session.remind": Setting(str, "once", choices=("once", "always", "never")),
    "workflow.agents": Setting(dict[str, str], {}),
    "workflow.branch": Setting(str, "{type}/{name}", tidy=_tidy_branch),
    "workflow.folder": Setting(str, "", tidy=_tidy_folder),
    "workflow.enforce": Setting(str, "deny", choices=("deny", "warn", "off")),
    "workflow.test_command": Setting(str, ""),
    "workflow.checks": Setting(list[str], []),
    "workflow.timeout_seconds": Setting(int, 600, within=(1, 86_400)),
    "delegate.base_url": Setting(str, "https://api.z.ai/api/anthropic", user_only=True),
    "delegate.key_env": Setting(str, "Z_AI_API_KEY", user_only=True),
    "delegate.model": Setting(str, "glm-5.3", user_only=True),
    "delegate.fast_model": Setting(str, "glm-5.3-flash", user_only=True),
    "delegate.allowed_tools": Setting(list[str], [], user_only=True),
    "delegate.timeout_seconds": Setting(int, 1_800),
    "stages.ttl_ms": Setting(int, 3_600_000, within=(0, 2**53)),
    "stages.max_entries": Setting(int, 100),
    "stages.max_bytes": Setting(int, 256_000_000),
    "stages.timeout_seconds": Setting(int, 900),
}


def user_file() -> str:
    if sys.platform == "linux":
        # platformdirs gives the same answer, but would add a whole Python start to a stage's hit.
        base = os.environ.get("XDG_CONFIG_HOME", "")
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
    only: str = "",
) -> dict[str, Any]:
    """Return every setting by its dotted key.

    A bad file raises an `IsdlcError`, and a bad value a `SettingError`. With `strict=False` they
    go to `warn` and are skipped. `personal=False` leaves the user's own file out. With `only`,
    just the keys that start with it are read.
    """
    settings = {key: setting.default for key, setting in SETTINGS.items()}
    paths = [user_file()] if personal else []
    if root:
        paths.append(os.path.join(root, PROJECT_FILE))
    for path in filter(os.path.exists, paths):
        try:
            written = _by_dotted_key(parse(files.read_text(path), path))
        except IsdlcError as error:
            if strict:
                raise
            warn(error)
            continue
        for key, value in written.items():
            try:
                if key.startswith(only):
                    settings[key] = check(key, value, path)
            except IsdlcError as error:
                refusal = SettingError(error.cause, path=error.path, remedy=error.remedy)
                refusal.key = key
                # A key from a later release, or one that a project may not set, only warns.
                if strict and _is_allowed(key, path):
                    raise refusal from None
                warn(refusal)
    return settings


def parse(text: str, path: str) -> dict[str, Any]:
    try:
        tables = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        remedy = pasting_remedy(text, "Correct it.")
        raise IsdlcError(f"invalid TOML: {error}", path=path, remedy=remedy) from error
    if str(tables.pop("version", FORMAT)) != str(FORMAT):
        raise IsdlcError(f"not settings version {FORMAT}", path=path, remedy="Upgrade isdlc.")
    return tables


def check(key: str, value: Any, path: str) -> Any:
    """Return `value` in its standard form, or raise if the file at `path` may not set it."""
    if key not in SETTINGS:
        raise IsdlcError(f"unknown setting '{key}'", path=path, remedy=suggest(key, SETTINGS))
    if not _is_allowed(key, path):
        remedy = f"Run `isdlc config set --user {key} VALUE`."
        raise IsdlcError(f"a project cannot set {key}", path=path, remedy=remedy)
    setting = SETTINGS[key]
    if type(value) is not setting.kind:
        from isdlc_cache.base import schema

        if setting.kind in (_ExtraTable, _DropTable):
            tables = value if isinstance(value, list) else [value]
            value = [schema.table(table, setting.kind, path, f"{key}.") for table in tables]
        else:
            remedy = f"Correct it. Its default is {json.dumps(setting.default)}."
            value = schema.convert(value, setting.kind, path, key, remedy=remedy)
    low, high = setting.within
    try:
        if setting.kind is int and not low <= value <= high:
            raise ValueError(f"a whole number from {low:,} to {high:,}")
        if setting.choices and (value := value.strip().lower()) not in setting.choices:
            raise ValueError(" or ".join(setting.choices))
        return setting.tidy(value)
    except ValueError as error:
        raise IsdlcError(f"{key} must be {error}", path=path, remedy="Correct it.") from None


def from_text(key: str, text: str) -> Any:
    """Parse a value typed on a command line. A list or table may be TOML, or comma-separated."""
    if key not in SETTINGS or SETTINGS[key].kind is str:
        return text
    default = SETTINGS[key].default
    if isinstance(default, list) and not text.lstrip().startswith("["):
        # A command may hold commas of its own, so several are given as a TOML list.
        words = [text] if key == "workflow.checks" else text.split(",")
        return list(filter(None, map(str.strip, words)))
    if isinstance(default, dict) and not text.lstrip().startswith("{"):
        pairs = [pair.partition("=") for pair in text.split(",") if pair.strip()]
        if all(sign for _, sign, _ in pairs):
            return {name.strip(): value.strip() for name, _, value in pairs}
    if isinstance(default, bool):
        text = text.lower()
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):
        return text


def with_value(original: bytes, path: str, key: str, value: Any) -> bytes:
    """Return the bytes of the file at `path`, now `original`, with `key` set and comments kept."""
    import tomlkit

    text = files.decode(original, path) or f"version = {FORMAT}\n"
    parse(text, path)
    document = tomlkit.parse(text)
    table_name, name = key.split(".")
    table_name = _as_spelled(table_name, document)
    table = document.setdefault(table_name, tomlkit.table())
    if not isinstance(table, dict):
        raise IsdlcError(f"`{table_name}` is not a table", path=path, remedy="Correct it.")
    assign(table, _as_spelled(name, table), value)
    return files.encode_like(tomlkit.dumps(document), original)


def assign(table: dict[str, Any], key: str, value: Any) -> None:
    """Set a key of a tomlkit table. A list is changed in place, to keep the comments in it."""
    from tomlkit.items import Array

    listed = table.get(key)
    if not isinstance(listed, Array) or not isinstance(value, list):
        table[key] = value
        return
    for position in reversed(range(len(listed))):
        if listed[position] not in value:
            del listed[position]
    for position, entry in enumerate(value):
        if position == len(listed) or listed[position] != entry:
            listed.insert(position, entry)
    # An entry that moved forward is still there in its old place.
    while len(listed) > len(value):
        del listed[len(value)]


def _is_allowed(key: str, path: str) -> bool:
    return key in SETTINGS and (not SETTINGS[key].user_only or path == user_file())


def _by_dotted_key(tables: dict[str, Any]) -> dict[str, Any]:
    values = {}
    for table, entries in tables.items():
        if not isinstance(entries, dict):
            values[table.lower()] = entries
            continue
        for key, value in entries.items():
            values[f"{table}.{key}".lower()] = value
    return values


def _as_spelled(name: str, keys: Iterable[str]) -> str:
    """Return `name` in the letter case that the file already uses for it."""
    return next((key for key in keys if key.lower() == name), name)
