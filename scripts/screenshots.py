"""Make docs/images/ from a real `ftsweep demo`: python -m scripts.screenshots

It needs the `test` extra, and takes a little longer than the demo does.
"""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from itertools import groupby
from pathlib import Path
from xml.sax.saxutils import escape

import pyte

from tests.support.terminal import XTERM, Terminal

ROOT = Path(__file__).resolve().parent.parent
SIZE = (136, 34)
CELL_WIDTH, CELL_HEIGHT = 8.4, 17
PATIENCE = 3600  # seconds
# The app runs from a temporary copy, so that no picture shows where this checkout is.
LAUNCH = "import ftsweep.cli.main as m; m.main()"


def svg(screen: pyte.Screen) -> str:
    """Each word is placed on its own cells, so the picture holds with any monospaced font."""
    grounds, texts = [], []
    for y in range(screen.lines):
        cells = [screen.buffer[y][x] for x in range(screen.columns)]
        x = 0
        for (ink, ground, bold, reverse), run in groupby(
            cells, lambda c: (c.fg, c.bg, c.bold, c.reverse)
        ):
            text = "".join(cell.data for cell in run)
            ink, ground = (ground, ink) if reverse else (ink, ground)
            left, top = x * CELL_WIDTH, y * CELL_HEIGHT
            if ground != "1c1c1c":
                size = f'width="{len(text) * CELL_WIDTH:.1f}" height="{CELL_HEIGHT}"'
                grounds.append(f'<rect x="{left:.1f}" y="{top}" {size} fill="#{ground}"/>')
            words = "".join(
                f'<tspan x="{left + word.start() * CELL_WIDTH:.1f}">{escape(word[0])}</tspan>'
                for word in re.finditer(r"[!-~]{1,24}|[─-▟■·]{1,12}|[^\s\u2800]", text)
            )
            if words:
                weight = ' font-weight="bold"' * bold
                texts.append(f'<text y="{top + 13}" fill="#{ink}"{weight}>{words}</text>')
            x += len(text)
    width, height = screen.columns * CELL_WIDTH + 16, screen.lines * CELL_HEIGHT + 16
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="-8 -8 {width:.0f} {height}"',
            ' font-family="DejaVu Sans Mono, Menlo, Liberation Mono, monospace" font-size="14">',
            f'<rect x="-8" y="-8" width="{width:.0f}" height="{height}" rx="8" fill="#1c1c1c"/>',
            '<g shape-rendering="crispEdges">',
            *grounds,
            "</g>",
            *texts,
            "</svg>\n",
        ]
    )


def shoot(terminal: Terminal, name: str, *awaited: str) -> None:
    terminal.sees(*awaited, timeout=PATIENCE)
    terminal.settle(0.5)
    path = ROOT / "docs" / "images" / f"{name}.svg"
    path.parent.mkdir(exist_ok=True)
    path.write_text(svg(terminal.screen), encoding="utf-8")
    print(path.relative_to(ROOT), flush=True)


def tour(terminal: Terminal) -> None:
    shoot(terminal, "compose", "Compose", "6 trials")
    terminal.press("ctrl+r")
    shoot(terminal, "review", "Review", "ftsweep.trainer")
    terminal.press("s")
    terminal.sees("y yes")
    terminal.press("y")
    terminal.until(lambda: re.search("[234] succeeded", terminal.text()), PATIENCE)
    halfway = re.compile(r"running.* [4-9]\d%")
    line = terminal.until(lambda: halfway.search(terminal.text()), PATIENCE)
    terminal.press(*"j" * (terminal.text()[: line.start()].count("\n") - 3))
    shoot(terminal, "jobs", "'loss'")
    terminal.sees("The sweep has ended: 6 succeeded", timeout=PATIENCE)
    terminal.loses_sight_of("The sweep has ended")
    terminal.press("g", "enter", *"/eval_loss", "enter")
    shoot(terminal, "log", "/eval_loss", "paused")
    terminal.press("escape")
    terminal.sees("› Jobs")
    terminal.press("a", "p")
    shoot(terminal, "results", "› Results", "best checkpoint", "by step")


def morning(terminal: Terminal, ftsweep: Callable[[str], None]) -> None:
    """The list of sweeps: the demo, beside one with a misspelt value and one that is running."""
    submit = "submit demo --yes --no-check --set learning_rate=1e-3,3e-3 --name"
    ftsweep(f"{submit} schedules --set lr_scheduler_type=cosin")
    ftsweep("wait schedules")
    ftsweep(f"{submit} longer --set max_steps=400")
    try:
        terminal.press("ctrl+p", *"open demo", "enter")
        terminal.sees("› Jobs")
        terminal.press("escape")
        terminal.until(lambda: re.search(r"running.* ~\d", terminal.text()), PATIENCE)
        shoot(terminal, "sweeps", "1 needs you", "by step")
    finally:
        ftsweep("cancel longer --yes")
        ftsweep("wait longer")


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="demo-") as name:
        folder = Path(name)
        (folder / "venv").symlink_to(sys.prefix)
        shutil.copytree(ROOT / "ftsweep", folder / "ftsweep")
        (folder / "project").mkdir()
        places = {f"FTSWEEP_{part}": f"{name}/{part.lower()}" for part in ("HOME", "CONFIG")}
        env = XTERM | places | {"PYTHONPATH": name}
        command = (folder / "venv/bin/python", "-c", LAUNCH)

        def ftsweep(words: str) -> None:
            subprocess.run([*command, *words.split()], env=os.environ | env, cwd=folder / "project")

        with Terminal(*command, "demo", size=SIZE, env=env, cwd=folder / "project") as terminal:
            tour(terminal)
            morning(terminal, ftsweep)


if __name__ == "__main__":
    main()
