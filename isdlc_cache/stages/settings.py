"""The store with its limits, which are remembered until a settings file changes.

Parsing TOML would be a tenth of a hit's time.
"""

import contextlib
import os
from collections.abc import Callable

from isdlc_cache import config
from isdlc_cache.errors import IsdlcError
from isdlc_cache.project import signing
from isdlc_cache.stages.store import FOLDER, Store, first_link
from isdlc_cache.system import stamps


def open_store(root: str, warn: Callable[[str], object]) -> Store:
    record = os.path.join(root, FOLDER, ".state", "settings")
    paths = (config.user_file(), os.path.join(root, config.PROJECT_FILE))
    sources = {path: stamps.record(path) for path in paths}
    is_settled = stamps.UNSETTLED not in sources.values()
    known = signing.load(record)
    if not known or known["sources"] != sources:
        warnings: list[str] = []
        settings = config.load(root, lambda error: warnings.append(str(error)))
        limits = {key: value for key, value in settings.items() if key.startswith("stages.")}
        known = {"sources": sources, "limits": limits, "warnings": warnings}
        has_store = os.path.isdir(os.path.dirname(record))
        if is_settled and has_store and not first_link(root, f"{FOLDER}/.state"):
            with contextlib.suppress(OSError, IsdlcError):
                signing.save(record, known, inside=root)
    for warning in known["warnings"]:
        warn(warning)
    return Store(root, known["limits"])
