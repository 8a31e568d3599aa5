"""Paired tests between rows, and the ranks that follow from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

from capwap_eval._leaderboard.cells import Figure
from capwap_eval._report import statistics
from capwap_eval._report.statistics import Floats, Interval, Pooling


@dataclass
class PairedTest:
    a: str
    b: str
    difference: float
    interval: Interval | None
    p_value: float
    p_corrected: float
    significant: bool


def paired_tests(figures: Mapping[str, Figure], pairs: Sequence[tuple[str, str]], pool: Pooling) -> list[PairedTest]:
    """The pairs are one family, corrected by Holm's method. None are tested unless all rows have the same images."""
    totals = {name: figures[name].totals for pair in pairs for name in pair}
    rows: dict[str, Floats] = {name: each.rows for name, each in totals.items() if each}
    if len(rows) < len(totals) or len({(tuple(each.keys), each.rows.shape) for each in totals.values() if each}) != 1:
        return []
    positions = {name: position for position, name in enumerate(rows)}
    p_values = statistics.paired_p_values(list(rows.values()), [(positions[a], positions[b]) for a, b in pairs], pool)
    resampled = dict(zip(rows, statistics.bootstrap_values(list(rows.values()), pool), strict=True))
    return [
        PairedTest(
            *(a, b, figures[a].value - figures[b].value),
            statistics.central_95(resampled[a] - resampled[b]) if figures[a].images > 1 else None,
            *(p_value, corrected, corrected < statistics.LEVEL),
        )
        for (a, b), p_value, corrected in zip(pairs, p_values, statistics.holm(p_values), strict=True)
    ]


def rank(figures: Mapping[str, Figure], direction: str, pool: Pooling) -> tuple[dict[str, int], list[PairedTest]]:
    """A new rank starts only where every system above beats every system below, so any two that tie share one."""
    order = sorted(figures, key=lambda name: (figures[name].value * (1 if direction == "lower" else -1), name))
    tests = paired_tests(figures, list(combinations(order, 2)), pool)
    if direction == "neither" or not tests:
        return {}, tests
    position = {name: index for index, name in enumerate(order)}
    reach = list(range(len(order)))  # the lowest place that each cannot be told apart from
    for each in tests:
        if not each.significant:
            reach[position[each.a]] = max(reach[position[each.a]], position[each.b])
    ranks, current, end = {}, 1, 0
    for index, name in enumerate(order):
        if index > end:
            current = index + 1
        ranks[name], end = current, max(end, reach[index])
    return ranks, tests
