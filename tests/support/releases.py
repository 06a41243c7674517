"""Installing the product as users do, into an environment of its own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
# Installers need the outer environment to reach a package index.
_WITHHELD = ("ANTHROPIC", "CLAUDE", "GH_", "COVERAGE_")
_OUTER = {name: value for name, value in os.environ.items() if not name.startswith(_WITHHELD)}


def outside(*command, cwd):
    words = [str(word) for word in command]
    result = subprocess.run(words, cwd=cwd, env=_OUTER, capture_output=True, text=True)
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


def make_venv(folder):
    outside(sys.executable, "-m", "venv", "--without-pip", folder, cwd=folder.parent)
    return folder


def pip_install(venv, requirement):
    pip = (sys.executable, "-m", "pip", "--python", venv / "bin/python")
    outside(*pip, "install", "--no-compile", requirement, cwd=venv)
