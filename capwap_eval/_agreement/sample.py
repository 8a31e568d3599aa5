"""A metric's values beside people's ratings: the statistics of that sample, and of its resamples by image."""

import math
from functools import cached_property
from itertools import chain

import numpy as np
import numpy.typing as npt

from capwap_eval._agreement.coefficients import COEFFICIENTS, Coefficients
from capwap_eval._agreement.rated import RatedSet
from capwap_eval._base.progress import progress
from capwap_eval._report.statistics import RESAMPLES, Floats, Interval, central_95, resampled_counts

FEWEST_IMAGES = 5  # with fewer, there is no interval and no p-value


class Sample:
    """One row for each rating; or, for preferences, one for each pair, with the first's lead over the second.

    `values` has one for each item, NaN where the metric lacks its input.
    """

    def __init__(self, rated: RatedSet, rating: str, values: Floats) -> None:
        items, in_pairs = rated.items, rated.in_pairs
        if in_pairs:
            items, values = items[::2], values[::2] - values[1::2]
        scored = [(item, value) for item, value in zip(items, values.tolist(), strict=True) if not math.isnan(value)]
        rows = [(item, value, number) for item, value in scored for number in item.ratings[rating]]
        self.x, self.y = (np.array([row[side] for row in rows], dtype=np.float64) for side in (1, 2))
        keys, self._image_of = np.unique([item.caption.key for item, _, _ in rows], return_inverse=True)
        self.images = len(keys)
        self.captions = sum(bool(item.ratings[rating]) for item, _ in scored) * (1 + in_pairs)
        self.names = list(COEFFICIENTS)
        self._kind_of: npt.NDArray[np.intp] | None = None
        if rated.statistic == "accuracy":
            kinds, self._kind_of = np.unique([item.group or "" for item, _, _ in rows], return_inverse=True)
            self._right = np.where(self.x == 0, 0.5, (self.x > 0) == (self.y > 0))
            self.names += ["accuracy", *(f"accuracy_{kind.lower()}" for kind in kinds)]

    @cached_property
    def values(self) -> dict[str, float | None]:
        """None where the metric or the rating is constant."""
        numbers = self._statistics(np.ones(self.images)) if self.images else [math.nan] * len(self.names)
        return {name: None if math.isnan(each) else each for name, each in zip(self.names, numbers, strict=True)}

    @cached_property
    def resampled(self) -> dict[str, Floats | None]:
        """Samples with the same images get the same draws, so their resamples are paired."""
        if self.images < FEWEST_IMAGES:
            return dict.fromkeys(self.names)
        # A resample in which a side is constant shows no agreement.
        return {
            name: None if self.values[name] is None else np.nan_to_num(self._draws[name], nan=chance_of(name))
            for name in self.names
        }

    def interval(self, name: str) -> Interval | None:
        resampled = self.resampled[name]
        return None if resampled is None else central_95(resampled)

    def p_value(self, name: str) -> float | None:
        value, resampled = self.values[name], self.resampled[name]
        if value is None or resampled is None:
            return None
        # Where a metric varies on only a few images, many resamples miss them all, and the evidence is that weak.
        return max(p_value(value - chance_of(name), resampled, self.images), float(np.isnan(self._draws[name]).mean()))

    @cached_property
    def _draws(self) -> dict[str, Floats]:
        rows = []
        with progress(RESAMPLES, "Resampling", "sample") as bar:
            for counts in chain.from_iterable(resampled_counts(self.images)):
                rows.append(self._statistics(counts))
                bar.update()
        return dict(zip(self.names, np.array(rows).T, strict=True))

    @cached_property
    def _coefficients(self) -> Coefficients:
        return Coefficients(self.x, self.y)

    def _statistics(self, counts: Floats) -> list[float]:
        weights = counts[self._image_of]
        if self._kind_of is None:
            return self._coefficients(weights)
        right, pairs = np.bincount(self._kind_of, weights * self._right), np.bincount(self._kind_of, weights)
        shares = np.divide(right, pairs, out=np.full(len(pairs), math.nan), where=pairs > 0)
        return [*self._coefficients(weights), float(np.nanmean(shares)), *shares.tolist()]


def chance_of(statistic: str) -> float:
    return 0.0 if statistic in COEFFICIENTS else 0.5


def p_value(effect: float, resampled: Floats, images: int) -> float:
    """Two-sided, from the bootstrap's standard error. It is never below that of a sign test where all images agree."""
    error = float(resampled.std(ddof=1))
    if abs(effect) < 1e-12:
        return 1.0
    return max(math.erfc(abs(effect) / error / math.sqrt(2)) if error else 0.0, 2.0 ** (1 - images))
