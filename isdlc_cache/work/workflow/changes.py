"""Says what the code is, in git's hashes, and which files have changed since a gate judged it.

The code is described by the files that differ from one commit, so committing them is no change.
Outside git it is described by the files that differ from the start of the run.
"""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from isdlc_cache.base import files, git, jsonfile
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.paths import CACHE, local_dir
from isdlc_cache.context.ignored_files import files_without_git
from isdlc_cache.sources.frameworks.isdlc_files import WORK_HOME
from isdlc_cache.work.goals import storage
from isdlc_cache.work.pull_request import TRUNKS
from isdlc_cache.work.workflow.definition import RECORD
from isdlc_cache.work.workflow.engine import Event, Run
from isdlc_cache.work.workflow.store import Store

SAME, MERGED, CHANGED, UNKNOWN = "same", "merged", "changed", "unknown"

_DELETED = "deleted"
_SUBMODULE_MODE = "160000"
_NO_MODE = "000000"
# Git streams a file above this size, and does not compare its lines.
_GIT_OPTIONS = ("-c", "core.bigFileThreshold=1m", "-c", "pack.compression=0")
# Windows limits the length of a command line.
_PATHS_AT_ONCE = 100
_NOTES_FOLDER = "runs"
_OUTPUTS = "command-outputs.json"
_MAX_NOTES_BYTES = 50_000_000


class Code(NamedTuple):
    # A commit, or "" outside git.
    base: str
    # The mode and hash of each file that differs from the base, by its path in the repository.
    files: dict[str, str]
    # The untracked files that do not count.
    left_out: list[str]


class Comparison(NamedTuple):
    result: str
    paths: list[str]


def note_start(store: Store, run: Run) -> None:
    """Note the code that a new run begins with, and the untracked files that are not its work."""
    outputs = [path for path in _read_notes(store, _OUTPUTS) if _stamp(_top(store), path)]
    _write_notes(store, _OUTPUTS, dict.fromkeys(outputs, True))
    if git.in_repository(store.root):
        code = _in_git(_top(store), _head(store), _exclusions(store, run), lambda path: True)
    else:
        code = _outside_git(store, run, {}, lambda path: path in outputs)
    untracked = {path: _stamp(_top(store), path) for path in code.left_out}
    start = {"at": run.started_at, "base": code.base, "files": code.files, "untracked": untracked}
    _write_notes(store, _start_file(run), start)


def of_branch(store: Store, run: Run) -> Code:
    """Return the branch's own changes, committed or not."""
    if not git.in_repository(store.root):
        return _measure(store, run, "")
    return _measure(store, run, fork(store, run) or _head(store))


def after_commands(store: Store, run: Run, before: Code) -> Code:
    """Return the code after a gate's commands. The untracked files that they wrote never count."""
    after = _measure(store, run, before.base, only_untracked=before.files)
    top, outputs = _top(store), _read_notes(store, _OUTPUTS)
    there_before = jsonfile.members(_start(store, run), "untracked")
    written = [path for path in after.left_out if there_before.get(path) != _stamp(top, path)]
    if not outputs.keys() >= set(written):
        _write_notes(store, _OUTPUTS, outputs | dict.fromkeys(written, True))
    return after


def since_start(store: Store, run: Run, present: Code) -> Code:
    """Return the files that changed since the run began, or all of the branch's if not noted."""
    start = _start(store, run)
    base = start.get("base")
    if base is None or (base != present.base and not _has_commit(store, base)):
        return present
    if base != present.base:
        present = _measure(store, run, base)
    at_start = jsonfile.members(start, "files") if base else {}
    changed = {path: entry for path, entry in present.files.items() if at_start.get(path) != entry}
    return present._replace(files=changed)


def uncommitted(store: Store, run: Run, commit: str = "HEAD") -> list[str]:
    """Return the paths at which the code differs from a commit."""
    return sorted(_measure(store, run, git.resolve(store.root, commit) or _head(store)).files)


def left_out(store: Store, run: Run) -> list[str]:
    """Return the untracked files that were there before the run, or that a gate's command made."""
    return of_branch(store, run).left_out


def recorded_in(event: Event, store: Store, code: Code) -> Event:
    """Return the event with the code in it."""
    return event._replace(
        code=(("base", code.base),),
        files=tuple(sorted(code.files.items())),
        edits=tuple(sorted(_edits(store, code).items())),
    )


def changed_later(store: Store, run: Run, event: Event) -> Comparison:
    """Compare only the files that the event names with what they are now."""
    base = dict(event.code).get("base", "")
    if not _can_measure(store, base):
        return Comparison(UNKNOWN, [])
    present = _measure(store, run, base).files
    paths = [path for path, entry in event.files if present.get(path) != entry]
    return Comparison(CHANGED if paths else SAME, paths)


def compare(store: Store, run: Run, event: Event) -> Comparison:
    """Compare the branch's own changes with those in an event. Merging the base is no change."""
    base = dict(event.code).get("base", "")
    comparison = Comparison(UNKNOWN, [])
    if _can_measure(store, base):
        comparison = _compare_from(store, run, event, base)
    elif not base:
        comparison = Comparison(CHANGED, [])
    if comparison.result == SAME or not git.in_repository(store.root):
        return comparison
    new_base = fork(store, run)
    if not new_base or new_base == base:
        return comparison
    merged = store.record_at(new_base, run.name)
    if merged and event in merged.events:
        return Comparison(MERGED, [])
    return _compare_from(store, run, event, new_base)


def fork(store: Store, run: Run) -> str:
    """Return the newest commit that the branch shares with any copy of a base branch, or ""."""
    form = "--format=%(refname) %(symref:lstrip=3)"
    listed = git.run(store.root, "for-each-ref", form, "refs/heads", "refs/remotes")
    targets = dict(line.rpartition(" ")[::2] for line in listed.split("\n") if line)
    chosen = git.setting(store.root, f"branch.{run.branch}.gh-merge-base")
    names = {*TRUNKS, *targets.values(), run.base, chosen} - {"", run.branch}
    bases = []
    for reference in targets:
        name = reference.split("/", 2 if reference.startswith("refs/heads/") else 3)[-1]
        if name in names:
            bases.append(reference)
    return (git.ask(store.root, "merge-base", "HEAD", *bases) or "") if bases else ""


def _compare_from(store: Store, run: Run, event: Event, base: str) -> Comparison:
    present, recorded = _measure(store, run, base), dict(event.code)
    if "all" in recorded:
        return Comparison(SAME if _matches_version_2(store, run, present, event) else CHANGED, [])
    paths = differing(dict(event.files), present.files)
    if base != recorded["base"]:
        # Where the base changed a file too, the lines that the branch changed must be the same.
        before, now = dict(event.edits), _edits(store, present)
        lines_differ = set(differing(before, now))
        paths = sorted(lines_differ.union(path for path in paths if path not in before))
    return Comparison(CHANGED if paths else SAME, paths)


def differing(one: dict[str, str], other: dict[str, str]) -> list[str]:
    return sorted(path for path in one | other if one.get(path) != other.get(path))


def _measure(
    store: Store, run: Run, base: str, only_untracked: Collection[str] | None = None
) -> Code:
    """Describe the code against `base`. `only_untracked` limits the untracked files that count."""
    top, start, outputs = _top(store), _start(store, run), _read_notes(store, _OUTPUTS)
    there_before = jsonfile.members(start, "untracked")
    # Away from where the work was done, as in CI, no untracked file is part of it.
    is_away = bool(base) and not start and not store.has_worked_on(run)

    def is_left_out(path: str) -> bool:
        if is_away or path in outputs:
            return True
        if only_untracked is not None:
            return path not in only_untracked
        return path in there_before and there_before[path] == _stamp(top, path)

    if base:
        return _in_git(top, base, _exclusions(store, run), is_left_out)
    return _outside_git(store, run, jsonfile.members(start, "files"), is_left_out)


def _in_git(
    top: str, base: str, is_excluded: Callable[[str], bool], is_left_out: Callable[[str], bool]
) -> Code:
    # Each of these two goes through the whole checkout, so they run side by side.
    with ThreadPoolExecutor() as pool:
        untracked = pool.submit(_git, top, "ls-files", "-z", "--others", "--exclude-standard")
        listed = _git(top, "diff-index", "-z", "--no-renames", "--ignore-submodules=none", base)
    fields = listed.split("\0")
    # Git names each file whose stamp is new. Only a hash shows whether it really changed.
    old, new, unhashed, nested = {}, {}, {}, []
    for header, path in zip(fields[:-1:2], fields[1::2], strict=True):
        if is_excluded(path) or git.is_placeholder(os.path.join(top, path)):
            continue
        old_mode, mode, old_hash, new_hash, _ = header.removeprefix(":").split()
        old[path] = _DELETED if old_mode == _NO_MODE else f"{old_mode} {old_hash}"
        new[path] = _DELETED if mode == _NO_MODE else f"{mode} {new_hash}"
        if mode == _SUBMODULE_MODE and os.path.exists(os.path.join(top, path, ".git")):
            nested.append(path)
        elif mode != _NO_MODE and not new_hash.strip("0"):
            # The entry that git starts from decides the mode and the line ends on some systems.
            unhashed[path] = f"{mode} {old_hash if old_hash.strip('0') else base}"
    skipped = []
    for name in untracked.result().split("\0")[:-1]:
        path = name.removesuffix("/")
        if is_excluded(name) or git.is_placeholder(os.path.join(top, path)):
            continue
        if path not in old and is_left_out(path):
            skipped.append(path)
        elif name.endswith("/"):
            nested.append(path)
        else:
            unhashed[path] = ""
    new |= _hash_files(top, unhashed)
    for path in nested:
        inner = _in_submodule(top, path, is_left_out)
        new |= inner.files
        skipped += inner.left_out
    return Code(base, {path: new[path] for path in new if new[path] != old.get(path)}, skipped)


def _in_submodule(top: str, path: str, is_left_out: Callable[[str], bool]) -> Code:
    """Describe a submodule by its commit, and by the files in it that differ from that."""
    folder = os.path.join(top, path)
    head = git.resolve(folder, "HEAD") or _empty_tree(folder)
    inner = _in_git(folder, head, lambda name: False, lambda name: is_left_out(f"{path}/{name}"))
    entries = {f"{path}/{name}": entry for name, entry in inner.files.items()}
    entries[path] = f"{_SUBMODULE_MODE} {head}"
    return Code(head, entries, [f"{path}/{name}" for name in inner.left_out])


def _hash_files(top: str, starting_entries: dict[str, str]) -> dict[str, str]:
    """Return the mode and hash that `git add` would give each file, and store nothing."""
    if not starting_entries:
        return {}
    known = "".join(f"{entry}\t{path}\0" for path, entry in starting_entries.items() if entry)
    paths = "".join(f"{path}\0" for path in starting_entries)
    update = ("-c", "core.splitIndex=false", "update-index", "-z")
    with tempfile.TemporaryDirectory() as folder:
        index = os.path.join(folder, "index")
        if known:
            _git(top, *update, "--index-info", given=known, index=index)
        flags = ("--add", "--remove", "--replace", "--info-only", "--stdin")
        _git(top, *update, *flags, given=paths, index=index)
        listed = _git(top, "ls-files", "-z", "--stage", index=index)
    entries = {}
    for line in listed.split("\0")[:-1]:
        entry, _, path = line.partition("\t")
        entries[path] = entry.removesuffix(" 0")
    return entries


def _edits(store: Store, code: Code) -> dict[str, str]:
    """Hash the changed lines of each edited text file, with their neighbours and not their place.

    Git merges no change to a neighbouring line without a conflict, so a clean merge keeps these.
    """
    if not code.base:
        return {}
    lines_by_hash: dict[str, list[str]] = {}
    diff = ("--literal-pathspecs", "diff-index", "-U1", "--full-index", "--diff-filter=M")
    paths = list(code.files)
    for start in range(0, len(paths), _PATHS_AT_ONCE):
        patch = _git(_top(store), *diff, code.base, "--", *paths[start : start + _PATHS_AT_ONCE])
        for section in f"\n{patch}".split("\ndiff --git ")[1:]:
            header, has_lines, hunks = section.partition("\n@@")
            if has_lines:
                new_hash = header.partition("\nindex ")[2].split()[0].partition("..")[2]
                lines = hunks.split("\n")[1:]
                lines_by_hash[new_hash] = [line for line in lines if not line.startswith("@@")]
    edits = {}
    for path, entry in code.files.items():
        mode, _, file_hash = entry.partition(" ")
        if mode != _SUBMODULE_MODE and file_hash in lines_by_hash:
            edits[path] = _hash([mode, *lines_by_hash[file_hash]])
    return edits


def _git(top: str, *arguments: str, given: str = "", index: str = "") -> str:
    """Run git so that it writes nothing into `.git`, which a sandbox may make read-only."""
    env = {"GIT_OPTIONAL_LOCKS": "0"}
    if index:
        env["GIT_INDEX_FILE"] = index
    # Git LFS keeps a copy of each file that it hashes.
    with tempfile.TemporaryDirectory() as folder:
        options = (*_GIT_OPTIONS, "-c", f"lfs.storage={folder}")
        return git.run(top, *options, *arguments, given=given, env=env)


def _outside_git(
    store: Store, run: Run, at_start: dict[str, str], is_left_out: Callable[[str], bool]
) -> Code:
    is_excluded = _exclusions(store, run)
    entries, skipped = dict.fromkeys(at_start, _DELETED), []
    for path in files_without_git(store.root, is_excluded):
        if path not in at_start and is_left_out(path):
            skipped.append(path)
        else:
            with open(os.path.join(store.root, path), "rb") as file:
                entries[path] = hashlib.file_digest(file, "sha256").hexdigest()
    changed = {path: entry for path, entry in entries.items() if at_start.get(path) != entry}
    return Code("", changed, skipped)


def _matches_version_2(store: Store, run: Run, present: Code, event: Event) -> bool:
    """Check the one digest that a version 2 record has for all the code."""
    top, recorded, is_excluded = _top(store), dict(event.code), _exclusions(store, run)
    diff = ("-c", "core.quotePath=true", "diff-index", "--no-renames")
    listed = git.run(top, *diff, "-z", "--name-only", "--diff-filter=a", present.base)
    older = listed.split("\0")[:-1]
    omitted = [f":(exclude,literal){path}" for path in older if is_excluded(path)]
    flags = ("-U0", "--full-index", "--diff-filter=a")
    lines, places, blobs = [], [], ""
    for line in git.run(top, *diff, *flags, present.base, "--", ":/", *omitted).split("\n"):
        if line.startswith("@@"):
            places.append(line.split("@@")[1])
        elif line.startswith("index "):
            blobs = line
        else:
            lines.append(blobs if line.startswith("Binary files ") else line.rstrip("\r"))
    added = []
    for path in present.files.keys() - older:
        whole, digest = os.path.join(top, path), hashlib.sha256()
        if os.path.islink(whole):
            digest.update(os.fsencode(os.readlink(whole)))
        elif os.path.isfile(whole):
            with open(whole, "rb") as file:
                while chunk := file.readline(1 << 20):
                    digest.update(chunk.replace(b"\r\n", b"\n"))
        added.append(f"{path} {digest.hexdigest()}")
    if present.base == recorded["base"] and _hash(places) != recorded.get("places"):
        return False
    return _hash([*lines, *sorted(added)]) in (recorded["all"], recorded.get("tracked"))


def _exclusions(store: Store, run: Run) -> Callable[[str], bool]:
    """Return the test for a path that is no code: a run's record, a goal file or local state."""
    own = [store.definition.folder(run.name), WORK_HOME, storage.FOLDER, ".isdlc/local", CACHE]
    own += [".claude/settings.local.json", ".git"]
    for key in run.phases:
        phase = store.definition.phase(run.type, key, run.name)
        # An artifact that all runs share, such as a source folder, is part of the code.
        own += [path for path in phase.artifacts if phase.is_review or run.name in path]
    folders = tuple(f"{path.rstrip('/')}/" for path in own)
    patterns = [".isdlc/*state.json", "*.isdlc-tmp", "*.isdlc-tmp", f"{storage.LOCAL_STEM}*"]
    patterns += [f"{home}*/{RECORD}" for home in store.definition.homes]
    project = Path(os.path.relpath(store.root, _top(store))).as_posix()
    prefix = "" if project == "." else f"{project}/"

    def is_excluded(path: str) -> bool:
        if not path.startswith(prefix):
            return False
        path = path.removeprefix(prefix)
        return f"{path}/".startswith(folders) or any(fnmatchcase(path, p) for p in patterns)

    return is_excluded


def _top(store: Store) -> str:
    """Return the folder that the code's paths start from."""
    return (shutil.which("git") and git.top_of_checkout(store.root)) or store.root


def _head(store: Store) -> str:
    return git.resolve(store.root, "HEAD") or _empty_tree(store.root)


def _empty_tree(folder: str) -> str:
    return git.run(folder, "hash-object", "-t", "tree", "--stdin")


def _can_measure(store: Store, base: str) -> bool:
    if git.in_repository(store.root):
        return _has_commit(store, base)
    return not base


def _has_commit(store: Store, base: object) -> bool:
    # A record may come from a clone, so its text must not reach git as an option.
    return str(base).isalnum() and bool(git.resolve(store.root, f"{base}^{{tree}}"))


def _stamp(top: str, path: str) -> str:
    """Tell whether a file that does not count has changed, without reading it. It may be huge."""
    try:
        status = os.lstat(os.path.join(top, path))
    except OSError:
        return ""
    return f"{status.st_size} {status.st_mtime_ns}"


def _start(store: Store, run: Run) -> dict[str, Any]:
    start = _read_notes(store, _start_file(run))
    return start if start.get("at") == run.started_at else {}


def _start_file(run: Run) -> str:
    return f"start-{_hash([run.name])}.json"


def _read_notes(store: Store, name: str) -> dict[str, Any]:
    """Read this checkout's notes. Without them every untracked file counts, which is safe."""
    try:
        path = os.path.join(store.root, ".isdlc", "local", _NOTES_FOLDER, name)
        return jsonfile.read_object(path, _MAX_NOTES_BYTES)
    except IsdlcError:
        return {}


def _write_notes(store: Store, name: str, notes: dict[str, Any]) -> None:
    # `check` must work in a read-only checkout.
    with suppress(IsdlcError, OSError):
        path = os.path.join(local_dir(store.root, _NOTES_FOLDER), name)
        files.write_atomic(path, json.dumps(notes).encode(), inside=store.root, follow_link=False)


def _hash(lines: list[str]) -> str:
    return hashlib.sha256("\n".join(lines).encode(errors="surrogateescape")).hexdigest()[:32]
