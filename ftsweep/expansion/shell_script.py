"""Trials as shell text: one command to read, or a script that runs them all."""

from __future__ import annotations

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
        parts = [part for part in self._pattern.split(text) if part] or [""]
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


def shell_script(trials: Iterable[Trial]) -> str:
    """A script that makes each trial's folder, writes its config, binds late values and runs it."""
    return "\n".join([_START, *map(_block, trials), 'exit "$ftsweep_failed"\n'])


def _block(trial: Trial) -> str:
    if not trial.argv:
        return f"# {trial.name} has no command: it is a request to the {trial.kind} backend.\n"
    lines = [f"mkdir -p {shlex.quote(trial.dir)}", f"cd {shlex.quote(trial.workdir)}"]
    if trial.config is not None and trial.config_path:
        config = _LATE.word(unquote_late_numbers(trial.config))
        lines.append(f"printf %s {config} > {shlex.quote(trial.config_path)}")
    lines += [f"unset {name}" for name in trial.unset]
    lines += [f"export {name}={_LATE.word(value)}" for name, value in trial.env.items()]
    if trial.setup:
        lines.append(_LATE.setup(trial.setup))
    lines.append("exec " + " ".join(map(_LATE.word, trial.argv)))
    if any("$ftsweep_port" in line for line in lines):
        lines.insert(0, "ftsweep_port=$(ftsweep_free_port)")
    # The status is tested afterwards, because `( ... ) ||` would turn `set -e` off.
    body = "\n".join(f"  {line}" for line in ("set -e", *lines))
    return f"# {trial.name}\n(\n{body}\n)\n[ $? -eq 0 ] || ftsweep_failed=1\n"
