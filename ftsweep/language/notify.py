"""The `notify` section of a preset or of the config file: checked, in a recipe's form."""

from __future__ import annotations

import re
import shlex
from typing import Any

from ftsweep.conventions.secrets import holds_secret
from ftsweep.language import schema
from ftsweep.language.sweep_options import Locate, conform
from ftsweep.language.values import spell
from ftsweep.sweep.notify import OCCASIONS, Notify


def read_notify(data: Any, locate: Locate) -> Notify | None:
    """None where there is no such section. Raises InputError."""
    if not data:
        return None
    if isinstance(data, dict) and isinstance(data.get("events"), str):
        data = {**data, "events": [data["events"]]}
    section = conform(data, schema.NotifySection, "notify", locate)
    variable = section.webhook_env or ""
    if variable and not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", variable):
        raise locate("notify.webhook_env").error(
            "this is not a variable's name",
            "A webhook's URL is a secret: export it, as in SLACK_WEBHOOK_URL=..., and name that.",
        )
    return Notify(
        events=OCCASIONS if section.events is None else tuple(section.events),
        command=_words(section.command, locate),
        webhook_env=variable,
    )


def _words(command: schema.Words | None, locate: Locate) -> tuple[str, ...]:
    place = locate("notify.command")
    try:
        words = shlex.split(command) if isinstance(command, str) else map(spell, command or ())
    except ValueError:
        raise place.error("a quote is not closed", "Close it.") from None
    argv = tuple(words)
    if holds_secret("run.command", " ".join(argv)):
        raise place.error(
            "this holds a secret, which would be stored with the sweep",
            "Put it in a script or a variable, or use notify.webhook_env.",
        )
    return argv
