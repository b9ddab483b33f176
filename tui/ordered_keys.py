"""Keys that arrive in a burst, as they do over a slow connection, handled one after the other.

Textual routes every waiting key before it runs the first one's binding. Typed quickly, the text
after `/` would miss its field, and its letters would run as commands.
"""

from __future__ import annotations

import asyncio
from collections import deque

from textual import events
from textual.app import App
from textual.message_pump import MessagePump

from ftsweep import debug

_PATIENCE = 1.0  # seconds; a widget that is closing never answers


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
        self._typed: deque[events.Event] = deque()  # the first is being handled
        self._handling: asyncio.Task[None] | None = None

    @property
    def keys_waiting(self) -> int:
        return len(self._typed)

    async def on_event(self, event: events.Event) -> None:
        if not isinstance(event, events.Key | events.Paste) or event.is_forwarded:
            await super().on_event(event)
            return
        self._typed.append(event)
        if len(self._typed) == 1:
            await self._route()

    async def _route(self) -> None:
        screen = self.screen
        path = list((screen.focused or screen).ancestors_with_self)
        await super().on_event(self._typed[0])

        async def wait_for_handlers() -> None:
            for node in path:
                if node.is_running:
                    await _caught_up(node)
            if self.is_running and self.screen_stack and self.screen is not screen:
                await _caught_up(self.screen)  # so that it has a focus
            self.call_later(self._next)

        self._handling = asyncio.create_task(wait_for_handlers())

    async def _next(self) -> None:
        self._typed.popleft()
        if self._typed:
            await self._route()
