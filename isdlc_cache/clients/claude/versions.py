"""Which release of the client this person has, and what it can take."""

import os
import tempfile

from packaging.version import Version

from isdlc_cache.clients.claude import running
from isdlc_cache.errors import IsdlcError

OLDEST_TRIED = Version("2.1.50")
# The oldest one seen to skip what it does not know, and to know UserPromptExpansion.
# 2.1.92 silently drops a whole settings file for one unknown event.
LENIENT = Version("2.1.150")


def installed() -> Version:
    kept = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}
    with tempfile.TemporaryDirectory(prefix="isdlc-", ignore_cleanup_errors=True) as home:
        return Version(running.version({**kept, "HOME": home, "DISABLE_AUTOUPDATER": "1"}))


def is_strict() -> bool:
    """False too where there is no `claude` to ask, as with an editor's own, current one."""
    try:
        return installed() < LENIENT
    except (IsdlcError, OSError):
        return False
