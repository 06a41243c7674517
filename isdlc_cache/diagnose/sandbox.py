"""A temporary home and project, in which the user's own client runs against the fake API server.

Every live check runs here. The project's real settings could send the client elsewhere or start
other programs, so the client never sees them: it gets only what a check copies in.
"""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from isdlc_cache.base import files, isolation
from isdlc_cache.base.errors import IsdlcError
from isdlc_cache.base.text import one_line
from isdlc_cache.clients.base import Client
from isdlc_cache.context.door import Door, is_document
from isdlc_cache.diagnose.driver import ClientRun, Driver, FakeApi, Respond
from isdlc_cache.diagnose.drivers import ClaudeDriver, CodexDriver, CopilotDriver, GeminiDriver

_ALL = (ClaudeDriver(), CodexDriver(), GeminiDriver(), CopilotDriver())
DRIVERS: dict[str, Driver] = {driver.program: driver for driver in _ALL}

T = TypeVar("T")


class Sandbox:
    has_hooks = False
    # The subfolder in which the client starts.
    started_in = ""

    def __init__(self, client: Client, root: str, folder: Path) -> None:
        self.client = client
        self.driver = DRIVERS[client.name]
        # The real project.
        self.root = root
        self.door = Door(root)
        self.folder, self.home, self.project = folder, folder / "home", folder / "project"
        self.home.mkdir(parents=True)
        self.project.mkdir()

    def copy(self, path: str) -> Path | None:
        """Copy a file of the project or the home folder if the door allows, and return the copy.

        A link stays a link, because a client treats it differently from a second file.
        """
        source, copy = Path(self.root), self.project
        if os.path.isabs(path):
            source, copy = Path.home(), self.home
        name = os.path.relpath(source / path, source)
        real = os.path.relpath((source / path).resolve(), source.resolve())
        if real.startswith(".."):
            real = name
        # A hidden file that is no document may be a client's settings.
        is_hidden = any(part.startswith(".") for part in Path(real).parts + Path(name).parts)
        if name.startswith("..") or (is_hidden and not (is_document(real) and is_document(name))):
            return None
        try:
            self.door.read_listed(path)
        except IsdlcError:
            # `isdlc context` names such a file.
            return None
        if not (copy / real).exists():
            files.write_atomic(copy / real, files.read_bytes(source / path), inside=copy)
        if not (copy / name).exists():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            (copy / name).symlink_to(copy / real)
        return copy / name

    def run(self, prompt: str, respond: Respond, *options: str, stdin: bytes = b"") -> ClientRun:
        """Hold one conversation, with `respond` as the model. Side requests are left out."""
        driver, arguments = self.driver, self.driver.arguments(prompt, options)
        env = isolation.environment(self.home)
        with FakeApi(driver, respond) as api:
            env |= driver.prepare(self.home, self.project, api.url)
            run = driver.run_against(api, self.project / self.started_in, arguments, env, stdin)
        requests = [request for request in run.requests if not driver.is_side_request(request)]
        if not requests:
            cause = f"`{driver.program}` sent no request: {one_line(run.said)[-300:]}"
            raise IsdlcError(cause, remedy="Check that it starts.")
        return run._replace(requests=requests)


def run(client: Client, root: str, check: Callable[[Sandbox], T]) -> T:
    """Do a check in a new sandbox, with no network but loopback where the system allows that."""
    if client.name not in DRIVERS:
        raise IsdlcError(f"{client.title} has no live check", remedy="Leave --live out.")
    isolation.find_program(client.name)
    with tempfile.TemporaryDirectory(prefix="isdlc-", ignore_cleanup_errors=True) as folder:
        return isolation.run(lambda: check(Sandbox(client, root, Path(folder).resolve())))
