"""Values with `${{ }}` in them, compiled once and filled in for each set of values."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from msgspec import Struct

from ftsweep.errors import refuse
from ftsweep.language.expressions.canonical import canonical, symbol
from ftsweep.language.expressions.functions import MAX_SIZE, check_size
from ftsweep.language.expressions.parse import Expression
from ftsweep.language.expressions.symbolic import Symbolic, bound, known
from ftsweep.language.values import EXPRESSION, spell

Values = Mapping[str, Any]
Part = str | Expression


class Template(Struct, frozen=True):
    """A compiled value: `fill` computes it, given a value for each of `names`.

    One that is built from smaller templates also has them as `parts`, and the function that
    `combine`s their results. Expansion uses those to cache each part by itself.
    """

    names: tuple[str, ...]
    fill: Callable[[Values], Any]
    parts: tuple[Template, ...] = ()
    combine: Callable[..., Any] | None = None


class Segment(Struct, frozen=True, gc=False):
    """A value as part of a text."""

    text: str
    hashed: str  # what stands for it in a trial's id
    symbolic: Symbolic | None


def compose(parts: Sequence[Template], combine: Callable[..., Any]) -> Template:
    """A template whose result is `combine` of the parts' results."""

    def fill(values: Values) -> Any:
        return combine(*[part.fill(values) for part in parts])

    return Template(names_of(parts), fill, tuple(parts), combine)


def then(template: Template, change: Callable[[Any], Any]) -> Template:
    """A template whose result is `change` of this one's."""
    return compose([template], change)


def literal(text: str) -> str:
    """What to write in a preset to get exactly this text, even if it has `${{` in it."""
    return text.replace("${{", '${{ "$" }}{{')


@functools.lru_cache(maxsize=4096)
def parse(source: str) -> Expression:
    return Expression(source)


def parts_of(text: str) -> list[Part]:
    """Plain texts and expressions, in order. No text is empty."""
    parts: list[Part] = []
    at = 0
    while (start := text.find("${{", at)) >= 0:
        match = EXPRESSION.match(text, start)
        if not match:
            raise refuse(
                f"the expression {text[start : start + 60]} is never closed",
                'End it with }}, and quote a value with # in it. A plain ${{ is ${{ "${{" }}.',
            )
        parts += [text[at:start], parse(match[1])]
        at = match.end()
    return [part for part in (*parts, text[at:]) if part != ""]


def has_expression(value: Any) -> bool:
    if isinstance(value, str):
        return "${{" in value
    if isinstance(value, dict):
        return any(map(has_expression, value.values()))
    return isinstance(value, list) and any(map(has_expression, value))


def compile_value(value: Any) -> Template:
    """Compile a text, list or mapping, with expressions at any depth."""
    if not has_expression(value):
        return Template((), lambda values: value)
    if isinstance(value, str):
        return compile_parts(parts_of(value))
    items = [compile_value(item) for item in (value.values() if type(value) is dict else value)]

    def fill(values: Values) -> Any:
        filled = [item.fill(values) for item in items]
        return gather(dict(zip(value, filled, strict=True)) if type(value) is dict else filled)

    return Template(names_of(items), fill)


def compile_parts(parts: Sequence[Part], null: str | None = None) -> Template:
    """Compile texts and expressions into one text. An expression alone keeps its type.

    `null` is written for an expression that gives null. Without it, that is an error.
    """
    if len(parts) == 1 and isinstance(parts[0], Expression):
        return Template(parts[0].names, functools.partial(compute, parts[0]))

    def fill(part: Part, values: Values) -> Segment:
        value = part if isinstance(part, str) else compute(part, values)
        if value is None and null is None and isinstance(part, Expression):
            raise refuse(
                f"{part.source} is null in some trials, so it cannot be part of a text",
                f'Give it a stand-in: ${{{{ {part.source} or "none" }}}}.',
            )
        return _segment(null if value is None else value, spell)

    segments = [Template(getattr(p, "names", ()), functools.partial(fill, p)) for p in parts]
    return compose(segments, _join)


def names_of(readers: Iterable[Template | Expression]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for reader in readers for name in reader.names))


def compute(expression: Expression, values: Values) -> Any:
    """An expression's result, put off until the trial has a name if it needs `trial.*`."""
    if expression.name:
        return values[expression.name]
    read = {name: values[name] for name in expression.names}
    facts = []
    for name in expression.computed:
        value = read[name]
        if type(value) is not Symbolic:
            continue
        if value.late:
            raise refuse(
                f"{expression.source} cannot be computed: {name} is only known when the job starts",
                f"Use it as it is, alone or inside a text: ${{{{ {name} }}}}.",
            )
        if value.fact:
            facts.append(value)
        else:
            read[name] = value.value
    if not facts:
        return expression.evaluate(read)

    def bind(trial: Mapping[str, str]) -> Any:
        return expression.evaluate({name: bound(value, trial) for name, value in read.items()})

    hashed = check_size(f"${{{{ {expression.shape} {canonical(read)} }}}}")
    late = any(type(value) is Symbolic and value.late for value in read.values())
    if any(type(value) is Symbolic and value.bind for value in read.values()):
        return Symbolic(f"${{{{ {expression.source} }}}}", hashed, bind=bind, late=late)
    return Symbolic(bind({}), hashed, late=late)


def join(items: Sequence[Any], write: Callable[[Any], str] = spell) -> Any:
    """The text that some values make together. However they are written, they hash the same."""
    return _join(*[_segment(item, write) for item in items], write=write)


def _segment(value: Any, write: Callable[[Any], str]) -> Segment:
    return Segment(write(known(value)), symbol(value), value if type(value) is Symbolic else None)


def _join(*segments: Segment, write: Callable[[Any], str] = spell) -> Any:
    texts = [segment.text for segment in segments]
    text, hashed = "".join(texts), "".join([segment.hashed for segment in segments])
    if len(text) + len(hashed) > 2 * MAX_SIZE:
        check_size(text + hashed)
    symbolic = [(at, segment.symbolic) for at, segment in enumerate(segments) if segment.symbolic]
    if not symbolic:
        return text if text == hashed else Symbolic(text, hashed, fact=False)
    waiting = [(at, value.bind) for at, value in symbolic if value.bind]

    def bind(trial: Mapping[str, str]) -> str:
        filled = texts.copy()
        for at, real in waiting:
            filled[at] = write(real(trial))
        return "".join(filled)

    late, fact = any(v.late for _, v in symbolic), any(v.fact for _, v in symbolic)
    return Symbolic(text, hashed, bind=bind if waiting else None, late=late, fact=fact)


def gather(items: list[Any] | dict[str, Any]) -> Any:
    """A list or mapping, which is symbolic if any of its items is."""
    check_size(items)
    values = items.values() if isinstance(items, dict) else items
    symbolic = [item for item in values if type(item) is Symbolic]
    if not symbolic:
        return items

    def each(change: Callable[[Any], Any]) -> Any:
        if isinstance(items, dict):
            return {key: change(item) for key, item in items.items()}
        return [change(item) for item in items]

    def bind(trial: Mapping[str, str]) -> Any:
        return each(lambda item: bound(item, trial))

    return Symbolic(
        each(known),
        canonical(items),
        bind=bind if any(item.bind for item in symbolic) else None,
        late=any(item.late for item in symbolic),
        fact=any(item.fact for item in symbolic),
    )
