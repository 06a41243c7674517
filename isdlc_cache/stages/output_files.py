"""Store the files that a command writes with its result, and restore them on a hit.

The result lists each file's name, mode and size. Their bytes open its attachment, in that order.
"""

import os
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterator
from typing import IO

from isdlc_cache.errors import IsdlcError, from_os_error, placed_cause
from isdlc_cache.stages import entries, keys
from isdlc_cache.stages.caching import TOO_LARGE, Result
from isdlc_cache.stages.keys import Stage
from isdlc_cache.stages.store import FOLDER, Store
from isdlc_cache.system import files, globs


def check_globs(root: str, stage: Stage) -> None:
    """Refuse, before anything runs, a glob that leads out of the project or covers all of it."""
    for pattern in stage.output_globs:
        path = os.path.join(stage.folder, os.path.expanduser(pattern.replace("\\", "/")))
        if os.path.realpath(path.rstrip("*/")) == root:
            cause = f"--out '{pattern}' would let a hit overwrite the whole project"
            raise IsdlcError(cause, remedy="Name only the files that the command writes.")
        _check_target(root, path)


def attach(result: Result, store: Store, stage: Stage, report: Callable[[str], object]) -> Result:
    """Return the result with the files that the stage's output globs match now."""
    if result.unstorable:
        return result
    try:
        paths = _find(stage, report)
        for path in paths:
            _check_target(store.root, path)
            if os.path.islink(path):
                raise IsdlcError("is a link, which a hit cannot restore", path=path)
        if sum(map(os.path.getsize, paths)) > store.max_bytes:
            return result._replace(unstorable=TOO_LARGE)
        return _with_files(result, store.root, paths)
    except (OSError, IsdlcError) as error:
        problem = from_os_error(error) if isinstance(error, OSError) else error
        return result._replace(unstorable=placed_cause(problem))


def restore(result: Result, root: str) -> list[str]:
    """Replace each stored file in one step, and return their names."""
    listed = result.outputs["files"]
    for name, _, _ in listed:
        _check_target(root, os.path.dirname(os.path.join(root, name)))
    for name, mode, size in listed:
        assert result.attachment
        content = _read_part(result.attachment, size)
        path = os.path.join(root, name)
        files.write_atomic(path, content, inside=root, mode=mode, durable=False, follow_link=False)
    return [name for name, _, _ in listed]


def _find(stage: Stage, report: Callable[[str], object]) -> list[str]:
    paths = set()
    for pattern in stage.output_globs:
        matched = globs.search(stage.folder, pattern, whole_folders=True)
        if not matched:
            report(f"warning: --out '{pattern}' matches no file")
        paths |= {os.path.join(stage.folder, name) for name in matched}
    return sorted(paths)


def _with_files(result: Result, root: str, paths: list[str]) -> Result:
    attachment = tempfile.TemporaryFile()  # noqa: SIM115
    listed = []
    for path in paths:
        with open(path, "rb") as file:
            shutil.copyfileobj(file, attachment)
            mode = stat.S_IMODE(os.fstat(file.fileno()).st_mode)
            listed.append([keys.name_of(root, path), mode, file.tell()])
    if result.attachment:
        with result.attachment as stdout:
            stdout.seek(0)
            attachment.writelines(entries.chunks(stdout))
    return result._replace(outputs={**result.outputs, "files": listed}, attachment=attachment)


def _check_target(root: str, path: str) -> None:
    remedy = "Give --out only files of the project."
    if not files.is_inside(path, root):
        raise IsdlcError("is outside the project", path=os.path.normpath(path), remedy=remedy)
    if any(files.is_inside(path, os.path.join(root, own)) for own in (".git", FOLDER)):
        raise IsdlcError("belongs to git or to the stage cache", path=path, remedy=remedy)


def _read_part(file: IO[bytes], size: int) -> Iterator[bytes]:
    while size and (chunk := file.read(min(size, 1 << 16))):
        size -= len(chunk)
        yield chunk
