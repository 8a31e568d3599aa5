"""Intervals and paired tests. The unit is the image, because its captions and questions are not independent."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import numpy.typing as npt

Floats: TypeAlias = npt.NDArray[np.float64]
Interval: TypeAlias = tuple[float, float]
Pooling: TypeAlias = Callable[[Floats], Floats]
"""Takes one row of column sums for each resample, and gives each its value."""

RESAMPLES = 1000
PERMUTATIONS = 10_000
_BLOCK_CELLS = 2**20


@dataclass(frozen=True)
class ImageTotals:
    """A metric's rows, averaged within each image, in the order of the sorted image keys."""

    keys: Sequence[str]
    rows: Floats


def totals_by_image(keys: Sequence[str], rows: Floats) -> ImageTotals:
    distinct = sorted(set(keys))
    index_of = {key: index for index, key in enumerate(distinct)}
    owners = np.fromiter(map(index_of.__getitem__, keys), dtype=np.intp, count=len(keys))
    sums = np.zeros((len(distinct), rows.shape[1]))
    np.add.at(sums, owners, rows)
    return ImageTotals(distinct, sums / np.bincount(owners)[:, None])


def bootstrap_interval(rows: Floats, pool: Pooling) -> Interval | None:
    if len(rows) < 2:
        return None
    return _central_95(np.concatenate([pool(counts @ rows) for counts in _resampled_counts(len(rows))]))


def paired_interval(a: Floats, b: Floats, pool: Pooling) -> Interval | None:
    """The interval of a's value less b's, with the same images drawn for both."""
    if len(a) < 2:
        return None
    return _central_95(np.concatenate([pool(counts @ a) - pool(counts @ b) for counts in _resampled_counts(len(a))]))


def paired_p_value(a: Floats, b: Floats, pool: Pooling) -> float:
    """Two-sided: how often swapping the systems on a random half of the images gives as large a difference."""
    sum_a, sum_b = a.sum(axis=0, keepdims=True), b.sum(axis=0, keepdims=True)
    value_a, value_b = float(pool(sum_a)[0]), float(pool(sum_b)[0])
    # Ties are common with few images, and rounding must not break them.
    observed = abs(value_a - value_b) - 1e-10 * max(abs(value_a), abs(value_b))
    gaps, random, as_large = b - a, _random(), 0
    for block in _blocks(PERMUTATIONS, len(a)):
        moved = random.randint(2, size=(block, len(a)), dtype=np.bool_) @ gaps
        as_large += block - int((abs(pool(sum_a + moved) - pool(sum_b - moved)) < observed).sum())
    return (as_large + 1) / (PERMUTATIONS + 1)


def _resampled_counts(images: int) -> Iterator[Floats]:
    """For each resample, how often each image is drawn."""
    random = _random()
    for block in _blocks(RESAMPLES, images):
        draws = random.randint(images, size=(block, images), dtype=np.int64) + np.arange(block)[:, None] * images
        yield np.bincount(draws.ravel(), minlength=block * images).reshape(block, images).astype(np.float64)


def _random() -> "np.random.RandomState":
    # NumPy keeps this generator's stream fixed between releases, so an interval is the same everywhere.
    return np.random.RandomState(0)


def _blocks(total: int, images: int) -> list[int]:
    size = max(1, _BLOCK_CELLS // images)
    return [min(size, total - start) for start in range(0, total, size)]


def _central_95(values: Floats) -> Interval | None:
    if not np.isfinite(values).all():
        return None
    low, high = np.percentile(values, [2.5, 97.5])
    return float(low), float(high)
