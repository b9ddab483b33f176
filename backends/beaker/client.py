"""Running the `beaker` command, and telling its failures apart by their words."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from ftsweep import debug, processes
from ftsweep.backends.hosted.json_fields import brief, tables
from ftsweep.errors import BackendError, Problem

Fault = Literal[
    "offline",  # no request went out
    "login",
    "busy",
    "taken",  # the name is in use
    "missing",
    "uncertain",  # the request may have been carried out
    "refused",  # anything else
]


def _status(code: str) -> str:
    """An HTTP status as a word of its own, not as part of a name such as `tasks-512`."""
    return rf"(?<![\w./=-]){code}(?![\w/-]|\.\w)"


# The command exits 1 for everything. The first match counts.
_FAULTS: tuple[tuple[Fault, str], ...] = (
    ("offline", r"connection refused|no such host|network is unreachable|x509:"),
    ("login", _status("401") + r"|unauthori[sz]ed|unauthenticated|not logged in|invalid token"),
    ("busy", _status("429") + r"|too many requests|rate limit|retryable database conflict"),
    (
        "uncertain",
        _status("50[0-4]") + r"|internal (server )?error|unavailable|gateway|\bEOF\b|timed out"
        r"|i/o timeout|client\.timeout|deadline ?exceeded|connection reset|broken pipe|<html"
        r"|context canceled|invalid character|^panic",
    ),
    ("taken", _status("409") + r"|already in use|already exists"),
    ("missing", _status("404") + r"|not ?found|does not exist"),
)
_REMEDIES = {"login": "Run `beaker account login`, or export BEAKER_TOKEN."}


class CommandError(BackendError):
    def __init__(self, fault: Fault, message: str, remedy: str = "") -> None:
        super().__init__(Problem(message, remedy or _REMEDIES.get(fault, "")))
        self.fault = fault


def _fault(message: str, status: int | None, names: Sequence[str]) -> Fault:
    """The kind of a failure, from Beaker's message and exit status."""
    fallback: Fault = "refused" if message and status == 1 else "uncertain"
    for name in names:  # a word inside the user's names says nothing about the failure
        if len(name) > 8:
            message = message.replace(name, "")
    return next((fault for fault, words in _FAULTS if re.search(words, message, re.I)), fallback)


class Beaker:
    """The `beaker` command in one environment. Every failure is a CommandError."""

    def __init__(self, env: Mapping[str, str], deadline: float) -> None:
        self.env, self._deadline = env, deadline

    def run(self, *args: str) -> tuple[bytes, str]:
        """Run `beaker` with these arguments, and return its output and its stderr as one line."""
        what = " ".join(("beaker", *args[:2]))
        # A 401 starts an interactive login, so it gets neither stdin nor our terminal.
        result = processes.run(("beaker", *args), self._deadline, env=self.env, kill_group=True)
        if result.outcome == "timed_out":
            raise CommandError("uncertain", f"`{what}` did not finish in {self._deadline:g} s.")
        if result.outcome != "exited":
            message = f"The beaker command cannot be run: {result.reason}."
            raise CommandError("offline", message, "Install it, and put it on PATH.")
        said = result.stderr.decode("utf-8", "replace")
        if len(token := self.env.get("BEAKER_TOKEN", "")) > 7:
            said = said.replace(token, "[token]")
        said = brief(said[max(0, said.find("Error:")) :].removeprefix("Error:"))
        if result.ok:
            return result.stdout, said
        fault = _fault(said, result.status, names=args[2:])
        reason = said or f"exit status {result.status}"
        debug.log("`%s` failed (%s): %s", what, fault, reason)
        raise CommandError(fault, f"`{what}` failed: {reason}")

    def objects(self, *args: str) -> list[dict[str, Any]]:
        """The list that it prints with `--format json`."""
        output, _ = self.run(*args, "--format", "json")
        try:
            answer = json.loads(output)
        except ValueError:
            message = f"`beaker {' '.join(args[:2])}` printed something other than JSON."
            raise CommandError("uncertain", message, "Check that `beaker` is up to date.") from None
        return tables([answer] if isinstance(answer, dict) else answer)
