"""The skills that `npx skills add` has installed."""

import re
from pathlib import Path

from isdlc_cache.skills.manifest import INSTALLED_FOLDERS, locked_names
from isdlc_cache.system import files

SOURCE = "skills.sh"


def installed(root: str) -> dict[str, str]:
    """The path of each one's SKILL.md from the root, by the name in the lock file."""
    return {name: path for name in locked_names(root) if (path := _locate(root, name))}


def _locate(root: str, name: str) -> str | None:
    # Its rule for a folder's name.
    folder_name = re.sub(r"[^a-z0-9._]+", "-", name.lower()).strip(".-")[:255] or "unnamed-skill"
    for home in INSTALLED_FOLDERS:
        folder = files.find_file(Path(root, home), folder_name)
        file = Path(files.find_file(folder, "SKILL.md"))
        if file.is_file():
            return file.relative_to(root).as_posix()
    return None
