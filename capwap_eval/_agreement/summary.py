"""Agreement as tables for people."""

from typing import TYPE_CHECKING

from capwap_eval._agreement.coefficients import COEFFICIENTS
from capwap_eval._agreement.sample import FEWEST_IMAGES
from capwap_eval._base.errors import counted
from capwap_eval._base.tables import Table
from capwap_eval._report.summary import FEW_IMAGES, shown_p, with_interval

if TYPE_CHECKING:
    from capwap_eval._agreement.result import Agreement


def statistic_name(statistic: str) -> str:
    return COEFFICIENTS.get(statistic) or statistic.removeprefix("accuracy_").upper().replace("ACCURACY", "Accuracy")


def agreement_tables(agreement: "Agreement") -> list[Table]:
    tables = [_correlations(each) for each in (agreement, *agreement.other_ratings.values())]
    if len(agreement) > 1:
        tables.append(_against_the_first(agreement))
    tables[-1].notes = _notes(agreement)
    return tables


def _correlations(agreement: "Agreement") -> Table:
    protocol, counts, intervals, p_values = (
        agreement.protocol,
        agreement.counts,
        agreement.intervals,
        agreement.p_values,
    )
    main = protocol["statistic"]
    found = dict.fromkeys(name for values in agreement.values() for name in values)
    shown = [name for name in found if (name in COEFFICIENTS) == (main in COEFFICIENTS)]
    rows = [
        [
            key,
            *(with_interval(values.get(name), intervals[key].get(name)) for name in shown),
            shown_p(p_values[key][main]),
            f"{counts[key]['rows']:,}",
        ]
        for key, values in agreement.items()
    ]
    most = max(counts.values(), key=lambda each: each["captions"])
    part = f", {protocol['group']}" if protocol["group"] else ""
    title = (
        f"{agreement._scored.judgements.title}{part}, {protocol['rating']}: "
        f"{counted(most['captions'], 'caption')} of {counted(most['images'], 'image')}"
    )
    numbers = [*map(statistic_name, shown), "p", "Rows"]
    return Table(title, ["Metric", *numbers], rows, numbers)


def _against_the_first(agreement: "Agreement") -> Table:
    first, *others = agreement
    main = agreement.protocol["statistic"]
    rows = []
    for key in others:
        found = agreement.compare(key, first).get(main)
        gap = with_interval(found.difference, found.interval, sign="+") if found else "n/a"
        rows.append([key, gap, shown_p(found.p_value if found else None)])
    title = f"Paired against {first}: {statistic_name(main)}, {agreement.protocol['rating']}"
    return Table(title, ["Metric", "Difference", "p"], rows, ["Difference", "p"])


def _notes(agreement: "Agreement") -> list[str]:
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
    return notes
