"""Agreement as tables for people."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from capwap_eval._agreement.coefficients import COEFFICIENTS
from capwap_eval._agreement.sample import FEWEST_IMAGES
from capwap_eval._base.errors import counted
from capwap_eval._base.tables import Table
from capwap_eval._core.comparison import Difference
from capwap_eval._report.statistics import Interval
from capwap_eval._report.summary import FEW_IMAGES, shown_p, with_interval


@dataclass
class Figures:
    """What an `Agreement` found for one kind of rating, by metric."""

    title: str
    protocol: Mapping[str, Any]
    values: Mapping[str, Mapping[str, float | None]]
    intervals: Mapping[str, Mapping[str, Interval | None]]
    p_values: Mapping[str, Mapping[str, float | None]]
    counts: Mapping[str, Mapping[str, int]]


def statistic_name(statistic: str) -> str:
    return COEFFICIENTS.get(statistic) or statistic.removeprefix("accuracy_").upper().replace("ACCURACY", "Accuracy")


def agreement_tables(ratings: Sequence[Figures], against_first: Mapping[str, Mapping[str, Difference]]) -> list[Table]:
    """The main rating comes first, and the differences are for that one."""
    tables = list(map(_correlations, ratings))
    if against_first:
        tables.append(_against_the_first(ratings[0], against_first))
    tables[-1].notes = _notes(ratings[0])
    return tables


def _correlations(figures: Figures) -> Table:
    protocol, counts = figures.protocol, figures.counts
    main = protocol["statistic"]
    found = dict.fromkeys(name for values in figures.values.values() for name in values)
    shown = [name for name in found if (name in COEFFICIENTS) == (main in COEFFICIENTS)]
    rows = [
        [
            key,
            *(with_interval(values.get(name), figures.intervals[key].get(name)) for name in shown),
            shown_p(figures.p_values[key][main]),
            f"{counts[key]['rows']:,}",
        ]
        for key, values in figures.values.items()
    ]
    most = max(counts.values(), key=lambda each: each["captions"])
    part = f", {protocol['group']}" if protocol["group"] else ""
    title = (
        f"{figures.title}{part}, {protocol['rating']}: "
        f"{counted(most['captions'], 'caption')} of {counted(most['images'], 'image')}"
    )
    numbers = [*map(statistic_name, shown), "p", "Rows"]
    return Table(title, ["Metric", *numbers], rows, numbers)


def _against_the_first(figures: Figures, differences: Mapping[str, Mapping[str, Difference]]) -> Table:
    first, main, rows = next(iter(figures.values)), figures.protocol["statistic"], []
    for key, by_statistic in differences.items():
        found = by_statistic.get(main)
        gap = with_interval(found.difference, found.interval, sign="+") if found else "n/a"
        rows.append([key, gap, shown_p(found.p_value if found else None)])
    title = f"Paired against {first}: {statistic_name(main)}, {figures.protocol['rating']}"
    return Table(title, ["Metric", "Difference", "p"], rows, ["Difference", "p"])


def _notes(figures: Figures) -> list[str]:
    protocol, counts = figures.protocol, figures.counts.values()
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
    if any(value is None for values in figures.values.values() for value in values.values()):
        notes.append("There is no correlation where a metric, or the rating, is the same for every caption.")
    if min(each["images"] for each in counts) < FEW_IMAGES:
        notes.append(f"Under {FEW_IMAGES} images an interval is too narrow; under {FEWEST_IMAGES} there is none.")
    return notes
