"""What `correlate` returns, and its tables."""

import copy
import os
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from capwap_eval._agreement.coefficients import COEFFICIENTS, statistic_name
from capwap_eval._agreement.plot import save_plot
from capwap_eval._agreement.rated import RatedSet
from capwap_eval._agreement.sample import FEWEST_IMAGES, Sample, p_value
from capwap_eval._base.disk import user_path
from capwap_eval._base.errors import counted
from capwap_eval._base.specs import find_key
from capwap_eval._base.tables import Table, Tabulated
from capwap_eval._core.comparison import Difference
from capwap_eval._core.measured import MeasuredColumn
from capwap_eval._report.statistics import Floats, central_95
from capwap_eval._report.summary import FEW_IMAGES, line_about, shown_p, with_interval

Values = Mapping[str, Floats]  # for each metric and combination, each caption's value with higher as better, or NaN


class Agreement(Tabulated[Mapping[str, float | None]]):
    """For each metric, its `pearson`, `spearman`, `kendall_b` and `kendall_c`; None where it never varies.

    Intervals and p-values are worked out when they are first asked for. The constructor is not public.
    """

    def __init__(self, rated: RatedSet, columns: Mapping[str, MeasuredColumn], values: Values, rating: str) -> None:
        self._rated, self._columns, self._values, self._rating = rated, columns, values, rating
        self._samples: dict[tuple[str, bytes], Sample] = {}

    def __getitem__(self, metric: str) -> dict[str, float | None]:
        return dict(self._sample(metric).values)

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    @property
    def intervals(self) -> dict[str, dict[str, tuple[float, float] | None]]:
        """The 95% confidence interval of each coefficient, from a bootstrap over images."""
        return {key: {name: self._sample(key).interval(name) for name in self[key]} for key in self}

    @property
    def p_values(self) -> dict[str, dict[str, float | None]]:
        """The two-sided p-value of each coefficient against no agreement, from the same bootstrap."""
        return {key: {name: self._sample(key).p_value(name) for name in self[key]} for key in self}

    def compare(self, a: str, b: str) -> dict[str, Difference]:
        """Test whether metric `a` agrees with people more than `b`, paired over the images that both score."""
        first, second = self._sample(a, also=b), self._sample(b, also=a)
        differences = {}
        for name, value in first.values.items():
            if value is not None and (other := second.values[name]) is not None:
                own, theirs = first.resampled[name], second.resampled[name]
                interval = p = None
                if own is not None and theirs is not None:
                    interval, p = central_95(own - theirs), p_value(value - other, own - theirs, first.images)
                differences[name] = Difference(value, other, value - other, interval, p)
        return differences

    @cached_property
    def other_ratings(self) -> "dict[str, Agreement]":
        """The same for each other thing that the set rated, such as THumB's precision and recall."""
        others = self._rated.ratings[1:] if self._rating == self._rated.ratings[0] else ()
        return {name: Agreement(self._rated, self._columns, self._values, name) for name in others}

    @property
    def protocol(self) -> dict[str, Any]:
        """Every choice behind the numbers."""
        return {
            "set": self._rated.name,
            "protocol": self._rated.protocol,
            "rating": self._rating,
            "group": self._rated.group,
            "averaged": self._rated.averaged,
            "statistic": self._rated.statistic,
            "negated": [key for key, column in self._columns.items() if column.direction == "lower"],
            "notes": list(self._rated.notes),
        }

    @property
    def inputs(self) -> list[dict[str, Any]]:
        """What was read from the ratings and from each other input, as in `Report.inputs`."""
        return copy.deepcopy(list(self._rated.read))

    @property
    def counts(self) -> dict[str, dict[str, int]]:
        """For each metric, the rows, captions and images that have its inputs."""
        samples = {key: self._sample(key) for key in self}
        return {key: {"rows": len(s.x), "captions": s.captions, "images": s.images} for key, s in samples.items()}

    @property
    def per_caption(self) -> list[dict[str, Any]]:
        """`image_id`, `caption`, its `ratings`, and under `scores` each metric's own value, or None."""
        columns = {key: column.per_caption for key, column in self._columns.items()}
        return [
            {
                "image_id": item.caption.image_id,
                "caption": item.caption.written,
                "ratings": list(item.ratings[self._rating]),
                "scores": {key: values[position] for key, values in columns.items()},
            }
            for position, item in enumerate(self._rated.items)
        ]

    @property
    def signature(self) -> dict[str, dict[str, Any]]:
        """For each metric, the settings and data that fix its numbers, as in `Report.signature`."""
        return {key: copy.deepcopy(column.signature) for key, column in self._columns.items()}

    def plot(self, path: str | os.PathLike[str]) -> None:
        """Draw each metric's agreement, and its values at each rating, to the PNG, SVG or PDF file at `path`."""
        samples = {key: self._sample(key) for key in self}
        save_plot(user_path(path), self._rated, self._rating, samples, self.protocol["negated"])

    def _against_first(self) -> dict[str, dict[str, Difference]]:
        first, *others = self
        return {key: self.compare(key, first) for key in others}

    def _tables(self) -> list[Table]:
        tables = [_correlations(each) for each in (self, *self.other_ratings.values())]
        if len(self) > 1:
            tables.append(_against_the_first(self))
        tables[-1].notes = _notes(self)
        return tables

    def _sample(self, metric: str, also: str | None = None) -> Sample:
        values = self._values
        key = find_key(metric, values)
        lacking = np.isnan(values[key]) | np.isnan(values[find_key(also or key, values)])
        identity = key, np.packbits(lacking).tobytes()
        if identity not in self._samples:
            kept = np.where(lacking, np.nan, values[key])
            self._samples[identity] = Sample(self._rated, self._rating, kept)
        return self._samples[identity]


def _correlations(agreement: Agreement) -> Table:
    protocol, counts, intervals = agreement.protocol, agreement.counts, agreement.intervals
    main = protocol["statistic"]
    found = dict.fromkeys(name for values in agreement.values() for name in values)
    shown = [name for name in found if (name in COEFFICIENTS) == (main in COEFFICIENTS)]
    rows = [
        [
            key,
            *(with_interval(values.get(name), intervals[key].get(name)) for name in shown),
            shown_p(agreement._sample(key).p_value(main)),
            f"{counts[key]['rows']:,}",
        ]
        for key, values in agreement.items()
    ]
    most = max(counts.values(), key=lambda each: each["captions"])
    part = f", {protocol['group']}" if protocol["group"] else ""
    title = (
        f"{agreement._rated.title}{part}, {protocol['rating']}: "
        f"{counted(most['captions'], 'caption')} of {counted(most['images'], 'image')}"
    )
    numbers = [*map(statistic_name, shown), "p", "Rows"]
    return Table(title, ["Metric", *numbers], rows, numbers)


def _against_the_first(agreement: Agreement) -> Table:
    first, main, rows = next(iter(agreement)), agreement.protocol["statistic"], []
    for key, by_statistic in agreement._against_first().items():
        found = by_statistic.get(main)
        gap = with_interval(found.difference, found.interval, sign="+") if found else "n/a"
        rows.append([key, gap, shown_p(found.p_value if found else None)])
    title = f"Paired against {first}: {statistic_name(main)}, {agreement.protocol['rating']}"
    return Table(title, ["Metric", "Difference", "p"], rows, ["Difference", "p"])


def _notes(agreement: Agreement) -> list[str]:
    protocol, counts = agreement.protocol, agreement.counts.values()
    several = any(each["rows"] > each["captions"] for each in counts)
    ratings = "A caption's ratings are averaged." if protocol["averaged"] else "Ratings are not averaged."
    notes = [
        "Figures are x100, with 95% intervals bootstrapped over images.",
        f"The main statistic, which p is for, is {statistic_name(protocol['statistic'])}. "
        "p is two-sided, and not corrected for the number of metrics.",
        f"Protocol: {protocol['protocol']}. {ratings}{' Each is a row of its own.' if several else ''}",
        *protocol["notes"],
    ]
    if protocol["negated"]:
        notes.append(f"Lower is better for {', '.join(protocol['negated'])}: the sign is turned, so more is agreement.")
    if any(value is None for values in agreement.values() for value in values.values()):
        notes.append("There is no correlation where a metric, or the rating, is the same for every caption.")
    if min(each["images"] for each in counts) < FEW_IMAGES:
        notes.append(f"Under {FEW_IMAGES} images an interval is too narrow; under {FEWEST_IMAGES} there is none.")
    return [*notes, *map(line_about, agreement.inputs)]
