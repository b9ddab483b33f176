"""The columns and the summary line with which Compose and Review show a preview."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from ftsweep.errors import Problem
from ftsweep.expansion.shell_script import shell_command
from ftsweep.form.labels import in_form_words
from ftsweep.form.live_preview import Totals
from ftsweep.service.planning.preview import Preview
from ftsweep.sweep.phrases import counted
from ftsweep.sweep.trial import Trial
from ftsweep.tui.results.labels import FEW_KEYS, name_room, titles
from ftsweep.tui.theme import STATE_TONES
from ftsweep.tui.widgets.canvas import Span
from ftsweep.tui.widgets.columns import Column


def columns(preview: Preview, head: Sequence[Trial]) -> list[Column[Trial]]:
    def value(key: str, trial: Trial) -> str:
        return trial.varying.get(key, "")

    def state(trial: Trial) -> list[Span]:
        if preview.is_new(trial):
            return [("new", "")]
        return [(preview.known[trial.id], STATE_TONES[preview.known[trial.id]])]

    keys = dict.fromkeys(key for trial in head for key in trial.varying)
    found: list[Column[Trial]] = [
        Column("trial", lambda t: t.name, 100, squeeze=name_room(keys), middle=True, key=" name")
    ]
    if preview.known:
        found.append(Column("state", state, 99, key=" state"))
    if not keys:
        found.append(Column("command", shell_command, 50, "muted", squeeze=30))
    # With many keys the name is whole and has the values, so their columns are whole or absent.
    squeeze = 80 if len(keys) > FEW_KEYS else 24
    for rank, (key, title) in enumerate(titles(keys).items()):
        found.append(
            Column(title, partial(value, key), 90 - rank, squeeze=squeeze, middle=True, key=key)
        )
    return found


def summary(preview: Preview, totals: Totals | None) -> list[Span]:
    """The count and the cost. Until the totals are in, it counts the combinations."""
    combinations = preview.grid.combinations
    if totals is None:
        return [(counted(combinations, "combination"), "title"), (", counting…", "muted")]
    spans: list[Span] = [(counted(totals.count, "trial"), "title")]
    if totals.count != combinations:
        spans.append((f" of {combinations:,} combinations", "muted"))
    if totals.known:
        spans.append((f" ({totals.count - totals.known:,} new)", "bold"))
    later, hours = totals.cost.later, totals.cost.gpu_hours
    if later:
        spans.append((f" + {later:,} later", "bold"))
    if evaluations := sum(each.count for each in totals.cost.evaluations):
        spans.append((f" + {counted(evaluations, 'evaluation')}", "bold"))
    if totals.known and totals.known == totals.count and not (later or evaluations):
        cost = "nothing to send"
    elif hours is None:
        cost = "GPU hours unbounded"
    elif hours:
        cost = f"at most {round(hours, 2 if hours < 10 else 1):,g} GPU hours"
    else:
        cost = "no GPUs"
    return [*spans, (f" on {preview.backend} · {cost}", "")]


def sentence(problem: Problem) -> str:
    """A problem in the form's words and without its place, for showing at that place."""
    return in_form_words(str(Problem(problem.message, problem.remedy)))
