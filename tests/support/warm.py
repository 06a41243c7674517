"""Runs `isdlc` in a fork of a process that has already imported it.

Most of a command's time goes to starting Python and importing. A fork skips both, and is still a
process of its own, with its own folder, environment, pipes and exit status.

The tests import this file for `can_run` and `run`. Run as a script, it is the server that forks.
"""

import atexit
import contextlib
import functools
import gc
import itertools
import os
import pickle
import pkgutil
import signal
import socket
import subprocess
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor, wait
from importlib import import_module

_SERVER_ENV = {"LANG": "C.UTF-8"}
# Python reads these variables only as it starts.
_READ_AT_START = ("PYTHON", "LANG", "LC_", "TZ")
_PACKAGES = ("isdlc_cache", "isdlc_installer", "isdlc_hooks")
# The source imports these only where it needs them.
_LIBRARIES = """
    click importlib.metadata importlib.resources.readers markdown_it msgspec platformdirs
    rich.console rich.table tomlkit tomllib wcmatch.glob yaml
"""

# A server's forks share its hash seed. Two take turns, so that output which depends on the order
# of a set still differs from one command to the next.
_turns = itertools.cycle(range(2))
_lock = threading.Lock()


def can_run(env):
    """Tell whether a fork would act like a new process with this environment."""
    at_start = {name: value for name, value in env.items() if name.startswith(_READ_AT_START)}
    return hasattr(os, "fork") and at_start == _SERVER_ENV


def run(command, *, cwd, env, input, encoding, timeout, prelude=""):
    """Run an `isdlc` command as `subprocess.run` would, and capture its output.

    `prelude` is Python source that the command's process runs first.
    """
    (their_stdin, stdin), (stdout, their_stdout), (stderr, their_stderr) = (
        os.pipe() for _ in range(3)
    )
    channel, their_channel = socket.socketpair()
    theirs = [their_stdin, their_stdout, their_stderr, their_channel.detach()]
    with _lock:
        socket.send_fds(_server(next(_turns)), [b"."], theirs)
    for descriptor in theirs:
        os.close(descriptor)

    with channel, channel.makefile("rb") as replies, ThreadPoolExecutor(4) as pool:
        # A new process is so slow to start that its input is there first. Keep that order.
        writing = pool.submit(_write, stdin, input.encode(encoding) if encoding else input)
        wait([writing], timeout=0.5)
        channel.sendall(pickle.dumps((command, os.path.abspath(cwd), env, prelude)))
        pid = pickle.load(replies)
        outputs = [pool.submit(_read, pipe, encoding) for pipe in (stdout, stderr)]
        status = pool.submit(pickle.load, replies)
        try:
            results = [future.result(timeout) for future in (status, *outputs)]
        finally:
            if not status.done():
                os.kill(pid, signal.SIGKILL)
    return subprocess.CompletedProcess(command, *results)


def _write(descriptor, data):
    with contextlib.suppress(BrokenPipeError), open(descriptor, "wb") as pipe:
        pipe.write(data)


def _read(descriptor, encoding):
    with open(descriptor, "r" if encoding else "rb", encoding=encoding) as pipe:
        return pipe.read()


@functools.cache
def _server(number):
    """Start a server and return the socket that it takes requests from."""
    ours, theirs = socket.socketpair()
    # Python sets up its streams as it starts, so they must be pipes, as a command's will be.
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with theirs:
        command = [sys.executable, "-P", __file__, str(theirs.fileno())]
        server = subprocess.Popen(
            command, cwd="/", env=_SERVER_ENV, pass_fds=[theirs.fileno()], **pipes
        )
    # These run in reverse order, and the server exits when its socket closes.
    atexit.register(server.communicate)
    atexit.register(ours.shutdown, socket.SHUT_RDWR)
    return ours


def _serve(requests):
    _import_everything()
    gc.freeze()
    # This leaves no zombies behind.
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while descriptors := socket.recv_fds(requests, 1, 4)[1]:
        if os.fork() == 0:
            requests.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            _supervise(*descriptors)
            os._exit(0)
        for descriptor in descriptors:
            os.close(descriptor)


def _import_everything():
    names = _LIBRARIES.split()
    for package in _PACKAGES:
        modules = pkgutil.walk_packages(import_module(package).__path__, f"{package}.")
        names += [module.name for module in modules if not module.name.endswith("__main__")]
    for name in names:
        # A command that needs a broken module will report it.
        with contextlib.suppress(Exception):
            import_module(name)


def _supervise(stdin, stdout, stderr, channel_descriptor):
    """Fork the command, and report its process id and then its exit status."""
    channel = socket.socket(fileno=channel_descriptor)
    with channel.makefile("rb") as file:
        request = pickle.load(file)
    pid = os.fork()
    if pid == 0:
        channel.close()
        for number, descriptor in enumerate((stdin, stdout, stderr)):
            os.dup2(descriptor, number)
            os.close(descriptor)
        os._exit(_run_command(*request))
    for descriptor in (stdin, stdout, stderr):
        os.close(descriptor)
    channel.sendall(pickle.dumps(pid))
    channel.sendall(pickle.dumps(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])))


def _run_command(command, cwd, env, prelude):
    """Do what the `isdlc` script does, and return its exit status."""
    try:
        os.chdir(cwd)
        os.environ.clear()
        os.environ.update(env)
        sys.argv = command
        exec(prelude, {})
        status = import_module("isdlc_cache.cli.main").main()
    except SystemExit as stop:
        status = stop.code or 0
    except BaseException:
        traceback.print_exc()
        status = 1
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError):
            stream.flush()
    return status


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])))
