"""The form's fields: those that follow from the schema, and those for a preset's own names."""

from __future__ import annotations

import functools
from collections.abc import Iterator

from msgspec import Struct, structs

from ftsweep.form import labels
from ftsweep.form.edit_layer import Path, section_of
from ftsweep.form.field_text import Kind
from ftsweep.form.labels import Label
from ftsweep.form.schema_keys import BOOLEANS, SchemaKey, schema_keys
from ftsweep.language import schema
from ftsweep.language.values import write_value
from ftsweep.sweep.traits import Setting


class Field(Struct, frozen=True):
    """One line that can be typed in.

    With a `path`, it is the setting at that place in the layer. Without one, its `id` is a key that
    can be fixed or swept, or one of CHOICE_IDS, or starts with `+` and adds other fields by name.
    """

    id: str
    label: str
    help: str
    kind: Kind = "values"
    path: Path = ()
    example: str = ""  # shown while it is empty
    options: tuple[str, ...] = ()
    section: str = ""
    only_known: bool = False  # its suggestions are all that it can take

    @property
    def adds(self) -> bool:
        return self.id.startswith("+")

    @property
    def is_key(self) -> bool:
        return not self.path and not self.adds and self.id not in CHOICE_IDS

    @property
    def many(self) -> bool:
        """Whether commas divide its text into several values."""
        return self.kind in ("values", "list")


def _adder(name: str, label: str, help: str, example: str) -> Field:
    return Field(f"+{name}", f"+ {label}", help, kind="text", example=example)


MODEL = Field("model", "Model", "A Hub name or a folder. Commas make a list.", example="not set")
DATASET = Field(
    "dataset", "Dataset", "A Hub name or a file. Commas make a list.", example="not set"
)
BACKEND = Field(
    "backend", "Backend", "Where jobs run: a kind, or a profile.", kind="text", example="local"
)
GROUP = Field(
    "--group", "Group", "The experiment to run. Changes go into it.", kind="text", example="none"
)
SETS = Field(
    "--set", "Overrides", "From --set, divided by ;. They beat every other value.", kind="text"
)
CHOICE_IDS = (BACKEND.id, GROUP.id, SETS.id)  # these change the Choices, as their flags would

ADD_KEY = _adder(
    "key",
    "parameter",
    help="Type the name of a trainer's flag, then press enter.",
    example="a name, such as weight_decay",
)
ADD_VARIANT = _adder(
    "variant",
    "variant",
    help="A named bundle of settings: type axis.name, then enter.",
    example="axis.name, such as size.small",
)
ADD_DIMENSION = _adder(
    "dimension",
    "dimension",
    help="Type the name of a parameter to sample, then press enter.",
    example="a name, such as learning_rate",
)
ADD_VARIABLE = _adder(
    "env",
    "variable",
    help="Type an environment variable's name, then press enter.",
    example="a name, such as WANDB_PROJECT",
)

# Schema keys whose fields depend on what the preset holds, each with the field that leads to them.
BUILT_FROM_PRESET = {
    **dict.fromkeys(("params", "vars", "grid", "zip"), ADD_KEY.id),
    "env": ADD_VARIABLE.id,
    "variants": ADD_VARIANT.id,
    "search.space": ADD_DIMENSION.id,
    "rules": "rules.1.when",
    "policy.retry": "policy.retry.1.cause",
    "backend": BACKEND.id,
    "groups": GROUP.id,
}
# Only the editor changes these: `version` has one value, and `extends` would change every row.
EDITOR_ONLY = ("version", "extends")
_SETTING_KINDS: dict[str, Kind] = {"list": "list", "map": "pairs", "mounts": "list"}


class SchemaFields(Struct, frozen=True):
    """The fields that follow from the schema."""

    by_section: dict[str, list[Field]]
    named: dict[str, tuple[SchemaKey, str]]  # keys with named entries and their sections, by adder
    retry_keys: tuple[SchemaKey, ...]

    def find(self, id: str) -> Field:
        return next(field for part in self.by_section.values() for field in part if field.id == id)


def from_schema() -> SchemaFields:
    return _from_schema(schema.PresetSection)


@functools.cache
def _from_schema(root: type[Struct]) -> SchemaFields:
    unplaced = {key.name: key for key in schema_keys(root)}
    retry_keys = unplaced["policy.retry"].entry_keys
    for name in (*BUILT_FROM_PRESET, *EDITOR_ONLY):
        del unplaced[name]
    by_section = {
        section: [_schema_field(unplaced.pop(name), label) for name, label in labelled.items()]
        for section, labelled in labels.LABELS.items()
    }
    named = {}
    for key in unplaced.values():
        section = labels.section_for(key.path, key.has_named_entries)
        fields = by_section.setdefault(section, [])
        if key.has_named_entries:
            named[entry_adder(key).id] = (key, section)
        else:
            fields.append(_schema_field(key, labels.label_for(key.path)))
    return SchemaFields(by_section, named, retry_keys)


def _schema_field(key: SchemaKey, label: Label, under: Path = ()) -> Field:
    """The field of one key. `under` is the path of the entry that holds it, if any."""
    steps = (str(step + 1) if isinstance(step, int) else step for step in under)
    default = "" if key.default is None else write_value(key.default)
    return Field(
        id=".".join((*steps, *key.path)),
        label=label.text,
        help=f"{key.help} {label.tip}".strip(),
        kind=label.kind or key.kind,
        path=() if key.sweepable else (*under, *key.path),
        example=label.example or default,
        options=label.options or key.choices,
    )


def retry_fields(index: int, used: bool) -> Iterator[Field]:
    """The fields of one retry. Of one that is not yet used, only the first, which begins it."""
    for key in from_schema().retry_keys:
        label = labels.RETRY_LABELS.get(key.name) or Label(f"  {key.name}")
        field = _schema_field(key, label, under=("policy", "retry", index))
        if not used:
            yield structs.replace(field, example="off")
            return
        yield field


def entry_adder(key: SchemaKey) -> Field:
    return _adder(key.name, key.path[-1], help=f"{key.help} Type a name.", example="a name")


def entry_fields(key: SchemaKey, name: str) -> list[Field]:
    """The fields of one named entry of `key`."""
    return [
        _schema_field(inner, Label(f"{name}.{inner.name}"), under=(*key.path, name))
        for inner in key.entry_keys
    ]


def backend_field(setting: Setting) -> Field:
    ending = ", as name=value." if setting.type == "map" else "."
    return Field(
        id=f"backend.{setting.name}",
        label=setting.name,
        help=setting.help.rstrip(".") + ending,
        kind=_SETTING_KINDS.get(setting.type, "values"),
        options=BOOLEANS if setting.type == "bool" else setting.choices,
    )


def key_field(key: str) -> Field:
    """The field of a parameter, a variable or another key that the schema does not name."""
    if section_of(key) == "params":
        help = "Such as 1e-5, 3e-5 or range(1, 5) or logspace(1e-5, 1e-3, 5). null omits it."
    else:
        help = "One value, or several with commas to compare them."
    return Field(id=key, label=key, help=help)


def variant_field(axis: str, name: str) -> Field:
    return Field(
        id=f"variants.{axis}.{name}",
        label=f"{axis}.{name}",
        help=f"What this choice of {axis} sets, as name=value. Empty removes it.",
        kind="pairs",
        path=("variants", axis, name),
        example="name=value, name=value",
    )


def dimension_field(key: str) -> Field:
    return Field(
        id=f"search.space.{key}",
        label=key,
        help="A range such as 1e-5 to 1e-3 log, or values such as 8, 16, 32.",
        kind="dimension",
        path=("search", "space", key),
    )


def rule_fields(index: int) -> Iterator[Field]:
    yield Field(
        id=f"rules.{index + 1}.when",
        label="When",
        help="Such as model=*11b* or learning_rate > 2e-5. Start with else to chain rules.",
        kind="when",
        path=("rules", index),
        example="a condition; empty is always",
    )
    yield Field(
        id=f"rules.{index + 1}.set",
        label="  then",
        help="Such as resources.gpus=8, bf16=null, or skip to leave those trials out.",
        kind="then",
        path=("rules", index),
        example="name=value, or skip",
    )
