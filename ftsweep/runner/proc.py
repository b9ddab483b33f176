"""What /proc says about processes. Where it says nothing, nothing is known."""

from __future__ import annotations

import contextlib
import os


def read(pid: int, name: str) -> bytes:
    """One of a process's files, or nothing if it has ended or is another user's."""
    with contextlib.suppress(OSError), open(f"/proc/{pid}/{name}", "rb") as file:
        return file.read()
    return b""


def pids() -> list[int]:
    names = os.listdir("/proc") if os.path.isdir("/proc") else ()
    return [int(name) for name in names if name.isdigit()]


def stat(pid: int) -> list[bytes]:
    """The fields of `stat` that follow the process's name, from its state on."""
    return read(pid, "stat").rpartition(b")")[2].split()


def field(text: bytes, name: bytes) -> bytes:
    """The first word after `name:` in a file such as `status`, or "0"."""
    words = text.partition(b"\n" + name + b":")[2].split(None, 1)
    return words[0] if words else b"0"


def variable(pid: int, name: str) -> bytes | None:
    """A variable of the environment that the process was started with."""
    _, found, rest = (b"\0" + read(pid, "environ")).partition(b"\0" + name.encode() + b"=")
    return rest.partition(b"\0")[0] if found else None


def children() -> dict[int, list[int]]:
    """Every process's children, by its id."""
    found: dict[int, list[int]] = {}
    for pid in pids():
        fields = stat(pid)
        if len(fields) > 1:
            found.setdefault(int(fields[1]), []).append(pid)
    return found


def descendants(root: int) -> list[int]:
    by_parent, found = children(), [root]
    for pid in found:
        found.extend(by_parent.pop(pid, ()))
    return found[1:]
