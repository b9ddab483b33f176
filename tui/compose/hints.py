"""What Compose says around its fields: problems, free GPUs, and what the keys do just now."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from textual.screen import Screen

from ftsweep.errors import Problem
from ftsweep.form.form import Form
from ftsweep.form.rows import FieldRow, field_of
from ftsweep.form.suggestions import availability
from ftsweep.tui.compose.form import FormView
from ftsweep.tui.compose.live_preview import LivePreview
from ftsweep.tui.compose.trials import sentence
from ftsweep.tui.keys import active_key
from ftsweep.tui.widgets.canvas import Span


def notes(
    form: Form, rows: Sequence[FieldRow], live: LivePreview, refusals: Sequence[Problem]
) -> tuple[dict[str, list[Span]], list[Span]]:
    """What goes under each field, and what goes above the trials."""
    beside: dict[str, list[Span]] = {}
    apart: list[Span] = []
    labels = {row.field.id: f"{row.field.section} › {row.field.label.strip()}" for row in rows}
    for problem in dict.fromkeys((*refusals, *live.errors)):
        if id := field_of(problem, form, rows):
            beside.setdefault(id, []).append((sentence(problem), "error"))
        apart.append((f"{labels[id]}: {problem.message}" if id else str(problem), "error"))
    warnings = live.totals.warnings if live.totals else ()
    for number, problem in enumerate(warnings, 1):
        which = f" {number} of {len(warnings)}" if len(warnings) > 1 else ""
        apart.append((f"Warning{which}: {sentence(problem)}", "warning"))
    if live.probe_failure:
        beside.setdefault("backend", []).append((live.probe_failure, "warning"))
    elif probe := live.probe:
        free = [f"{gpu.type or 'GPUs'}: {availability(gpu)}" for gpu in probe.gpus if gpu.total]
        if not probe.gpus and form.kind == "local":
            beside.setdefault("resources.gpus", []).append(("This machine has no GPU.", "muted"))
        elif free:
            beside.setdefault("resources.gpu", []).append((" · ".join(free), "secondary"))
    return beside, list(dict.fromkeys(apart))


def hint(screen: Screen[Any], view: FormView, has_suggestions: bool) -> list[Span]:
    if dropdown := view.dropdown:
        if dropdown.picking:
            text = "space ticks several; enter chooses" if dropdown.many else "enter chooses"
        elif view.row and view.row.field.adds:
            text = "enter adds the name as typed; arrows choose from the list"
        else:
            text = "enter completes; tab keeps what you typed"
        return [(f"  {text}; esc closes the list.", "muted")]
    if not view.row:
        return []
    row, tip = view.row, ("", "")
    if row.partners:
        return _tip(screen, "First goes with first, and so on.", "compose.pair", "unpairs it.")
    if row.swept and row.field.section == "Parameters":
        return _tip(
            screen, "Combined with every other list.", "compose.pair", "pairs it with one instead."
        )
    if has_suggestions:
        tip = ("form.enter", "lists choices.")
    elif row.field.id in ("+variant", "run.setup"):
        tip = ("compose.editor", "edits it all.")
    return _tip(screen, row.field.help, *tip)


def _tip(screen: Screen[Any], help: str, binding: str, does: str) -> list[Span]:
    key = active_key(screen, binding)
    return [(f"  {help}", "muted"), *([(f" {key}", "key"), (f" {does}", "muted")] if key else [])]
