"""The Python API: the service, behind a few names that stay the same in every release."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from ftsweep.errors import InputError, Problem
from ftsweep.expansion.resolve import Choices
from ftsweep.expansion.shell_script import shell_command
from ftsweep.language.preset import Preset, from_mapping
from ftsweep.language.values import set_text, write_values
from ftsweep.logs.stream import Stream
from ftsweep.results.conclusions.standings import RankBy, Standings
from ftsweep.results.ranking import Goal, Ranking, ranking
from ftsweep.results.status import SweepStatus, TrialStatus
from ftsweep.script.ask import DEADLINE
from ftsweep.script.check import Probing
from ftsweep.script.program import Program
from ftsweep.service import sweeps
from ftsweep.service.check import check as check_preview
from ftsweep.service.outcomes import Refusal
from ftsweep.service.presets import load_preset
from ftsweep.service.preview import Preview
from ftsweep.service.reports.sweep_set import LINES, SweepSet
from ftsweep.service.script_words import script_words
from ftsweep.service.selection import Query
from ftsweep.service.session import Session
from ftsweep.service.spelling import save_profile
from ftsweep.service.submit import prepare
from ftsweep.service.submit import submit as submit_proposal
from ftsweep.wording.basis import describe_basis
from ftsweep.wording.checks import check_json, running
from ftsweep.wording.evaluations import costs_json
from ftsweep.wording.json_output import planned_json, trial_json, warnings_json
from ftsweep.wording.outcomes import describe_refusal
from ftsweep.wording.report.rows import records
from ftsweep.wording.results import render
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
    best_checkpoint: str | None = None
    step: int | None = None
    step_is_counted: bool = False
    evaluations: list[dict[str, Any]] = field(default_factory=list)
    node: str | None = None
    gpu_model: str | None = None
    gpu_mismatch: bool = False
    user_note: str = ""


@dataclass(frozen=True)
class Check:
    """What the script's own parser said. The fields are those of `check --json`."""

    outcome: str  # accepted, refused or not_checked
    parser: str | None
    arguments: int
    refusals: list[dict[str, Any]]
    warnings: list[dict[str, Any]]
    unchecked: list[dict[str, Any]]


def _announce(program: Program) -> None:
    print(running(program), file=sys.stderr)


def _fields_of(kind: type[PlannedTrial | Trial], values: dict[str, Any]) -> dict[str, Any]:
    """The values that are fields of `kind`: the JSON has more."""
    return {each.name: values[each.name] for each in fields(kind)}


def _texts(changes: Changes) -> tuple[str, ...]:
    """The changes as `K=V` texts."""
    if isinstance(changes, Mapping):
        return tuple(set_text(key, value) for key, value in changes.items())
    return (changes,) if isinstance(changes, str) else tuple(changes)


def _choices(key: str, values: Any) -> str:
    """One value, or a list of them, as a `K=a,b` text."""
    listed = list(values) if isinstance(values, list | tuple | range) else [values]
    return f"{key}={write_values(listed)}"


def _names(trials: Sequence[str | Trial]) -> tuple[str, ...]:
    if not all(isinstance(trial, str | Trial) for trial in trials):
        remedy = "Pass each name or Trial as an argument of its own, as in cancel(*trials)."
        raise InputError(Problem("this is not a trial", remedy))
    return tuple(trial if isinstance(trial, str) else trial.id for trial in trials)


def _warn_of(refusals: Iterable[Refusal]) -> None:
    """Report refusals without raising: the other trials were sent, and the program goes on."""
    for refusal in refusals:
        warnings.warn(describe_refusal(refusal), RuntimeWarning, stacklevel=3)


class Sweep:
    """A submitted sweep. Trials are chosen by name, id or object, or by a `where` expression."""

    def __init__(self, opened: Session) -> None:
        self._session = opened
        self.name = opened.name

    def trials(self, where: str | None = None) -> list[Trial]:
        """How the trials stand now, in the order of submission."""
        status = self._session.tick()
        page, by = self._session.trials(Query(where=where), status=status), ranking(status)
        return [self._trial(row, by) for row in page.rows]

    def _trial(self, row: TrialStatus, by: Ranking) -> Trial:
        values = trial_json(
            row, self._session.checkpoints(row), self._session.best_checkpoint(row, by)
        )
        values["metrics"] = dict(row.summary.metrics)  # a NaN stays a float here
        return Trial(**_fields_of(Trial, values))

    def wait(self, timeout: float | None = None, output: bool = False) -> list[Trial]:
        """Wait until the sweep is done or needs you. With `output`, print the jobs' logs.

        Raises TimeoutError after `timeout` seconds, and the jobs go on.
        """
        streams: dict[str, Stream] = {}
        for status in self._session.follow(timeout):
            if output:
                self._print_new_lines(status, streams)
        if not (status.done or status.needs_user):
            raise TimeoutError(f"{self.name} is not done after {timeout:g} s")
        return self.trials()

    def _print_new_lines(self, status: SweepStatus, streams: dict[str, Stream]) -> None:
        for row in status.jobs:
            attempt = row.attempt
            self._session.fetch_log(attempt)
            if attempt.log not in streams:
                streams[attempt.log] = self._session.log_stream(attempt, clean=True)
            label = f"[{row.trial.name}] " if len(status.rows) > 1 or row.trial.parent else ""
            text = b"".join(streams[attempt.log].read(last=attempt.finished is not None)).decode()
            sys.stdout.writelines(f"{label}{line}\n" for line in text.split("\n")[:-1])
        sys.stdout.flush()

    def log(self, trial: str | Trial, attempt: int | None = None) -> str:
        """The whole log of the newest attempt, or of the one with that number."""
        (name,) = _names([trial])
        self._session.tick(logs=False)
        shown = self._session.attempt(name, attempt)
        self._session.fetch_log(shown)
        return b"".join(self._session.log_stream(shown).read()).decode(errors="replace")

    def cancel(self, *trials: str | Trial, where: str | None = None) -> None:
        """Cancel these trials, or all, and give their jobs a few seconds to end."""
        selection = self._session.to_cancel(Query(names=_names(trials), where=where))
        self._session.cancel(selection)
        self._session.wait_until_stopped(selection)

    def resubmit(
        self,
        *trials: str | Trial,
        where: str | None = None,
        set: Changes = (),
        fresh: bool = False,
        current_code: bool = False,
    ) -> None:
        """Run these trials again. A job that the backend then refuses gives a RuntimeWarning."""
        if not trials and where is None:
            raise InputError(Problem("no trial was chosen", "Name some, or pass `where`."))
        seen = {trial.id: trial.attempt for trial in trials if isinstance(trial, Trial)}
        selection = self._session.to_resubmit(Query(names=_names(trials), where=where, seen=seen))
        _warn_of(self._session.resubmit(selection, _texts(set), fresh, current_code).refusals)

    def release(self) -> None:
        """Let the trials go that wait for a canary."""
        self._session.release()

    def results(
        self,
        metric: str | None = None,
        best: bool = False,
        *,
        others: Sequence[str | Sweep] = (),
        where: str | None = None,
        goal: Goal | None = None,
        per: str | None = None,
        mean: bool = False,
        columns: Sequence[str] | None = None,
        curves: bool = False,
    ) -> list[dict[str, Any]]:
        """The rows of `results --format csv`, best first. `others` are sweeps to rank with it."""
        if curves and mean:
            raise InputError(Problem("curves are those of single trials", "Leave out `mean`."))
        chosen = RankBy(metric=metric, best=best, where=where, goal=goal, per=per, mean=mean)
        opened, standings = self._ranked(chosen, others, replaced=not mean)
        names = columns.split(",") if isinstance(columns, str) else columns
        return records(opened.results(standings, "csv", names, curves))[1]

    def _ranked(
        self, chosen: RankBy, others: Sequence[str | Sweep] = (), replaced: bool = False
    ) -> tuple[SweepSet, Standings]:
        listed = [others] if isinstance(others, str | Sweep) else others
        more = (open_sweep(other) if isinstance(other, str) else other for other in listed)
        opened = SweepSet([self._session, *(other._session for other in more)])
        standings = opened.rank(opened.tick(replaced=replaced), chosen, "metric")
        if standings.by.assumed:
            warnings.warn(describe_basis(standings.basis), RuntimeWarning, stacklevel=3)
        return opened, standings

    def export(
        self,
        path: str | os.PathLike[str],
        *,
        others: Sequence[str | Sweep] = (),
        metric: str | None = None,
        where: str | None = None,
        mean: bool = False,
    ) -> None:
        """Write the results as `path` ends: .csv, .json, .md or .html."""
        path = os.fspath(path)
        replaced = path.lower().endswith((".csv", ".json")) and not mean
        opened, standings = self._ranked(
            RankBy(metric=metric, where=where, mean=mean), others, replaced
        )
        opened.export(path, render, standings)

    def plot(
        self,
        path: str | os.PathLike[str],
        *metrics: str,
        others: Sequence[str | Sweep] = (),
        where: str | None = None,
        top: int = LINES,
        title: str = "",
        log: bool = False,
    ) -> None:
        """Draw the best trials' curves as SVG, PDF or PNG. This needs the extra `plot`."""
        opened, standings = self._ranked(RankBy(where=where, mean=True), others)
        opened.plot(os.fspath(path), standings, metrics, top=top, title=title, log=log)

    def repeat(
        self,
        *trials: str | Trial,
        set: Changes,
        top: int | None = None,
        where: str | None = None,
    ) -> list[Trial]:
        """Add trials like these, or like the best, and return the new ones. Nothing is replaced.

        `set` holds `K=a,b` texts, or a value or a list of values for each key.
        """
        if isinstance(set, Mapping):
            set = [_choices(key, values) for key, values in set.items()]
        _, standings = self._ranked(RankBy(where=where))
        plan = self._session.plan_repeat(standings.to_repeat(_names(trials), top), _texts(set))
        for doubt in plan.warnings:
            warnings.warn(doubt, RuntimeWarning, stacklevel=2)
        outcome = self._session.repeat(plan)
        _warn_of(outcome.refusals)
        return [trial for trial in self.trials() if trial.name in outcome.names]

    def note(self, text: str, trial: str | Trial | None = None) -> None:
        """Keep a note on the sweep, or on a trial, in place of the last. No text removes it."""
        row = None if trial is None else self._session.trial(_names([trial])[0], logs=False)
        self._session.note(text, row)

    def size(self) -> int:
        """The bytes that the sweep's records and its trials' folders take on the disk."""
        return self._session.disk_usage(fresh=True)

    def prune(self, top: int | None = None, *, dry_run: bool = False) -> list[str]:
        """Delete the checkpoints that `ftsweep prune` would, without asking. Return their paths.

        One that cannot be deleted gives a RuntimeWarning.
        """
        self._session.tick(fresh=True)
        plan = self._session.plan_prune(top)
        if dry_run:
            return [each.path for each in plan.doomed]
        outcome = self._session.prune(plan)
        for path, why in outcome.failures.items():
            warnings.warn(f"{path} could not be deleted: {why}", RuntimeWarning, stacklevel=2)
        return list(outcome.paths)


class Plan:
    """A preview. `submit` sends exactly these trials."""

    def __init__(self, ws: Workspace, preview: Preview) -> None:
        self._ws, self._preview = ws, preview
        self.name = preview.name
        self.trials: list[PlannedTrial] = []
        for trial in preview.trials():
            values = planned_json(preview, trial) | {"command": shell_command(trial)}
            self.trials.append(PlannedTrial(**_fields_of(PlannedTrial, values)))
        self.warnings = warnings_json(preview.warnings())
        self.evaluations = costs_json(preview.evaluations)

    def script(self) -> str:
        """A shell script that runs the trials in turn. Raises InputError for a hosted backend."""
        return "".join(self._preview.script_parts())

    def check(self, *, run_anyway: bool = False, timeout: float = DEADLINE) -> Check:
        """Run the script as far as its parser, and ask that about every distinct argument.

        A script that shows no sign of a parser is run only with `run_anyway`.
        """
        probing = Probing(run_anyway=run_anyway, deadline=timeout, announce=_announce)
        return Check(**check_json(check_preview(self._ws, self._preview, probing)))

    def save_profile(self, name: str) -> dict[str, Any]:
        """Find settings with which the site takes these refused trials, and save them as a profile.

        Returns the settings that changed. Preview again with `backend=name` to use them.
        """
        proposal = prepare(self._ws, self._preview, ask_script=False)
        if proposal.spelling is None:
            raise InputError(*proposal.refusals or ["These trials are not refused."])
        save_profile(self._ws, proposal.spelling, name)
        return proposal.spelling.settings

    def split(self) -> list[str]:
        """Changes for `set=` that run too long a trial as several jobs. Empty if none are known."""
        found = prepare(self._ws, self._preview, ask_script=False).split
        return list(found.sets) if found else []

    def submit(self, login_node: bool = False, *, check: bool | None = None) -> Sweep:
        """Send the new trials. Training locally on a Slurm login node needs `login_node`.

        A job that the backend refuses after it was approved gives a RuntimeWarning. `check` beats
        `run.check`; what the script's parser refuses raises InputError.
        """
        probing = Probing(announce=_announce)
        proposal = prepare(self._ws, self._preview, ask_script=check, probing=probing)
        if checked := proposal.checked:
            for doubt in (*checked.warnings, *checked.unchecked):
                warnings.warn(str(doubt), RuntimeWarning, stacklevel=2)
        submitted = submit_proposal(self._ws, proposal, login_node=login_node)
        _warn_of(submitted.refusals)
        return Sweep(submitted.session)


def load(preset: Source) -> Preset:
    """A preset from its path, its name, or a dictionary with a preset's keys."""
    if isinstance(preset, Preset):
        return preset
    if isinstance(preset, Mapping):
        return from_mapping(preset)
    return load_preset(Workspace.current(), os.fspath(preset))


def from_script(*command: str, run_anyway: bool = False, timeout: float = DEADLINE) -> Preset:
    """A preset from the parser of a script or a command, such as "train.py" or "trl sft".

    This runs it as far as its parser. One that shows no sign of any needs `run_anyway`.
    """
    from ftsweep.service.from_script import from_script as make  # late: it brings the importers

    ws = Workspace.current()
    if not (words := script_words(ws, command) if command else None):
        remedy = "Name a Python script, a module after -m, or a command that pip installed."
        raise InputError(Problem(f"there is no script or command {' '.join(command)!r}", remedy))
    probing = Probing(run_anyway=run_anyway, deadline=timeout, announce=_announce)
    made = make(ws, words, probing)
    for note in made.notes:
        warnings.warn(note, RuntimeWarning, stacklevel=2)
    return made.preset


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
    check: bool | None = None,
) -> Sweep:
    """Preview and submit in one step."""
    plan = preview(preset, group=group, backend=backend, name=name, set=set)
    return plan.submit(login_node, check=check)


def open_sweep(name: str) -> Sweep:
    """A sweep that was submitted before, from any face."""
    return Sweep(sweeps.open_sweep(Workspace.current(), name))
