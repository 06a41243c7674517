"""The product as users get it: from a wheel built from the sdist, a git URL, and the README."""

import re
import shutil
import sys
import zipfile

import pytest

import isdlc_cache
from tests.support.projects import sections
from tests.support.releases import ROOT, copy_checkout, make_venv, outside, pip_install


@pytest.fixture
def clone(machine):
    """A repository of the files that git sees in this checkout."""
    folder = copy_checkout(machine.home / "isdlc")
    for command in (["init"], ["add", "--all"], ["commit", "-m", "All"]):
        machine.git(*command, cwd=folder)
    return folder


def install_and_start(machine, requirement):
    venv = make_venv(machine.home / "my venv")
    pip_install(venv, requirement)
    shutil.rmtree(machine.home / "isdlc")
    machine.run(venv / "bin/isdlc-cache", "init")
    assert str(ROOT) not in (machine.project / ".isdlc/local/interpreter").read_text()
    return sections(machine.claude("hi")[0].text)


def test_a_wheel_built_from_the_sdist_holds_everything_and_works(machine, clone, fake_api):
    outside(sys.executable, "-m", "build", "--no-isolation", "--outdir", machine.home, cwd=clone)
    (wheel,) = machine.home.glob("*.whl")
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    sources = machine.git("ls-files", "isdlc_cache", "installer", "hooks", cwd=clone).split("\n")
    assert packed == {re.sub("^(installer|hooks)/", "", name) for name in sources}
    assert len(install_and_start(machine, wheel)) == 6


def test_a_git_url_installs(machine, clone, fake_api):
    assert len(install_and_start(machine, f"git+{clone.as_uri()}")) == 6


def test_the_readmes_commands_work(machine, clone, fake_api):
    blocks = re.findall(r"(?s)```sh\n(.*?)```", (clone / "README.md").read_text())
    install, *rest = (block for block in blocks if "scripts/test" not in block)
    # pip keeps the outer environment; our own commands run with the throw-away one.
    setup, _, first = install.strip().rpartition(" && ")
    outside("bash", "-ec", setup.replace("python3", sys.executable), cwd=clone)
    script = "\n".join([first, *rest])
    shown = machine.run("bash", "-ec", script, cwd=clone).stdout
    assert "100%" in shown
    assert "Goal: " in shown


def test_the_public_names_all_load():
    assert all(getattr(isdlc_cache, name) for name in isdlc_cache.__all__)
