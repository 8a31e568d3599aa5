"""A reader that answers with a span of the caption, and what its engines share."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol

import numpy as np
import numpy.typing as npt
from more_itertools import constrained_batches

from capwap_eval._base.batching import equal_length_batches
from capwap_eval._models.forks import running_batch
from capwap_eval._models.hardware import cpu_threads
from capwap_eval._models.reader.cached import NO_ANSWER, stored_answers
from capwap_eval._models.reader.protocol import Answer
from capwap_eval._models.reader.windows import Window, Windower, best_answer

# Pairs are tokenised and sorted a chunk at a time, which keeps memory flat however many there are.
CHUNK_CHARACTERS = 400_000

Logits = npt.NDArray[np.float32]
BATCH_TOKENS = 384  # enough rows to keep the matrix products at full speed, and few enough to stay in a core's cache

Integers = npt.NDArray[np.int64]
Forward = Callable[[Integers, Integers, Integers], Logits]
"""From ids, type ids and the wanted tokens' indices in the flattened batch, to those tokens' logits."""


class Engine(Protocol):
    description: str

    def run(self, windows: Sequence[Window]) -> Iterator[tuple[Window, Logits]]:
        """Each window, in any order, with the (start, end) logits of its first token and of its caption's tokens."""


class ExtractiveReader:
    def __init__(self, windower: Windower, engine: Engine, signature: Mapping[str, str]) -> None:
        self.windower = windower
        self.engine = engine
        self.description = engine.description
        self.signature = signature
        self.extractive = windower.keeps_words_whole

    def read(self, pairs: Sequence[tuple[str, str]]) -> list[Answer]:
        return stored_answers(self, pairs, self._answers)

    def _answers(self, pairs: Sequence[tuple[str, str]]) -> Iterator[tuple[tuple[str, str], Answer]]:
        for chunk in constrained_batches(pairs, CHUNK_CHARACTERS, get_len=lambda x: sum(map(len, x)), strict=False):
            with running_batch():
                windows = self.windower.windows(chunk)
            sizes, found = Counter(each.pair for each in windows), defaultdict[int, list[Answer]](list)
            yield from ((pair, NO_ANSWER) for index, pair in enumerate(chunk) if index not in sizes)
            for window, logits in self.engine.run(windows):
                own = found[window.pair]
                own.append(best_answer(window, logits, chunk[window.pair][1]))
                if len(own) == sizes[window.pair]:
                    yield chunk[window.pair], max(own, key=lambda answer: (answer.log_odds, answer.text))


def run_side_by_side(
    forward: Forward, windows: Sequence[Window], start_thread: Callable[[], None] | None = None
) -> Iterator[tuple[Window, Logits]]:
    """On a CPU, each batch has one length and runs whole on one thread, so cores never wait for each other."""

    @running_batch()
    def run_batch(batch: Sequence[Window]) -> list[Logits]:
        ids = np.array([window.ids for window in batch], np.int64)
        type_ids = np.array([window.type_ids for window in batch], np.int64)
        wanted = [np.array([0, *window.caption], np.int64) + row * ids.shape[1] for row, window in enumerate(batch)]
        logits = forward(ids, type_ids, np.concatenate(wanted))
        return np.split(logits, np.cumsum([len(each) for each in wanted[:-1]], dtype=int))

    threads = cpu_threads()
    tokens = sum(len(window.ids) for window in windows)
    batches = list(equal_length_batches(windows, min(BATCH_TOKENS, tokens // threads), lambda window: len(window.ids)))
    batches.sort(key=lambda batch: len(batch) * len(batch[0].ids), reverse=True)  # so that the cores finish together
    # A pool for each call leaves no thread behind, so the process can fork safely.
    pool = ThreadPoolExecutor(threads, initializer=start_thread)
    try:
        for batch, logits in zip(batches, pool.map(run_batch, batches), strict=True):
            yield from zip(batch, logits, strict=True)
    finally:
        pool.shutdown(cancel_futures=True)
