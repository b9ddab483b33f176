"""A short cut through the bulk of a Trainer's log: a bar, a loss, a bar, a loss.

It reads such a stretch a column at a time, at twice the speed and to the same result as reading
it line by line. Anything else ends the stretch, and is left to the scanner.
"""

from __future__ import annotations

import re
from functools import lru_cache
from math import isfinite
from operator import lt

from ftsweep.metrics.record import Shape
from ftsweep.metrics.stdout.steps import StepFinder
from ftsweep.metrics.stdout.tqdm import MARK, QUICK_RATE


def read_stretch(
    finder: StepFinder, shape: Shape, data: bytes, start: int, end: int
) -> tuple[int, int]:
    """Add the records like the last one that follow `start`, but for the final one.

    Returns how far that read, and how far it looked. The final record is left so that the scanner
    brings the run's own state up to date.
    """
    run, clues = finder.run, finder.clues
    steady = (
        run.now.finite_loss and run.now.bad_from is None and not (clues.stated or clues.lagging)
    )
    if not steady or clues.bar is None:
        return start, start
    match = _template(clues.bar.total, shape.names).match
    rows, read, looked = [], start, start
    while (brace := data.find(b"{", looked, end)) >= 0:
        bar = data.rfind(MARK, looked, brace)
        if bar < 0 or not (found := match(data, bar, end)):
            break
        rows.append(found.groups())
        read, looked = looked, found.end()
    if len(rows) < 2:
        return start, looked
    counts, *texts = zip(*rows[:-1], strict=True)
    steps = [clues.earlier_steps + int(count) for count in counts]
    try:
        columns = [list(map(float, column)) for column in texts]
    except ValueError:
        return start, looked
    losses, stride = columns[shape.loss], finder.hints.logging_steps or 1
    rising = all(map(lt, [max(run.step, clues.earlier_steps + 1), *steps], steps))
    usual = rising and all(losses) and isfinite(sum(losses)) and not any(n % stride for n in steps)
    if not usual or not run.curves.add_columns(shape.names, steps, columns):
        return start, looked
    run.step, clues.previous = steps[-1], [column[-1] for column in columns]
    run.epoch = clues.previous[shape.epoch] if shape.epoch >= 0 else 0
    return read, looked


@lru_cache(256)
def _template(total: int, names: tuple[str, ...]) -> re.Pattern[bytes]:
    """An unlabelled bar that is not quick, the blanks that wipe it, and a dictionary."""
    cells = b", ".join(b"'%b': '?([-+.0-9e]{1,30}+)'?" % re.escape(name.encode()) for name in names)
    return re.compile(
        rb"(?<=\n  \d|\n \d\d|\n\d\d\d)%%\|[^|\n]{0,999}+\| {0,9}+(\d{1,12}+)/%d "
        rb"\[[\d:]{1,12}+<[\d:?]{1,12}+, {0,9}+(?!%b)[ ./\w]{0,40}+\] {0,99}+\n[ \n]*+(?<=\n)"
        rb"\{%b\}\n" % (total, QUICK_RATE, cells)
    )
