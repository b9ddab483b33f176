"""`ftsweep adopt`: follow jobs that ftsweep did not submit."""

from __future__ import annotations

import click

from ftsweep.cli import options
from ftsweep.cli.output import say
from ftsweep.service.adopt import adopt
from ftsweep.wording.outcomes import describe_outcome
from ftsweep.workspace import Workspace


@click.command("adopt")
@options.backend(required=True)
@click.option("--prefix", required=True, help="What the jobs' names start with.")
@click.option("--name", help="The sweep's name. Default: the prefix.")
def command(backend: str, prefix: str, name: str | None) -> None:
    """Make a sweep from jobs that already exist on Tune Studio."""
    say(describe_outcome(adopt(Workspace.current(), backend, prefix, name)))
