"""What is being installed into: a project, or the home folder for every project."""

from dataclasses import dataclass
from pathlib import Path

from isdlc_cache import interpreter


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
