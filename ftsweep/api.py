"""The Python API: the service, behind a few names that stay the same in every release."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from ftsweep.engine import open_sweep as sweeps
from ftsweep.engine.protocols.hosted import fetch_log
from ftsweep.engine.tick import tick
from ftsweep.errors import InputError, Problem
from ftsweep.expansion.resolve import Choices
from ftsweep.expansion.shell_script import shell_command, shell_script
from ftsweep.language.preset import Preset, from_mapping
from ftsweep.language.values import set_text
from ftsweep.logs.stream import Stream
from ftsweep.results.filter import select
from ftsweep.results.ranking import check_logged, ranking
from ftsweep.results.status import TrialStatus
from ftsweep.service import actions, export, waiting
from ftsweep.service import submit as submitting
from ftsweep.service.presets import load_preset
from ftsweep.service.preview import Preview
from ftsweep.wording.previews import planned_json
from ftsweep.workspace import Workspace

Source = str | os.PathLike[str] | Mapping[str, Any] | Preset
Changes = Mapping[str, Any] | Iterable[str]


@dataclass(frozen=True)
class PlannedTrial:
    """What would run. The fields are those of `preview --format json`, and `command`."""

    id: str
    name: str
    params: dict[str, Any]
    labels: dict[str, str]
    resources: dict[str, Any]
    argv: list[str]
    env: dict[str, str]
    config: str | None
    request: Any
    dir: str
    command: str


@dataclass(frozen=True)
class Trial:
    """How a trial stands. The fields are those of `status --json`."""

    id: str
    name: str
    params: dict[str, Any]
    labels: dict[str, str]
    state: str
    cause: str | None
    diverged: bool
    attempt: int
    job_id: str | None
    exit_code: int | None
    metrics: dict[str, float]
    dir: str
    checkpoints: list[str]


def _only(kind: type[PlannedTrial | Trial], values: dict[str, Any]) -> dict[str, Any]:
    return {field.name: values[field.name] for field in fields(kind)}


def _texts(changes: Changes) -> tuple[str, ...]:
    if isinstance(changes, Mapping):
        return tuple(set_text(key, value) for key, value in changes.items())
    return (changes,) if isinstance(changes, str) else tuple(changes)


class Sweep:
    """A submitted sweep. Trials are chosen by name, id or object, or by a `where` expression."""

    def __init__(self, opened: sweeps.OpenSweep) -> None:
        self._opened = opened
        self.name = opened.name

    def _rows(self, trials: Sequence[str | Trial], where: str | None = None) -> list[TrialStatus]:
        if not all(isinstance(trial, str | Trial) for trial in trials):
            remedy = "Pass each name or Trial as an argument of its own, as in cancel(*trials)."
            raise InputError(Problem("this is not a trial", remedy))
        names = [trial if isinstance(trial, str) else trial.id for trial in trials]
        return select(tick(self._opened), names, where)

    def trials(self, where: str | None = None) -> list[Trial]:
        return [
            Trial(**_only(Trial, export.trial_json(row) | {"metrics": dict(row.reading.metrics)}))
            for row in self._rows((), where)
        ]

    def wait(self, timeout: float | None = None, output: bool = False) -> list[Trial]:
        """Wait until the sweep is done or needs you. With `output`, print the jobs' logs.

        Raises TimeoutError after `timeout` seconds, and the jobs go on.
        """
        streams: dict[str, Stream] = {}
        for status in waiting.follow(self._opened, timeout):
            for row in status.rows if output else ():
                attempt = row.attempt
                fetch_log(self._opened, attempt)
                stream = streams.setdefault(attempt.log, Stream(attempt.log, clean=True))
                label = f"[{row.trial.name}] " if len(status.rows) > 1 else ""
                text = b"".join(stream.read(last=attempt.finished is not None)).decode()
                sys.stdout.writelines(f"{label}{line}\n" for line in text.split("\n")[:-1])
            sys.stdout.flush()
        if not (status.done or status.needs_user):
            raise TimeoutError(f"{self.name} is not done after {timeout:g} s")
        return self.trials()

    def log(self, trial: str | Trial, attempt: int | None = None) -> str:
        """The whole log of the newest attempt, or of the one with that number."""
        (row,) = self._rows([trial])
        if attempt is not None and not 1 <= attempt <= len(row.attempts):
            raise InputError(f"{row.trial.name} has no attempt {attempt}.")
        shown = row.attempts[(attempt or 0) - 1]
        fetch_log(self._opened, shown)
        return b"".join(Stream(shown.log).read()).decode(errors="replace")

    def cancel(self, *trials: str | Trial, where: str | None = None) -> None:
        """Cancel these trials, or all, and give their jobs a few seconds to end."""
        rows = self._rows(trials, where)
        actions.cancel(self._opened, rows if trials or where else None)
        waiting.until_stopped(self._opened, rows)

    def resubmit(
        self,
        *trials: str | Trial,
        where: str | None = None,
        set: Changes = (),
        fresh: bool = False,
        current_code: bool = False,
    ) -> None:
        if not trials and where is None:
            raise InputError(Problem("no trial was chosen", "Name some, or pass `where`."))
        seen = {trial.id: trial.attempt for trial in trials if isinstance(trial, Trial)}
        rows = [
            row
            for row in self._rows(trials, where)
            if seen.get(row.trial.id, row.attempt.number) == row.attempt.number
            and (trials or not row.replaced_by)
        ]
        actions.resubmit(self._opened, rows, _texts(set), fresh, current_code)

    def release(self) -> None:
        """Let the trials go that wait for a canary."""
        actions.release(self._opened)

    def results(self, metric: str | None = None, best: bool = False) -> list[dict[str, Any]]:
        """The rows of `results --format csv`, best first."""
        status = tick(self._opened)
        check_logged(status, metric, "metric")
        by = ranking(status, metric, best)
        return export.records(self._opened, status, by.sort(status.rows), by)[1]


class Plan:
    """A preview. `submit` sends exactly these trials."""

    def __init__(self, ws: Workspace, preview: Preview) -> None:
        self._ws, self._preview = ws, preview
        self.name = preview.name
        self.trials = [
            PlannedTrial(
                **_only(PlannedTrial, planned_json(preview, t) | {"command": shell_command(t)})
            )
            for t in preview.trials()
        ]
        self.warnings = [{"code": w.code, "message": str(w)} for w in preview.warnings()]

    def script(self) -> str:
        """A shell script that runs the trials one after another."""
        return shell_script(self._preview.trials())

    def submit(self, login_node: bool = False) -> Sweep:
        """Send the new trials. Training locally on a Slurm login node needs `login_node`."""
        proposal = submitting.prepare(self._ws, self._preview)
        for caution in proposal.cautions:
            if caution.code == "login-node" and not login_node:
                remedy = "Choose the slurm backend, or pass login_node=True."
                raise InputError(Problem(caution.message, remedy, caution.field))
        return Sweep(submitting.submit(self._ws, proposal).sweep)


def load(preset: Source) -> Preset:
    """A preset from its path, its name, or a dictionary with a preset's keys."""
    if isinstance(preset, Preset):
        return preset
    if isinstance(preset, Mapping):
        return from_mapping(preset)
    return load_preset(Workspace.current(), os.fspath(preset))


def preview(
    preset: Source,
    *,
    group: str | None = None,
    backend: str | None = None,
    name: str | None = None,
    set: Changes = (),
) -> Plan:
    """Expand a preset, writing nothing. `set` holds `K=V` texts, or one value for each key."""
    ws, choices = Workspace.current(), Choices(group, backend, name, _texts(set))
    return Plan(ws, Preview(ws, load(preset), choices))


def submit(
    preset: Source,
    *,
    group: str | None = None,
    backend: str | None = None,
    name: str | None = None,
    set: Changes = (),
    login_node: bool = False,
) -> Sweep:
    """Preview and submit in one step."""
    return preview(preset, group=group, backend=backend, name=name, set=set).submit(login_node)


def open_sweep(name: str) -> Sweep:
    return Sweep(sweeps.open_sweep(Workspace.current(), name))
