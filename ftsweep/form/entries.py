"""The fields for the entries of a preset's lists and mappings, such as its rules and variants."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from ftsweep.form import fields
from ftsweep.form.edit_layer import ABSENT, Layer, get
from ftsweep.form.fields import Field
from ftsweep.form.schema_keys import SchemaKey


class Entries(Struct, frozen=True, kw_only=True):
    """The entries that are written, inherited, typed or added. These fields are a `Form`'s."""

    base: Layer
    below: Layer
    typed: dict[str, str]
    added: tuple[str, ...]

    def named(self, key: SchemaKey) -> Iterator[Field]:
        adder = fields.entry_adder(key)
        prefix = f"{adder.id}."
        added = [id.removeprefix(prefix) for id in self.added if id.startswith(prefix)]
        for name in (*self.merged(*key.path), *added):
            yield from fields.entry_fields(key, name)
        yield adder

    def merged(self, *path: str) -> dict[str, Any]:
        """The mapping at `path`, with this layer's entries over the inherited ones."""
        found = (get(layer, path) for layer in (self.below, self.base))
        return {k: v for mapping in found if isinstance(mapping, dict) for k, v in mapping.items()}

    def variants(self) -> Iterator[Field]:
        named = {
            axis: list(names) if isinstance(names, dict) else []
            for axis, names in self.merged("variants").items()
        }
        for id in self.added:
            if id.startswith("variants."):
                _, axis, name = id.split(".", 2)
                named.setdefault(axis, []).append(name)
        return (fields.variant_field(a, name) for a, names in named.items() for name in names)

    def dimensions(self) -> Iterator[Field]:
        added = [id.split(".", 2)[2] for id in self.added if id.startswith("search.")]
        return map(fields.dimension_field, [*self.merged("search", "space"), *added])

    def _entry_count(self, entries: Any, prefix: str) -> int:
        """How many entries a list has, with those that were begun by typing."""
        typed = (id for id, text in self.typed.items() if id.startswith(prefix) and text.strip())
        numbers = [int(id.removeprefix(prefix).split(".")[0]) for id in typed]
        return max([len(entries) if isinstance(entries, list) else 0, *numbers])

    def rules(self) -> Iterator[Field]:
        for index in range(self._entry_count(self.base.get("rules"), "rules.") + 1):
            yield from fields.rule_fields(index)

    def retries(self) -> Iterator[Field]:
        own = get(self.base, ("policy", "retry"))
        entries = get(self.below, ("policy", "retry")) if own is ABSENT else own
        count = self._entry_count(entries, "policy.retry.")
        for index in range(count + 1):
            yield from fields.retry_fields(index, used=index < count)
