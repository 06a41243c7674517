"""Copies of this checkout and of earlier releases, and environments to run them in."""

import os
import shutil
import subprocess
import sysconfig
import tarfile
import venv
from pathlib import Path

from tests.support.machine import write

ROOT = Path(__file__).parents[2]
PACKAGES = ("isdlc_cache", "installer/isdlc_installer", "hooks/isdlc_hooks")

_WITHHELD = ("ANTHROPIC", "CLAUDE", "GH_", "XDG_", "UV_TOOL")
_OUTER = {name: value for name, value in os.environ.items() if not name.startswith(_WITHHELD)}
_SCRIPT = "import sys\nfrom isdlc_cache.cli.main import main\nsys.exit(main())\n"


def outside(*command, cwd, env=None):
    """Run a command with the developer's environment, which pip needs to reach its index."""
    words = [str(word) for word in command]
    env = _OUTER | {"PIP_COMPILE": "0", "PIP_DISABLE_PIP_VERSION_CHECK": "1"} | (env or {})
    result = subprocess.run(words, cwd=cwd, env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def copy_checkout(folder):
    """Copy the files that git sees in this checkout."""
    listed = outside("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=ROOT)
    for name in listed.split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    return folder


def extract(archive_path, folder):
    with tarfile.open(archive_path) as archive:
        # Python 3.11.2 has no filters, and newer ones warn when none is chosen.
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(folder)
    return folder


def source_of(commit, folder):
    """Put an earlier commit's packages into `folder`."""
    outside("git", "archive", "-o", f"{folder}.tar", commit, *PACKAGES, cwd=ROOT)
    return extract(f"{folder}.tar", folder)


def site_packages(environment):
    return Path(sysconfig.get_path("purelib", "venv", {"base": str(environment)}))


def install(source, environment):
    """Put our packages where pip would, replacing any there, and return the `isdlc` command.

    The libraries are borrowed from the tests' own environment, so nothing is built or downloaded.
    """
    if not environment.exists():
        venv.create(environment, symlinks=True)
    site = site_packages(environment)
    write(site / "libraries.pth", sysconfig.get_path("purelib"))
    for package in PACKAGES:
        target = site / Path(package).name
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(source / package, target)
    return environment / "bin/python", write(environment / "bin/isdlc", _SCRIPT)
