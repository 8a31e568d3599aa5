"""How the tuned CPU engines batch: one length a batch, and one batch a core."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import numpy.typing as npt

from capwap_eval._base.batching import equal_length_batches
from capwap_eval._models.hardware import cpu_threads
from capwap_eval._models.reader.extractive import Logits
from capwap_eval._models.reader.windows import Window

# Enough rows to keep the matrix products at full speed, and few enough to stay in a core's cache.
BATCH_TOKENS = 384

Integers = npt.NDArray[np.int64]
Forward = Callable[[Integers, Integers, Integers], Logits]
"""From ids, type ids and the wanted tokens' indices in the flattened batch, to those tokens' logits."""


def run_side_by_side(
    forward: Forward, windows: Sequence[Window], start_thread: Callable[[], None] | None = None
) -> Iterator[tuple[Window, Logits]]:
    """Whole batches run on single threads, so cores never wait for each other."""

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
