import sys

from isdlc_cache.cli.main import main

sys.exit(main())
