"""A hosted sweep through the real app, against the Tune Studio stand-in."""

from pathlib import Path

from tests.support.terminal import Terminal
from tests.support.tune_standin import tune_service  # noqa: F401


def test_submit_follow_the_log_cancel_and_lose_the_service(tune_service, configure):  # noqa: F811
    configure("[timing]\npoll = 0.5\ncall = 2")
    Path("p.yaml").write_text("backend: tune-test\nparams: {standin_hold: true}\ngrid: {n: [1, 2]}")
    with Terminal("ftsweep", "p.yaml") as terminal:
        terminal.sees("2 trials")
        terminal.press("ctrl+g")
        terminal.sees("Submit 2 jobs to tune-test?")
        terminal.press("y")
        terminal.sees("2 running")
        terminal.sees("{'loss'")
        terminal.press("c")
        terminal.sees("Cancel 1 job?")
        terminal.press("y")
        terminal.sees("1 cancelled")
        assert tune_service.created == 2
        tune_service.close()
        terminal.sees("cannot be asked")
        terminal.sees("1 running")
