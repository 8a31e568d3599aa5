"""Calls that come at the same time from many threads, worked as one batch."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Generic, TypeVar

from more_itertools import flatten, split_into

MOST_GATHERED = 1024  # items
PAUSE, MOST_PAUSES = 0.002, 25  # in seconds. A batch waits for as long as calls keep coming.

Item = TypeVar("Item")
Result = TypeVar("Result")


class Gatherer(Generic[Item, Result]):
    """`work` gives a result for each item, whatever the others are. It only ever runs in one thread."""

    def __init__(self, work: Callable[[list[Item]], list[Result]]) -> None:
        self._work, self._worker = work, ThreadPoolExecutor(1, "capwap-reward")
        self._waiting: deque[tuple[Sequence[Item], Future[list[Result]]]] = deque()

    def __reduce__(self) -> tuple[Any, ...]:
        return Gatherer, (self._work,)

    def submit(self, items: Sequence[Item]) -> Future[list[Result]]:
        future: Future[list[Result]] = Future()
        self._waiting.append((items, future))
        self._worker.submit(self._take)
        return future

    def _take(self) -> None:
        count = 0
        for _ in range(MOST_PAUSES):
            if count == (count := len(self._waiting)):
                break
            time.sleep(PAUSE)
        calls, size = [], 0
        while self._waiting and size < MOST_GATHERED:
            items, future = self._waiting.popleft()
            if future.set_running_or_notify_cancel():
                calls.append((items, future))
                size += len(items)
        if calls:
            self._answer(calls)

    def _answer(self, calls: Sequence[tuple[Sequence[Item], Future[list[Result]]]]) -> None:
        """One caller's fault must not fail the others."""
        try:
            results = self._work(list(flatten(items for items, _ in calls)))
        except BaseException as error:
            if len(calls) == 1:
                calls[0][1].set_exception(error)
            else:
                self._answer(calls[: len(calls) // 2])
                self._answer(calls[len(calls) // 2 :])
        else:
            for (_, future), own in zip(calls, split_into(results, [len(items) for items, _ in calls]), strict=True):
                future.set_result(own)
