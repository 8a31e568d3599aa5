"""Run a few requests at a time, and stop promptly."""

import queue
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

GRACE_SECONDS = 2  # after a failure, for the answers that are under way and will be paid for


def as_completed(work: Callable[[Item], Result], items: Iterable[Item], limit: int) -> Iterator[Result]:
    """An item is taken only when it can start. Results that have arrived are yielded before any error is raised.

    The threads are daemons, since Python would wait at exit for an executor's, and so for a silent server.
    """
    outcomes: queue.SimpleQueue[tuple[Any, BaseException | None]] = queue.SimpleQueue()
    running = 0

    def run(item: Item) -> None:
        try:
            outcomes.put((work(item), None))
        except BaseException as error:
            outcomes.put((None, error))

    def collect(until: int) -> Iterator[Result]:
        nonlocal running
        while running > until or not outcomes.empty():
            with suppress(queue.Empty):  # on Windows, Ctrl-C does not end a wait without a time-out
                result, error = outcomes.get(timeout=0.5)
                running -= 1
                if error:
                    raise error
                yield result

    try:
        for item in items:
            threading.Thread(target=run, args=(item,), daemon=True).start()
            running += 1
            yield from collect(until=limit - 1)
        yield from collect(until=0)
    except (Exception, KeyboardInterrupt) as failure:
        deadline = time.monotonic() + (GRACE_SECONDS if isinstance(failure, Exception) else 0)
        with suppress(queue.Empty):
            for _ in range(running):
                result, error = outcomes.get(timeout=max(0, deadline - time.monotonic()))
                if error is None:
                    yield result
        raise
