"""The product as users get it: from the sdist with the README's commands, and from a git URL."""

import json
import os
import re
import shutil
import sys

import pytest

import isdlc_cache
from tests.support import hooks, releases
from tests.support.machine import ISDLC, snapshot, write
from tests.support.projects import markdown, sections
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


def readme_commands():
    """Return the README's scripts: to look with uv, to install with uv, and to install with pip."""
    return re.findall(r"(?s)```sh\n(.*?)```", (releases.ROOT / "README.md").read_text())


def test_the_readmes_uv_commands_look_and_install(machine, clone):
    look, install, _ = readme_commands()
    project = clone.parent / "my-project"
    write(project / "docs/style.md", "Indent by four.")
    write(project / ".claude/agents/a.md", markdown("Read `docs/style.md`.", name="a"))
    (machine.bin / "python3").symlink_to(sys.executable)
    # The scripts that uvx writes call these two.
    machine.use_tool("realpath")
    machine.use_tool("dirname")
    for name in ("uv", "uvx"):
        (machine.bin / name).symlink_to(ISDLC.with_name(name))
    # uv keeps the outer environment, to reach its index, but has the throw-away home.
    path = os.pathsep.join([str(machine.home / ".local/bin"), str(machine.bin)])
    env = {"HOME": str(machine.home), "PATH": path}

    before = snapshot(project)
    assert "docs/style.md (it is told" in outside("sh", "-ec", look, cwd=clone, env=env)
    assert snapshot(project) == before
    assert "ready for Claude Code" in outside("sh", "-ec", install, cwd=clone, env=env)
    shutil.rmtree(clone)
    assert "Indent by four." in hooks.delegate(machine, "a", "Go.", project=project)


def test_the_readmes_pip_command_installs_everything_from_the_sdist(machine, clone, fake_api):
    """This is one test because it builds and installs the wheel, which is slow."""
    source = unpacked_sdist(clone, machine.home / "dist")
    # pip keeps the outer environment; our own commands run with the throw-away one.
    install, _, init = readme_commands()[2].strip().rpartition(" && ")
    outside("bash", "-ec", install.replace("python3", sys.executable), cwd=source)

    site = releases.site_packages(source / ".venv")
    for package in releases.PACKAGES:
        tracked = machine.git("ls-files", cwd=clone / package).split("\n")
        assert set(snapshot(site / package.rpartition("/")[2])) == set(tracked)
        shutil.rmtree(source / package)
    (top_level,) = site.glob("isdlc_cache-*.dist-info/top_level.txt")
    assert len(top_level.read_text().split()) == len(releases.PACKAGES)
    shutil.rmtree(clone)

    assert "ready for Claude Code" in machine.run("bash", "-ec", init, cwd=source).stdout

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
