"""Seeded simulations with a known truth: how often the tests cry wolf, and how often the intervals hold the truth.

    python -m benchmarks.agreement.calibration

Images differ in difficulty and in their number of questions or ratings, so the rows of one image are not independent.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.common import record
from capwap_eval import correlate
from capwap_eval._leaderboard.cells import Figure
from capwap_eval._leaderboard.ranking import rank
from capwap_eval._report.statistics import LEVEL, Floats, ImageTotals, Interval, bootstrap_interval, ratio

TRUE_SCORE = 0.25


def equal_systems(random: np.random.Generator, systems: int, images: int) -> dict[str, Figure]:
    """Each answers an image's one to eight questions with a chance that depends on the image and on its own caption."""
    questions, ease = random.integers(1, 9, images), random.beta(1, 1, images)
    keys, figures = list(map(str, range(images))), {}
    for name in range(systems):
        right = random.binomial(questions, ease * random.beta(0.5, 0.5, images))
        rows: Floats = np.column_stack([right, questions]).astype(np.float64)
        value = float(right.sum() / questions.sum())
        figures[str(name)] = Figure(value, bootstrap_interval(rows, ratio), images, ImageTotals(keys, rows))
    return figures


def leaderboard(random: np.random.Generator, systems: int = 2, images: int = 200) -> dict[str, bool]:
    figures = equal_systems(random, systems, images)
    _, tests = rank(figures, "higher", ratio)
    named = next(each for each in tests if {each.a, each.b} == {"0", "1"})
    return {
        "some_pair_differs": any(each.significant for each in tests),
        "score_covered": holds(figures["0"].interval, TRUE_SCORE),
        "difference_covered": holds(named.interval, 0),
    }


def agreement(random: np.random.Generator, images: int = 200) -> dict[str, bool]:
    """Three captions an image, each rated twice. Two metrics are equally good, and a third is unrelated."""

    def draw() -> Floats:
        values: Floats = (random.normal(size=(images, 1)) + random.normal(size=(images, 3))).ravel() / np.sqrt(2)
        return values

    quality = draw()
    columns = {"a": quality + draw(), "b": quality + draw(), "unrelated": draw()}
    records = [
        {"image_id": row // 3, "caption": f"caption {row}", "rating": np.round(each + random.normal(size=2)).tolist()}
        | {"values": {name: values[row] for name, values in columns.items()}}
        for row, each in enumerate(quality)
    ]
    found = correlate(records, metrics={name: stored(name) for name in columns})
    gaps, p_values, intervals = found.compare("a", "b"), found.p_values["unrelated"], found.intervals["unrelated"]
    outcomes = {}
    for name in ("pearson", "kendall_c"):
        outcomes[f"{name}_metrics_differ"] = (gaps[name].p_value or 0) < LEVEL
        outcomes[f"{name}_unrelated_correlates"] = (p_values[name] or 0) < LEVEL
        outcomes[f"{name}_difference_covered"] = holds(gaps[name].interval, 0)
        outcomes[f"{name}_zero_covered"] = holds(intervals[name], 0)
    # The covariance is 1, a's variance is 2, and the rating's is 2 and a twelfth from its rounding.
    return outcomes | {"pearson_covered": holds(found.intervals["a"]["pearson"], (2 * (2 + 1 / 12)) ** -0.5)}


def stored(name: str) -> Callable[..., float]:
    return lambda caption, values: values[name]


def holds(interval: Interval | None, truth: float) -> bool:
    return interval is not None and interval[0] <= truth <= interval[1]


def rates(trial: Callable[..., dict[str, bool]], trials: int, **settings: int) -> dict[str, Any]:
    random = np.random.default_rng(0)
    outcomes = [trial(random, **settings) for _ in range(trials)]
    shares = {name: round(sum(each[name] for each in outcomes) / trials, 4) for name in outcomes[0]}
    return {"trials": trials, **settings, **shares}


def main() -> None:
    boards = [rates(leaderboard, 2000, systems=n, images=size) for n, size in [(2, 200), (2, 1000), (10, 200), (2, 30)]]
    record({"leaderboard": boards, "agreement": rates(agreement, 1000, images=200)})


if __name__ == "__main__":
    main()
