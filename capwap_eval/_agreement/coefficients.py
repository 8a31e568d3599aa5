"""Correlation coefficients of weighted rows. Whatever needs sorting is done once, so a resample is a few passes."""

import math
from collections.abc import Iterator
from typing import TypeAlias

import numpy as np
import numpy.typing as npt

from capwap_eval._report.statistics import Floats

Ints: TypeAlias = npt.NDArray[np.intp]

COEFFICIENTS = {"pearson": "Pearson", "spearman": "Spearman", "kendall_b": "Kendall b", "kendall_c": "Kendall c"}


class Coefficients:
    """Called with a weight for each row, gives what the rows would give if each were repeated that often."""

    def __init__(self, x: Floats, y: Floats) -> None:
        # All four are symmetric, and the work grows with the number of y's values.
        ranked = sorted((np.unique(each, return_inverse=True) for each in (x, y)), key=lambda found: -len(found[0]))
        (x_values, x_ranks), (y_values, y_ranks) = ranked
        self._x_values, self._y_values = _tamed(x_values), _tamed(y_values)
        # A cell holds the rows that tie on both. Cells are sorted by x, then by y.
        cells, self._cell_of = np.unique(x_ranks * len(y_values) + y_ranks, return_inverse=True)
        self._x, self._y = np.divmod(cells, len(y_values))
        self._bits = list(_inversions_by_bit(self._y))

    def __call__(self, weights: Floats) -> list[float]:
        """In the order of COEFFICIENTS; NaN where either side is constant."""
        cells = np.bincount(self._cell_of, weights).astype(np.float64, copy=False)
        xs, ys = (np.bincount(ranks, cells).astype(np.float64, copy=False) for ranks in (self._x, self._y))
        levels = int(min(np.count_nonzero(xs), np.count_nonzero(ys)))
        if levels < 2:
            return [math.nan] * len(COEFFICIENTS)
        square = float(ys.sum()) ** 2
        untied_x, untied_y = square - _dot(xs, xs), square - _dot(ys, ys)
        # Over ordered pairs: the concordant less the discordant.
        excess = untied_x + untied_y - (square - _dot(cells, cells)) - 4 * self._discordant(cells)
        return [
            self._pearson(cells, xs, ys, self._x_values, self._y_values),
            self._pearson(cells, xs, ys, xs.cumsum() - xs / 2, ys.cumsum() - ys / 2),
            excess / math.sqrt(untied_x * untied_y),
            excess / square * levels / (levels - 1),
        ]

    def _pearson(self, cells: Floats, xs: Floats, ys: Floats, x: Floats, y: Floats) -> float:
        total = ys.sum()
        x, y = x - _dot(xs, x) / total, y - _dot(ys, y) / total
        spread = math.sqrt(_dot(xs, x * x) * _dot(ys, y * y))
        return max(-1.0, min(_dot(cells, x[self._x] * y[self._y]) / spread, 1.0)) if spread else math.nan

    def _discordant(self, cells: Floats) -> float:
        total = 0.0
        for ones, zeros, firsts, lasts in self._bits:
            passed = np.concatenate([[0], cells[ones].cumsum()])
            total += _dot(cells[zeros], passed[lasts] - passed[firsts])
        return total


def _inversions_by_bit(ranks: Ints) -> Iterator[tuple[Ints, Ints, Ints, Ints]]:
    """Two ranks are out of order if, at the highest bit where they differ, the earlier one has the 1.

    For each bit: the positions with a 1, those with a 0, and for each 0 the range of 1s that are out of order with it.
    """
    for bit in range(int(ranks.max()).bit_length()):
        order = np.argsort(ranks >> (bit + 1), kind="stable")
        higher, is_one = ranks[order] >> (bit + 1), (ranks[order] >> bit) & 1 == 1
        ones_before = np.cumsum(is_one) - is_one
        firsts = ones_before[np.searchsorted(higher, higher[~is_one])]
        yield order[is_one], order[~is_one], firsts, ones_before[~is_one]


def _tamed(values: Floats) -> Floats:
    """At most 1 in size, so that no square overflows or vanishes."""
    return values / (float(np.abs(values).max()) or 1.0)


def _dot(a: Floats, b: Floats) -> float:
    return float(np.einsum("i,i", a, b))  # BLAS would wake its threads for each of thousands of small products


def statistic_name(statistic: str) -> str:
    return COEFFICIENTS.get(statistic) or statistic.removeprefix("accuracy_").upper().replace("ACCURACY", "Accuracy")
