"""Hands a process of release 0.1.0 over to the code that replaced its files in an upgrade.

That release imports `Grid` from here late: for its first search draw, or its first retry with a
change. An ImportError would halt its search, or end its dispatcher with nobody there to start
another. Nothing in the present code imports this module; `Grid` is in `expansion/grid`.
"""

from __future__ import annotations

import os
import sys
from typing import NoReturn

from ftsweep.errors import FtsweepError


def __getattr__(name: str) -> NoReturn:
    if name != "Grid":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if sys.orig_argv[1:3] == ["-Pm", "ftsweep.service.keeper"]:
        # A keeper has no state but the store. Its lock is its standard input, which outlasts this.
        os.execv(sys.executable, sys.orig_argv)
    raise FtsweepError("ftsweep was upgraded while this was running. Start it again.")
