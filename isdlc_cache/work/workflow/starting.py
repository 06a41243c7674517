"""Starts a run, or resumes one from its record, and chooses its name and branch."""

import itertools
import os
import re
import shlex
import unicodedata

from isdlc_cache.base import config, git
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.paths import RECEIPT
from isdlc_cache.base.text import join_truncated
from isdlc_cache.sources.frameworks.isdlc_files import WORK_HOME
from isdlc_cache.work.pull_request import remotes
from isdlc_cache.work.workflow import changes, gates, local_runs
from isdlc_cache.work.workflow.engine import Run
from isdlc_cache.work.workflow.store import Store

_MAX_NAME = 60
_MAX_DERIVED = 40
_WINDOWS_DEVICE = re.compile(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\.|$)")


def plan(
    store: Store, workflow: str, description: str, name: str | None, now: str, base: str = ""
) -> Run:
    """Return the run to save, or raise the reason to refuse it. This writes nothing."""
    definition = store.definition
    workflow = definition.find_type(workflow)
    if (active := store.run_in_progress) and not store.is_stacked:
        _require_parkable(store, active, base)
    phases = definition.phases_of(workflow)
    run = Run(workflow, "", description, phases, now, project=store.layout.member)
    run = _with_free_name(store, run) if name is None else _with_name(store, run, name)
    store.require_writable(run.name)
    # A mistake in a later phase's gate is better found now.
    gates.judge_whole(store, run)
    return _with_branch(store, run, base)


def make_branch(root: str, run: Run) -> None:
    if not run.branch or run.branch == git.current_branch(root):
        return
    # Before the first commit, and on a detached HEAD, the base has no reference.
    start_point = remotes.copies_of(root, run.base)[:1]
    git.run(root, "switch", "--no-track", f"--create={run.branch}", *start_point)
    if run.base not in ("", remotes.default_branch(root)):
        # For `gh pr create`. A sandbox may refuse this, and the run has its base anyway.
        git.attempt(root, "config", "--", remotes.merge_base_setting(run.branch), run.base)


def make_folder(store: Store, run: Run) -> None:
    """Keep the run out of git, unless the project defines, places or commits runs itself."""
    definition = store.definition
    folder = definition.folder(run.name)
    if not definition.is_built_in or definition.settings["workflow.folder"]:
        return
    if folder.startswith(WORK_HOME) and not git.is_tracked(os.path.join(store.root, WORK_HOME)):
        local_runs.make_local(store.root, folder)


def derive_name(text: str) -> str:
    """Make a name for a folder and a branch from the first few words of the request."""
    # Accents come off Latin letters only: in other scripts a mark can make the word.
    decomposed = unicodedata.normalize("NFKD", text)
    plain = re.sub("(?<=[A-Za-z])[\u0300-\u036f]+|['\u2019]", "", decomposed)
    words = re.findall(r"[^\W_]+", unicodedata.normalize("NFC", plain.lower()))
    name = words[0][:_MAX_DERIVED] if words else "work"
    for word in words[1:6]:
        if len(name) + 1 + len(word) > _MAX_DERIVED:
            break
        name += f"-{word}"
    return f"{name}-work" if _WINDOWS_DEVICE.match(name) else name


def require_valid_name(name: str) -> None:
    is_plain = re.fullmatch(r"\w+(?:(?:-+|\.)\w+)*", name[: _MAX_NAME + 1])
    is_reserved = _WINDOWS_DEVICE.match(name) or name.endswith(".lock")
    if not is_plain or is_reserved or len(name) > _MAX_NAME:
        cause = f"{name[:80]!r} cannot name both a folder and a branch"
        remedy = (
            f"Use up to {_MAX_NAME} letters, digits and hyphens, such as '{derive_name(name)}'."
        )
        raise IsdlcError(cause, remedy=remedy)


def _with_free_name(store: Store, run: Run) -> Run:
    stem = derive_name(run.description)
    for number in itertools.count(1):
        name = stem if number == 1 else f"{stem}-{number}"
        run = run._replace(name=_as_on_disk(store, name))
        record = store.record(run.name)
        if record and _is_resumable(record, run) and record.description == run.description:
            return record
        if not record and not _is_branch_taken(store, run) and not _has_artifacts(store, run):
            break
    return run


def _with_name(store: Store, run: Run, name: str) -> Run:
    require_valid_name(name)
    run = run._replace(name=_as_on_disk(store, name))
    record = store.record(run.name)
    if not record or record.is_cancelled:
        return run
    if _is_resumable(record, run):
        return record
    if record.is_open:
        cause = f"an unfinished {record.type} workflow has this name"
        if record.project != run.project:
            cause += f", in the project '{record.project}'"
        remedy = "Start it with that type to take it up, or choose another --name."
    else:
        cause, remedy = "a finished workflow has this name", "Choose another --name."
    raise IsdlcError(cause, path=store.record_path(run.name), remedy=remedy)


def _require_parkable(store: Store, active: Run, base: str) -> None:
    """Refuse a second run, unless `base` leads away and leaves the first waiting on its branch."""
    if base and active.branch:
        return
    cause = f"the {active.type} workflow '{active.name}' is in progress, at {active.phase}"
    remedy = "Go on with `isdlc workflow next`, or end it with `isdlc workflow cancel`."
    if active.branch and (usual := remotes.likely_base(store.root, active.branch, active.base)):
        remedy += f" To park it for other work, commit, and add `--base {shlex.quote(usual)}`."
    raise IsdlcError(cause, remedy=remedy)


def _with_branch(store: Store, run: Run, base: str) -> Run:
    """Keep an unpublished branch that the user made for this work, and otherwise plan a new one."""
    root, current = store.root, store.branch
    if not git.in_repository(root):
        git.raise_if_refused(root)
        return run._replace(branch="", base="")
    if current and run.branch == current:
        return run
    if run.branch and git.resolve(root, f"refs/heads/{run.branch}"):
        cause = f"the workflow '{run.name}' is on the branch {run.branch}"
        raise IsdlcError(cause, remedy="Switch to it, or choose another --name.")
    earlier = _earlier_run(store)
    if not base and earlier and earlier.name == run.name:
        return run._replace(branch=current, base=earlier.base)
    if not base and not earlier and current and not remotes.is_shared(root, current):
        return run._replace(branch=current)
    if base and not remotes.copies_of(root, base):
        raise IsdlcError(f"no branch '{base}'", remedy="Give its name without a remote's.")
    if not base and earlier:
        base = remotes.likely_base(root, current, earlier.base)
    if base and base != current:
        _require_free_to_leave(store, earlier, base)
    branch = _branch_for(store, run)
    if not git.ask(root, "check-ref-format", "--branch", branch):
        cause = f"workflow.branch gives {branch!r}, which git does not allow"
        raise IsdlcError(cause, path=config.PROJECT_FILE, remedy="Correct the pattern.")
    if _is_branch_taken(store, run) or (earlier and branch == current):
        remedy = "Switch to it and start again, or choose another --name."
        raise IsdlcError(f"the branch {branch} exists", remedy=remedy)
    return run._replace(branch=branch, base=base or current)


def _earlier_run(store: Store) -> Run | None:
    """Return the last run that this branch was used for, whether or not it has ended."""
    if store.run_in_progress and not store.is_stacked:
        return store.run_in_progress
    ended = [store.record(name) for name in store.ended_on(store.branch) if store.branch]
    runs = [*store.records_of_branch(), *filter(None, ended)]
    return runs[-1] if runs else None


def _require_free_to_leave(store: Store, earlier: Run | None, base: str) -> None:
    """Refuse to take another run's work along to `base`, or to leave the install behind."""
    root, left = store.root, store.branch or "HEAD"
    stay = f"To build on this branch instead, add `--base {shlex.quote(left)}`."
    if earlier and (paths := changes.uncommitted(store, earlier)):
        cause = f"'{earlier.name}' has uncommitted work: {join_truncated(paths)}"
        remedy = f"Commit or stash it, as new work starts from {base}. {stay}"
        raise IsdlcError(cause, remedy=remedy)
    target = remotes.copies_of(root, base)[0]
    if git.resolve(root, f"HEAD:./{RECEIPT}") and not git.resolve(root, f"{target}:./{RECEIPT}"):
        cause = f"isdlc is installed on {left}, but not on {base}"
        raise IsdlcError(cause, remedy=f"Bring the install to {base} first. {stay}")


def _is_branch_taken(store: Store, run: Run) -> bool:
    branch = _branch_for(store, run)
    if not git.in_repository(store.root) or branch == git.current_branch(store.root):
        return False
    return bool(git.resolve(store.root, f"refs/heads/{branch}"))


def _branch_for(store: Store, run: Run) -> str:
    pattern: str = store.definition.settings["workflow.branch"]
    return pattern.replace("{type}", derive_name(run.type)).replace("{name}", run.name)


def _is_resumable(record: Run, run: Run) -> bool:
    return record.is_open and (record.type, record.project) == (run.type, run.project)


def _has_artifacts(store: Store, run: Run) -> bool:
    """Say whether the run's folder has other work's documents, which would pass its gates."""
    paths = []
    for key in run.phases:
        paths += gates.phase_of(store, run, key).artifacts
    own = f"{store.definition.folder(run.name)}/"
    return any(os.path.exists(os.path.join(store.root, p)) for p in paths if p.startswith(own))


def _as_on_disk(store: Store, name: str) -> str:
    """Use an existing folder's letter case, since most file systems ignore the difference."""
    matches = [known for known in store.folder_names() if known.lower() == name.lower()]
    return name if name in matches or not matches else matches[0]
