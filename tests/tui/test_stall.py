"""The Jobs screen while the file server does not answer."""

import time
from unittest import mock

from tests.support.app import running


async def test_the_header_ages_and_the_banner_says_why(ws, launch, monkeypatch):
    monkeypatch.setattr("ftsweep.tui.refresh._STALLED", 0)
    session = launch("params: {mode: wait}", wait=False)
    async with running(ws, sweep=session.name) as user:
        await user.sees("updated just now")
        later = mock.Mock(wraps=time, time=lambda: time.time() + 130)
        with user.screen.session._sweep.lock:  # as a read that never returns would hold it
            await user.sees("Waiting for this sweep's files")
            with mock.patch("ftsweep.tui.jobs.screen.time", later):
                await user.sees("updated 2 min ago")
        await user.loses_sight_of("Waiting for this sweep's files")
