"""Sets one host's clock wrong for Python programs, since Linux has one real clock for all.

`tests/support/netfs.py` has the ordinary user's Python import this at start-up. The runner starts
without `site`, so it keeps the true time, as do the file server and Slurm.
"""

import os
import time

VARIABLE = "FTSWEEP_TEST_CLOCK"  # "<host name> <seconds ahead>"; jobs carry it to other hosts
_true_time_ns = time.time_ns


def _time_ns():
    host, _, ahead = os.environ.get(VARIABLE, "").partition(" ")
    return _true_time_ns() + (int(ahead) * 10**9 if host == os.uname().nodename else 0)


def install():
    time.time_ns = _time_ns
    time.time = lambda: _time_ns() / 1e9
