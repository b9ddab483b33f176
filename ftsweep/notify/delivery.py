"""Handing a notice to the user's command or webhook. A failure is a result, and names no URL."""

from __future__ import annotations

import os
import re
from typing import Literal

import msgspec
from msgspec import Struct

from ftsweep import processes
from ftsweep.conventions.secrets import without_secrets
from ftsweep.logs.terminal_text import printable
from ftsweep.notify.message import Message
from ftsweep.sweep.notify import Notify

Channel = Literal["command", "webhook"]

_COMMAND_SECONDS = 30
_CONNECT_SECONDS, _ANSWER_SECONDS = 5, 15
_LONGEST_ERROR = 200  # characters
# What a command says goes into the history. An error can quote a URL, or only its path.
_URL = re.compile(r"\b\w{1,20}://\S+|(?<=url: )/\S+|(?<=POST )/\S+")


class Failure(Struct, frozen=True):
    """Why a notice did not arrive, or may not have."""

    why: str
    never_left: bool = False  # certainly nobody got it, and another host may do better


def channels(notify: Notify) -> list[Channel]:
    given: dict[Channel, object] = {"command": notify.command, "webhook": notify.webhook_env}
    return [channel for channel, setting in given.items() if setting]


def lacks(notify: Notify, channel: Channel) -> str:
    """The variable that this process would need for the channel, if any."""
    unset = channel == "webhook" and not os.environ.get(notify.webhook_env)
    return notify.webhook_env if unset else ""


def deliver(message: Message, notify: Notify, channel: Channel, workdir: str) -> Failure | None:
    """Send it once. A command runs in `workdir`."""
    body = msgspec.json.encode(message)
    if channel == "command":
        return _run(notify, body + b"\n", workdir)
    return _post(notify.webhook_env, body)


def _run(notify: Notify, body: bytes, workdir: str) -> Failure | None:
    program, *arguments = notify.command
    result = processes.run(
        [os.path.expanduser(program), *arguments],
        _COMMAND_SECONDS,
        cwd=workdir,
        stdin=body,
        kill_group=True,
    )
    if result.ok:
        return None
    if result.status is None:
        return Failure(f"{program}: {result.reason}", never_left=result.outcome != "timed_out")
    said = result.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    said = without_secrets(_URL.sub("[hidden]", said), os.environ)
    ending = f": {printable(said)[:_LONGEST_ERROR]}" if said else ""
    return Failure(f"{program} ended with status {result.status}{ending}")


def _post(variable: str, body: bytes) -> Failure | None:
    import requests  # late: slow to import
    from urllib3.exceptions import ConnectTimeoutError, MaxRetryError

    # The library's own messages quote the URL, so none of them is passed on.
    try:
        with requests.post(
            os.environ[variable].strip(),
            data=body,
            headers={"Content-Type": "application/json"},
            timeout=(_CONNECT_SECONDS, _ANSWER_SECONDS),
            allow_redirects=False,
            stream=True,
        ) as response:
            status = response.status_code
    except ValueError:
        return Failure(f"{variable} does not hold an http or https URL")
    except OSError as error:
        cause = error.args[0] if error.args else None
        if isinstance(cause, MaxRetryError) and isinstance(cause.reason, ConnectTimeoutError):
            return Failure(f"the server in {variable} cannot be reached", never_left=True)
        return Failure(f"the server in {variable} gave no answer ({type(error).__name__})")
    return None if status < 300 else Failure(f"the server in {variable} answered HTTP {status}")
