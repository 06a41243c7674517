"""The one door for text: decides whether a file may go to a model or be copied.

Every route reads through it, at the moment of reading, and none has a check of its own.
"""

import contextlib
import enum
import fnmatch
import functools
import itertools
import os
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from isdlc_cache.base import files, git, jsonfile, paths
from isdlc_cache.base.errors import IsdlcError, Problem
from isdlc_cache.base.files import MAX_SOURCE_BYTES, StrPath
from isdlc_cache.context.ignored_files import IgnoredFiles, Patterns

DOCUMENTS = (".md", ".mdc", ".mdx", ".markdown", ".txt", ".rst", ".adoc")
MAX_FILES = 200_000
TRUSTED_FOLDERS = ("~/.claude/skills", "~/.agents/skills")

_SECRET_NAMES = (
    *(".env*", "*.env", "*.env.local", ".dev.vars", "settings.local.json", "*.tfstate", "*.tfvars"),
    *("*.pem", "*.key", "*.p8", "*.p12", "*.pfx", "*.ppk", "*.jks", "*.keystore"),
    *("id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*"),
    *(".npmrc", ".pypirc", ".netrc", ".pgpass", ".htpasswd", ".git-credentials", ".git"),
    *("credentials", "credentials.json", ".credentials.json", "token.json"),
    *("client_secret*.json", "service[-_]account*.json"),
    *(".secrets", "secrets.json", "secrets.y*ml", "secrets.toml"),
)
_SECRET_NAME = "|".join(map(fnmatch.translate, _SECRET_NAMES))
_SECRET_FOLDERS = {".ssh", ".aws", ".gnupg", ".kube", ".secrets", ".git"}
# The key's data must follow, so that a page which only mentions keys still passes.
_PRIVATE_KEY = rb"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:\s|\\n){1,4}[\w+/]{40}"
_IGNORE_FILES = {"gemini": ".geminiignore"}
_MOVE_IT = "Put what may be shared in another file."
_TRUST_IT = "To allow it, add its folder with `isdlc config set --user cache.trusted_folders`."


class Origin(enum.Enum):
    """How a route came to a file. It decides only whether the file may be an ignored one."""

    # A goal file, a run's document, or a file that a framework or a client keeps in its own place.
    OWN = enum.auto()
    # A setting names it by its exact path. It may be ignored if it is Markdown or text.
    NAMED = enum.auto()
    # A glob, a folder or another file's text led to it.
    OTHER = enum.auto()


class Refused(IsdlcError):
    """The door does not let this file pass."""


class Denial(NamedTuple):
    """A `Read` rule in Claude Code's `permissions.deny`."""

    rule: str
    settings_file: str
    # The folder that the patterns start from, as `_portable` spells it, with a closing slash.
    folder: str
    patterns: Patterns

    def covers(self, path: str) -> bool:
        path = _portable(path)
        return path.startswith(self.folder) and self.patterns.cover(path[len(self.folder) :])


class Door:
    """Takes full paths, or paths from `root`. It remembers the rules, so make one for each job.

    `personal=False` leaves out the folders that the user's own settings trust.
    """

    def __init__(self, root: StrPath, *, personal: bool = True) -> None:
        self.root = os.path.realpath(root)
        # Whether the root is an installation in the user's home, and not a project.
        self.is_home = False
        # The stamp of each file that an answer has depended on.
        self.watched: dict[str, str] = {}
        # What a dry run would have written, by real path. It is read in place of the file.
        self.unsaved: dict[str, bytes] = {}
        self._outer: Door | None = None
        self._personal = personal
        self._prefix = os.path.join(self.root, "")
        self._ignored = IgnoredFiles(self.root, self.watch)

    @functools.cached_property
    def _trusted(self) -> list[str]:
        # Hooks import the door, and few files lie outside the project.
        from isdlc_cache.base import config

        self.watch(config.user_file())
        key = "cache.trusted_folders"
        settings = config.load(self.root, strict=False, personal=self._personal, only=key)
        return list(map(os.path.expanduser, [*TRUSTED_FOLDERS, *settings[key]]))

    @functools.cached_property
    def _denials(self) -> list[Denial]:
        for path in denial_sources(self.root):
            self.watch(path)
        found: list[Denial] = []
        for path, folders in _settings_files(self.root).items():
            # The client has no rules from a damaged file either, and `doctor` reports it.
            with contextlib.suppress(IsdlcError):
                denied = jsonfile.lookup(jsonfile.read_object(path), "permissions", "deny")
                for rule, folder in itertools.product(jsonfile.strings(denied), folders):
                    found += parse_denial(rule.strip(), path, folder)
        return found

    def watch(self, path: str) -> None:
        """Record the path's stamp, so that a change undoes any result that is stored with it."""
        if self._outer:
            self._outer.watch(self._full(path))
        elif path not in self.watched:
            self.watched[path] = files.record_stamp(self._full(path))

    def within(self, folder: StrPath, *, is_home: bool = False) -> "Door":
        """Return a door with the same denials and trusted folders for another folder."""
        inner = Door(folder)
        inner.is_home, inner._outer = is_home, self
        inner._trusted, inner._denials = self._trusted, self._denials
        return inner

    def around(self, path: StrPath) -> "Door":
        """Return the door for a file that the user has typed, which may lie outside the project."""
        folder = os.path.dirname(os.path.abspath(path))
        return self if files.is_inside(folder, self.root) else self.within(folder)

    def refusal(self, path: StrPath, origin: Origin = Origin.OTHER) -> Problem | None:
        """Return why the file's text must not be sent or copied, or None if it may be."""
        path = os.fspath(path)
        full, real = os.path.normpath(self._full(path)), self._real(path)
        if real != full:
            self.watch(real)
        if not self._is_inside(real) and (problem := self.bounds_refusal(path)):
            return problem
        for name in dict.fromkeys([full, real]):
            inner = "/" + name.removeprefix(self._prefix).replace("\\", "/").lower()
            if "/.isdlc/local/" in f"{inner}/":
                return Problem(path, "it is in .isdlc/local, which is private", _MOVE_IT)
            *folders, last = inner.split("/")
            if re.match(_SECRET_NAME, last) or not _SECRET_FOLDERS.isdisjoint(folders):
                verb = "is" if name == full else "links to a file that is"
                return Problem(path, f"it {verb} named like a secret", _MOVE_IT)
            for denial in self._denials:
                if denial.covers(name):
                    remedy = f"To allow it, change {denial.settings_file}."
                    return Problem(path, f"permissions.deny has {denial.rule}", remedy)
        # A link cannot lend its own standing to a file of another kind.
        is_itself = os.path.basename(real) == os.path.basename(full)
        if origin is Origin.OWN and is_itself:
            return None
        if is_document(real) and (origin is not Origin.OTHER or self.is_home):
            return None
        return self._private_refusal(path, real)

    def hidden_from(self, client: str, names: Iterable[str]) -> list[Problem]:
        """Pick the files that an ignore file of this one client hides. Others may get them."""
        name = _IGNORE_FILES.get(client)
        if not name:
            return []
        patterns, hidden = self._ignored.patterns_in(self._full(name)), []
        for path in names:
            real = self._real(path).removeprefix(self._prefix).replace(os.sep, "/")
            if patterns.cover(path) or patterns.cover(real):
                cause = f"{name} lists it, so {client} does not get it"
                hidden.append(Problem(path, cause, "To allow it, take it out of that file."))
        return hidden

    def require(self, path: StrPath, origin: Origin) -> None:
        if problem := self.refusal(path, origin):
            raise Refused(problem.cause, path=problem.path, remedy=problem.remedy)

    def read_bytes(self, path: StrPath, origin: Origin, limit: int = MAX_SOURCE_BYTES) -> bytes:
        """Return the file's content, or raise `Refused`."""
        self.watch(os.fspath(path))
        self.require(path, origin)
        unsaved = self.unsaved and self.unsaved.get(self._real(path))
        content = unsaved or files.read_bytes(self._full(path), limit)
        if holds_key(content):
            raise Refused("it holds a private key", path=path, remedy=_MOVE_IT)
        return content

    def read(self, path: StrPath, origin: Origin = Origin.OTHER) -> str:
        """Return the file's text, or raise `Refused`."""
        return files.decode(self.read_bytes(path, origin), self._full(path))

    def read_listed(self, path: str) -> str:
        """Read a file that a build has listed. A full path is one of a home installation."""
        door = self.within(os.path.dirname(self._real(path))) if os.path.isabs(path) else self
        return door.read(path, Origin.OWN)

    def prepare(self, names: Iterable[StrPath]) -> None:
        """Ask git about many files at once. This changes no answer, and only saves time."""
        # If git fails, the question about each file says so.
        with contextlib.suppress(IsdlcError):
            if not self.is_home:
                self._ignored.ask(filter(self._is_inside, map(self._real, names)))

    def candidates(self) -> list[str]:
        """List the root's files and links. No `.git` and no ignored folder is looked into."""
        found = list(itertools.islice(self._ignored.walk(lambda name: False), MAX_FILES + 1))
        if len(found) > MAX_FILES:
            remedy = "Have git ignore what is not the project's own."
            raise IsdlcError(f"over {MAX_FILES:,} files", path=self.root, remedy=remedy)
        self.prepare(found)
        return found

    def bounds_refusal(self, path: str) -> Problem | None:
        """Refuse only what lies outside. A walk asks this before it follows a link to a folder."""
        real = self._real(path)
        if self._is_inside(real) or any(files.is_inside(real, one) for one in self._trusted):
            return None
        place = "its installation" if self.is_home else "the project"
        return Problem(path, f"it lies outside {place}", _TRUST_IT)

    def _private_refusal(self, path: str, real: str) -> Problem | None:
        if self.is_home:
            return Problem(path, "only documents are sent from your home", _MOVE_IT)
        try:
            if not self._is_inside(real) or not self._ignored.has(real):
                return None
        except IsdlcError as error:
            cause = f"git could not say if it is ignored ({error.cause})"
            return Problem(path, cause, "Fix that, then run `isdlc cache rebuild`.")
        remedy = "If it may be shared, stop ignoring it."
        return Problem(path, "git ignores it, so it may be private", remedy)

    def _is_inside(self, real: str) -> bool:
        return os.path.normcase(real + os.sep).startswith(os.path.normcase(self._prefix))

    def _full(self, path: StrPath) -> str:
        return os.path.join(self.root, path)

    def _real(self, path: StrPath) -> str:
        return os.path.realpath(self._full(path))


def holds_key(content: bytes) -> bool:
    return bool(re.search(_PRIVATE_KEY, content))


def is_document(path: str) -> bool:
    return path.lower().endswith(DOCUMENTS)


def denial_sources(root: str) -> list[str]:
    """List the paths that the denials depend on."""
    drop_ins = os.path.join(paths.CLAUDE_MANAGED_FOLDER, paths.CLAUDE_DROP_INS)
    return [drop_ins, *_settings_files(root)]


def parse_denial(rule: str, settings_file: str, folder: str) -> Iterator[Denial]:
    """Yield what a rule covers, as a `.gitignore` pattern and also as a literal path."""
    match = re.fullmatch(r"Read(?:\((.*)\))?", rule)
    if not match:
        return
    pattern = (match[1] or "**").lower()
    if pattern.startswith("//"):
        folder, pattern = "/", pattern[1:]
    elif pattern[1:3] in (":/", ":\\"):
        folder, pattern = "/", _portable(pattern)
    elif pattern.startswith(("~/", "~\\")):
        folder, pattern = os.path.realpath(os.path.expanduser("~")), pattern[1:]
    # A name such as `[user-id]` would not match itself as a pattern.
    literal = re.sub(r"[][]", r"\\\g<0>", pattern.replace("\\", "/"))
    # No rule may undo another, so a leading `!` is part of the name.
    lines = {re.sub(r"^[!#]", r"\\\g<0>", one.removeprefix("./")) for one in (pattern, literal)}
    yield Denial(rule, settings_file, _portable(folder).rstrip("/") + "/", Patterns(lines))


def _settings_files(root: str) -> dict[str, list[str]]:
    """Map each settings file to the folders that its relative patterns may start from."""
    found = {}
    for scope in ("user", "project", "local", "managed"):
        for path in paths.claude_settings_files(scope):
            found[os.path.normpath(os.path.join(root, path))] = [root]
    [personal] = paths.claude_settings_files("user")
    found[personal] = [root, os.path.realpath(paths.claude_folder())]
    # In a subfolder or a worktree, the client also obeys the main checkout's local settings.
    if main := paths.main_checkout(root):
        top, [local] = git.top_of_checkout(root), paths.claude_settings_files("local")
        for folder in (top, main, os.path.join(main, os.path.relpath(root, top))):
            found.setdefault(os.path.normpath(os.path.join(folder, local)), [root, top])
    return found


def _portable(path: str) -> str:
    """Spell a full path as the rules do, where `C:\\Work` is `/c/work`."""
    return re.sub(r"^([a-z]):/", r"/\1/", path.replace("\\", "/").lower())
