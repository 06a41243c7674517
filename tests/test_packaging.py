"""The product as users get it: from the sdist with the README's commands, and from a git URL."""

import json
import re
import shutil
import sys

import pytest

import isdlc_cache
from tests.support import hooks, releases
from tests.support.machine import snapshot
from tests.support.projects import sections
from tests.support.releases import outside


@pytest.fixture
def clone(machine):
    """A repository of the files that git sees in this checkout."""
    folder = releases.copy_checkout(machine.home / "isdlc")
    for command in (["init"], ["add", "--all"], ["commit", "-m", "All"]):
        machine.git(*command, cwd=folder)
    return folder


def unpacked_sdist(clone, folder):
    build = (sys.executable, "-m", "build", "--sdist", "--no-isolation")
    outside(*build, "--outdir", folder, cwd=clone)
    (archive,) = folder.glob("*.tar.gz")
    (source,) = releases.extract(archive, folder / "unpacked").iterdir()
    return source


def test_the_readmes_commands_install_everything_from_the_sdist_and_work(machine, clone, fake_api):
    """This is one test because it builds and installs the wheel, which is slow."""
    source = unpacked_sdist(clone, machine.home / "dist")
    blocks = re.findall(r"(?s)```sh\n(.*?)```", (clone / "README.md").read_text())
    first_block, *other_blocks = (block for block in blocks if "scripts/test" not in block)
    # pip keeps the outer environment; our own commands run with the throw-away one.
    install, _, init = first_block.strip().rpartition(" && ")
    outside("bash", "-ec", install.replace("python3", sys.executable), cwd=source)

    site = releases.site_packages(source / ".venv")
    for package in releases.PACKAGES:
        tracked = machine.git("ls-files", cwd=clone / package).split("\n")
        assert set(snapshot(site / package.rpartition("/")[2])) == set(tracked)
        shutil.rmtree(source / package)
    (top_level,) = site.glob("isdlc_cache-*.dist-info/top_level.txt")
    assert len(top_level.read_text().split()) == len(releases.PACKAGES)
    shutil.rmtree(clone)

    shown = machine.run("bash", "-ec", "\n".join([init, *other_blocks]), cwd=source).stdout
    assert "100%" in shown
    assert "Goal: " in shown

    machine.run(source / ".venv/bin/isdlc-cache", "init")
    assert str(releases.ROOT) not in hooks.record(machine).read_text()
    assert len(sections(machine.claude("hi")[0].text)) == 6


def test_pip_accepts_a_git_url(machine, clone):
    pip = (sys.executable, "-m", "pip", "install", "--quiet", "--dry-run", "--report", "-")
    options = ("--no-deps", "--no-build-isolation", "--ignore-installed")
    report = outside(*pip, *options, f"git+{clone.as_uri()}", cwd=machine.home)
    (package,) = json.loads(report)["install"]
    assert package["metadata"]["version"] == isdlc_cache.__version__


def test_the_public_names_all_load():
    assert all(getattr(isdlc_cache, name) for name in isdlc_cache.__all__)
