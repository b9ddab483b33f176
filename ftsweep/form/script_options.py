"""A script's own options as the form's fields, and as what its search offers."""

from __future__ import annotations

from msgspec import Struct, structs

from ftsweep.conventions import parameters
from ftsweep.expansion.grid import Grid
from ftsweep.form.edit_layer import short_key
from ftsweep.form.fields import ADD_KEY, Field
from ftsweep.form.schema_keys import BOOLEANS
from ftsweep.language.syntax.scalars import read_scalar
from ftsweep.language.values import write_value
from ftsweep.script.description import Description, Option
from ftsweep.script.names import parameter_name
from ftsweep.script.preset import recognised, summary


class ScriptOptions(Struct, frozen=True):
    """What the form knows of its script. It is empty until the script has been asked."""

    by_id: dict[str, Option] = {}  # by the id of the field that gives it, the required ones first
    pinned: tuple[str, ...] = ()  # the ids that have a row even while they have no value
    unlisted: dict[str, str] = {}  # the names of switches that `run.switches` lacks, by id

    def lacks(self, id: str) -> bool:
        """Whether the script is known, and has no option for this field."""
        return bool(self.by_id) and id not in self.by_id

    def describe(self, field: Field) -> Field:
        """The field with its option's help, default and choices, if it stands for one."""
        if field.id == ADD_KEY.id and self.by_id:
            return structs.replace(
                field,
                help="Type a part of an option's name or of its help.",
                example=f"search the script's {len(self.by_id):,} options",
                only_known=True,
            )
        if not (option := self.by_id.get(field.id)):
            return field
        is_yes_or_no = option.kind in ("switch", "boolean")
        choices = tuple(write_value(read_scalar(choice)) for choice in option.choices)
        return structs.replace(
            field,
            help=about(option),
            example=default_of(option),
            options=BOOLEANS if is_yes_or_no else choices,
        )


def default_of(option: Option) -> str:
    if option.required:
        return "required"
    if option.kind == "switch":
        return "a switch, on by default" if option.default == "true" else "a switch"
    return f"default {option.default}" if option.default else "not set"


def about(option: Option) -> str:
    return f"{option.flag}: {summary(option) or 'the script gives no help for it.'}"


def script_options(description: Description, grid: Grid) -> ScriptOptions:
    """The options under the names that this preset's `run.flags` and `run.rename` give them."""
    trial = grid.head(1)[0]
    style = grid.builder.parts.style.at(grid.positions(trial.point))
    names = {parameter_name(o.flags, style.flags, style.rename): o for o in description.offered()}
    rate = recognised(description, parameters.LEARNING_RATE)  # which most sweeps begin with
    given = {word.partition("=")[0] for word in trial.argv}
    pinned = [
        name
        for name, option in names.items()
        if (option.required or option is rate)
        and (name in trial.params or given.isdisjoint(option.flags))
    ]
    return ScriptOptions(
        by_id={short_key(f"params.{name}"): option for name, option in names.items()},
        pinned=tuple(short_key(f"params.{name}") for name in pinned),
        unlisted={
            short_key(f"params.{name}"): name
            for name, option in names.items()
            if option.kind == "switch" and not style.flag(name).switch
        },
    )
