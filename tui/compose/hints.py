"""What Compose says around its fields: problems, free GPUs, and what the keys do just now."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from textual.screen import Screen

from ftsweep.errors import Problem
from ftsweep.form.form import Form
from ftsweep.form.labels import SWEEP, in_form_words, tab_of
from ftsweep.form.rows import FieldRow, field_of
from ftsweep.form.suggestions import availability
from ftsweep.script.check import Checked
from ftsweep.tui.compose.form import FormView
from ftsweep.tui.compose.live_preview import LivePreview
from ftsweep.tui.compose.trials import sentence
from ftsweep.tui.keys import active_key
from ftsweep.tui.widgets.canvas import Line, Span
from ftsweep.tui.widgets.panel import tabs


def notes(
    form: Form,
    rows: Sequence[FieldRow],
    live: LivePreview,
    refusals: Sequence[Problem],
    folder_key: str,
) -> tuple[dict[str, list[Span]], list[Span]]:
    """What goes under each field, and what goes above the trials."""
    beside: dict[str, list[Span]] = {}
    apart: list[Span] = []
    labels = {row.field.id: _place(row) for row in rows}
    checked = live.quick.checked if live.quick else Checked()
    refused = {(problem.field, problem.code) for problem in refusals}  # in the parser's own words
    foreseen = [p for p in checked.refusals if (p.field, p.code) not in refused]
    for problem in dict.fromkeys((*refusals, *live.errors, *foreseen)):
        if id := field_of(problem, form, rows):
            beside.setdefault(id, []).append((sentence(problem), "error"))
        text = f"{labels[id]}: {problem.message}" if id else str(problem)
        apart.append((in_form_words(text), "error"))
    warnings = [*checked.warnings, *(live.totals.warnings if live.totals else ())]
    if live.quick and (fixed := live.quick.fixed_output) and folder_key:
        offer = f"{folder_key} gives each trial its own folder"
        apart.append((f"All trials write to {fixed.path or 'one place'}. {offer}.", "accent"))
        warnings = [p for p in warnings if p.code not in ("shared-output", "unused-trial-dir")]
    for number, problem in enumerate(warnings, 1):
        which = f" {number} of {len(warnings)}" if len(warnings) > 1 else ""
        id = field_of(problem, form, rows)
        about = f" ({labels[id]})" if id else ""
        apart.append((f"Warning{which}{about}: {sentence(problem)}", "warning"))
    if (group := live.groups.get(form.choices.group or "")) and group.description:
        beside.setdefault("--group", []).append((group.description, "secondary"))
    if live.probe_failure:
        beside.setdefault("backend", []).append((live.probe_failure, "warning"))
    elif probe := live.probe:
        free = [f"{gpu.type or 'GPUs'}: {availability(gpu)}" for gpu in probe.gpus if gpu.total]
        if not probe.gpus and form.kind == "local":
            beside.setdefault("resources.gpus", []).append(("This machine has no GPU.", "muted"))
        elif free:
            beside.setdefault("resources.gpu", []).append((" · ".join(free), "secondary"))
    return beside, list(dict.fromkeys(apart))


def _place(row: FieldRow) -> str:
    tab, label = tab_of(row.field.section), row.field.label.strip()
    return label if tab == SWEEP else f"{tab} › {label}"


def show_tabs(screen: Screen[Any], view: FormView, caption: Line) -> None:
    """Show the form's tabs. `!` marks one with an error, and a dot one that sets something."""
    marks, tones = {}, {}
    for row in view.rows:
        tab = tab_of(row.field.section)
        if any(tone == "error" for _, tone in view.notes.get(row.field.id, ())):
            marks[tab], tones[tab] = f"{tab}!", "error"
        elif row.text.strip() and tab not in marks:
            marks[tab], tones[tab] = tab if tab == SWEEP else f"{tab}•", ""
    spans, clicks = tabs(view.tabs, view.tab, view.open_tab, tones, marks)
    caption.show(spans, [(active_key(screen, "form.next_section"), "key")], clicks)


def hint(screen: Screen[Any], view: FormView, has_suggestions: bool) -> list[Span]:
    if dropdown := view.dropdown:
        if dropdown.picking:
            text = "space ticks several; enter chooses" if dropdown.many else "enter chooses"
        elif view.row and view.row.field.adds and not view.row.field.only_known:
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
    if row.field.id == "+key" and not row.field.only_known:
        return _tip(screen, "Type a flag's name, then enter.", "compose.check", "asks the script.")
    if has_suggestions:
        tip = ("form.enter", "lists choices.")
    elif row.field.id in ("+variant", "run.setup"):
        tip = ("compose.editor", "edits it all.")
    return _tip(screen, in_form_words(row.field.help), *tip)


def _tip(screen: Screen[Any], help: str, binding: str, does: str) -> list[Span]:
    key = active_key(screen, binding)
    return [(f"  {help}", "muted"), *([(f" {key}", "key"), (f" {does}", "muted")] if key else [])]
