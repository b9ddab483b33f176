"""The form as it is shown: each field's text, what was understood, and where a problem belongs."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from msgspec import Struct, structs

from ftsweep.errors import Problem
from ftsweep.form import edit_layer, field_text, fields, labels
from ftsweep.form.field_text import Understood
from ftsweep.form.fields import Field
from ftsweep.form.form import Form
from ftsweep.form.implied import Implied
from ftsweep.form.labels import SWEEP, tab_of


class FieldRow(Struct, frozen=True):
    field: Field
    text: str
    fallback: str = ""  # what applies while the text is empty
    inherited: bool = False  # the text comes from a layer below
    swept: bool = False  # it has several values, and nothing overrides them
    remark: str = ""  # such as "3 numbers"
    expansion: str = ""  # a range or a logspace, written out
    partners: tuple[str, ...] = ()  # the other keys of its zipped set
    before: tuple[str, ...] = ()  # inherited rules, which can only be added to


def rows(form: Form) -> list[FieldRow]:
    """A row for each field of the form."""
    found = form.fields()
    originals = form.originals(found)
    applied = form.applied()[0]
    own, below = edit_layer.definitions(applied), edit_layer.definitions(form.below)
    definitions = below | own
    backend = form.backends.get(form.backend)
    defaults = {f"backend.{k}": v for k, v in (backend.settings if backend else {}).items()}
    searched = {f.label for f in found if f.kind == "dimension" and _text(form, f, originals)}
    forced = {edit_layer.short_key(text.partition("=")[0].strip()) for text in form.sets}
    shown = []
    for field in found:
        text, (written, inherited) = _text(form, field, originals), originals[field.id]
        understood = field_text.understood(text) if field.kind == "values" else Understood()
        if field.section != labels.PARAMETERS and not understood.several:
            understood = understood._replace(remark="")
        if field.is_key and field.id in forced:
            understood = Understood(remark="--set wins")
        elif field.is_key and field.id in searched:
            understood = Understood(remark="searched", expansion=understood.expansion)
        partners: list[str] = []
        if field.is_key and field.id in definitions and definitions[field.id].paired:
            partners = edit_layer.partners(applied if field.id in own else form.below, field.id)
        default = defaults.get(field.id)
        if default not in (None, [], {}, ()):
            inherited = inherited or field_text.write(
                field.kind, [default] if field.kind == "values" else default
            )
        shown.append(
            FieldRow(
                field=field,
                text=text,
                fallback=inherited or (form.title if field.id == "name" else field.example),
                inherited=not written and text == inherited,
                swept=understood.several,
                remark=understood.remark,
                expansion=understood.expansion,
                partners=tuple(name for name in partners if name != field.id),
                before=_inherited_rules(form) if field.id == "rules.1.when" else (),
            )
        )
    return shown


def with_implied(shown: Sequence[FieldRow], implied: Mapping[str, Implied]) -> list[FieldRow]:
    """The rows, each empty one saying what applies in its place and where that comes from."""
    return [
        structs.replace(row, fallback=found.value, remark=f"from {found.source}")
        if not row.text.strip() and (found := implied.get(row.field.id))
        else row
        for row in shown
    ]


def _text(form: Form, field: Field, originals: dict[str, tuple[str, str]]) -> str:
    return form.typed.get(field.id, originals[field.id][0] or originals[field.id][1])


def _inherited_rules(form: Form) -> tuple[str, ...]:
    rules = form.below.get("rules")
    return tuple(
        f"{field_text.write('when', rule) or 'always'} → {field_text.write('then', rule)}"
        for rule in (rules if isinstance(rules, list) else ())
        if isinstance(rule, dict)
    )


def field_of(problem: Problem, form: Form, shown: Sequence[FieldRow]) -> str | None:
    """The id of the field that a problem is about, if it has one."""
    ids = [row.field.id for row in shown]
    name = problem.field
    if name in ids and not name.startswith("rules."):
        return name
    prefix = f"groups.{form.choices.group}." if form.choices.group else ""
    is_own = name.startswith(prefix) and problem.file in ("", form.source.file)
    name = re.sub(r"^groups\.[^.]+\.", "", name.removeprefix(prefix))
    if rule := re.match(r"rules\.(\d+)(\.when|\.else)?", name):
        if not is_own and problem.file:
            return None
        return _rule_field(int(rule[1]), "when" if rule[2] or rule[0] == name else "set", shown)
    if name.startswith("--set"):
        return fields.SETS.id if fields.SETS.id in ids else None
    name = edit_layer.short_key(re.sub(r"^(grid|zip(\.\d+)?)\.(?!\d+$)", "", name))
    if name.startswith("zip"):
        paired = [row.field.id for row in shown if row.partners]
        return next((id for id in reversed(paired) if id in problem.message), None)
    inside = [id for id in ids if f"{name}.".startswith(f"{id}.")]
    if inside:
        return max(inside, key=len)
    return next((id for id in ids if name and id.startswith(f"{name}.")), None)


def _rule_field(number: int, part: str, shown: Sequence[FieldRow]) -> str | None:
    """The field of the preset's rule of that number. Emptied rules have fields but no number."""
    used = [row.field.path for row in shown if row.field.id.startswith("rules.") and row.text]
    paths = list(dict.fromkeys(used))
    return f"rules.{int(paths[number - 1][1]) + 1}.{part}" if number <= len(paths) else None


def first_to_fill(form: Form, shown: Sequence[FieldRow]) -> str:
    """The field that the cursor starts on: one that is still to fill, or else the first list."""
    if empty := [row for row in shown if row.field.id in form.script.pinned and not row.text]:
        return empty[0].field.id
    if lists := [row for row in shown if row.swept and tab_of(row.field.section) == SWEEP]:
        return lists[0].field.id
    backend = form.backends.get(form.backend)
    settled = shown[0].text or (backend and backend.traits.sends_requests)
    return shown[1 if settled else 0].field.id


def possible_partners(row: FieldRow, shown: Sequence[FieldRow]) -> dict[str | None, str]:
    """The keys that a row's list can be paired with, each with its label. None unpairs it."""
    partners: dict[str | None, str] = {
        other.field.id: f"{other.field.label} ({other.remark})"
        for other in shown
        if other.field.is_key and other.swept
        if other.field.id not in (row.field.id, *row.partners)
    }
    if row.partners:
        partners[None] = "Unpair it"
    return partners
