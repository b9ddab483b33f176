"""The columns and the summary line with which Compose and Review show a preview."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from ftsweep.errors import Problem
from ftsweep.expansion.shell_script import shell_command
from ftsweep.form.live_preview import Tally
from ftsweep.service.preview import Preview
from ftsweep.sweep.phrases import counted
from ftsweep.sweep.trial import Trial
from ftsweep.tui.results.labels import name_room, titles
from ftsweep.tui.theme import STATE_TONES
from ftsweep.tui.widgets.canvas import Span
from ftsweep.tui.widgets.columns import Column


def columns(preview: Preview, head: Sequence[Trial]) -> list[Column[Trial]]:
    def value(key: str, trial: Trial) -> str:
        return trial.varying.get(key, "")

    def standing(trial: Trial) -> list[Span]:
        if preview.is_new(trial):
            return [("new", "")]
        return [(preview.known[trial.id], STATE_TONES[preview.known[trial.id]])]

    keys = dict.fromkeys(key for trial in head for key in trial.varying)
    found: list[Column[Trial]] = [
        Column("trial", lambda t: t.name, 100, squeeze=name_room(keys), middle=True, key=" name")
    ]
    if preview.known:
        found.append(Column("state", standing, 99, key=" state"))
    if not keys:
        found.append(Column("command", shell_command, 50, "muted", squeeze=30))
    for rank, (key, title) in enumerate(titles(keys).items()):
        found.append(
            Column(title, partial(value, key), 90 - rank, squeeze=14, middle=True, key=key)
        )
    return found


def summary(preview: Preview, tally: Tally | None) -> list[Span]:
    """Until the tally is in, the count is that of the combinations."""
    combinations = preview.grid.combinations
    if tally is None:
        return [(counted(combinations, "combination"), "title"), (", counting…", "muted")]
    spans: list[Span] = [(counted(tally.count, "trial"), "title")]
    if tally.count != combinations:
        spans.append((f" of {combinations:,} combinations", "muted"))
    if tally.known:
        spans.append((f" ({tally.count - tally.known:,} new)", "bold"))
    if tally.later:
        spans.append((f" + {tally.later:,} later", "bold"))
    if tally.known and tally.known == tally.count and not tally.later:
        cost = "nothing to send"
    elif tally.gpu_hours is None:
        cost = "GPU hours unbounded"
    else:
        hours = round(tally.gpu_hours, 2 if tally.gpu_hours < 10 else 1)
        cost = f"at most {hours:,g} GPU hours" if tally.gpu_hours else "no GPUs"
    return [*spans, (f" on {preview.backend} · {cost}", "")]


def sentence(problem: Problem) -> str:
    """A problem without its place, for showing at that place."""
    return str(Problem(problem.message, problem.remedy))
