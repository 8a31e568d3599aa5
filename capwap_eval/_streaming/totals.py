"""Add up a stream's rows, image by image in the order of their keys, which is how a score in memory adds them."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter

import numpy as np
from more_itertools import chunked

from capwap_eval._core.signature import Digest
from capwap_eval._report.statistics import Floats
from capwap_eval._streaming.spill import Record

BUCKETS = 10_000


def by_image(records: Iterable[Record]) -> Iterator[tuple[list[str], Floats, "np.ndarray"]]:
    """Blocks of images: their keys, their captions' rows, and the image that each row belongs to."""
    images = ((key, [value for *_, value in own]) for key, own in groupby(records, itemgetter(1)))
    for block in chunked(images, BUCKETS):
        owners = np.repeat(np.arange(len(block)), [len(values) for _, values in block])
        cells = np.frombuffer(b"".join([value for _, values in block for value in values]), "<f8")
        yield [key for key, _ in block], cells.reshape(len(owners), len(cells) // len(owners)), owners


class Totals:
    """The sum of the images' rows, and the same sum in random buckets, which a bootstrap resamples as if they were
    images. Up to `BUCKETS` images, each has a bucket of its own, so the interval is that of a score in memory.
    """

    def __init__(self, records: Iterable[Record]) -> None:
        self.images, self.ids, random = 0, Digest(), np.random.RandomState(0)
        for keys, rows, owners in by_image(records):
            means = np.zeros((len(keys), rows.shape[1]))
            np.add.at(means, owners, rows)
            means /= np.bincount(owners)[:, None]
            if not self.images:
                self.buckets, self.sums = means, means[:0]
            else:
                np.add.at(self.buckets, random.randint(BUCKETS, size=len(keys)), means)
            self.sums = np.vstack([self.sums, means]).cumsum(axis=0)[-1:]
            self.images += len(keys)
            self.ids.add(keys)
