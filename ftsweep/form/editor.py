"""The round trip of a whole preset through the user's editor."""

from __future__ import annotations

import click

from ftsweep import debug
from ftsweep.errors import InputError, Problem
from ftsweep.language.files import decode


def edit(text: str, format: str) -> str:
    """The text as the user's editor leaves it. Blocks meanwhile. Raises InputError.

    The editor gets a temporary copy, never the preset's own file.
    """
    debug.log("editor: opening a %s copy of the preset", format)
    try:
        # As bytes, which click passes unchanged: the editor may save in another encoding.
        edited = click.edit(text.encode(errors="replace"), extension=f".{format}")
    except (click.ClickException, OSError, ValueError) as error:  # ValueError: an open quote
        remedy = "Check that VISUAL or EDITOR names a program on this machine, such as nano."
        raise InputError(Problem(f"The preset was not changed. {error}", remedy)) from None
    return text if edited is None else decode(edited, "the edited preset")
