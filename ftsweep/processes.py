"""Running another program to its end, with a deadline."""

from __future__ import annotations

import contextlib
import os
import shlex
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from typing import IO, Literal

from msgspec import Struct

from ftsweep import debug

Outcome = Literal["exited", "timed_out", "not_found", "not_started"]


class ProcessResult(Struct, frozen=True):
    """How a program ended. Only one that exited has a status and output.

    What a program printed before its deadline is dropped: half an answer looks like a whole one.
    """

    outcome: Outcome
    status: int | None = None  # negative for a signal
    stdout: bytes = b""
    stderr: bytes = b""
    reason: str = ""  # why it did not exit, such as "Permission denied"

    @property
    def ok(self) -> bool:
        return self.status == 0


def run(
    argv: Sequence[str],
    deadline: float,
    *,
    env: Mapping[str, str] | None = None,
    cwd: str | None = None,
    umask: int = -1,
    stdin: bytes | int = b"",
    output: IO[bytes] | None = None,
    new_session: bool = False,
    kill_group: bool = False,
) -> ProcessResult:
    """Run a program and wait for it, for at most `deadline` seconds. A failure is a result too.

    `stdin` is the data to send, or a file descriptor. An `output` file takes stdout and stderr,
    which are otherwise returned. `new_session` cuts the program off from our terminal.
    `kill_group` does too, and at the deadline also kills whatever the program has started.

    The debug log gets `argv` and the outcome, but never the environment, the input or the output.
    """
    debug.log("run: %s", shlex.join(argv))
    began = time.monotonic()
    data = stdin if isinstance(stdin, bytes) and stdin else None
    if isinstance(stdin, bytes):
        stdin = subprocess.PIPE if data else subprocess.DEVNULL
    try:
        process = subprocess.Popen(
            argv,
            env=env,
            cwd=cwd,
            umask=umask,
            stdin=stdin,
            stdout=output or subprocess.PIPE,
            stderr=output or subprocess.PIPE,
            start_new_session=new_session or kill_group,
        )
    except OSError as error:
        outcome: Outcome = "not_found" if isinstance(error, FileNotFoundError) else "not_started"
        result = ProcessResult(outcome, reason=error.strerror or str(error))
    except ValueError as error:  # a null byte in an argument or a variable
        result = ProcessResult("not_started", reason=str(error))
    else:
        result = _wait(process, data, deadline, kill_group)
    ending = result.reason or f"exit status {result.status}"
    debug.log("ran %s for %.3f s: %s", argv[0], time.monotonic() - began, ending)
    return result


def _wait(
    process: subprocess.Popen[bytes], data: bytes | None, deadline: float, kill_group: bool
) -> ProcessResult:
    with process:
        try:
            stdout, stderr = process.communicate(data, timeout=deadline)
        except subprocess.TimeoutExpired:
            return ProcessResult("timed_out", reason=f"no answer within {deadline:g} s")
        finally:
            if process.returncode is None:  # the deadline, or Ctrl-C
                _kill(process, kill_group)
    return ProcessResult("exited", process.returncode, stdout or b"", stderr or b"")


def _kill(process: subprocess.Popen[bytes], whole_group: bool) -> None:
    if whole_group:
        with contextlib.suppress(ProcessLookupError):  # they have all just ended
            os.killpg(process.pid, signal.SIGKILL)
    else:
        process.kill()
