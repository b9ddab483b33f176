"""Driving the real app without a terminal: keys in, the screen's text out.

async with running(ws) as user:
    await user.press("n")
    await user.sees("Compose")
"""

import asyncio
import contextlib
import os
import time
from unittest import mock

from ftsweep.tui.app import Start, SweepApp

PATIENCE = 60  # seconds


class User:
    def __init__(self, pilot):
        self.pilot = pilot
        self.app = pilot.app

    @property
    def screen(self):
        return self.app.screen

    def text(self):
        """What the terminal would show, notices included."""
        return "\n".join(strip.text for strip in self.screen._compositor.render_strips())

    def line(self, part):
        """The first line on screen that holds `part`, or an empty one."""
        return next((line for line in self.text().split("\n") if part in line), "")

    async def press(self, *keys):
        await self.pilot.press(*keys)
        await self._handled()

    async def _handled(self):
        while self.app.keys_waiting and self.app.is_running and self.app.return_code is None:
            await asyncio.sleep(0.005)

    async def type(self, text):
        """Type into the focused field, without a pause for each key."""
        from textual.events import Key
        from textual.keys import _character_to_key

        for character in text:
            self.app.post_message(Key(_character_to_key(character), character))
        await self.pilot.pause()
        await self._handled()
        await self.pilot.pause()

    async def click(self, part):
        """Click on the first place where this text shows."""
        line = self.line(part)
        await self.pilot.click(offset=(line.index(part), self.text().split("\n").index(line)))

    async def until(self, condition, timeout=PATIENCE):
        deadline = time.monotonic() + timeout
        while not (value := condition()):
            assert self.app.is_running, "the app has stopped"
            assert time.monotonic() < deadline, f"still false, on this screen:\n{self.text()}"
            await asyncio.sleep(0.05)
        return value

    async def sees(self, *parts, timeout=PATIENCE):
        await self.until(lambda: all(part in self.text() for part in parts), timeout)

    async def loses_sight_of(self, part):
        await self.until(lambda: part not in self.text())

    async def on(self, screen_class):
        """Wait for a screen to be on top, and return it."""
        await self.until(lambda: isinstance(self.screen, screen_class) and self.screen.is_mounted)
        await self.pilot.pause()
        return self.screen


@contextlib.asynccontextmanager
async def running(ws, screen=None, size=(80, 24), **start):
    """The app, opened at `Start(**start)`. `screen` is a function that makes one to push."""
    with mock.patch.dict(os.environ, FTSWEEP_ASCII=os.environ.get("FTSWEEP_ASCII", "0")):
        app = SweepApp(ws, Start(**start))  # the same text whatever the machine's locale
    async with app.run_test(size=size, notifications=True) as pilot:
        if screen:
            await app.push_screen(screen())
            await pilot.pause()
        yield User(pilot)
