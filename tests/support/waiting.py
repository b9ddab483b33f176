"""Waiting on a condition instead of on a sleep."""

import time


def until(condition, timeout=90):
    """Return the condition's first true value, or fail."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {timeout} s: {condition}"
        time.sleep(0.05)
    return value
