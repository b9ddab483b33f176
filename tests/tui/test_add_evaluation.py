"""Adding an evaluation to a finished sweep, by keys."""

from tests.support.app import running


async def test_an_evaluation_is_corrected_added_and_ranks_the_sweep(ws, launch):
    session = launch("grid: {lr: [1, 2]}")
    async with running(ws, sweep="tiny") as user:
        await user.sees("2 succeeded")
        await user.press("v")
        await user.sees("Which command scores a checkpoint?")
        await user.press(*"echo f1: 0.${{ lr }}", "enter")
        await user.sees("Any settings")
        await user.press(*"metric=f1 top=0", "enter")
        await user.sees("  evaluate.eval1.top: 0 is not")
        await user.press("backspace", "2", "enter")
        await user.sees("Submit 2 evaluations to local?")
        await user.press("y")
        await user.sees("evaluations: 2 succeeded", "best eval1/f1 0.2000")
    assert [len(row.attempts) for row in session.status().rows] == [1, 1]
