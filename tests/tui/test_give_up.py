"""Giving a job up in the app."""

from tests.support.app import running


async def test_only_another_hosts_job_can_be_given_up(ws, launch, monkeypatch):
    session = launch("params: {mode: wait}", wait=False)
    async with running(ws, sweep=session.name) as user:
        await user.sees("1 running")
        await user.press("L")
        await user.sees("Nothing to give up")
        monkeypatch.setattr("ftsweep.runner.records.machine", lambda: "another")
        await user.press("L")
        await user.sees("Give up 1 job?", "cannot tell")
        await user.press("y")
        await user.sees("Gave up 1 trial", "1 lost")
