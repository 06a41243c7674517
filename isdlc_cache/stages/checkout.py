"""Describe every file that git does not ignore, for a command that may read any of them."""

import contextlib
import hashlib
import os
from collections.abc import Callable, Collection, Iterable

from isdlc_cache.errors import IsdlcError, from_os_error
from isdlc_cache.system import files, git

MAX_FILES = 50_000

_LINK, _SUBMODULE = "120000", "160000"
# In a git hook, these would make every submodule answer for the outer repository.
_LOCATING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
_STATUS = ("status", "--porcelain", "--no-renames", "-uall", "--ignore-submodules=all")
_IGNORED = ("ls-files", "--others", "--ignored", "--exclude-standard", "--directory")


def top_of(folder: str) -> str:
    """Return the top of the checkout, or "". Dotfiles kept in git do not make a project."""
    top = git.top_of_checkout(folder)
    return "" if top == os.path.realpath(os.path.expanduser("~")) else top


def describe(folder: str, without: Collection[str] = ()) -> dict[str, str]:
    """Return each file's mode and git object id, by its path from the top of the checkout.

    Only content counts, so staging or committing a file changes nothing. `without` holds the real
    paths to leave out. An error says why the files cannot be described.
    """
    top = top_of(folder)
    if not top:
        raise IsdlcError("this folder is not in a git repository")
    described = _describe_repository(top, top)
    prefix = _name(top, folder) + "/"
    if folder != top and not any(name.startswith(prefix) for name in described):
        raise IsdlcError("git sees no file in this folder")
    for path in without:
        described.pop(_name(top, path), None)
    return described


def history(folder: str) -> list[str | None]:
    """Return what git itself may read besides the files: the branch, references and index."""
    references = git.ask(folder, "show-ref", "--head")
    return [git.current_branch(folder), references, git.ask(folder, "ls-files", "--stage", ":/")]


def ignored_among(folder: str, names: Iterable[str]) -> set[str]:
    """Return those of the names, relative to `folder`, that git ignores."""
    try:
        top = top_of(folder)
        listed = set(_list(top, *_IGNORED)) if top else set()
    except IsdlcError:
        return set()
    ignored = set()
    for name in names if listed else ():
        path = _name(top, os.path.join(folder, name))
        folders = {path[: end + 1] for end, letter in enumerate(path) if letter == "/"}
        if path in listed or not listed.isdisjoint(folders):
            ignored.add(name)
    return ignored


def _describe_repository(repository: str, top: str) -> dict[str, str]:
    status = _in_background(lambda: _list(repository, *_STATUS))
    described: dict[str, str] = {}
    # The index answers for the regular files that git finds unchanged. We look at the others.
    others = set()
    for line in _list(repository, "ls-files", "-v", "--stage"):
        record, _, name = line.partition("\t")
        described[name] = record[2:-2]
        if not line.startswith("H 100"):
            others.add(name)
    # The second letter compares the file with the index.
    others.update(line[3:].removesuffix("/") for line in status() if line[1] != " ")
    _check_count(len(others))
    for name in others:
        path = os.path.join(repository, name)
        recorded = described.pop(name, "")
        if os.path.islink(path):
            described[name] = _describe_link(path, top)
        elif os.path.isfile(path):
            described[name] = _describe_file(path)
        elif os.path.exists(os.path.join(path, ".git")):
            for inner, description in _describe_repository(path, top).items():
                described[f"{name}/{inner}"] = description
        elif recorded.startswith(_SUBMODULE):
            described[name] = recorded
    _check_count(len(described))
    return described


def _describe_link(path: str, top: str) -> str:
    if os.path.isdir(path) and not files.is_inside(path, top):
        raise IsdlcError(f"{_name(top, path)} links to a folder outside the repository")
    content = _describe_file(path) if os.path.isfile(path) else ""
    return f"{_LINK} {os.readlink(path)} {content}"


def _describe_file(path: str) -> str:
    """Return the mode and the id that the index would have for this file."""
    try:
        with open(path, "rb") as file:
            status = os.fstat(file.fileno())
            blob = hashlib.sha1(b"blob %d\0" % status.st_size, usedforsecurity=False)
            hashlib.file_digest(file, lambda: blob)
    except OSError as error:
        raise IsdlcError(from_os_error(error).cause, path=path) from error
    return f"{'100755' if status.st_mode & 0o100 else '100644'} {blob.hexdigest()}"


def _check_count(count: int) -> None:
    if count > MAX_FILES:
        raise IsdlcError(f"the repository has over {MAX_FILES:,} files")


def _list(repository: str, *arguments: str) -> list[str]:
    # Taking the index's lock could fail a git command of the user's.
    settings = ("-c", "core.fsmonitor=false", "--no-optional-locks")
    return git.run(repository, *settings, *arguments, "-z", unset=_LOCATING).split("\0")[:-1]


def _in_background(work: Callable[[], list[str]]) -> Callable[[], list[str]]:
    """Start the work, and return a function that waits for its result."""
    # Hits that need no git import this module too.
    import threading

    results = []

    def attempt() -> None:
        with contextlib.suppress(IsdlcError):
            results.append(work())

    def wait() -> list[str]:
        thread.join()
        # After a failure, doing it again raises the error in the caller's thread.
        return results[0] if results else work()

    thread = threading.Thread(target=attempt)
    thread.start()
    return wait


def _name(top: str, path: str) -> str:
    return os.path.normpath(path).removeprefix(os.path.join(top, "")).replace(os.sep, "/")
