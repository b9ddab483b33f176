"""Whom to tell about a sweep, and of what. Stored, so fields are only added."""

from __future__ import annotations

from typing import Literal, get_args

from msgspec import Struct

Occasion = Literal["done", "failure", "needs_you"]
OCCASIONS: tuple[Occasion, ...] = get_args(Occasion)


class Notify(Struct, frozen=True, omit_defaults=True):
    """A preset's `notify` section, or the config file's table."""

    events: tuple[Occasion, ...] = OCCASIONS
    command: tuple[str, ...] = ()
    webhook_env: str = ""  # the name of the variable that holds the URL, which is never stored
