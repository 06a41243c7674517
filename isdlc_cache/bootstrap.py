"""Run as `python -I -S bootstrap.py FOLDERS [--as PROGRAM] ARGUMENT…`, to import from FOLDERS."""

import os
import sys
from importlib import import_module

if __name__ == "__main__":
    folders, *arguments = sys.argv[1:]
    sys.path += folders.split(os.pathsep)
    if arguments[:1] == ["hook"]:
        import_module("isdlc_hooks.main").main(arguments[1:])
    if arguments[:1] == ["--as"]:
        _, sys.argv[0], *arguments = arguments
    sys.exit(import_module("isdlc_cache.cli.main").main(arguments))
