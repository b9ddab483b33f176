"""Notices when jobs that have not started would find no room to write in."""

from __future__ import annotations

import os
from collections.abc import Mapping

from ftsweep import debug
from ftsweep.engine.environment import environment
from ftsweep.engine.open_sweep import OpenSweep
from ftsweep.runner.log_file import log_folder
from ftsweep.runner.room import lack_of_room
from ftsweep.sweep.trial import Trial

_SOON, _SELDOM = 5, 60  # seconds between looks, each of which writes a file


def folders_of(trial: Trial, env: Mapping[str, str]) -> list[str]:
    """Where a trial's job writes, apart from the state folder. Raises ValueError."""
    setting = trial.settings.get("log_dir")
    logs = [log_folder(str(setting), trial.workdir, env)] if setting else []
    return [os.path.dirname(trial.dir), *logs]


def check_room(sweep: OpenSweep, now: bool = False) -> None:
    """Set `sweep.no_room`, which keeps jobs from being sent. The local queue waits by itself."""
    with sweep.lock:
        sweep.observe()
        urgent = bool(sweep.no_room or sweep.pending.ready or sweep.unrecorded_endings or now)
        groups = [
            (sweep.protocol(kind), group) for (kind, _), group in sweep.by_origin.items() if group
        ]
        examples = [
            next(iter(group.values()))
            for protocol, group in groups
            if protocol.shares_files and (urgent or protocol.runs_on_approving_host)
        ]
        if not examples or len(sweep.open) == len(sweep.running):
            sweep.no_room = ""
            return
    seconds = min(_SOON, sweep.ws.config.timing.poll) if urgent or not sweep.running else _SELDOM
    if not (sweep.due("room", seconds) or now):
        return
    folders = [str(sweep.folder.attempts)]
    for record in examples:
        with debug.ignoring(ValueError):  # its job will fail, and say why
            shell = sweep.ledger.shells[record.origin.shell]
            folders += folders_of(record.trial, environment(shell))
    sweep.no_room = lack_of_room(folders)
