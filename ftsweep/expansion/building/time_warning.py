"""A trial's `run.warning`, which needs a time limit to count back from."""

from __future__ import annotations

from typing import Any

from ftsweep.errors import Place
from ftsweep.expansion.building.trial_parts import Hardware, Parts, given, text_of
from ftsweep.expansion.cells import Cell, collect, derive
from ftsweep.language.schema import WarningSection
from ftsweep.language.units import format_time, parse_time
from ftsweep.sweep.trial import TimeWarning

_DEFAULT = WarningSection()


def warning_cell(parts: Parts) -> Cell[TimeWarning | None]:
    key_values = parts.key_values

    def make(values: dict[str, Any], hardware: Hardware) -> TimeWarning | None:
        if not values:
            return None
        key = f"run.warning.{'before' if 'before' in values else 'signal'}"
        place = next(key_values.definitions(key)).place
        if key_values.traits.sends_requests:
            raise place.error(
                f"{key_values.traits.title} does not start ftsweep's runner, which sends it",
                "Remove run.warning.",
            )
        before = parse_time(text_of(values.get("before"), str(_DEFAULT.before)))
        _check_lead(place, before, hardware.resources.seconds)
        return TimeWarning(text_of(values.get("signal"), _DEFAULT.signal), before)

    return derive([collect(key_values.section("run.warning"), given), parts.hardware], make)


def _check_lead(place: Place, before: int, limit: int | None) -> None:
    if limit is None:
        raise place.error("there is no time limit to warn of", "Set resources.time.")
    if before >= limit:
        raise place.error(
            f"{format_time(before)} before a limit of {format_time(limit)} leaves no time to train",
            "Make run.warning.before shorter, or resources.time longer. A bare number is minutes.",
        )
