"""Takes digests of the code, to tell later whether it has changed. Committing it is no change.

A digest describes how the working tree differs from one commit, less the run's artifacts and the
goal files. Its parts:

- `base`: that commit
- `all`: the lines that were added and removed, with untracked files
- `tracked`: the same without untracked files, which a clone does not have
- `places`: the numbers of those lines, which merging the base branch may shift
"""

import hashlib
import os
from contextlib import suppress

from isdlc_cache.goals import storage
from isdlc_cache.goals.pull_request import TRUNKS
from isdlc_cache.system import git
from isdlc_cache.workflow.definition import RECORD
from isdlc_cache.workflow.engine import Run
from isdlc_cache.workflow.store import Store

Digest = dict[str, str]

SAME, MERGED, CHANGED, UNTRACKED, UNKNOWN = "same", "merged", "changed", "untracked", "unknown"


def of_tree(store: Store, run: Run) -> Digest:
    """Return a digest of the code as it is, which is empty outside git."""
    if not git.in_repository(store.root):
        return {}
    # Before the first commit, the code is compared with the empty tree.
    head = git.resolve(store.root, "HEAD")
    return _measure(store, run, head or git.run(store.root, "hash-object", "-t", "tree", "--stdin"))


def of_branch(store: Store, run: Run) -> Digest:
    """Return a digest of the branch's own changes, which is empty outside git."""
    base = git.in_repository(store.root) and fork(store, run)
    return _measure(store, run, base) if base else of_tree(store, run)


def is_unchanged(store: Store, run: Run, digest: Digest) -> bool:
    """Say whether the code is known to be just what it was when the digest was taken."""
    if not _has_base(store, digest):
        return False
    present = _measure(store, run, digest["base"])
    return all(present[part] == digest.get(part) for part in ("all", "places"))


def compare_branch(store: Store, run: Run, digest: Digest) -> str:
    """Say how the branch's own changes compare with a digest from `of_branch`."""
    if not git.in_repository(store.root):
        return UNKNOWN
    recorded = (digest.get("all"), digest.get("tracked"))
    result = UNKNOWN
    if _has_base(store, digest):
        present = _measure(store, run, digest["base"])
        result = (
            _compare(present, recorded) if present["places"] == digest.get("places") else CHANGED
        )
    if result == SAME:
        return SAME
    base = fork(store, run)
    if not base or base == digest.get("base"):
        return result
    merged_record = git.ask(store.root, "show", f"{base}:./{store.record_path(run.name)}") or ""
    if digest.get("all") and digest["all"] in merged_record:
        return MERGED
    return _compare(_measure(store, run, base), recorded)


def _compare(present: Digest, recorded: tuple[str | None, ...]) -> str:
    if present["all"] in recorded:
        return SAME
    return UNTRACKED if present["tracked"] in recorded else CHANGED


def _has_base(store: Store, digest: Digest) -> bool:
    # A record may come from a clone, so its text must not reach git as an option.
    base = digest.get("base", "")
    return base.isalnum() and bool(git.resolve(store.root, f"{base}^{{tree}}"))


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


def _measure(store: Store, run: Run, base: str) -> Digest:
    # Plumbing commands ignore the user's diff settings, so every clone gets the same digest.
    code = ("--", ":/", *_exclusions(store, run))
    diff = ("-c", "core.quotePath=true", "diff-index", "--no-renames")
    patch = git.run(store.root, *diff, "-U0", "--full-index", "--diff-filter=a", base, *code)
    lines, places, blobs = [], [], ""
    for line in patch.split("\n"):
        if line.startswith("@@"):
            places.append(line.split("@@")[1])
        elif line.startswith("index "):
            blobs = line
        else:
            lines.append(blobs if line.startswith("Binary files ") else line.rstrip("\r"))
    # New files are read from the disk, so that they count the same once git tracks them.
    added = git.run(store.root, *diff, "-z", "--name-only", "--diff-filter=A", base, *code)
    others = ("ls-files", "-z", "--others", "--exclude-standard", "--full-name")
    top = git.top_of_checkout(store.root)
    tracked = _describe_files(top, added)
    untracked = _describe_files(top, git.run(store.root, *others, *code))
    return {
        "base": base,
        "all": _hash([*lines, *sorted([*tracked, *untracked])]),
        "tracked": _hash([*lines, *sorted(tracked)]),
        "places": _hash(places),
    }


def _exclusions(store: Store, run: Run) -> list[str]:
    paths = [store.definition.folder(run.name), storage.FOLDER, ".isdlc/local"]
    for key in run.phases:
        phase = store.definition.phase(run.type, key, run.name)
        # An artifact that all runs share, such as a source folder, is part of the code.
        paths += [path for path in phase.artifacts if phase.is_review or run.name in path]
    patterns = [".isdlc/**/state.json", f"{storage.LOCAL_STEM}*"]
    patterns += [f"{home}*/{RECORD}" for home in store.definition.homes]
    literal = [f":(exclude,literal){path}" for path in dict.fromkeys(paths)]
    return literal + [f":(exclude,glob){pattern}" for pattern in patterns]


def _describe_files(top: str, listed: str) -> list[str]:
    """Return a line with the path and content's hash of each file that git listed."""
    described = []
    for path in filter(None, listed.split("\0")):
        whole, digest = os.path.join(top, path), hashlib.sha256()
        if git.is_placeholder(whole):
            continue
        # A nested repository, or a file that cannot be read, counts by its name.
        with suppress(OSError):
            if os.path.islink(whole):
                digest.update(os.fsencode(os.readlink(whole)))
            elif os.path.isfile(whole):
                with open(whole, "rb") as file:
                    for line in file:
                        digest.update(line.replace(b"\r\n", b"\n"))
        described.append(f"{path.rstrip('/')} {digest.hexdigest()}")
    return described


def _hash(lines: list[str]) -> str:
    return hashlib.sha256("\n".join(lines).encode(errors="surrogateescape")).hexdigest()[:32]
