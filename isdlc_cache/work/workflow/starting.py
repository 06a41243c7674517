"""Starts a run, or takes one up from its record, and chooses its name and branch."""

import itertools
import re
import shlex
import textwrap
import unicodedata
from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec.structs import replace

from isdlc_cache.base import config, git
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.paths import RECEIPT, Layout
from isdlc_cache.base.text import join_truncated
from isdlc_cache.work.pull_request import github
from isdlc_cache.work.workflow import report, steps
from isdlc_cache.work.workflow.engine import Run
from isdlc_cache.work.workflow.gates import Trial
from isdlc_cache.work.workflow.store import Store

_MAX_NAME = 60
_WINDOWS_DEVICE = re.compile(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\.|$)")


def start(
    layout: Layout,
    workflow: str,
    description: str,
    name: str | None,
    base: str,
    check: Callable[[Trial], None],
) -> tuple[Run, bool]:
    """Return the run, and whether it was taken up. `check` may refuse it before any write."""
    with steps.changing(layout) as store:
        store.restore_local()
        if (active := store.run_in_progress) and not store.is_stacked:
            _require_parkable(store, active, base)
        workflow, now = store.definition.find_type(workflow), steps.now("milliseconds")
        phases = store.definition.phases_of(workflow)
        new = Run(type=workflow, name="", phases=phases, started_at=now, events=())
        new = replace(new, description=description, project=layout.member)
        run = _with_free_name(store, new) if name is None else _with_name(store, new, name)
        store.require_writable(run.name)
        run = _with_branch(store, run, base)
        # This also finds a mistake in any phase's gate.
        check(Trial(store, run))
        if store.run_from_record and not store.run_from_record.is_open:
            # A kill, or a teammate, ended it in its record alone, which is about to be left.
            store.save_state(store.run_from_record)
        # The state is written last: after a kill, the same command finishes the job.
        _make_branch(layout.root, run)
        store, is_taken_up = Store(layout), run.started_at != now
        store.make_local(run.name)
        if not is_taken_up:
            Trial(store, run).checkout.note_start()
        return store.save(run), is_taken_up


def warnings(store: Store, run: Run) -> Iterator[str]:
    """Say what would spoil the pull request of a run that has just begun."""
    root, state, record = store.root, store.layout.state, store.record_path(run.name)
    if not run.branch:
        yield "this is no git repository, so no branch was made."
        return
    if git.is_tracked(Path(root, state)):
        yield f"git tracks {state}, which is this checkout's. Run `git rm --cached {state}`."
    if not store.is_local(run.name) and git.ask(root, "check-ignore", "--", record):
        yield f"git ignores {record}, so no clone can check it. Take it off the ignore list."
    if git.changed(root, RECEIPT, config.PROJECT_FILE):
        yield (
            "isdlc's install or settings are not committed yet. To keep them out of the pull"
            f" request, commit them on the base branch, push that, and merge it into {run.branch}."
        )
    if beneath := join_truncated(sorted(set(report.unmerged_names(store)) - {run.name})):
        yield f"the pull request will also hold another workflow's unmerged work ({beneath})."
    for other in store.runs_elsewhere:
        folder = store.definition.folder(other.name)
        if git.changed(root, f":(literal){folder}"):
            yield f"{folder}/ belongs to {other.branch}. Keep it out of this branch's commits."


def derive_name(text: str) -> str:
    """Make a name for a folder and a branch from the first few words of the request."""
    # Accents come off Latin letters only: in other scripts a mark can make the word.
    decomposed = unicodedata.normalize("NFKD", text)
    plain = re.sub("(?<=[A-Za-z])[\u0300-\u036f]+|['\u2019]", "", decomposed)
    words = re.findall(r"[^\W_]+", unicodedata.normalize("NFC", plain.lower())) or ["work"]
    name = textwrap.wrap(" ".join(words[:6]), 40)[0].replace(" ", "-")
    return f"{name}-work" if _WINDOWS_DEVICE.match(name) else name


def require_valid_name(name: str) -> None:
    is_plain = len(name) <= _MAX_NAME and re.fullmatch(r"\w+(?:(?:-+|\.)\w+)*", name)
    if not is_plain or _WINDOWS_DEVICE.match(name) or name.endswith(".lock"):
        remedy = f"Use up to {_MAX_NAME} letters, digits and hyphens, as in '{derive_name(name)}'."
        raise IsdlcError(f"{name[:80]!r} cannot name both a folder and a branch", remedy=remedy)


def _with_free_name(store: Store, run: Run) -> Run:
    stem = derive_name(run.description)
    for number in itertools.count(1):
        run = _named(store, run, stem if number == 1 else f"{stem}-{number}")
        record = store.record(run.name)
        if record and _is_resumable(record, run) and record.description == run.description:
            return record
        # Other work's documents in the run's folder would pass its gates.
        documents = Path(store.root, store.definition.folder(run.name)).glob("[!.]*")
        if not record and not any(documents) and not _is_branch_taken(store, run):
            break
    return run


def _with_name(store: Store, run: Run, name: str) -> Run:
    require_valid_name(name)
    run = _named(store, run, name)
    record = store.record(run.name)
    if not record or record.is_cancelled:
        return run
    if _is_resumable(record, run):
        return record
    cause = f"another {record.type} workflow has this name"
    raise IsdlcError(cause, path=store.record_path(run.name), remedy="Choose another --name.")


def _named(store: Store, run: Run, name: str) -> Run:
    """Use an existing folder's letter case, since most file systems ignore the difference."""
    return replace(run, name=store.definition.folder(name)[-len(name) :])


def _is_resumable(record: Run, run: Run) -> bool:
    return record.is_open and (record.type, record.project) == (run.type, run.project)


def _require_parkable(store: Store, active: Run, base: str) -> None:
    """Refuse a second run, unless `base` leads away and leaves the first waiting on its branch."""
    if base and active.branch:
        return
    cause = f"the {active.type} workflow '{active.name}' is in progress, at {active.phase}"
    remedy = "Go on with `isdlc workflow next`, or end it with `isdlc workflow cancel`."
    if active.branch and (usual := github.likely_base(store.root, active.branch, active.base)):
        remedy += f" To park it for other work, commit, and add `--base {shlex.quote(usual)}`."
    raise IsdlcError(cause, remedy=remedy)


def _with_branch(store: Store, run: Run, base: str) -> Run:
    """Keep an unpublished branch that the user made for this work, and otherwise plan a new one."""
    root, current = store.root, store.branch
    if not git.in_repository(root):
        git.raise_if_refused(root)
        return replace(run, branch="", base="")
    if current and run.branch == current:
        return run
    if run.branch and git.resolve(root, f"refs/heads/{run.branch}"):
        cause = f"the workflow '{run.name}' is on the branch {run.branch}"
        raise IsdlcError(cause, remedy="Switch to it, or choose another --name.")
    earlier = None if store.is_stacked else store.last_run()
    if base:
        if not github.copies_of(root, base):
            raise IsdlcError(f"no branch '{base}'", remedy="Give its name without a remote's.")
    elif earlier and earlier.name == run.name:
        return replace(run, branch=current, base=earlier.base)
    elif earlier:
        base = github.likely_base(root, current, earlier.base)
    elif current and not github.is_shared(root, current):
        return replace(run, branch=current)
    if base and base != current:
        _require_free_to_leave(store, earlier, base)
    branch = _branch_for(store, run)
    if not git.ask(root, "check-ref-format", "--branch", branch):
        cause = f"workflow.branch gives {branch!r}, which git does not allow"
        raise IsdlcError(cause, path=config.PROJECT_FILE, remedy="Correct the pattern.")
    if _is_branch_taken(store, run) or (earlier and branch == current):
        remedy = "Switch to it and start again, or choose another --name."
        raise IsdlcError(f"the branch {branch} exists", remedy=remedy)
    return replace(run, branch=branch, base=base or current)


def _require_free_to_leave(store: Store, earlier: Run | None, base: str) -> None:
    """Refuse to take another run's work along to `base`, or to leave the install behind."""
    root, left = store.root, store.branch or "HEAD"
    stay = f"To build on this branch instead, add `--base {shlex.quote(left)}`."
    if earlier and (paths := sorted(Trial(store, earlier).checkout.uncommitted().files)):
        cause = f"'{earlier.name}' has uncommitted work: {join_truncated(paths)}"
        raise IsdlcError(cause, remedy=f"Commit or stash it to start from {base}. {stay}")
    target = github.copies_of(root, base)[0]
    if git.resolve(root, f"HEAD:./{RECEIPT}") and not git.resolve(root, f"{target}:./{RECEIPT}"):
        cause = f"isdlc is installed on {left}, but not on {base}"
        raise IsdlcError(cause, remedy=f"Bring the install to {base} first. {stay}")


def _is_branch_taken(store: Store, run: Run) -> bool:
    branch = _branch_for(store, run)
    if not git.in_repository(store.root) or branch == store.branch:
        return False
    return bool(git.resolve(store.root, f"refs/heads/{branch}"))


def _branch_for(store: Store, run: Run) -> str:
    pattern: str = store.definition.settings["workflow.branch"]
    return pattern.replace("{type}", derive_name(run.type)).replace("{name}", run.name)


def _make_branch(root: str, run: Run) -> None:
    if not run.branch or run.branch == git.current_branch(root):
        return
    # Before the first commit, and on a detached HEAD, the base has no reference.
    start_point = github.copies_of(root, run.base)[:1]
    git.run(root, "switch", "--no-track", f"--create={run.branch}", *start_point)
    if run.base not in ("", github.default_branch(root)):
        # For `gh pr create`. A sandbox may refuse this, and the run has its base anyway.
        git.attempt(root, "config", "--", github.MERGE_BASE.format(run.branch), run.base)
