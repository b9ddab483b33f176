"""What a form comes to: its first trials at once, and then the totals that need every trial."""

from __future__ import annotations

from msgspec import Struct, structs

from ftsweep import debug
from ftsweep.errors import InputError, Problem
from ftsweep.form.form import Form
from ftsweep.form.implied import Implied, implied
from ftsweep.form.own_folder import FixedOutput, fixed_output
from ftsweep.form.save import whole_text
from ftsweep.form.script_options import ScriptOptions, script_options
from ftsweep.script.check import Checked
from ftsweep.service.planning.check import recall
from ftsweep.service.planning.preview import Cost, Preview, preview
from ftsweep.sweep.trial import Trial
from ftsweep.workspace import Workspace

_FIRST_TRIALS = 60


class QuickPreview(Struct, frozen=True):
    preview: Preview
    head: list[Trial]  # the first trials
    implied: dict[str, Implied] = {}  # by field id
    text: str = ""  # the form as a preset
    checked: Checked = Checked()  # against the script's cached description, if it has one
    script: ScriptOptions = ScriptOptions()
    fixed_output: FixedOutput | None = None


class Totals(Struct, frozen=True, kw_only=True):
    count: int
    known: int  # of them, those that the sweep has already
    cost: Cost
    warnings: list[Problem]


def quick_preview(ws: Workspace, form: Form) -> QuickPreview:
    """The form's preview, with only its first trials made. Raises InputError."""
    made = preview(ws, *form.result())
    head = made.grid.head(_FIRST_TRIALS)
    if head:
        made.is_edited(head[0])  # fills a slow cache here, which the UI thread would do otherwise
    text = ""
    with debug.ignoring(InputError):  # TOML cannot hold every value; saving says so
        text = whole_text(form)
    checked = recall(ws, made) or Checked()
    known = checked.description
    script = script_options(known, made.grid) if known else ScriptOptions()
    fixed = fixed_output(made.grid, head[0], script) if head else None
    return QuickPreview(made, head, implied(made.recipe, head), text, checked, script, fixed)


def with_script(ws: Workspace, form: Form) -> Form:
    """The form with its script's options, if the script has been asked for them before."""
    with debug.ignoring(InputError):  # the preview says what is wrong
        made = preview(ws, *form.result())
        if (checked := recall(ws, made)) and checked.description:
            return structs.replace(form, script=script_options(checked.description, made.grid))
    return form


def totals_of(made: Preview) -> Totals:
    """Count, cost and check all trials. Raises InputError if one cannot be made."""
    cost, count = made.cost(), made.grid.count
    return Totals(count=count, known=count - cost.new, cost=cost, warnings=made.warnings())
