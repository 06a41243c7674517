"""A throw-away machine: a home, a project, and a PATH that holds only what a test asked for."""

import functools
import json
import os
import shutil
import subprocess
import sys
import time
import uuid
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.support import templates, warm

IN_CI = bool(os.environ.get("CI"))
WINDOWS = sys.platform == "win32"
_EXE = ".exe" if WINDOWS else ""
# The environment under Wine has no client, because Wine cannot run it.
_SDK = find_spec("claude_agent_sdk")
CLIENT = _SDK and Path(_SDK.origin).parent / "_bundled" / f"claude{_EXE}"
ISDLC = Path(sys.executable).parent / f"isdlc{_EXE}"
# In place of a prompt, this takes the last one back, as /rewind does.
REWIND = object()
AGENT = ISDLC.with_stem("isdlc-agent")
_GH = os.environ.get("ISDLC_TEST_GH", "")
_OUTER_PATH = os.environ.get("PATH", os.defpath)
# The client's own lookups and our launchers need these; `claude` and `gh` must not come along.
_BASICS = (
    "sh bash cat sleep git env ls mkdir rm mv cp echo true false printf head sed grep mkfifo wc"
)
# Windows cannot start a program without these.
_SYSTEM = {name: os.environ.get(name, "") for name in ("SYSTEMROOT", "COMSPEC", "PATHEXT")}
_run_new_process = functools.partial(subprocess.run, capture_output=True)
_find_tool = functools.cache(functools.partial(shutil.which, path=_OUTER_PATH))


def missing(what):
    """Skip the test because `what` is missing. In CI, fail it instead."""
    (pytest.fail if IN_CI else pytest.skip)(f"needs {what}")


def write(path, content):
    """Write text, bytes or a JSON value, making folders as needed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if not isinstance(content, (str, bytes)):
        content = json.dumps(content, indent=2) + "\n"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def snapshot(folder):
    """Return the bytes of every file outside `.git`, by relative path."""
    paths = (p for p in folder.rglob("*") if p.is_file() and ".git" not in p.parts)
    return {p.relative_to(folder).as_posix(): p.read_bytes() for p in paths}


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


def processes_in(folder):
    """Return the ids of the other processes whose working folder is in `folder`."""
    if not os.path.isdir("/proc/self"):
        missing("/proc")
    ids = (int(name) for name in os.listdir("/proc") if name.isdigit() and int(name) != os.getpid())
    return [pid for pid in ids if _folder_of(pid).is_relative_to(folder)]


def _folder_of(pid):
    try:
        return Path(os.readlink(f"/proc/{pid}/cwd"))
    except OSError:
        return Path("/")


class Machine:
    def __init__(self, folder):
        self.folder = folder
        self.home = folder / "home"
        self.project = folder / "My Project (ü)"
        self.bin = folder / "bin"
        for path in (self.home, self.project, self.bin, folder / "tmp"):
            path.mkdir()
        # These words go before every command, for example to set a resource limit.
        self.wrapper = []
        self.env = {
            "PATH": str(self.bin),
            "HOME": str(self.home),
            "TMPDIR": str(folder / "tmp"),
            "LANG": "C.UTF-8",
            "GIT_CONFIG_NOSYSTEM": "1",
            # Wide enough that no message is wrapped, so that a test can look for any phrase.
            "COLUMNS": "2000",
        }
        if sys.platform == "darwin":
            self.env["XDG_CONFIG_HOME"] = str(self.home / ".config")
        if WINDOWS:
            self._set_up_windows()
        else:
            for name in _BASICS.split():
                self.use_tool(name)
            (self.bin / AGENT.name).symlink_to(AGENT)
        identity = "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n"
        write(self.home / ".gitconfig", identity)

    def _set_up_windows(self):
        self.env |= _SYSTEM | {
            "USERPROFILE": str(self.home),
            "APPDATA": str(self.home / "AppData/Roaming"),
            "LOCALAPPDATA": str(self.home / "AppData/Local"),
            "TEMP": self.env["TMPDIR"],
            # platformdirs asks Windows, and would find the real user's settings.
            "WIN_PD_OVERRIDE_LOCAL_APPDATA": str(self.home / ".config"),
        }
        self.env["PATH"] += os.pathsep + os.path.join(_SYSTEM["SYSTEMROOT"], "System32")
        if _find_tool("git.exe"):
            self.use_tool("git")

    def use_tool(self, name):
        """Put a real program, such as `node`, on this machine's PATH."""
        program = _find_tool(name + _EXE) or missing(name)
        if WINDOWS:
            # A link needs a privilege there, and would part the program from its libraries.
            self.env["PATH"] += os.pathsep + os.path.dirname(program)
        else:
            (self.bin / name).symlink_to(program)

    def use_git(self):
        """Under Wine there is git.exe only on request, since it takes minutes to build."""
        if WINDOWS and not _find_tool("git.exe"):
            missing("scripts/test-windows --with-git")

    def use_shell(self):
        """On Windows, find the `sh` of Git for Windows. Wine cannot run it."""
        if WINDOWS:
            if not _find_tool("sh.exe"):
                missing("the sh of Git for Windows")
            self.use_tool("sh")
            os.environ["PATH"] = self.env["PATH"]

    def use_gh(self):
        (self.bin / "gh").symlink_to(_GH if os.path.isfile(_GH) else missing("gh in ISDLC_TEST_GH"))

    def use_client(self, fake_api):
        (self.bin / "claude").symlink_to(CLIENT or missing("claude-agent-sdk"))
        self.env |= fake_api.environment(self.home, self.env["PATH"])
        self.fake_api = fake_api

    def run(self, *command, **options):
        """Run a command to its end and check its exit status, unless `status` is None."""
        return self._run(_run_new_process, (*self.wrapper, *command), **options)

    def isdlc(self, *arguments, **options):
        """Run `isdlc` in a warm process where possible. `run(ISDLC, ...)` starts a new one."""
        if self.wrapper or not warm.can_run(self.env | (options.get("env") or {})):
            return self.run(ISDLC, *arguments, **options)
        return self._run(warm.run, (ISDLC, *arguments), **options)

    def install(self, *options):
        """Leave the project as `isdlc init` would, for a test that is not about `init`."""
        if WINDOWS:
            self.isdlc("init", *options)
            return
        key = (options, *self.env)
        if templates.copy_or_make(self.folder, key, lambda: self.isdlc("init", *options)):
            # The stored results name the place and the times of the files that they came from.
            self.isdlc("cache", "rebuild")

    def _run(self, runner, command, cwd=None, env=None, stdin="", status=0, timeout=120, **more):
        result = runner(
            [str(word) for word in command],
            cwd=cwd or self.project,
            env=self.env | (env or {}),
            input=stdin,
            encoding="utf-8" if isinstance(stdin, str) else None,
            timeout=timeout,
            **more,
        )
        assert status in (None, result.returncode), (result.stdout, result.stderr)
        return result

    def report(self, *arguments, **options):
        return json.loads(self.isdlc(*arguments, "--json", **options).stdout)

    def git(self, *arguments, **options):
        self.use_git()
        return self.run("git", *arguments, **options).stdout.strip()

    def commit(self, path, content, message="Add a file"):
        write(self.project / path, content)
        self.git("init")
        self.git("add", path)
        self.git("commit", "-m", message)

    def converse(self, *prompts, env=None):
        """Send each prompt to one running client in turn, and return the requests.

        A function in place of a prompt is called at that point, and a dict is a control request.
        """
        formats = ["--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]
        before, latest = len(self.fake_api.requests), ""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        command, env = ["claude", "-p", *formats], self.env | (env or {})
        with subprocess.Popen(command, cwd=self.project, env=env, **pipes) as client:
            for prompt in prompts:
                if callable(prompt):
                    prompt()
                    continue
                if prompt is REWIND:
                    prompt = {"subtype": "rewind_conversation", "target_message_uuid": latest}
                if isinstance(prompt, dict):
                    line = {"type": "control_request", "request_id": "r", "request": prompt}
                else:
                    latest, message = str(uuid.uuid4()), {"role": "user", "content": prompt}
                    line = {"type": "user", "uuid": latest, "message": message}
                print(json.dumps(line), file=client.stdin, flush=True)
                endings = ("result", "control_response")
                answers = map(json.loads, client.stdout)
                self.last_result = next(one for one in answers if one["type"] in endings)
            client.communicate(timeout=60)
        return self.fake_api.requests[before:]

    def claude(self, prompt, *arguments, **options):
        """Run the pinned client once and return the requests that it sent."""
        before = len(self.fake_api.requests)
        self.run("claude", "-p", prompt, *arguments, **options)
        return self.fake_api.requests[before:]
