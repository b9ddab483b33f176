"""Deleting the checkpoints of a confirmed plan, safely beside jobs, policies and other prunes.

They are first set aside, which can be undone, and then the prune is recorded as a decision. If a
job was approved in between, they are put back and the plan is made again. A job that is approved
later never sees them.
"""

from __future__ import annotations

import contextlib
import errno
import os
import shutil
import stat
from collections.abc import Iterator

from msgspec import Struct

from ftsweep import debug
from ftsweep.engine.open_sweep import OpenSweep
from ftsweep.metrics.source import is_here
from ftsweep.service.disk.prune_plan import CONDEMNED, SET_ASIDE, Doomed, PrunePlan, plan_prune
from ftsweep.service.disk.usage import walk
from ftsweep.store.decisions import Change, Noted
from ftsweep.sweep.phrases import counted, size, some

_STATE = "trainer_state.json"
_GONE = os.strerror(errno.ENOENT)


class Pruned(Struct, frozen=True, kw_only=True):
    """The outcome of `prune`."""

    paths: tuple[str, ...]  # those that were deleted
    size: int
    skipped: int  # they were needed by then, or had changed or gone
    failures: dict[str, str]  # why a path could not be deleted


def prune(sweep: OpenSweep, plan: PrunePlan) -> Pruned:
    """Delete what the plan lists, except whatever is needed or has changed by now."""
    confirmed = {(each.path, each.stamp) for each in plan.doomed}
    aside: list[Doomed] = []
    failures: dict[str, str] = {}
    planned_for: object = None

    def choose() -> list[Change]:
        nonlocal planned_for
        while planned_for != (approved := _approvals(sweep)):
            _put_back(aside)
            failures.clear()
            planned_for = approved
            now = plan_prune(sweep, plan.top).doomed
            sweep.refresh()  # planning takes long, so look again just before anything moves
            if _approvals(sweep) == approved:
                _set_aside([d for d in now if (d.path, d.stamp) in confirmed], aside, failures)
                sweep.refresh()
        pruned: dict[str, list[str]] = {}
        for each in aside:
            pruned.setdefault(each.folder, []).append(each.name)
        return [Noted(_history(plan, aside), pruned=pruned)] if aside else []

    try:
        sweep.decide(choose)
    except BaseException:
        _put_back(aside)
        raise
    condemned = {each: f"{CONDEMNED}{os.urandom(6).hex()}" for each in aside}
    for each, token in condemned.items():  # all at once: deleting is slow, and may be interrupted
        with _reporting(each, failures), _parent(each) as (parent, name):
            os.rename(SET_ASIDE + name, token, src_dir_fd=parent, dst_dir_fd=parent)
    for each, token in condemned.items():
        with _reporting(each, failures), _parent(each) as (parent, _):
            if stat.S_ISDIR(os.lstat(token, dir_fd=parent).st_mode):
                shutil.rmtree(token, dir_fd=parent)
            else:
                os.unlink(token, dir_fd=parent)
    deleted = [each for each in aside if each.path not in failures]
    # Another prune has taken these over, or put them back.
    failures = {path: why for path, why in failures.items() if why != _GONE}
    if failures:
        sweep.record(Noted(f"The prune could not delete {some(list(failures))}."))
    return Pruned(
        paths=tuple(each.path for each in deleted),
        size=sum(each.size for each in deleted),
        skipped=max(0, len(plan.doomed) - len(deleted) - len(failures)),
        failures=failures,
    )


def recover(sweep: OpenSweep) -> None:
    """Put back what a prune had set aside when it was killed. One that is alive then spares it."""
    for row in sweep.status(logs=False).rows:
        paths = [p for p, _ in walk(row.trial.dir)] if is_here(row.trial, row.attempt) else []
        for path in paths:
            folder, name = os.path.split(path)
            before = os.path.join(folder, name.removeprefix(SET_ASIDE))
            if name.startswith(SET_ASIDE) and not os.path.lexists(before):
                with debug.ignoring(OSError):
                    os.rename(path, before)


def _approvals(sweep: OpenSweep) -> object:
    """A value that changes with any decision that could make a checkpoint needed."""
    return sweep.ledger.current, [len(attempts) for attempts in sweep.attempts.values()]


def _history(plan: PrunePlan, doomed: list[Doomed]) -> str:
    whose = "each trial's" if plan.top is None else f"the top {plan.top:,} trials'"
    names = some([f"{each.trial}/{each.name}" for each in doomed])
    what = f"{counted(len(doomed), 'checkpoint')} ({size(sum(each.size for each in doomed))})"
    return f"You pruned {what}, keeping {whose} best by {plan.by.name}: {names}."


@contextlib.contextmanager
def _parent(doomed: Doomed) -> Iterator[tuple[int, str]]:
    """The open folder that holds a checkpoint, reached through no link, and its name there."""
    *steps, name = doomed.name.split("/")
    folder = None
    with contextlib.ExitStack() as opened:
        for step in (doomed.folder, *steps):
            folder = os.open(step, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
            opened.callback(os.close, folder)
        assert folder is not None
        yield folder, name


@contextlib.contextmanager
def _reporting(doomed: Doomed, failures: dict[str, str]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        failures.setdefault(doomed.path, error.strerror or str(error))


def _set_aside(doomed: list[Doomed], aside: list[Doomed], failures: dict[str, str]) -> None:
    for each in reversed(doomed):  # each trial's newest first
        with _reporting(each, failures), _parent(each) as (parent, name):
            _keep_history(each)
            aside.insert(0, each)  # first, so that an interrupt cannot leave it out of sight
            try:
                os.rename(name, SET_ASIDE + name, src_dir_fd=parent, dst_dir_fd=parent)
            except OSError:
                del aside[0]
                raise


def _keep_history(doomed: Doomed) -> None:
    """The Trainer's newest state holds a trial's exact curves, which must outlast the weights."""
    source, target = os.path.join(doomed.path, _STATE), os.path.join(doomed.folder, _STATE)
    if not os.path.isfile(source) or os.path.islink(source) or os.path.islink(target):
        return
    states = (
        os.path.join(entry.path, _STATE) for entry in os.scandir(os.path.dirname(doomed.path))
    )
    times = [os.path.getmtime(path) for path in (*states, target) if os.path.isfile(path)]
    if os.path.getmtime(source) >= max(times):
        shutil.copy2(source, f"{target}.part")  # with its time, which tells which attempt wrote it
        os.replace(f"{target}.part", target)


def _put_back(aside: list[Doomed]) -> None:
    while aside:
        with debug.ignoring(OSError), _parent(aside.pop()) as (parent, name):
            if name not in os.listdir(parent):
                os.rename(SET_ASIDE + name, name, src_dir_fd=parent, dst_dir_fd=parent)
