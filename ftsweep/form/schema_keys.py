"""The keys of the preset schema, each with what a field needs: type, choices, default and help."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, get_args

from msgspec import NODEFAULT, Struct, inspect, structs

from ftsweep.form.field_text import Kind
from ftsweep.language import keys

BOOLEANS = ("true", "false")


class SchemaKey(Struct, frozen=True, kw_only=True):
    path: tuple[str, ...]
    help: str
    kind: Kind
    choices: tuple[str, ...] = ()
    default: Any = None
    sweepable: bool = False  # it can be in `grid` or `zip`
    entry_keys: tuple[SchemaKey, ...] = ()  # those of each entry, if it holds several sections
    has_named_entries: bool = False  # its entries are a mapping, not a list

    @property
    def name(self) -> str:
        return ".".join(self.path)


def schema_keys(root: type[Struct]) -> list[SchemaKey]:
    """Every key that takes a value, in the schema's order. A section gives its keys instead."""
    info = inspect.type_info(root)
    assert isinstance(info, inspect.StructType)
    return list(_section_keys(info, ()))


def _section_keys(section: inspect.StructType, prefix: tuple[str, ...]) -> Iterator[SchemaKey]:
    # An axis names a key as `section.key`, so what lies deeper there is one value.
    in_axes = bool(prefix) and prefix[0] in keys.SECTIONS
    for field in section.fields:
        path, types = (*prefix, field.encode_name), _alternatives(field.type)
        inner = _sections(types)
        if inner and not in_axes and not _sections(_item_types(types)):
            yield from _section_keys(inner[0], path)
        else:
            yield _key(section, field, path, in_axes)


def _key(
    section: inspect.StructType, field: inspect.Field, path: tuple[str, ...], in_axes: bool = False
) -> SchemaKey:
    types = _alternatives(field.type)
    is_boolean = _has(types, inspect.BoolType)
    sweepable = in_axes and not is_boolean
    entry_keys = tuple(
        _key(entry, inner, (inner.encode_name,))
        for entry in _sections(_item_types(types))
        for inner in entry.fields
    )
    annotation = next(one.type for one in structs.fields(section.cls) if one.name == field.name)
    return SchemaKey(
        path=path,
        help=_help(field.type),
        kind=_kind(types, sweepable),
        choices=BOOLEANS if is_boolean else _choices(types, annotation),
        default=None if field.default is NODEFAULT else field.default,
        sweepable=sweepable,
        entry_keys=entry_keys,
        has_named_entries=bool(entry_keys) and _has(types, inspect.DictType),
    )


def _kind(types: list[inspect.Type], sweepable: bool) -> Kind:
    if _has(types, inspect.StructType) or _has(types, inspect.DictType):
        return "pairs"
    if _has(types, inspect.ListType):
        is_command = _has(_item_types(types), inspect.AnyType)
        return "text" if is_command else "list"
    if sweepable:
        return "values"
    return "text" if all(isinstance(one, inspect.StrType) for one in types) else "value"


def _choices(types: list[inspect.Type], annotation: Any) -> tuple[str, ...]:
    """The only values that a key, or each of its items, takes. Empty if it takes others too."""
    values = _item_types(types) or types
    if not all(isinstance(one, inspect.LiteralType) for one in values):
        return ()
    return tuple(_literal_texts(annotation))


def _literal_texts(annotation: Any) -> Iterator[str]:
    """The texts of an annotation's Literals as the schema orders them. msgspec would sort them."""
    for argument in get_args(annotation):
        if isinstance(argument, str):
            yield argument
        else:
            yield from _literal_texts(argument)


def _help(annotated: inspect.Type) -> str:
    """The key's description as a sentence. For a section, it also names the keys inside."""
    description = ""
    if isinstance(annotated, inspect.Metadata):
        description = (annotated.extra_json_schema or {}).get("description", "")
    if sections := _sections(_alternatives(annotated)):
        description = (description or sections[0].cls.__doc__ or "").rstrip(".")
        description += f": {', '.join(field.encode_name for field in sections[0].fields)}"
    return f"{description}." if description else ""


def _alternatives(annotated: inspect.Type) -> list[inspect.Type]:
    """The plain types in a union, without null."""
    if isinstance(annotated, inspect.Metadata):
        return _alternatives(annotated.type)
    if isinstance(annotated, inspect.UnionType):
        return [one for member in annotated.types for one in _alternatives(member)]
    return [] if isinstance(annotated, inspect.NoneType) else [annotated]


def _item_types(types: list[inspect.Type]) -> list[inspect.Type]:
    """What the lists and mappings among these types hold."""
    found = []
    for one in types:
        if isinstance(one, inspect.ListType):
            found += _alternatives(one.item_type)
        elif isinstance(one, inspect.DictType):
            found += _alternatives(one.value_type)
    return found


def _sections(types: list[inspect.Type]) -> list[inspect.StructType]:
    return [one for one in types if isinstance(one, inspect.StructType)]


def _has(types: list[inspect.Type], wanted: type[inspect.Type]) -> bool:
    return any(isinstance(one, wanted) for one in types)
