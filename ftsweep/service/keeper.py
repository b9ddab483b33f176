"""The background process's command. Queued watcher jobs have its name in their scripts."""

import sys

from ftsweep.engine.background import main

if __name__ == "__main__":
    main(*sys.argv[1:])
