"""The form's fields follow from the schema, and a key that is added there needs nothing here."""

from typing import Annotated, Literal

import msgspec
import pytest
from msgspec import Meta

from ftsweep.form import fields
from ftsweep.form.form import RULE_KEYS
from ftsweep.form.rows import rows
from ftsweep.language import schema

WITH_ALL_ROWS = "policy: {retry: [{times: 2}]}\ngroups: {small: {}}\n"


def dotted_keys(section, definitions, prefix=""):
    """Read from msgspec's JSON Schema, so that the form's own walk is not its own check."""
    for name, key in section["properties"].items():
        references = [option["$ref"] for option in key.get("anyOf", [key]) if "$ref" in option]
        if references:
            inner = definitions[references[0].rpartition("/")[2]]
            yield from dotted_keys(inner, definitions, f"{prefix}{name}.")
        else:
            yield prefix + name


def test_every_key_of_the_schema_has_a_field_with_help(form):
    definitions = msgspec.json.schema(schema.PresetSection)["$defs"]
    names = set(dotted_keys(definitions["PresetSection"], definitions))
    assert {"run.command", "policy.stop.asha.eta", "policy.retry.times"} <= names
    shown = {field.id: field for field in form(WITH_ALL_ROWS).fields()}
    for name in names - {"version", "extends"}:
        id = fields.BUILT_FROM_PRESET.get(name, name.replace("policy.retry.", "policy.retry.1."))
        reaching = shown.get(f"+{id}") or shown.get(id)
        if reaching is None:  # a section inside `run` is one field
            reaching = shown[id.rpartition(".")[0]]
            assert reaching.kind == "pairs" and id.rpartition(".")[2] in reaching.help
        assert reaching.help, f"{name} needs a description in the schema"
    assert {*RULE_KEYS["when"], *RULE_KEYS["then"]} == set(schema.keys_of(schema.RuleSection))


class Chime(schema.Section, frozen=True):
    """A sound."""

    pitch: int = 1
    length: str = "1s"


class Errand(schema.Section, frozen=True):
    command: schema.Words | None = None
    when: Literal["first", "last"] = "last"


class Paint(schema.Section, frozen=True):
    colours: list[Literal["red", "blue"]] = []


class LargerRun(schema.RunSection, frozen=True):
    dry_run: Annotated[bool, Meta(description="Do nothing")] = False
    mood: Literal["calm", "wild"] = "calm"
    chime: Chime | None = None


class LargerPreset(schema.PresetSection, frozen=True):
    run: LargerRun | None = None
    errands: dict[str, Errand | None] | None = None
    paint: Paint | None = None


@pytest.fixture
def larger(form, monkeypatch):
    opened = form("")
    monkeypatch.setattr(schema, "PresetSection", LargerPreset)
    return opened


def test_a_new_key_gets_its_label_help_default_and_choices(larger):
    shown = {row.field.id: row for row in rows(larger)}
    dry = shown["run.dry_run"]
    assert (dry.field.section, dry.field.label, dry.field.help) == ("Run", "Dry run", "Do nothing.")
    assert (dry.fallback, dry.field.options) == ("false", ("true", "false"))
    assert shown["run.chime"].field.help == "A sound: pitch, length."
    colours = shown["paint.colours"].field
    assert (colours.section, colours.options) == ("Paint", ("red", "blue"))


def test_what_is_typed_for_a_new_key_lands_in_its_place(larger):
    form, first = larger.add("+errands", "tidy=rm -r a, b")
    assert first == "errands.tidy.command"
    for id, text in {
        "run.dry_run": "true",
        "run.mood": "calm, wild",
        "run.chime": "pitch=2, length=5m",
        "errands.tidy.when": "first",
        "paint.colours": "red",
    }.items():
        form = form.edit(id, text)
    data = form.result()[0].data
    assert (data["run"]["dry_run"], data["run"]["chime"]) == (True, {"pitch": 2, "length": "5m"})
    assert data["grid"] == {"run.mood": ["calm", "wild"]}
    assert data["errands"] == {"tidy": {"command": "rm -r a, b", "when": "first"}}
    assert data["paint"] == {"colours": ["red"]}
