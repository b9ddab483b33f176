"""Whether what the user named is a script or a command, and not a preset. Runs nothing."""

from __future__ import annotations

import os
import shlex
import shutil
from collections.abc import Sequence

from ftsweep.service.starting.presets import list_presets
from ftsweep.workspace import Workspace


def script_words(ws: Workspace, words: Sequence[str]) -> list[str] | None:
    """The words as a command, if they name a script, a module or an installed command.

    One word may hold a whole command. A preset, or a file other than a script, is no command:
    `trl` is the bundled preset, and `trl sft` the command.
    """
    first = words[0]
    if len(words) == 1 and not os.path.exists(ws.cwd / os.path.expanduser(first)):
        try:
            words = shlex.split(first) or words
        except ValueError:
            return None
        first = words[0]
    if first.endswith(".py") or first == "-m":
        return list(words)
    is_command = "/" not in first and not os.path.isfile(ws.cwd / first) and shutil.which(first)
    is_python = os.path.basename(first).startswith("python") and len(words) > 1
    if is_command and len(words) == 1 and any(preset.name == first for preset in list_presets(ws)):
        return None
    return list(words) if is_command or is_python else None
