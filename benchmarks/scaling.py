"""`status` and `results` on 10,000 trials that really ran, against the same on 1,000."""

from __future__ import annotations

import json
from collections.abc import Iterator

from benchmarks.figure import Figure
from benchmarks.sandbox import sandbox

SIZES = (1_000, 10_000)
LOG = "".join(f"{{'loss': '{2 / n:.4g}', 'epoch': '{n / 20:g}'}}\n" for n in range(1, 21))


def run() -> Iterator[Figure]:
    with sandbox() as box:
        (box.folder / "train.log").write_text(LOG)
        for size in SIZES:
            preset = {
                "run": {"command": ["sh", "-c", "cat train.log"]},
                "grid": {"seed": list(range(size // 10)), "rank": list(range(10))},
            }
            (box.folder / f"s{size}.yaml").write_text(json.dumps(preset))
            box.seconds("ftsweep", "submit", f"s{size}.yaml", "--yes", "--wait")
        for title, flags in (
            ("status", ()),  # the first also fills the caches
            ("status", ("--json",)),
            ("results", ()),
            ("results", ("--format", "csv")),
        ):
            small, large = (
                min(box.seconds("ftsweep", title, f"s{size}", *flags) for _ in range(3))
                for size in SIZES
            )
            name = f"`{' '.join((title, *flags))}`, 10,000 trials"
            yield Figure(
                name, large, "s", small, "1,000 trials", "at most 10 times", large <= 10 * small
            )
