"""A project whose names have another letter case gives the same result on every disk."""

import os

import pytest

from isdlc_cache.base import files
from tests.support.machine import write


def test_a_path_is_found_through_folders_of_any_case(project):
    saved = write(project / "Docs/ISDLC/Constitution.md", "")
    # A teammate's disk may have made a second folder.
    write(project / "docs/other.md", "")
    assert os.path.samefile(files.find_file(project, "docs/isdlc/constitution.md"), saved)
    assert files.name_as_saved(project, "docs/isdlc/new/a.md") == "Docs/ISDLC/new/a.md"


@pytest.mark.parametrize("path", ["Docs/isdlc/constitution.md", "Docs/constitution.md"])
def test_the_constitution_is_found_in_a_capitalised_folder(machine, project, path):
    machine.isdlc("init", "--no-starter")
    write(project / path, "# Constitution\n\nServe tea.\n")
    assert machine.isdlc("cache", "show").stdout.count("Serve tea.") == 1


def test_the_starter_goes_into_the_folder_that_is_there(machine, project):
    write(project / "Docs/guide.md", "")
    machine.isdlc("init", "--starter")
    assert "docs" not in os.listdir(project)
    assert "SECTION: CONSTITUTION" in machine.isdlc("cache", "show").stdout
    machine.isdlc("update")
    assert os.listdir(project / "Docs/isdlc") == ["constitution.md"]
    machine.isdlc("uninstall")
    assert os.listdir(project / "Docs") == ["guide.md"]


def test_a_required_file_is_sent_whatever_its_case(machine, project):
    write(project / "Docs/Style.md", "Use short words.")
    write(project / ".claude/agents/writer.md", "---\nname: writer\n---\n@docs/style.md\n")
    machine.isdlc("init")
    assert "Use short words." in machine.isdlc("cache", "brief", "writer").stdout


def test_a_gate_accepts_its_document_whatever_its_case(machine, project):
    write(project / "Docs/Requirements/csv/Quick-Scan.md", "Findings.\n")
    machine.isdlc("init", "--starter")
    machine.isdlc("workflow", "start", "feature", "Add CSV export", "--name", "csv")
    machine.isdlc("workflow", "advance")
    assert machine.report("workflow", "status")["workflow"]["phase"] == "01-requirements"
    assert "docs" not in os.listdir(project)
    assert os.listdir(project / "Docs").count("requirements") == 0
