"""A job's log: among its records, or in a folder of the user's choice with a link to it there."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping
from string import Template

from ftsweep.runner import records


def log_folder(setting: str, workdir: str, env: Mapping[str, str]) -> str:
    """A `log_dir` as a path. Raises ValueError if it names a variable that is not set."""
    try:
        expanded = Template(setting).substitute({k: value for k, value in env.items() if value})
    except KeyError as error:
        raise ValueError(f"log_dir names ${error.args[0]}, which is not set") from None
    except ValueError:
        raise ValueError("log_dir has a $ that starts no variable's name (write $$)") from None
    return os.path.join(workdir, os.path.expanduser(expanded))


def open_log(prefix: str, folder: str) -> int:
    """Open the attempt's log for appending. With a `folder`, a new log is kept in it."""
    path = prefix + records.LOG
    if folder and not os.path.lexists(path):
        records.make_folder(folder, 0o700)
        with contextlib.suppress(FileExistsError):
            os.symlink(os.path.join(folder, os.path.basename(path)), path)
    return records.open_private(path, os.O_WRONLY | os.O_APPEND)
