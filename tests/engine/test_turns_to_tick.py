"""Jobs that end together share their ticks, and none ends unseen."""

import time
from concurrent.futures import ThreadPoolExecutor

from ftsweep.runner.ticks import Ticker


def test_a_thousand_jobs_tick_a_few_times_and_one_tick_begins_after_the_last_end(tmp_path):
    window = 0.5

    def end(_):
        ticker = Ticker(
            {"folder": str(tmp_path), "owner": "any", "window": window, "canary": False}
        )
        ended = time.time()
        return ended, time.time() if ticker.take_turn(is_hurried=lambda: False) else None

    with ThreadPoolExecutor(50) as pool:
        ends, turns = zip(*pool.map(end, range(1000)), strict=True)
    ticks = [moment for moment in turns if moment]
    assert len(ticks) <= 2 * ((max(ends) - min(ends)) // window + 2)
    assert max(ticks) >= max(ends)
