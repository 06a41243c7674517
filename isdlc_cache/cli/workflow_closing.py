"""Judges a branch's workflows for `isdlc session close`."""

from typing import NamedTuple

from isdlc_cache.cli.workflow_shared import member_of, shell_for
from isdlc_cache.errors import IsdlcError
from isdlc_cache.goals import storage
from isdlc_cache.project import paths
from isdlc_cache.project.root import find_workspace
from isdlc_cache.workflow import gates, pull_request
from isdlc_cache.workflow.store import Store


class Review(NamedTuple):
    # For the pull request's body: Markdown by title.
    sections: dict[str, str]
    unmet: list[str]


def review_branch(folder: str, *, run_tests: bool) -> Review:
    """Judge every workflow whose work the branch holds. Gates that cannot be read are unmet."""
    store = Store(paths.select(find_workspace(folder), folder))
    try:
        names = pull_request.find_names(store)
    except IsdlcError as error:
        return Review({"Workflow": "**Its gates could not be judged.**"}, [str(error)])
    if not names:
        return Review({}, [])
    # Asked first, as the tests may leave files behind.
    is_dirty = storage.uncommitted_work(store.root)
    paragraphs, unmet = _review_each(store, names, run_tests)
    if len(names) > 1:
        verdict = "**Not every gate holds.**" if unmet else "Every gate holds."
        paragraphs.insert(0, f"This branch holds the work of {len(names)} workflows. {verdict}")
    paragraphs.append("No command checks the phases' criteria or the constitution's articles.")
    text = "\n\n".join(paragraphs)
    if is_dirty:
        text += " The gates were judged with uncommitted changes, which this request lacks."
    return Review({"Workflow": text}, unmet)


def _review_each(store: Store, names: list[str], run_tests: bool) -> tuple[list[str], list[str]]:
    """Return each workflow's Markdown, and the unmet gates of them all."""
    texts, unmet, is_alone = [], [], len(names) == 1
    # One shell for each member, so that its tests run once.
    shells: dict[str, gates.Runner] = {}
    for name in names:
        try:
            run = pull_request.run_named(store, name)
            member = member_of(run, store.layout)
            if run_tests and member.member not in shells:
                shells[member.member] = shell_for(member)
            findings = gates.judge_whole(store, run, shells.get(member.member))
        except IsdlcError as error:
            texts.append(f"**The gates in `{store.record_path(name)}` could not be judged.**")
            unmet.append(str(error))
            continue
        texts.append(pull_request.describe(store, run, findings, is_alone=is_alone))
        label = "" if is_alone and not run.is_cancelled else f"'{name}', "
        unmet += [label + line for line in pull_request.unmet_lines(findings)]
    return texts, unmet
