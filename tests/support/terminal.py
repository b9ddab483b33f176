"""A real pseudo-terminal around a command, with an emulator that says what a user would see."""

import os
import time

import pexpect
import pyte

KEYS = {
    "enter": "\r",
    "escape": "\x1b",
    "space": " ",
    "tab": "\t",
    "up": "\x1b[A",
    "down": "\x1b[B",
    "pageup": "\x1b[5~",
    "pagedown": "\x1b[6~",
    "backspace": "\x7f",
}
XTERM = {"TERM": "xterm-256color", "COLORTERM": "truecolor", "LANG": "C.UTF-8"}
_INHERITED = ("TERM", "COLORTERM", "LANG", "LC_ALL", "LC_CTYPE", "COLUMNS", "LINES", "NO_COLOR")
# pyte prints the ends of these, which set and reset the Kitty keyboard protocol.
_UNKNOWN_TO_PYTE = (b"\x1b[<u", b"\x1b[>25u")


class Terminal:
    """Use as a context manager. `output` holds every byte that the command has written."""

    def __init__(self, *command, size=(80, 24), env=XTERM, cwd=None):
        inherited = {name: value for name, value in os.environ.items() if name not in _INHERITED}
        self.child = pexpect.spawn(
            str(command[0]),
            [str(part) for part in command[1:]],
            dimensions=size[::-1],
            env=inherited | env,
            cwd=cwd,
        )
        self.child.delaybeforesend = None
        self.output = bytearray()
        self._screen = pyte.Screen(*size)
        self._stream = pyte.ByteStream(self._screen)
        self._fed = 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.child.close(force=True)

    def read(self, timeout=0.05):
        """The next bytes, or none if the command stays quiet for `timeout` seconds."""
        try:
            data = self.child.read_nonblocking(1 << 16, timeout)
        except pexpect.TIMEOUT:
            return b""
        except pexpect.EOF:
            time.sleep(timeout)
            return b""
        self.output += data
        return data

    def settle(self, quiet=0.3):
        while self.read(quiet):
            pass

    @property
    def screen(self):
        data, self._fed = bytes(self.output[self._fed :]), len(self.output)
        for sequence in _UNKNOWN_TO_PYTE:
            data = data.replace(sequence, b"")
        self._stream.feed(data)
        return self._screen

    def text(self):
        screen = self.screen
        rows = (screen.buffer[y] for y in range(screen.lines))
        return "\n".join("".join(row[x].data for x in range(screen.columns)) for row in rows)

    def line(self, part):
        """The first line on screen that holds `part`, or an empty one."""
        return next((line for line in self.text().split("\n") if part in line), "")

    def resize(self, columns, lines):
        self.screen.resize(lines, columns)
        self.child.setwinsize(lines, columns)

    def type(self, text):
        self.child.send(text.encode())

    def press(self, *keys):
        for key in keys:
            control = key.startswith("ctrl+")
            self.type(chr(ord(key[-1]) & 31) if control else KEYS.get(key, key))

    def until(self, condition, timeout=90):
        deadline = time.monotonic() + timeout
        while not (value := condition()):
            assert time.monotonic() < deadline, f"still false, on this screen:\n{self.text()}"
            while self.read(0.02) and time.monotonic() < deadline:
                pass
        return value

    def sees(self, *parts, timeout=90):
        self.until(lambda: all(part in self.text() for part in parts), timeout)

    def loses_sight_of(self, part):
        self.until(lambda: part not in self.text())

    def wait(self, timeout=30):
        """Wait for the command to end, and return its exit status."""
        self.until(lambda: not self.child.isalive(), timeout)
        self.settle(0.01)
        return self.child.exitstatus
