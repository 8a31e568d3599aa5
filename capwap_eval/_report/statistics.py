"""Intervals and paired tests. The unit is the image, because its captions and questions are not independent."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import TypeAlias

import numpy as np
import numpy.typing as npt

Floats: TypeAlias = npt.NDArray[np.float64]
Interval: TypeAlias = tuple[float, float]
Pooling: TypeAlias = Callable[[Floats], Floats]
"""Takes one row of column sums for each resample, and gives each its value."""

LEVEL = 0.05
RESAMPLES = 1000
PERMUTATIONS, FEWER_PERMUTATIONS = 10_000, 2000
MOST_COUNTED_PAIRS = 200  # with more, the smallest p-value that can be counted would not survive Holm's correction
_FEWEST_COUNTED = 10
_BLOCK_CELLS = 2**20
_MOST_KEPT = 20_000  # images, whose draws take 20 MB


@dataclass(frozen=True)
class ImageTotals:
    """A metric's rows, averaged within each image, in the order of the sorted image keys."""

    keys: Sequence[str]
    rows: Floats


def totals_by_image(keys: Sequence[str], rows: Floats) -> ImageTotals:
    distinct, owners = _sorted_images(tuple(keys))
    sums = np.column_stack([np.bincount(owners, column, len(distinct)) for column in rows.T])
    return ImageTotals(distinct, sums / np.bincount(owners)[:, None])


@functools.lru_cache(maxsize=1)  # the metrics of a run mostly have the same captions
def _sorted_images(keys: tuple[str, ...]) -> tuple[list[str], npt.NDArray[np.intp]]:
    distinct = sorted(dict.fromkeys(keys))
    return distinct, np.fromiter(map(dict(zip(distinct, count())).__getitem__, keys), np.intp, len(keys))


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
    """Two-sided: how often swapping two systems on a random half of the images gives as large a difference.

    Holm's correction of many pairs needs p-values smaller than any affordable number of swaps could count. So such a
    family gets fewer swaps, and a p-value that they rarely reach comes from the spread of the swapped differences.
    """
    is_large = len(pairs) > MOST_COUNTED_PAIRS
    swaps = FEWER_PERMUTATIONS if is_large else PERMUTATIONS
    sums = [rows.sum(axis=0, keepdims=True) for rows in systems]
    values = [float(pool(each)[0]) for each in sums]
    # Ties are common with few images, and rounding must not break them.
    observed = [abs(values[a] - values[b]) - 1e-10 * max(abs(values[a]), abs(values[b])) for a, b in pairs]
    gaps = np.hstack([rows - systems[0] for rows in systems])
    images, random, as_large, squares = len(gaps), _random(), np.zeros(len(pairs)), np.zeros(len(pairs))
    for batch in [swaps] if is_large else _blocks(swaps, gaps.shape[1]):
        draws = (random.randint(2, size=(block, images), dtype=np.bool_) for block in _blocks(batch, images))
        swapped = [x.copy() for x in np.hsplit(np.concatenate([each @ gaps for each in draws]), len(systems))]
        for index, (a, b) in enumerate(pairs):
            moved = swapped[b] - swapped[a]
            differences = np.subtract(*pool(np.vstack([sums[a] + moved, sums[b] - moved])).reshape(2, -1))
            as_large[index] += batch - (abs(differences) < observed[index]).sum()
            squares[index] += differences @ differences
    p_values = (as_large + 1) / (swaps + 1)
    for index in np.flatnonzero((as_large < _FEWEST_COUNTED) & (squares > 0)).tolist() if is_large else ():
        differing = int((systems[pairs[index][0]] != systems[pairs[index][1]]).any(axis=1).sum())
        p_values[index] = max(_normal_tail(observed[index] / math.sqrt(squares[index] / swaps)), 0.5 ** (differing - 1))
    return list(p_values.tolist())


def _normal_tail(deviations: float) -> float:
    """Sums of random signs have lighter tails than this. The margin is two standard errors of their spread."""
    return max(math.erfc(deviations * (1 - math.sqrt(2 / FEWER_PERMUTATIONS)) / math.sqrt(2)), 1e-300)


def holm(p_values: Sequence[float]) -> list[float]:
    """Corrected so that the chance of any false alarm among them is that of a single test (Holm 1979)."""
    order = np.argsort(p_values)
    corrected = np.empty(len(order))
    corrected[order] = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return list(np.minimum(corrected, 1).tolist())


def resampled_counts(images: int) -> Iterator[Floats]:
    """For each resample, how often each image is drawn."""
    return (each.astype(np.float64) for each in (_kept_counts if images <= _MOST_KEPT else _drawn_counts)(images))


@functools.lru_cache(maxsize=4)
def _kept_counts(images: int) -> list[npt.NDArray[np.uint8]]:
    """Drawing is most of an interval's cost, and every metric of a set has the same draws."""
    return list(_drawn_counts(images))


def _drawn_counts(images: int) -> Iterator[npt.NDArray[np.uint8]]:
    random = _random()
    for block in _blocks(RESAMPLES, images, 2**15 if images <= _MOST_KEPT else _BLOCK_CELLS):  # to stay in the cache
        draws = random.randint(images, size=(block, images), dtype=np.int64) + np.arange(block)[:, None] * images
        yield np.bincount(draws.ravel(), minlength=block * images).reshape(block, images).astype(np.uint8)


def _random() -> "np.random.RandomState":
    # NumPy keeps this generator's stream fixed between releases, so an interval is the same everywhere.
    return np.random.RandomState(0)


def _blocks(total: int, width: int, cells: int = _BLOCK_CELLS) -> list[int]:
    size = max(1, cells // width)
    return [min(size, total - start) for start in range(0, total, size)]


def central_95(values: Floats) -> Interval | None:
    if not np.isfinite(values).all():
        return None
    low, high = np.percentile(values, [2.5, 97.5])
    return float(low), float(high)


def ratio(sums: Floats) -> Floats:
    """`Metric.value`'s default, for many rows at once."""
    return np.divide(sums[:, 0], sums[:, 1], out=np.zeros(len(sums)), where=sums[:, 1] != 0)
