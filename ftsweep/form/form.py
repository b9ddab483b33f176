"""The form: a preset, and the texts that were typed over it.

Only what was typed is written back, so every other setting stays exactly as it was. Changes go
into one layer: the chosen group, or else the file itself.
"""

from __future__ import annotations

import os
import re
from typing import Any

from msgspec import Struct, structs

from ftsweep.errors import InputError, Problem, refuse, suggest
from ftsweep.expansion.resolve import Choices
from ftsweep.form import edit_layer, field_text, fields, labels
from ftsweep.form.edit_layer import ABSENT, Layer, Path, get
from ftsweep.form.entries import Entries
from ftsweep.form.fields import Field
from ftsweep.form.script_options import ScriptOptions
from ftsweep.language.preset import Preset
from ftsweep.sweep.traits import Traits

# The keys of a rule that each of its two fields holds.
RULE_KEYS = {"when": ("when", "else"), "then": ("set", "skip")}
_ADDED_PREFIXES = {"+variant": "variants.", "+dimension": "search.space.", "+env": "env."}
_NOT_KEYS = ("variants.", "search.", "rules.", "+")  # the starts of other rows' ids


class BackendOption(Struct, frozen=True):
    """A kind of backend, or a profile of one."""

    traits: Traits
    settings: dict[str, Any] = {}


class Form(Struct, frozen=True, kw_only=True):
    """A preset with the texts that were typed over it. Each edit gives a new form."""

    source: Preset
    choices: Choices
    base: Layer  # the layer that is edited, before the typed texts
    below: Layer = {}  # all that it builds on, folded
    groups: tuple[str, ...] = ()
    backends: dict[str, BackendOption] = {}
    typed: dict[str, str] = {}  # by field id
    added: tuple[str, ...] = ()  # the ids of rows that the user asked for
    order: tuple[str, ...] = ()  # of the rows, which stay put when their keys move in the file
    source_text: str = ""  # with its comments, where it is known
    unsaved: bool = False  # `source` itself is on no disk
    script: ScriptOptions = ScriptOptions()

    @property
    def title(self) -> str:
        """The sweep's name, without its group."""
        names = (self.typed.get("name"), self.choices.name, self.source.data.get("name"))
        stem = os.path.splitext(os.path.basename(self.source.file))[0]
        return next((str(name) for name in (*names, stem) if name), "sweep")

    @property
    def changed(self) -> bool:
        """Whether it holds anything that is on no disk."""
        edits = any(field.id != "--group" for field, _ in self.changes())
        return (
            self.unsaved
            or edits
            or self.base != edit_layer.own(self.source.data, self.choices.group)
        )

    @property
    def wanted_group(self) -> str | None:
        """The group that is typed. If that is not the chosen one, the form must be opened again."""
        name = self.typed.get("--group", self.choices.group or "").strip()
        return name if name in self.groups or name not in ("", "none") else None

    @property
    def sets(self) -> tuple[str, ...]:
        """The `--set` texts, which beat the fields."""
        if "--set" not in self.typed or self.typed["--set"] == "; ".join(self.choices.sets):
            return self.choices.sets
        return tuple(filter(None, map(str.strip, self.typed["--set"].split("; "))))

    @property
    def backend(self) -> str:
        """The kind or profile that is chosen."""
        return self._backend_named(self.typed.get("backend", "").strip() or self._loaded_backend())

    @property
    def kind(self) -> str:
        backend = self.backends.get(self.backend)
        return backend.traits.kind if backend else ""

    def _backend_named(self, name: str) -> str:
        return next((known for known in self.backends if known.lower() == name.lower()), name)

    def _loaded_backend(self) -> str:
        for value in (self.choices.backend, self.base.get("backend"), self.below.get("backend")):
            if name := value.get("kind") if isinstance(value, dict) else value:
                return str(name)
        return "local"

    def fields(self) -> list[Field]:
        """Every field, in the order shown."""
        definitions = edit_layer.definitions(self.below) | edit_layer.definitions(self.base)
        found: dict[str, Field] = {}
        for title, section in self._sections(definitions).items():
            for field in section:
                field = structs.replace(self.script.describe(field), section=title)
                if field.id in definitions and definitions[field.id].swept:
                    field = structs.replace(field, kind="values", path=())
                found.setdefault(field.id, field)
        return list(found.values())

    def _sections(self, definitions: dict[str, edit_layer.Definition]) -> dict[str, list[Field]]:
        """Each section's fields. Of two with one id, the first counts."""
        from_schema, keys = fields.from_schema(), self._keys(definitions)
        declared, entries = from_schema.by_section, self._entries()
        backend = self.backends.get(self.backend)

        def others(*sections: str) -> list[Field]:
            return [fields.key_field(key) for key in keys if edit_layer.section_of(key) in sections]

        command, *basics = declared[labels.SWEEP]
        sections = {
            labels.SWEEP: [
                command,
                *([fields.GROUP] if self.groups else []),
                *(f for f in (fields.MODEL, fields.DATASET) if self._has_use_for(f.id, keys)),
                fields.BACKEND,
                *basics,
                *([fields.SETS] if self.choices.sets else []),
            ],
            labels.PARAMETERS: [*others("params", "vars"), fields.ADD_KEY],
            labels.VARIANTS: [*entries.variants(), fields.ADD_VARIANT, *entries.rules()],
            labels.RESOURCES: [*declared[labels.RESOURCES], *others("resources")],
            labels.BACKEND: [
                *map(fields.backend_field, backend.traits.settings if backend else ()),
                *(
                    field
                    for field in others("backend")
                    if not self._is_stale(field.id, definitions)
                ),
            ],
            labels.POLICY: [*declared[labels.POLICY], *entries.retries()],
            labels.SEARCH: [*declared[labels.SEARCH], *entries.dimensions(), fields.ADD_DIMENSION],
            labels.RUN: [*declared[labels.RUN], *others("run", "env"), fields.ADD_VARIABLE],
        }
        for title, section in declared.items():
            sections.setdefault(title, list(section))
        for key, title in from_schema.named.values():
            sections[title] += entries.named(key)
        return sections

    def _entries(self) -> Entries:
        return Entries(base=self.base, below=self.below, typed=self.typed, added=self.added)

    def _has_use_for(self, id: str, keys: list[str]) -> bool:
        return not self.script.lacks(id) or id in keys or id in self.typed

    def _keys(self, definitions: dict[str, edit_layer.Definition]) -> list[str]:
        """The keys that are defined or were added: as last shown, or else with the axes first."""
        ranks = {"grid": 0, "zip": 1}
        keys = sorted(definitions, key=lambda key: ranks.get(str(definitions[key].path[0]), 2))
        keys += [id for id in self.added if not id.startswith(_NOT_KEYS)]
        keys = [*self.script.pinned, *keys, *(id for id in self.typed if id in self.script.by_id)]
        places = {id: place for place, id in enumerate(self.order)}
        keys.sort(key=lambda key: places.get(key, len(places)))
        return [key for key in keys if key != "backend.kind"]

    def _is_stale(self, key: str, definitions: dict[str, edit_layer.Definition]) -> bool:
        """Whether a fixed backend setting belongs to a kind that is no longer chosen."""
        return self._changes_kind() and key in definitions and not definitions[key].swept

    def _changes_kind(self) -> bool:
        """Whether the chosen backend is of another kind than the preset's."""
        written = structs.replace(self, typed={}, choices=Choices()).backend
        old, new = self.backends.get(written), self.backends.get(self.backend)
        return not (old and new and old.traits.kind == new.traits.kind) and written != self.backend

    def _needs_backend_choice(self) -> bool:
        """Whether another kind's settings are in rules, axes or lower layers.

        Only `--backend` can drop those.
        """
        rest = [self.base | {"backend": None}, self.below]
        return edit_layer.has_backend_settings(rest) and self._changes_kind()

    def written(
        self, layer: Layer, field: Field, definitions: dict[str, edit_layer.Definition]
    ) -> str:
        """A field's text in one layer, whose `definitions` are given."""
        if not field.is_key:
            value = get(layer, field.path) if field.path else ABSENT
            if value is ABSENT or (field.kind in RULE_KEYS and not isinstance(value, dict)):
                return ""
            return field_text.write(field.kind, value)
        definition = definitions.get(field.id)
        if not definition or self._is_dropped_with_kind(field, definition):
            return ""
        return field_text.write(
            field.kind, definition.values if field.kind == "values" else definition.values[0]
        )

    def _is_dropped_with_kind(self, field: Field, definition: edit_layer.Definition) -> bool:
        return field.id.startswith("backend.") and not definition.swept and self._changes_kind()

    def originals(self, wanted: list[Field]) -> dict[str, tuple[str, str]]:
        """Each field's text before any typing: its own, and the one that it inherits."""
        own, below = edit_layer.definitions(self.base), edit_layer.definitions(self.below)
        texts = {
            field.id: (
                self.written(self.base, field, own),
                "" if field.kind in RULE_KEYS else self.written(self.below, field, below),
            )
            for field in wanted
        }
        texts["backend"] = (self._loaded_backend(), "")
        texts["--group"] = (self.choices.group or "", "")
        texts["--set"] = ("; ".join(self.choices.sets), "")
        if self.choices.name:
            texts["name"] = (self.choices.name, "")
        return texts

    def edit(self, id: str, text: str) -> Form:
        form = structs.replace(self, typed=self.typed | {id: text})
        return form._fit_gpus(self)._fit_share(self) if id == "backend" else form

    def _fit_gpus(self, before: Form) -> Form:
        """Turn `gpus: all` into 1 on leaving the local backend, which alone can count them."""
        field = fields.from_schema().find("resources.gpus")
        own, inherited = self.originals([field])[field.id]
        typed = dict(self.typed)
        if (own or inherited) == "all" and self.kind and self.kind != before.kind:
            if self.kind != "local":
                typed.setdefault(field.id, "1")
            elif typed.get(field.id) == "1":
                del typed[field.id]
        return structs.replace(self, typed=typed)

    def _fit_share(self, before: Form) -> Form:
        """On coming to Slurm, ask for a fair share of the node, unless the preset has its say."""
        field, typed = fields.from_schema().find("resources.fair_share"), dict(self.typed)
        if self.kind != before.kind and not any(self.originals([field])[field.id]):
            if self.kind == "slurm":
                typed.setdefault(field.id, "true")
            elif typed.get(field.id) == "true":
                del typed[field.id]
        return structs.replace(self, typed=typed)

    def add(self, adder: str, text: str) -> tuple[Form, str]:
        """Add the row that `text` names, with its values if it has `=`. Also returns its id."""
        match = re.fullmatch(r"(?:--)?([^\s=:,]+)(?:\s*[=:]\s*|\s+|$)(.*)", text.strip())
        if not match or (adder == "+variant" and not re.fullmatch(r"[^.]+\..+", match[1])):
            example = "size.small" if adder == "+variant" else "weight_decay"
            raise refuse("type a name first", f"For example: {example}")
        form = self.edit(adder, "")
        if named := fields.from_schema().named.get(adder):
            id = fields.entry_fields(named[0], match[1])[0].id
            form = structs.replace(form, added=(*self.added, f"{adder}.{match[1]}"))
            return (form.edit(id, match[2]) if match[2] else form), id
        id = _ADDED_PREFIXES.get(adder, "") + edit_layer.short_key(match[1])
        if not any(field.id == id for field in self.fields()):
            if adder == "+key" and id.startswith(_NOT_KEYS):
                raise refuse(f"{id} is not a parameter's name", "Use the section below.")
            form = structs.replace(form, added=(*self.added, id))
        if switch := self.script.unlisted.get(id):
            form = form._with_switch(switch)
        if adder == "+dimension" and not form._entries().merged("search").get("method"):
            form = structs.replace(
                form, typed={"search.method": "random", "search.trials": "8"} | form.typed
            )
        return (form.edit(id, match[2]) if match[2] else form), id

    def _with_switch(self, name: str) -> Form:
        field = fields.from_schema().find("run.switches")
        own, inherited = self.originals([field])[field.id]
        listed = self.typed.get(field.id, own or inherited)
        return self.edit(field.id, f"{listed}, {name}" if listed.strip() else name)

    def pair(self, key: str, other: str | None) -> Form:
        """Zip a key with `other` and its partners. With None, take it out of its zipped set."""
        layer = self.applied()[0]
        definitions = edit_layer.definitions(self.below) | edit_layer.definitions(layer)
        if missing := [name for name in (key, other) if name and name not in definitions]:
            raise refuse(f"{missing[0]} has no values yet", "Type them first.")
        layer = self._copy_inherited_pairing(layer, key)
        rest = [name for name in edit_layer.partners(layer, key) if name != key]
        unpaired = [key, *rest] if len(rest) == 1 else [key]  # one list alone is no pair
        for name in unpaired:
            layer = edit_layer.with_values(
                edit_layer.without(layer, name), name, definitions[name].values
            )
        if other:
            layer = self._copy_inherited_pairing(layer, other)
            names = [*(edit_layer.partners(layer, other) or [other]), key]
            layer = edit_layer.with_pairing(
                layer, {name: definitions[name].values for name in names}
            )
        return structs.replace(self, base=layer).ordered_like(self)

    def ordered_like(self, other: Form) -> Form:
        return structs.replace(self, order=tuple(field.id for field in other.fields()))

    def _copy_inherited_pairing(self, layer: Layer, key: str) -> Layer:
        """Copy an inherited zipped set, since replacing one of its lists would split it."""
        own, below = edit_layer.definitions(layer), edit_layer.definitions(self.below)
        names = (
            [] if key in own else [n for n in edit_layer.partners(self.below, key) if n not in own]
        )
        return (
            edit_layer.with_pairing(layer, {n: below[n].values for n in names}) if names else layer
        )

    def changes(self) -> list[tuple[Field, str]]:
        """The fields whose text is no longer what was loaded."""
        typed_in = [field for field in self.fields() if field.id in self.typed and not field.adds]
        originals = self.originals(typed_in)
        texts = ((field, self.typed[field.id].strip()) for field in typed_in)
        return [
            (f, text) for f, text in texts if text != (originals[f.id][0] or originals[f.id][1])
        ]

    def applied(self) -> tuple[Layer, list[Problem]]:
        """The layer with every text that can be read, and what is wrong with the others."""
        layer, problems = self.base, []
        if (group := self.wanted_group) and self.groups and group not in self.groups:
            message = f"there is no group {group}"
            problems.append(Problem(message, suggest(group, self.groups), field="--group"))
        for field, text in self.changes():
            try:
                layer = self._apply(layer, field, text)
            except InputError as error:
                problems.append(structs.replace(error.problems[0], field=field.id, line=0))
        return layer, problems

    def _apply(self, layer: Layer, field: Field, text: str) -> Layer:
        if field.id == "backend":
            settings = layer.get("backend")
            if self._needs_backend_choice():
                return layer
            if isinstance(settings, dict) and not self._changes_kind():
                return layer | {"backend": settings | {"kind": self.backend}}
            return layer | {"backend": self.backend}
        if field.id in fields.CHOICE_IDS:
            return layer
        value = field_text.read(field.kind, text) if text else ABSENT
        if field.is_key:
            if value is ABSENT:
                return edit_layer.without(layer, field.id)
            values = value if field.kind == "values" else [value]
            layer = self._copy_inherited_pairing(layer, field.id) if values else layer
            return edit_layer.with_values(layer, field.id, values)
        if field.kind in RULE_KEYS:
            for key in RULE_KEYS[field.kind]:
                layer = edit_layer.changed(layer, (*field.path, key), get(value, (key,)))
            return layer
        if field.kind == "dimension" and text:
            layer = edit_layer.without(layer, field.label)
        return edit_layer.changed(self._copy_inherited_whole(layer, field.path), field.path, value)

    def _copy_inherited_whole(self, layer: Layer, path: Path) -> Layer:
        """Copy an inherited variant axis or retry list, which a later layer replaces whole."""
        whole = path[0] == "variants" or path[:2] == ("policy", "retry")
        if whole and get(layer, path[:2]) is ABSENT:
            return edit_layer.changed(layer, path[:2], get(self.below, path[:2]))
        return layer

    def result(self) -> tuple[Preset, Choices]:
        """The preset and choices that the form stands for. Raises InputError for a bad text."""
        layer, problems = self.applied()
        if problems:
            raise InputError(*problems)
        ids = {field.id for field, _ in self.changes()}
        choices = structs.replace(self.choices, name=None) if "name" in ids else self.choices
        if "backend" in ids:
            chosen = self.backend if self._needs_backend_choice() else None
            choices = structs.replace(choices, backend=chosen)
        choices = structs.replace(choices, sets=self.sets)
        data, group = self.source.data, self.choices.group
        if layer == edit_layer.own(data, group) and ids <= {*fields.CHOICE_IDS}:
            return self.source, choices
        layer = edit_layer.tidy(layer)
        data = edit_layer.changed(data, ("groups", group), layer) if group else layer
        return Preset(data, self.source.file, self.source.has_comments), choices
