"""A few outside calls at a time."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def each(call: Callable[[T], R], items: Sequence[T], at_once: int) -> list[R]:
    """The results in order. Not an executor, whose threads would hold up quitting."""
    if at_once <= 1 or len(items) <= 1:
        return [call(item) for item in items]
    results: dict[int, R] = {}
    errors: list[Exception] = []
    remaining = iter(range(len(items)))

    def work() -> None:
        try:
            for index in remaining:
                results[index] = call(items[index])
        except Exception as error:
            errors.append(error)

    threads = [threading.Thread(target=work, daemon=True) for _ in range(min(at_once, len(items)))]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    if errors:
        raise errors[0]
    return [results[index] for index in range(len(items))]
