"""Where an install goes, which is a project or the home folder, and what it may write there."""

import os
from dataclasses import dataclass
from pathlib import Path

from isdlc_cache.base import files, git, launchers
from isdlc_cache.base.errors import READ_ONLY_REMEDY, IsdlcError
from isdlc_cache.base.paths import main_checkout


@dataclass(frozen=True)
class Target:
    root: Path
    is_user: bool = False

    @classmethod
    def user(cls) -> "Target":
        return cls(Path.home(), is_user=True)

    @property
    def local(self) -> Path:
        """The folder for records that belong to this machine only."""
        if self.is_user:
            return self.root / ".claude/isdlc"
        return self.root / ".isdlc/local"

    @property
    def receipt(self) -> Path:
        return self.local / "receipt.json" if self.is_user else self.root / ".isdlc/receipt.json"

    def may_touch(self, path: Path) -> bool:
        """Refuse a path that leads out of the project or into `.git`, as a cloned link may."""
        if self.is_user or self._is_git_roots_settings(path):
            return True
        if not files.is_inside(path, self.root) or not files.is_inside(path.parent, self.root):
            return False
        real = os.path.relpath(os.path.realpath(path), os.path.realpath(self.root))
        return ".git" not in real.lower().split(os.sep)

    def require_touchable(self, path: Path) -> None:
        if not self.may_touch(path):
            remedy = "Replace the link with a real folder or file."
            raise IsdlcError("links outside the project", path=path, remedy=remedy)

    def require_writable(self, path: Path) -> None:
        """Refuse a path at which writing or deleting a file would fail."""
        folder = next(parent for parent in path.parents if os.path.lexists(parent))
        # `local_dir` replaces a link that came with a clone.
        if not self.is_user and folder.is_symlink() and folder.is_relative_to(self.local):
            return
        if not os.path.isdir(folder):
            cause = "isdlc needs a folder here, and this is not one"
            raise IsdlcError(cause, path=folder, remedy="Move or delete it. Nothing was changed.")
        if os.path.isdir(path) and not path.is_symlink():
            cause = "isdlc needs a file here, and this is a folder"
            raise IsdlcError(cause, path=path, remedy="Move or delete it. Nothing was changed.")
        for place, access in ((folder, os.W_OK | os.X_OK), (path, os.W_OK)):
            if os.path.exists(place) and not os.access(place, access):
                remedy = f"Nothing was changed. Check its permissions. {READ_ONLY_REMEDY}"
                raise IsdlcError("cannot be written", path=place, remedy=remedy)

    def trusts(self, record: Path) -> bool:
        """Check that a file in `local` was written on this machine, and was not cloned."""
        if self.is_user:
            return record.is_file()
        unlinked = Path(os.path.realpath(self.root), record.relative_to(self.root))
        return record.is_file() and record.resolve() == unlinked and not git.is_tracked(record)

    def write(self, path: Path, data: bytes, *, mode: int | None = None) -> None:
        """Write while the install's lock is held. The user's own links are followed."""
        self.require_touchable(path)
        inside = self.root
        if self.is_user or self._is_git_roots_settings(path):
            inside = path.resolve().parent
        files.write_atomic(path, data, inside=inside, mode=mode, locked=True)

    def write_record(self, path: Path, data: bytes, *, mode: int | None = None) -> None:
        """Write a file in `local`. A link at that path is replaced, not followed."""
        files.write_atomic(path, data, inside=self.local, mode=mode, locked=True, follow_link=False)

    def _is_git_roots_settings(self, path: Path) -> bool:
        """Recognise the one file above a project that we edit, for starts in a subfolder."""
        name = launchers.SETTINGS_FILES["local"]
        if not path.as_posix().endswith(name):
            return False
        top = main_checkout(str(self.root))
        return bool(top) and path.resolve() == Path(top, name)
