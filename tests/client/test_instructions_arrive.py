"""Each real client gets the instruction files that it would lose, once and at the right time."""

import re

import pytest

from tests.support.instructions import CLIENTS, Visitor
from tests.support.machine import write
from tests.support.other_clients import TASK

ODD = "web/[id] {a,b}'s"


def texts(request):
    return sorted(re.findall(r"(\w+)-TEXT", request.text))


@pytest.fixture
def tree(machine, project):
    machine.git("init")
    filler = "A line that only makes the file longer than Codex takes.\n" * 700
    write(project / "AGENTS.md", f"{filler}root-TEXT\n")
    (project / "CLAUDE.md").symlink_to("AGENTS.md")
    write(project / "api/AGENTS.md", "api-TEXT\n")


@pytest.mark.usefixtures("tree")
@pytest.mark.parametrize("name", CLIENTS)
def test_a_nested_file_comes_once_with_its_folder(machine, project, name):
    machine.install(*(f"--client={client}" for client in CLIENTS))
    write(project / ODD / "AGENTS.md", "later-TEXT\n")
    visitor = Visitor(machine, name)
    requests = visitor.run([visitor.read(folder) for folder in ("docs", "api", "api/v1", ODD)])
    with_api = ["api", "root"]
    everything = ["api", "later", "root"]
    assert list(map(texts, requests)) == [["root"], ["root"], with_api, with_api, everything]


@pytest.mark.usefixtures("tree")
@pytest.mark.parametrize("name", ["claude", "codex", "gemini"])
def test_a_start_in_a_subfolder_loses_nothing(machine, project, name):
    (project / "CLAUDE.md").unlink()
    write(project / "CLAUDE.md", "See @AGENTS.md\n")
    machine.install("--client", name)
    visitor = Visitor(machine, name)
    assert texts(visitor.run([visitor.read("api")], started_in="api")[-1]) == ["api", "root"]


@pytest.mark.usefixtures("tree")
@pytest.mark.parametrize(("name", "agent"), [("claude", "general-purpose"), ("codex", "worker")])
def test_a_subagent_gets_its_own_copy(machine, name, agent):
    machine.install("--client", name)
    visitor = Visitor(machine, name)
    turns = [visitor.read("api"), *visitor.driver.delegation(agent, TASK), visitor.read("api")]
    requests = visitor.run(turns, subagent=[visitor.read("api"), visitor.read("api")])
    inner = [texts(one) for one in requests if visitor.driver.is_from_subagent(one, TASK)]
    assert inner == [["root"], ["api", "root"], ["api", "root"]]
    assert texts(requests[-1]) == ["api", "root"]


@pytest.mark.usefixtures("tree")
@pytest.mark.parametrize("name", ["codex", "copilot"])
def test_it_comes_again_after_compaction(machine, name):
    machine.install("--client", name)
    visitor = Visitor(machine, name)
    # Copilot CLI compacts in the background, while the second command runs.
    turns = [visitor.read("api"), visitor.shell("true", tokens=990_000), visitor.shell("sleep 1")]
    turns += [visitor.shell("true"), visitor.read("api"), visitor.read("api")]
    *_, before, first, second = map(texts, visitor.run(turns))
    assert (before, first, second) == (["root"], ["api", "root"], ["api", "root"])


@pytest.mark.usefixtures("tree")
def test_codex_gets_one_for_a_patch_and_on_resume_only_if_it_changed(machine, project):
    machine.install("--client", "codex")
    visitor = Visitor(machine, "codex")
    patch = "*** Begin Patch\n*** Add File: api/new.py\n+x = 1\n*** End Patch"
    edit = visitor.shell(f"apply_patch <<'END'\n{patch}\nEND")
    assert texts(visitor.run([edit])[-1]) == ["api", "root"]
    assert texts(visitor.run([visitor.read("api")], resume=True)[-1]) == ["api", "root"]
    write(project / "api/AGENTS.md", "new-TEXT\n")
    assert texts(visitor.run([visitor.read("api")], resume=True)[-1]) == ["api", "new", "root"]


@pytest.mark.parametrize(("name", "is_later"), [("codex", False), ("gemini", True)])
def test_a_client_with_no_root_file_gets_the_main_one_alone(machine, project, name, is_later):
    machine.git("init")
    write(project / ".github/copilot-instructions.md", "bot-TEXT\n")
    if is_later:
        machine.install("--client", name)
    write(project / "CLAUDE.md", "root-TEXT\n\n@docs/style.md\n")
    write(project / "docs/style.md", "style-TEXT\n")
    if not is_later:
        machine.install("--client", name)
    assert texts(Visitor(machine, name).run([])[0]) == ["root", "style"]
