"""200 empty jobs, from the command to the last job's end, against Hydra's multirun."""

from __future__ import annotations

import sys
from collections.abc import Iterator

from benchmarks.figure import Figure
from benchmarks.sandbox import sandbox

JOBS = 200
APP = """
import hydra

@hydra.main(version_base=None, config_path=".", config_name="config")
def main(config):
    pass

main()
"""


def run() -> Iterator[Figure]:
    values = ",".join(map(str, range(JOBS)))
    with sandbox() as box:
        (box.folder / "app.py").write_text(APP)
        (box.folder / "config.yaml").write_text("".join(f"{key}: 0\n" for key in "abcdefgn"))
        hydra = min(box.seconds(sys.executable, "app.py", "-m", f"n={values}") for _ in range(3))
        for title, command, target in (
            ("`true`", "['true']", "10 times faster"),
            ("an empty Python script", f"['{sys.executable}', empty.py]", ""),
        ):
            (box.folder / "empty.py").touch()
            fixed = ", ".join(f"{key}: 0" for key in "abcdefg")
            (box.folder / "empty.yaml").write_text(
                f"run: {{command: {command}}}\nparams: {{{fixed}}}\ngrid: {{n: [{values}]}}\n"
            )
            submit = ("ftsweep", "submit", "empty.yaml", "--yes", "--wait", "--name")
            ours = min(box.seconds(*submit, f"s{len(command)}-{n}") for n in range(3))
            met = ours * 10 <= hydra if target else None
            name = f"{JOBS} local jobs of {title}, to the last one's end"
            yield Figure(name, ours, "s", hydra, "Hydra's multirun of an empty task", target, met)
