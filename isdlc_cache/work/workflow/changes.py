"""Says what the code is, in git's hashes, and which files have changed since a gate judged it.

The code is described by the files that differ from one commit, so committing them is no change.
Outside git it is described by the files that differ from the start of the run.
"""

import hashlib
import json
import os
import tempfile
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import msgspec

from isdlc_cache.base import files, git, migrations
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.paths import CACHE, local_dir
from isdlc_cache.base.text import join_truncated
from isdlc_cache.context.ignored_files import files_without_git
from isdlc_cache.sources.frameworks.isdlc_files import WORK_HOME
from isdlc_cache.work.goals import storage
from isdlc_cache.work.pull_request import github
from isdlc_cache.work.workflow import read_json
from isdlc_cache.work.workflow.definition import RECORD, Phase
from isdlc_cache.work.workflow.engine import Code, Run
from isdlc_cache.work.workflow.store import Store

SAME, MERGED, CHANGED, UNKNOWN = "same", "merged", "changed", "unknown"

_SUBMODULE_MODE = "160000"
_DELETED = "000000"

_PathTest = Callable[[str], bool]


class CodeComparison(NamedTuple):
    result: str
    paths: Sequence[str] = ()

    @property
    def is_changed(self) -> bool:
        return self.result in (CHANGED, UNKNOWN)

    def describe(self, change: str) -> str:
        if self.result == UNKNOWN:
            return f"this checkout lacks the history to say whether {change}"
        return f"{change}: {join_truncated(self.paths)}".removesuffix(": ")


class _RunNotes(msgspec.Struct):
    """What only this checkout knows of a run. Without it every untracked file counts."""

    started_at: str
    start: Code
    # The stamp of each file that was untracked at the start, and the files that commands wrote.
    untracked: dict[str, str]
    outputs: set[str]


class Checkout:
    """Measures the code of one run."""

    def __init__(self, store: Store, run: Run, phases: Collection[Phase]) -> None:
        self._store, self._run, self._root, self._phases = store, run, store.root, phases

    @cached_property
    def is_away(self) -> bool:
        """Say whether the work was done elsewhere, as for CI. No untracked file is part of it."""
        is_noted = self._notes.started_at or not self._top
        return not is_noted and not self._store.has_worked_on(self._run)

    @cached_property
    def fork(self) -> str:
        """Return the newest commit that the branch shares with any copy of a base branch, or ""."""
        top, run = self._top, self._run
        bases = {*github.TRUNKS, run.base, top and github.likely_base(top, run.branch, run.base)}
        return top and github.fork_from(top, bases - {run.branch})

    def note_start(self) -> None:
        """Note the code that a run begins with, and the untracked files that are not its work."""
        if self._top:
            code = _in_git(self._top, _head(self._top), self._is_no_code, lambda path: True)
        else:
            code = self._outside_git({}, lambda path: False)
        untracked = {path: self._stamp(path) for path in code.left_out}
        self._save(_RunNotes(self._run.started_at, code, untracked, set()))

    def of_branch(self) -> Code:
        """Return the branch's own changes, committed or not."""
        return self._measure(self._top and (self.fork or _head(self._top)))

    def uncommitted(self) -> Code:
        return self._measure(_head(self._top))

    def after_commands(self, before: Code) -> Code:
        """Return the code after a gate's commands. Untracked files that they wrote never count."""
        after = self._measure(before.base, only_untracked=before.files)
        written = {path for path in after.left_out if not self._is_from_before(path)}
        if not self.is_away and not written <= self._notes.outputs:
            self._notes.outputs |= written
            self._save(self._notes)
        return after

    def since_start(self, present: Code) -> Code:
        """Return the files that changed since the run began, or all of the branch's if unknown."""
        start = self._notes.start
        if not start.base or not self._can_measure(start.base):
            return Code(present.base, present.files)
        if start.base != present.base:
            present = self._measure(start.base)
        return Code(start.base, dict(sorted(present.files.items() - start.files.items())))

    def for_record(self, code: Code | None = None) -> Code:
        """Return this code, or by default the branch's, as an event keeps it."""
        code = code or self.of_branch()
        return Code(code.base, dict(sorted(code.files.items())), edits=self._edits(code))

    def changed_later(self, code: Code) -> list[str]:
        """Return those of these files that differ now, or all of them if that cannot be told."""
        present = self._measure(code.base) if self._can_measure(code.base) else Code()
        return sorted(dict(code.files.items() - present.files.items()))

    def compare(self, code: Code, recorded_at: str = "") -> CodeComparison:
        """Compare the branch's own changes with recorded code. Merging the base is no change.

        The code is MERGED if the base branch has this run's record with the step at `recorded_at`.
        """
        comparison = CodeComparison(UNKNOWN if code.base else CHANGED)
        if self._can_measure(code.base):
            comparison = self._compare_from(code.base, code)
        if comparison.result == SAME or self.fork in ("", code.base):
            return comparison
        record = f"{self.fork}:./{self._store.record_path(self._run.name)}"
        if recorded_at and f'"at": "{recorded_at}"' in (git.ask(self._root, "show", record) or ""):
            return CodeComparison(MERGED)
        return self._compare_from(self.fork, code)

    def _compare_from(self, base: str, code: Code) -> CodeComparison:
        present = self._measure(base)
        if digests := code.old_digests:
            is_same = migrations.matches_old_digests(digests, self._top, base, present.files)
            return CodeComparison(SAME if is_same else CHANGED)
        paths = differing(code.files, present.files)
        if base != code.base:
            # Where the base changed a file too, the lines that the branch changed must be the same.
            lines_differ = differing(code.edits, self._edits(present))
            paths = sorted(set(paths).difference(code.edits).union(lines_differ))
        return CodeComparison(CHANGED if paths else SAME, paths)

    def _measure(self, base: str, only_untracked: Collection[str] | None = None) -> Code:
        """Describe the code against `base`. `only_untracked` limits which untracked files count."""

        def is_left_out(path: str) -> bool:
            if only_untracked is not None:
                return path not in only_untracked
            return self.is_away or path in self._notes.outputs or self._is_from_before(path)

        if base:
            return _in_git(self._top, base, self._is_no_code, is_left_out)
        return self._outside_git(self._notes.start.files, is_left_out)

    def _can_measure(self, base: str) -> bool:
        if not self._top:
            return not base
        # A record may come from a clone, so its text must not reach git as an option.
        return base.isalnum() and bool(git.resolve(self._root, f"{base}^{{tree}}"))

    def _outside_git(self, at_start: dict[str, str], is_left_out: _PathTest) -> Code:
        entries, left_out = dict.fromkeys(at_start, _DELETED), []
        for path in files_without_git(self._root, self._is_no_code):
            if path not in at_start and is_left_out(path):
                left_out.append(path)
            else:
                with open(os.path.join(self._root, path), "rb") as file:
                    entries[path] = hashlib.file_digest(file, "sha256").hexdigest()
        return Code("", dict(entries.items() - at_start.items()), left_out)

    def _edits(self, code: Code) -> dict[str, str]:
        """Hash each edited text file's changed lines, with their neighbours but not their place.

        A change to a neighbouring line would be a conflict, so a clean merge keeps these hashes.
        """
        if not code.base or not code.files:
            return {}
        lines_by_hash = {}
        diff = ("--literal-pathspecs", "diff-index", "-U1", "--full-index", "--diff-filter=M")
        # Naming the files is quicker, but Windows limits the length of a command line.
        paths = list(code.files) if len(code.files) <= 100 else []
        for section in _git(self._top, *diff, code.base, "--", *paths).split("\ndiff --git "):
            header, has_lines, hunks = section.partition("\n@@")
            if has_lines:
                new_hash = header.partition("\nindex ")[2].split()[0].partition("..")[2]
                lines = hunks.split("\n")[1:]
                lines_by_hash[new_hash] = [line for line in lines if not line.startswith("@@")]
        edits = {}
        for path, entry in sorted(code.files.items()):
            mode, _, file_hash = entry.partition(" ")
            if mode != _SUBMODULE_MODE and file_hash in lines_by_hash:
                text = "\n".join([mode, *lines_by_hash[file_hash]])
                edits[path] = hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:32]
        return edits

    @cached_property
    def _is_no_code(self) -> _PathTest:
        """Return the test for a run's record, a goal file or local state."""
        definition, name, top = self._store.definition, self._run.name, self._top or self._root
        own = [definition.folder(name), WORK_HOME, storage.FOLDER, ".isdlc/local", CACHE]
        own += [".claude/settings.local.json", ".git"]
        for phase in self._phases:
            # An artifact that all runs share, such as a source folder, is part of the code.
            own += [path for path in phase.artifacts if phase.is_review or name in path]
        folders = tuple(f"{path.rstrip('/')}/" for path in own)
        patterns = [".isdlc/*state.json", "*.isdlc-tmp", f"{storage.LOCAL_STEM}*"]
        patterns += [f"{home}*/{RECORD}" for home in definition.homes]
        prefix = f"{Path(os.path.relpath(self._root, top)).as_posix()}/".removeprefix("./")

        def is_no_code(path: str) -> bool:
            if not path.startswith(prefix):
                return False
            path = path.removeprefix(prefix)
            return f"{path}/".startswith(folders) or any(fnmatchcase(path, p) for p in patterns)

        return is_no_code

    @cached_property
    def _top(self) -> str:
        """Return the top of the repository, where the code's paths start, or "" outside git."""
        return git.top_of_checkout(self._root) if git.in_repository(self._root) else ""

    @cached_property
    def _notes(self) -> _RunNotes:
        with suppress(IsdlcError, msgspec.ValidationError):
            fields = read_json(self._root, f".isdlc/local/runs/{self._run.name}.json")
            if fields.get("started_at") in ("", self._run.started_at):
                return msgspec.convert(fields, _RunNotes)
        return _RunNotes("", Code(), {}, set())

    def _save(self, notes: _RunNotes) -> None:
        # `check` must work in a read-only checkout.
        with suppress(IsdlcError, OSError):
            path = os.path.join(local_dir(self._root, "runs"), f"{self._run.name}.json")
            data = json.dumps(msgspec.to_builtins(notes)).encode()
            files.write_atomic(path, data, inside=self._root, follow_link=False)

    def _is_from_before(self, path: str) -> bool:
        return path in self._notes.untracked and self._notes.untracked[path] == self._stamp(path)

    def _stamp(self, path: str) -> str:
        """Tell whether an untracked file has changed, without reading it. It may be huge."""
        status = os.lstat(os.path.join(self._top, path))
        return f"{status.st_size} {status.st_mtime_ns}"


def differing(one: dict[str, str], other: dict[str, str]) -> list[str]:
    return sorted(dict(one.items() ^ other.items()))


def _in_git(top: str, base: str, is_no_code: _PathTest, is_left_out: _PathTest) -> Code:
    # Each of these two goes through the whole checkout, so they run side by side.
    with ThreadPoolExecutor() as pool:
        untracked = pool.submit(_git, top, "ls-files", "-z", "--others", "--exclude-standard")
        listed = _git(top, "diff-index", "-z", "--no-renames", "--ignore-submodules=none", base)
    fields = listed.split("\0")
    # Git names each file whose stamp is new. Only a hash shows whether it really changed.
    old, new, unhashed, nested, left_out = {}, {}, {}, [], []
    for header, path in zip(fields[:-1:2], fields[1::2], strict=True):
        if is_no_code(path) or git.is_placeholder(os.path.join(top, path)):
            continue
        old_mode, mode, old_hash, new_hash, _ = header.removeprefix(":").split()
        old[path], new[path] = f"{old_mode} {old_hash}", f"{mode} {new_hash}"
        if mode == _SUBMODULE_MODE and os.path.exists(os.path.join(top, path, ".git")):
            nested.append(path)
        elif mode != _DELETED and not new_hash.strip("0"):
            # The entry that git starts from decides the mode and the line ends on some systems.
            unhashed[path] = f"{mode} {old_hash if old_hash.strip('0') else base}"
    for name in untracked.result().split("\0")[:-1]:
        path = name.removesuffix("/")
        if is_no_code(name) or git.is_placeholder(os.path.join(top, path)):
            continue
        if path not in old and is_left_out(path):
            left_out.append(path)
        elif name.endswith("/"):
            nested.append(path)
        else:
            unhashed[path] = ""
    new |= _hash_files(top, unhashed)
    for path in nested:
        inner = _in_submodule(top, path, is_left_out)
        new |= inner.files
        left_out += inner.left_out
    return Code(base, dict(new.items() - old.items()), left_out)


def _in_submodule(top: str, path: str, is_left_out: _PathTest) -> Code:
    """Describe a submodule by its commit, and by the files in it that differ from that."""
    folder = os.path.join(top, path)
    head = _head(folder)
    inner = _in_git(folder, head, lambda name: False, lambda name: is_left_out(f"{path}/{name}"))
    entries = {f"{path}/{name}": entry for name, entry in inner.files.items()}
    entries[path] = f"{_SUBMODULE_MODE} {head}"
    return Code(head, entries, [f"{path}/{name}" for name in inner.left_out])


def _hash_files(top: str, starting_entries: dict[str, str]) -> dict[str, str]:
    """Return the mode and hash that `git add` would give each file, and store nothing."""
    if not starting_entries:
        return {}
    known = "".join(f"{entry}\t{path}\0" for path, entry in starting_entries.items() if entry)
    update = ("-c", "core.splitIndex=false", "update-index", "-z")
    flags = ("--add", "--remove", "--replace", "--info-only", "--stdin")
    with tempfile.TemporaryDirectory() as folder:
        index = os.path.join(folder, "index")
        _git(top, *update, "--index-info", given=known, GIT_INDEX_FILE=index)
        _git(top, *update, *flags, given="\0".join(starting_entries), GIT_INDEX_FILE=index)
        listed = _git(top, "ls-files", "-z", "--stage", GIT_INDEX_FILE=index)
    entries = {}
    for line in listed.split("\0")[:-1]:
        entry, _, path = line.partition("\t")
        entries[path] = entry.removesuffix(" 0")
    return entries


def _git(top: str, *arguments: str, given: str = "", **env: str) -> str:
    """Run git so that it writes nothing into `.git`, which a sandbox may make read-only."""
    # Git streams a file above this size, and does not compare its lines.
    options = ["-c", "core.bigFileThreshold=1m", "-c", "pack.compression=0", "--no-optional-locks"]
    # Git LFS keeps a copy of each file that it hashes.
    with tempfile.TemporaryDirectory() as folder:
        options += ["-c", f"lfs.storage={folder}"]
        return git.run(top, *options, *arguments, given=given, env=env)


def _head(folder: str) -> str:
    """Return the checked-out commit, or the empty tree before the first one."""
    return git.resolve(folder, "HEAD") or git.run(folder, "hash-object", "-t", "tree", "--stdin")
