"""How a command ends once it has sent more jobs to a sweep."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import NoReturn

from ftsweep.cli.output import say
from ftsweep.service.outcomes import Refusal
from ftsweep.service.session import Session
from ftsweep.wording.outcomes import describe_refusal
from ftsweep.wording.sweeps import unattended


def report_and_exit(session: Session, refusals: Sequence[Refusal]) -> NoReturn:
    """Say what will wait for a tick, and what was refused. A refusal makes the status 1."""
    if note := unattended(session.status(logs=False)):
        say(f"note: {note}")
    for refusal in refusals:
        say(f"error: {describe_refusal(refusal)}")
    sys.exit(1 if refusals else 0)
