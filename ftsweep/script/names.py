"""Between a script's flags and a preset's parameters, and what a wrong name was meant to be."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from ftsweep.conventions import parameters
from ftsweep.errors import closest
from ftsweep.expansion.building.flags import Flag

_SYNONYMS = (
    parameters.LEARNING_RATE,
    parameters.EPOCHS,
    parameters.STEPS,
    parameters.MICRO_BATCH,
    parameters.ACCUMULATION,
    parameters.SEED,
    parameters.MODEL_FLAGS,
    parameters.DATASET_FLAGS,
    parameters.OUTPUT_FOLDER,
    parameters.RESUME,
)


def parameter_name(flags: Collection[str], style: str, rename: Mapping[str, object]) -> str:
    """The parameter that gives one of an option's flags, under `run.flags` and `run.rename`."""
    for ours, theirs in rename.items():
        if Flag(str(theirs), style, False).option() in flags:
            return ours
    flag = next((flag for flag in flags if flag.startswith("--")), next(iter(flags)))
    return parameters.plain_name(flag) if style == "dashed" else flag.lstrip("-")


def meant_flag(flag: str, known: Collection[str], cutoff: float = 0.6) -> str | None:
    """The known flag that a wrong one stands for: a slip, another trainer's name, or a likeness."""
    by_name = {parameters.plain_name(each): each for each in reversed(list(known))}
    name = parameters.plain_name(flag)
    others = (other for names in _SYNONYMS if name in names for other in names if other in by_name)
    in_section = (other for other in by_name if other.endswith(f".{name}"))
    found = closest(name, by_name, 0.85) or next(others, None) or next(in_section, None)
    found = found or closest(name, by_name, cutoff)
    return by_name[found] if found else None
