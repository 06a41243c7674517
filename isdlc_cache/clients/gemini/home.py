"""Where Gemini CLI keeps its settings."""

import os
from pathlib import Path

SETTINGS = ".gemini/settings.json"


def folder() -> Path:
    return Path(os.environ.get("GEMINI_CLI_HOME") or Path.home(), ".gemini")
