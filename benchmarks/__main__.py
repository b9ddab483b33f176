"""Run every benchmark, or the named ones, and print a Markdown table."""

from __future__ import annotations

import importlib
import os
import re
import sys
from pathlib import Path

from benchmarks.figure import Figure


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def line(figure: Figure) -> str:
    cells = (
        figure.name,
        f"{number(figure.value)} {figure.unit}",
        f"{number(figure.baseline)} {figure.unit}: {figure.baseline_name}",
        number(figure.value / figure.baseline) if figure.baseline else "",
        figure.target,
        {True: "met", False: "**missed**", None: ""}[figure.met],
    )
    return f"| {' | '.join(cells)} |"


def main(names: list[str]) -> None:
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package is compiled
    os.environ.pop("PYTHONUNBUFFERED", None)  # which slows a baseline that prints
    files = sorted(Path(__file__).parent.glob("*.py"))
    known = [file.stem for file in files if re.search(r"^def run\(\)", file.read_text(), re.M)]
    if unknown := set(names) - set(known):
        sys.exit(f"No benchmark named {', '.join(sorted(unknown))}. Choose from {known}.")
    print("| Figure | ftsweep | Baseline | Ratio | Target | |\n|---|--:|---|--:|---|---|")
    for name in names or known:
        for figure in importlib.import_module(f"benchmarks.{name}").run():
            print(line(figure), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
