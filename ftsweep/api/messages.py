"""What the API tells the user beside its results."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Iterable

from ftsweep.script.program import Program
from ftsweep.service.outcomes import Refusal
from ftsweep.wording.checks import running
from ftsweep.wording.outcomes import describe_refusal


def announce(program: Program) -> None:
    print(running(program), file=sys.stderr)


def warn_of(refusals: Iterable[Refusal]) -> None:
    """Report refusals without raising: the other trials were sent, and the program goes on."""
    for refusal in refusals:
        warnings.warn(describe_refusal(refusal), RuntimeWarning, stacklevel=3)
