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

LEVEL = 0.05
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


def bootstrap_values(systems: Sequence[Floats], pool: Pooling) -> list[Floats]:
    """Each system's value on each resample, with the same images drawn for all."""
    joined = np.hstack(systems)
    sums = np.concatenate([counts @ joined for counts in resampled_counts(len(joined))])
    return list(map(pool, np.hsplit(sums, len(systems))))


def bootstrap_interval(rows: Floats, pool: Pooling) -> Interval | None:
    return central_95(*bootstrap_values([rows], pool)) if len(rows) > 1 else None


def paired_interval(a: Floats, b: Floats, pool: Pooling) -> Interval | None:
    """The interval of a's value less b's."""
    return central_95(np.subtract(*bootstrap_values([a, b], pool))) if len(a) > 1 else None


def paired_p_value(a: Floats, b: Floats, pool: Pooling) -> float:
    return paired_p_values([a, b], [(0, 1)], pool)[0]


def paired_p_values(systems: Sequence[Floats], pairs: Sequence[tuple[int, int]], pool: Pooling) -> list[float]:
    """Two-sided: how often swapping two systems on a random half of the images gives as large a difference."""
    # Enough swaps that the smallest p-value stays significant after Holm's correction.
    swaps = max(PERMUTATIONS, 50 * len(pairs))
    sums = [rows.sum(axis=0, keepdims=True) for rows in systems]
    values = [float(pool(each)[0]) for each in sums]
    # Ties are common with few images, and rounding must not break them.
    observed = [abs(values[a] - values[b]) - 1e-10 * max(abs(values[a]), abs(values[b])) for a, b in pairs]
    gaps = np.hstack([rows - systems[0] for rows in systems])
    images, random, as_large = len(gaps), _random(), np.zeros(len(pairs))
    for batch in _blocks(swaps, gaps.shape[1]):
        draws = (random.randint(2, size=(block, images), dtype=np.bool_) for block in _blocks(batch, images))
        swapped = np.hsplit(np.concatenate([each @ gaps for each in draws]), len(systems))
        for index, (a, b) in enumerate(pairs):
            moved = swapped[b] - swapped[a]
            as_large[index] += batch - (abs(pool(sums[a] + moved) - pool(sums[b] - moved)) < observed[index]).sum()
    return list(((as_large + 1) / (swaps + 1)).tolist())


def holm(p_values: Sequence[float]) -> list[float]:
    """Corrected so that the chance of any false alarm among them is that of a single test (Holm 1979)."""
    order = np.argsort(p_values)
    corrected = np.empty(len(order))
    corrected[order] = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return list(np.minimum(corrected, 1).tolist())


def resampled_counts(images: int) -> Iterator[Floats]:
    """For each resample, how often each image is drawn."""
    random = _random()
    for block in _blocks(RESAMPLES, images):
        draws = random.randint(images, size=(block, images), dtype=np.int64) + np.arange(block)[:, None] * images
        yield np.bincount(draws.ravel(), minlength=block * images).reshape(block, images).astype(np.float64)


def _random() -> "np.random.RandomState":
    # NumPy keeps this generator's stream fixed between releases, so an interval is the same everywhere.
    return np.random.RandomState(0)


def _blocks(total: int, width: int) -> list[int]:
    size = max(1, _BLOCK_CELLS // width)
    return [min(size, total - start) for start in range(0, total, size)]


def central_95(values: Floats) -> Interval | None:
    if not np.isfinite(values).all():
        return None
    low, high = np.percentile(values, [2.5, 97.5])
    return float(low), float(high)


def ratio(sums: Floats) -> Floats:
    """`Metric.value`'s default, for many rows at once."""
    return np.divide(sums[:, 0], sums[:, 1], out=np.zeros(len(sums)), where=sums[:, 1] != 0)
