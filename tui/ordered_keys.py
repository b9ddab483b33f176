"""Keys that arrive in a burst, as they do over a slow connection, handled one after the other.

Textual routes every waiting key before it runs the first one's binding. Typed quickly, the text
after `/` would miss its field, and its letters would run as commands. Text after a key that
opens a screen must also wait until that screen has loaded.
"""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import Callable, Sequence

from textual import events
from textual.app import App
from textual.message_pump import MessagePump

from ftsweep import debug

_PATIENCE = 1.0  # seconds; a widget that is closing never answers
_LONGEST_HOLD = 10.0  # seconds that keys wait for a screen, as on a stalled disk
_QUITS = ("ctrl+q", "ctrl+c")


async def _caught_up(node: MessagePump) -> None:
    """Wait until a node has handled the messages that are in its queue now."""
    reached = asyncio.Event()
    if node.call_later(reached.set):
        with debug.ignoring(TimeoutError):
            await asyncio.wait_for(reached.wait(), _PATIENCE)


class OrderedKeys(App[None]):
    """An app that routes a key only when the key before it has had its effect."""

    def __init__(self, ansi_color: bool | None = None) -> None:
        super().__init__(ansi_color=ansi_color)
        self._typed: deque[events.Event | None] = deque()  # the first is being handled
        self._handling: asyncio.Task[None] | None = None
        self._holds: dict[asyncio.Event, tuple[str, ...]] = {}  # with the keys that each lets by

    def hold_keys(self, until_escape: bool = False) -> Callable[[], None]:
        """Keep what is typed from now on until the function that this returns is called.

        `until_escape` is for a long wait that the user can cancel: it has no time limit.
        """
        released = asyncio.Event()
        self._holds[released] = (*_QUITS, "escape") if until_escape else _QUITS

        def release() -> None:
            released.set()
            self._holds.pop(released, None)

        if not until_escape:
            asyncio.get_running_loop().call_later(_LONGEST_HOLD, release)
        return release

    def drop_keys(self) -> None:
        """Forget the keys that wait, because the screen that they were meant for will not come."""
        self._typed = deque([None] * len(self._typed))

    @property
    def keys_waiting(self) -> int:
        return len(self._typed)

    async def on_event(self, event: events.Event) -> None:
        if not isinstance(event, events.Key | events.Paste) or event.is_forwarded:
            await super().on_event(event)
            return
        if isinstance(event, events.Key) and any(event.key in by for by in self._holds.values()):
            await super().on_event(event)
            return
        self._typed.append(event)
        if len(self._typed) > 1:
            return
        if self._holds:
            self._then(self._route)
        else:
            await self._route()

    async def _route(self) -> None:
        screen = self.screen
        path = (screen.focused or screen).ancestors_with_self
        if event := self._typed[0]:
            await super().on_event(event)
        self._then(self._next, path, screen)

    def _then(
        self,
        step: Callable[[], object],
        path: Sequence[MessagePump] = (),
        screen: MessagePump | None = None,
    ) -> None:
        """Take a step once these nodes are idle, and any screen but `screen` is ready for keys."""

        async def wait() -> None:
            for node in path:
                if node.is_running:
                    await _caught_up(node)
            ready = screen
            while self.is_running and self.screen_stack:
                if self._holds:
                    await next(iter(self._holds)).wait()
                elif self.screen is not ready:
                    ready = self.screen
                    await _caught_up(ready)  # so that it has a focus, and has asked for its hold
                else:
                    break
            self.call_later(step)

        self._handling = asyncio.create_task(wait())

    async def _next(self) -> None:
        self._typed.popleft()
        if self._typed:
            await self._route()
