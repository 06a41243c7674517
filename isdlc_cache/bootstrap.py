"""Run as `python -I -S bootstrap.py FOLDERS ARGUMENT…`, so that it imports from FOLDERS only."""

import os
import sys

if __name__ == "__main__":
    sys.path += sys.argv[1].split(os.pathsep)
    from isdlc_cache.cli.main import main

    sys.exit(main(sys.argv[2:]))
