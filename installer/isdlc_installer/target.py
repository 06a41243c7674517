"""What is being installed into: a project, or the user's own Claude Code folder."""

import os
from dataclasses import dataclass
from pathlib import Path

from isdlc_cache import interpreter, launchers


@dataclass(frozen=True)
class Target:
    root: Path
    is_user: bool = False

    @classmethod
    def user(cls) -> "Target":
        return cls(Path.home(), is_user=True)

    @property
    def interpreter(self) -> Path:
        return self.root / (interpreter.USER_RECORD if self.is_user else interpreter.PROJECT_RECORD)

    @property
    def local(self) -> Path:
        """This machine's own records."""
        return self.interpreter.parent

    @property
    def receipt(self) -> Path:
        return self.local / "receipt.json" if self.is_user else self.root / ".isdlc/receipt.json"

    @property
    def claude(self) -> str:
        """The client's folder, from the root."""
        moved = self.is_user and os.environ.get("CLAUDE_CONFIG_DIR")
        return Path(os.path.relpath(moved, self.root)).as_posix() if moved else ".claude"

    @property
    def settings_files(self) -> dict[str, str]:
        if self.is_user:
            return {"user": f"{self.claude}/settings.json"}
        return launchers.SETTINGS_FILES
