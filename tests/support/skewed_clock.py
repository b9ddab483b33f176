"""Sets one host's clock wrong for Python programs, since Linux has one real clock for all.

`tests/support/netfs.py` has the ordinary user's Python import this at start-up. The runner starts
without `site`, so it keeps the true time, as do the file server and Slurm.
"""

import os
import time

# "<host name> <seconds ahead, or a path for `set_to`>"; jobs carry it to other hosts
VARIABLE = "FTSWEEP_TEST_CLOCK"
_true_time_ns = time.time_ns


def _time_ns():
    host, _, ahead = os.environ.get(VARIABLE, "").partition(" ")
    if host != os.uname().nodename:
        return _true_time_ns()
    return _true_time_ns() + int(os.readlink(ahead) if ahead.startswith("/") else ahead) * 10**9


def set_to(path, ahead):
    """Make the clock of the programs that were given this path jump, while they run."""
    os.symlink(str(ahead), f"{path}.new")
    os.replace(f"{path}.new", path)


def install():
    time.time_ns = _time_ns
    time.time = lambda: _time_ns() / 1e9
