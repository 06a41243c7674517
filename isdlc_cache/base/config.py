"""Load the settings: the defaults, overridden by the user's file, then by the project's."""

import os
import sys
import tomllib
from collections.abc import Callable, Iterator
from typing import Any

from isdlc_cache.base import files
from isdlc_cache.base.errors import IsdlcError, pasting_remedy, suggest
from isdlc_cache.base.schema import MAX_NUMBER, Fields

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


FORMAT = 1
PROJECT_FILE = ".isdlc/isdlc.toml"


class Setting:
    """One setting. Its type is the type of its default."""

    def __init__(
        self,
        default: Any,
        *,
        choices: tuple[str, ...] = (),
        within: tuple[int, int] = (1, MAX_NUMBER),
        user_only: bool = False,
    ) -> None:
        self.default = default
        self.choices = choices
        self.within = within
        # A cloned repository must not choose where keys go or which outside files are read.
        self.user_only = user_only

    def read(self, fields: Fields, key: str) -> Any:
        """Return the checked value of `key` in its standard form."""
        if self.choices:
            return fields.choice(key, self.choices)
        if isinstance(self.default, bool):
            return fields.flag(key)
        if isinstance(self.default, int):
            return fields.number(key, *self.within)
        return fields.texts(key) if isinstance(self.default, list) else fields.text(key)


class _Extras(Setting):
    """The `[[cache.extra]]` tables. Tables that differ only in their files are merged."""

    _LISTS = ("files", "agents", "phases", "commands")

    def read(self, fields: Fields, key: str) -> Any:
        tables = fields.values[key]
        extras: list[dict[str, Any]] = []
        for table in tables if isinstance(tables, list) else [tables]:
            known = ("name", *self._LISTS, "main")
            extra = self._read_table(Fields(table, fields.path, f"{key}.", known=known))
            for earlier in extras:
                if earlier | {"files": extra["files"]} == extra:
                    earlier["files"] += extra["files"]
                    break
            else:
                extras.append(extra)
        return extras

    def _read_table(self, table: Fields) -> dict[str, Any]:
        for key in ("name", "files"):
            if key not in table.values:
                remedy = "Give each [[cache.extra]] table a `name` and `files` (globs)."
                raise table.error(key, "is missing", remedy)
        name = str(table.values["name"]).strip().upper().replace("-", "_").replace(" ", "_")
        is_plain = name.isascii() and name.isidentifier() and len(name) <= 64
        if not is_plain or name in BUILT_IN:
            raise table.expected("name", "a name of ASCII letters and digits that is not built-in")
        extra: dict[str, Any] = {"name": name}
        for key in table.values:
            if key != "name":
                extra[key] = table.flag(key) if key == "main" else table.texts(key)
        return extra


class _Drops(Setting):
    """The `[[cache.drop]]` tables."""

    def read(self, fields: Fields, key: str) -> Any:
        tables = fields.values[key]
        drops = []
        for values in tables if isinstance(tables, list) else [tables]:
            known = ("files", "agents", "commands", "main")
            table = Fields(values, fields.path, f"{key}.", known=known)
            if "files" not in table.values:
                raise table.error("files", "is missing", "Give each [[cache.drop]] its `files`.")
            drops.append(
                {k: table.flag(k) if k == "main" else table.texts(k) for k in table.values}
            )
        return drops


class _Table(Setting):
    """A table from names to text."""

    def read(self, fields: Fields, key: str) -> Any:
        return {name: text or "" for name, text in fields.text_map(key).items()}


class _Folder(Setting):
    """A folder inside the project, from its root."""

    def read(self, fields: Fields, key: str) -> Any:
        written = fields.text(key).strip().replace("\\", "/")
        parts = [part for part in written.split("/") if part not in ("", ".")]
        is_outside = written.startswith(("/", "~")) or {"..", ".git"} & set(map(str.lower, parts))
        if written and (is_outside or not parts or set(written) & set(":{}\0\n")):
            raise fields.expected(key, "a folder inside the project, such as 'work'")
        return "/".join(parts)


class _BranchPattern(Setting):
    def read(self, fields: Fields, key: str) -> Any:
        pattern = fields.text(key).strip()
        rest = pattern.replace("{type}", "").replace("{name}", "")
        if "{name}" not in pattern or "{" in rest or "}" in rest:
            raise fields.expected(key, "a pattern with {name} and perhaps {type}")
        return pattern


SETTINGS = {
    "cache.budget": Setting(128_000, within=(2_000, 1_000_000)),
    "cache.priority": Setting(list(BUILT_IN)),
    "cache.delivery": Setting("full", choices=("full", "lean")),
    "cache.after_compact": Setting(False),
    "cache.brief_budget": Setting(400_000, within=(2_000, 4_000_000)),
    "cache.constitution": Setting(""),
    "cache.extra": _Extras([]),
    "cache.drop": _Drops([]),
    "cache.trusted_folders": Setting([], user_only=True),
    "session.remind": Setting("once", choices=("once", "always", "never")),
    "workflow.agents": _Table({}),
    "workflow.branch": _BranchPattern("{type}/{name}"),
    "workflow.folder": _Folder(""),
    "workflow.enforce": Setting("deny", choices=("deny", "warn", "off")),
    "workflow.test_command": Setting(""),
    "workflow.checks": Setting([]),
    "workflow.timeout_seconds": Setting(600, within=(1, 86_400)),
    "delegate.base_url": Setting("https://api.z.ai/api/anthropic", user_only=True),
    "delegate.key_env": Setting("Z_AI_API_KEY", user_only=True),
    "delegate.model": Setting("glm-5.3", user_only=True),
    "delegate.fast_model": Setting("glm-5.3-flash", user_only=True),
    "delegate.allowed_tools": Setting([], user_only=True),
    "delegate.timeout_seconds": Setting(1_800),
    "stages.ttl_ms": Setting(3_600_000, within=(0, MAX_NUMBER)),
    "stages.max_entries": Setting(100),
    "stages.max_bytes": Setting(256_000_000),
    "stages.timeout_seconds": Setting(900),
}


def user_file() -> str:
    if sys.platform == "linux":
        # platformdirs gives the same answer, but takes as long to import as Python to start.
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
    """Return every setting by its dotted key.

    A bad file or value raises an error. With `strict=False` it is skipped with a warning.
    `personal=False` leaves the user's own file out.
    """
    settings = {key: setting.default for key, setting in SETTINGS.items()}
    paths = [user_file()] if personal else []
    if root:
        paths.append(os.path.join(root, PROJECT_FILE))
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
                # A key from a later release, or one that a project may not set, only warns.
                if strict and _is_allowed(key, path):
                    raise
                warn(error)
    return settings


def parse(text: str, path: str) -> dict[str, Any]:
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
    """Return `value` in its standard form, or raise if the file at `path` may not set it."""
    if key not in SETTINGS:
        raise IsdlcError(f"unknown setting '{key}'", path=path, remedy=suggest(key, SETTINGS))
    if not _is_allowed(key, path):
        remedy = f"Run `isdlc config set --user {key} VALUE`."
        raise IsdlcError(f"a project cannot set {key}", path=path, remedy=remedy)
    return SETTINGS[key].read(Fields({key: value}, path, remedy="Correct the value."), key)


def _is_allowed(key: str, path: str) -> bool:
    return key in SETTINGS and (not SETTINGS[key].user_only or path == user_file())


def _flatten(tables: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for table, entries in tables.items():
        if isinstance(entries, dict):
            yield from ((f"{table}.{key}".lower(), value) for key, value in entries.items())
        else:
            yield table.lower(), entries
