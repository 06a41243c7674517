"""The product as users get it: from a wheel built from the sdist, a git URL, and the README."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import isdlc_cache
from tests.support.projects import sections

ROOT = Path(__file__).parent.parent
# Installers need the outer environment to reach a package index.
_OUTER = {k: v for k, v in os.environ.items() if not k.startswith(("ANTHROPIC", "CLAUDE", "GH_"))}


def outside(*command, cwd):
    words = [str(word) for word in command]
    result = subprocess.run(words, cwd=cwd, env=_OUTER, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture
def clone(machine):
    """A repository of the files that git sees in this checkout."""
    folder = machine.home / "isdlc"
    listed = outside("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=ROOT)
    for name in filter(lambda name: (ROOT / name).is_file(), listed.split("\0")):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    for command in (["init"], ["add", "--all"], ["commit", "-m", "All"]):
        machine.git(*command, cwd=folder)
    return folder


def install_and_start(machine, requirement):
    venv = machine.home / "my venv"
    outside(sys.executable, "-m", "venv", "--without-pip", venv, cwd=machine.home)
    pip = (sys.executable, "-m", "pip", "--python", venv / "bin/python")
    outside(*pip, "install", "--no-compile", requirement, cwd=machine.home)
    shutil.rmtree(machine.home / "isdlc")
    machine.run(venv / "bin/isdlc-cache", "init")
    assert str(ROOT) not in (machine.project / ".isdlc/local/interpreter").read_text()
    return sections(machine.claude("hi")[0].text)


def test_a_wheel_built_from_the_sdist_holds_everything_and_works(machine, clone, standin):
    outside(sys.executable, "-m", "build", "--no-isolation", "--outdir", machine.home, cwd=clone)
    (wheel,) = machine.home.glob("*.whl")
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    sources = machine.git("ls-files", "isdlc_cache", "installer", "hooks", cwd=clone).split("\n")
    assert packed == {re.sub("^(installer|hooks)/", "", name) for name in sources}
    assert len(install_and_start(machine, wheel)) == 6


def test_a_git_url_installs(machine, clone, standin):
    assert len(install_and_start(machine, f"git+{clone.as_uri()}")) == 6


def test_the_readmes_commands_work(machine, clone, standin):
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
