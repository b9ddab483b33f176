"""A trial's step, marked where it is only our count."""

from __future__ import annotations

from ftsweep.metrics.summary import MetricSummary


def step_text(summary: MetricSummary, grouped: bool = False) -> str:
    """`300`, or `~300` for a count of lines. `grouped`: with commas between thousands."""
    if summary.step is None:
        return ""
    mark = "~" if summary.step_is_counted else ""
    return f"{mark}{summary.step:,}" if grouped else f"{mark}{summary.step}"
