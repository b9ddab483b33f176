"""Unquoted values that a person may have meant differently from how YAML reads them."""

from __future__ import annotations

import re

from ftsweep.errors import Problem
from ftsweep.language.syntax.scalars import is_number, read_scalar

CURLY = "“”„‘’‚«»"
_DECIMAL_COMMA = re.compile(r"[-+]?[0-9]+,[0-9]+(?:[eE][-+]?[0-9]+)?")
_INVISIBLE = "\u00a0\u200b\u202f\ufeff"


def decimal_comma(text: str) -> Problem:
    """The error for a number such as 0,001."""
    whole, _, rest = text.partition(",")
    thousands = f"{whole}{rest} for thousands, " if len(rest) == 3 and whole != "0" else ""
    return Problem(
        f"{text} has a comma inside a number",
        f"Write {whole}.{rest} for a decimal, {thousands}[{whole}, {rest}] for two values, "
        f'or "{text}" for text.',
    )


def split_number(left: str, right: str) -> bool:
    """Whether two items with only a comma between them are halves of one number, as in 0,001."""
    return len(right) > 1 and right[0] == "0" and bool(_DECIMAL_COMMA.fullmatch(f"{left},{right}"))


def ambiguity(text: str, axis: bool = False) -> Problem | None:
    """What is unclear about an unquoted text, if anything. With `axis`, a list is usual there."""
    if not text:
        return None
    if text[0] in CURLY:
        return Problem(
            f"{text} has curly quotes, which would be part of the value",
            f'Write "{text.strip(CURLY)}" with straight quotes.',
        )
    if text[0] in _INVISIBLE or text[-1] in _INVISIBLE:
        return Problem(
            f"{text!a} has a non-breaking or invisible space",
            "Type it again with ordinary spaces.",
        )
    if len(text) > 2000:
        return None
    if not text.isascii():
        dashed = text.replace("−", "-").replace("–", "-")
        if is_number(read_scalar(dashed)):
            return Problem(f"{text} has a dash in place of a minus sign", f"Write {dashed}.")
    if _DECIMAL_COMMA.fullmatch(text):
        return decimal_comma(text)
    items = re.split(r"\s*[,;，、]\s*|\s+", text.strip("(),; "))
    if not (len(items) > 1 or text[-1] == ",") or not all(is_number(read_scalar(i)) for i in items):
        if not axis or "," not in text or "${{" in text:
            return None
        items = [item.strip() for item in text.split(",")]
    return Problem(
        f"{text} is one text, not a list",
        f"Write [{', '.join(items)}] for a list ({','.join(items)} for an axis in --set), "
        f'or "{text}" for text.',
    )
