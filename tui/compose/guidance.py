"""What Compose says around its fields: problems, free GPUs, and what the keys do just now."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from textual.screen import Screen

from ftsweep.errors import Problem
from ftsweep.service.form.model import Form
from ftsweep.service.form.rows import Row, field_of
from ftsweep.service.form.suggestions import availability
from ftsweep.tui.compose.advice import Adviser
from ftsweep.tui.compose.form import FormView
from ftsweep.tui.compose.trials import sentence
from ftsweep.tui.keys import shortcuts
from ftsweep.tui.widgets.canvas import Span


def notes(
    form: Form, rows: Sequence[Row], adviser: Adviser, refusals: Sequence[Problem]
) -> tuple[dict[str, list[Span]], list[Span]]:
    """What goes under each field, and what goes above the trials."""
    beside: dict[str, list[Span]] = {}
    apart: list[Span] = []
    labels = {row.field.id: f"{row.field.section} › {row.field.label.strip()}" for row in rows}
    for problem in dict.fromkeys((*refusals, *adviser.errors)):
        if id := field_of(problem, form, rows):
            beside.setdefault(id, []).append((sentence(problem), "error"))
        apart.append((f"See {labels[id]}" if id else str(problem), "error"))
    for problem in adviser.tally.warnings if adviser.tally else ():
        apart.append((f"Warning: {sentence(problem)}", "warning"))
    if adviser.probe_failure:
        beside.setdefault("backend", []).append((adviser.probe_failure, "warning"))
    elif probe := adviser.probe:
        free = [f"{gpu.type or 'GPUs'}: {availability(gpu)}" for gpu in probe.gpus if gpu.total]
        if not probe.gpus and form.kind == "local":
            beside.setdefault("resources.gpus", []).append(("This machine has no GPU.", "muted"))
        elif free:
            beside.setdefault("resources.gpu", []).append((" · ".join(free), "secondary"))
    return beside, list(dict.fromkeys(apart))


def hint(view: FormView, has_offers: bool) -> list[Span]:
    if listing := view.listing:
        if listing.picking:
            text = "space ticks several; enter chooses" if listing.many else "enter chooses"
        elif view.row and view.row.field.adds:
            text = "enter adds the name as typed; arrows choose from the list"
        else:
            text = "enter completes; tab keeps what you typed"
        return [(f"  {text}; esc closes the list.", "muted")]
    if not view.row:
        return []
    offer: list[Span] = [(" enter", "key"), (" lists choices.", "muted")] if has_offers else []
    return [(f"  {view.row.field.help}", "muted"), *offer]


def state(screen: Screen[Any], unsaved: bool, ready: bool) -> str:
    """For the title bar."""
    keys = [s.keys[0] for s in shortcuts(screen) if s.binding.id == "compose.submit"]
    told = [f"Ready: {keys[0]} submits"] if ready and keys else []
    return " · ".join(["not saved"] * unsaved + told)
