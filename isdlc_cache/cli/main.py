"""The entry point, which runs a command and turns every error into one line."""

import gc
import os
import signal
import sys
from contextlib import redirect_stderr, redirect_stdout
from importlib import import_module

from isdlc_cache.base import launchers, program
from isdlc_cache.base.errors import IsdlcError, from_os_error
from isdlc_cache.cli import output


def agent() -> int:
    """Run as `isdlc-agent`, the model's program."""
    sys.argv[0] = program.AGENT
    return main()


def main(argv: list[str] | None = None) -> int:
    if argv is None:
        argv = sys.argv[1:]
    if sys.getfilesystemencoding() == "ascii":
        # Under an ASCII locale, Python could neither read nor pass on a name with an accent.
        python, *rest = launchers.python_command("--as", sys.argv[0], *argv)
        os.execv(python, [python, "-X", "utf8", *rest])
    if argv[:1] == ["hook"] and not program.is_agent():
        # PowerShell runs the hooks this way.
        import_module("isdlc_hooks.main").main(argv[1:])
    _stop_cleanly_on_signals()
    stdout, stderr = output.VisibleStream(sys.stdout), output.VisibleStream(sys.stderr)
    with redirect_stdout(stdout), redirect_stderr(stderr):
        try:
            status = _dispatch(argv)
            sys.stdout.flush()
        except BrokenPipeError:
            # The pipe was closed, as `head` does. This keeps the last flush quiet.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 141
        except KeyboardInterrupt:
            return _fail("interrupted", 130)
        except IsdlcError as error:
            return _fail(str(error))
        except OSError as error:
            return _fail(str(from_os_error(error)))
        except Exception as error:
            if os.environ.get("ISDLC_DEBUG"):
                raise
            return _fail(f"unexpected {error!r}. Set ISDLC_DEBUG=1 for a traceback, and report it.")
    # Skip the garbage collection at exit, which takes longer than a stage cache hit.
    gc.freeze()
    return status


def _dispatch(argv: list[str]) -> int:
    # The commands that this one starts have not come through the launcher.
    by_launcher = bool(os.environ.pop("ISDLC_LAUNCHER", ""))
    # Importing click takes longer than a whole cache hit, so a plain `stage run` does without.
    if argv[:2] == ["stage", "run"] and not program.is_agent():
        from isdlc_cache.cli import stage_run

        if request := stage_run.parse_plain(argv[2:]):
            return stage_run.run(request)
    from isdlc_cache.cli import parsing

    return parsing.run(parsing.Invocation(argv, by_launcher))


def _stop_cleanly_on_signals() -> None:
    """Make `kill` and a closed terminal unwind like Ctrl-C, so that no child is left behind."""
    for name in ("SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda received, frame: sys.exit(128 + received))


def _fail(message: str, status: int = 1) -> int:
    line = program.in_remedies(" ".join(message.splitlines()))
    # A script or a log gets the error as one line.
    said = output.wrap(line, "isdlc: ") if sys.stderr.isatty() else f"isdlc: {line}"
    print(said, file=sys.stderr)
    return status
