"""Trials as shell text: one command to read, or a script that runs them all."""

from __future__ import annotations

import functools
import re
import shlex
from collections.abc import Iterable, Mapping

from ftsweep.sweep.trial import CHECKPOINT, HOST, NODE_RANK, NUMBER, PORT, Trial


class LateWords:
    """Writes shell text in which a placeholder is read from the variable that `names` gives it."""

    def __init__(self, names: Mapping[str, str]) -> None:
        self._names = names
        self._pattern = re.compile(f"({'|'.join(map(re.escape, names))})")

    def found_in(self, text: str) -> bool:
        return self._pattern.search(text) is not None

    def word(self, text: str) -> str:
        """One word that stays text, apart from its placeholders."""
        if not self.found_in(text):
            return shlex.quote(text)
        parts = [part for part in self._pattern.split(text) if part]
        return "".join(
            f'"${self._names[p]}"' if p in self._names else shlex.quote(p) for p in parts
        )

    def setup(self, lines: str) -> str:
        """For `Trial.setup`, where a placeholder always stands inside single quotes."""
        return self._pattern.sub(lambda late: f"'\"${self._names[late[0]]}\"'", lines)


_LATE = LateWords(
    {
        NUMBER: "ftsweep_number",
        PORT: "ftsweep_port",
        CHECKPOINT: "ftsweep_checkpoint",
        HOST: "ftsweep_host",
        NODE_RANK: "ftsweep_node_rank",
    }
)
_word = functools.lru_cache(4096)(_LATE.word)  # most words are in many trials
_NUMBERS = "|".join(map(re.escape, (NUMBER, PORT, NODE_RANK)))
_QUOTED_NUMBER = re.compile(rf"""(["'])({_NUMBERS})\1""")
_FREE_PORT = 'import socket; s = socket.socket(); s.bind(("", 0)); print(s.getsockname()[1])'
_START = f"""\
#!/usr/bin/env bash
# Runs each trial once, in turn, on this machine. Exits 1 if any of them failed.
ftsweep_number=1 ftsweep_checkpoint= ftsweep_failed=0
ftsweep_host=${{MASTER_ADDR:-localhost}} ftsweep_node_rank=${{NODE_RANK:-0}}
ftsweep_free_port() {{ python3 -c '{_FREE_PORT}' 2>/dev/null || echo $((20000 + $$ % 10000)); }}
"""


def unquote_late_numbers(config: str) -> str:
    """A config in which a placeholder that stands alone for a number will be read as one."""
    return _QUOTED_NUMBER.sub(r"\2", config)


def shell_command(trial: Trial) -> str:
    """The command with its variables, quoted for a shell. Late values stay placeholders."""
    unset = [word for name in trial.unset for word in ("-u", name)]
    values = (f"{name}={shlex.quote(value)}" for name, value in trial.env.items())
    return " ".join([*(["env", *unset] if unset else []), *values, shlex.join(trial.argv)]).strip()


def script_parts(trials: Iterable[Trial]) -> list[str]:
    """A script that makes each trial's folder, writes its config, binds late values and runs it.

    The parts are left for the caller to join or write, since together they can be 50 MB.
    """
    return [_START, *map(_block, trials), '\nexit "$ftsweep_failed"\n']


def _block(trial: Trial) -> str:
    if not trial.argv:
        return f"\n# {trial.name} has no command: it is a request to the {trial.kind} backend.\n"
    lines = [f"mkdir -p {_word(trial.dir)}", f"cd {_word(trial.workdir)}"]
    if trial.config is not None and trial.config_path:
        config = _LATE.word(unquote_late_numbers(trial.config))
        lines.append(f"printf %s {config} > {shlex.quote(trial.config_path)}")
    for name in trial.unset:
        lines.append(f"unset {name}")
    for name, value in trial.env.items():
        lines.append(f"export {name}={_word(value)}")
    if trial.setup:
        lines.append(_LATE.setup(trial.setup))
    lines.append("exec " + " ".join(map(_word, trial.argv)))
    body = "\n  ".join(lines)
    if "$ftsweep_port" in body:
        body = f"ftsweep_port=$(ftsweep_free_port)\n  {body}"
    # The status is tested afterwards, because `( ... ) ||` would turn `set -e` off.
    return f"\n# {trial.name}\n(\n  set -e\n  {body}\n)\n[ $? -eq 0 ] || ftsweep_failed=1\n"
