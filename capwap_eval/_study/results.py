"""From ratings to shares. Each item weighs the same, however many people rated it; each has its own image."""

from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from capwap_eval._core.contract import as_rows
from capwap_eval._report.statistics import Floats, bootstrap_interval, holm, paired_p_value, paired_p_values, ratio
from capwap_eval._study.design import TASKS
from capwap_eval._study.storage import KeyedItem, load_key, load_ratings

RatedItem = tuple[KeyedItem, list[list[int]]]
"""An item, and what each of its raters chose."""


def study_results(key_file: Path, rating_files: Sequence[Path]) -> dict[str, Any]:
    key = load_key(key_file)
    ratings = load_ratings(rating_files, key)
    by_task: dict[str, list[RatedItem]] = {}
    for position, item in enumerate(key.items):
        if choices := [each[position] for each in ratings.values() if position in each]:
            by_task.setdefault(item.task, []).append((item, choices))
    tasks = {
        task: {"items": len(rated), "ratings": sum(len(choices) for _, choices in rated)}
        | (_best_of_all(rated, key.systems) if task == "best" else _pairwise(rated, key.systems))
        for task in TASKS
        if (rated := by_task.get(task))
    }
    return {"study": key.study, "raters": {name: len(each) for name, each in ratings.items()}, "tasks": tasks}


def _pairwise(rated: Sequence[RatedItem], systems: Sequence[str]) -> dict[str, Any]:
    verdicts: dict[tuple[str, ...], list[list[str]]] = {}
    for item, choices in rated:
        shown = [names[0] for names in item.systems]
        pair = tuple(sorted(shown, key=systems.index))
        found = ["tie" if len(each) == 2 else "a" if shown[each[0]] == pair[0] else "b" for each in choices]
        verdicts.setdefault(pair, []).append(found)
    pairs: list[dict[str, Any]] = []
    for a, b in filter(verdicts.__contains__, combinations(systems, 2)):
        wins, losses, ties = (
            as_rows([each.count(verdict) / len(each) for each in verdicts[a, b]], set_level=False)
            for verdict in ("a", "b", "tie")
        )
        shares = {"a_better": wins, "b_better": losses, "tie": ties, "a_no_worse": wins + ties * [1, 0]}
        pairs.append(
            {"a": a, "b": b, "items": len(wins)}
            | {name: _share(rows) for name, rows in shares.items()}
            | {"p_value": paired_p_value(wins, losses, ratio)}
        )
    decided = [each[0] for _, choices in rated for each in choices if len(each) == 1]
    return {
        "pairs": _corrected(pairs),
        "first_shown_wins": decided.count(0) / len(decided) if decided else None,
        "agreement": rater_agreement([[unit] for units in verdicts.values() for unit in units]),
    }


def _best_of_all(rated: Sequence[RatedItem], systems: Sequence[str]) -> dict[str, Any]:
    """A rater's vote is split between the systems that they chose, so the shares add up to 1."""
    votes = np.zeros((len(systems), len(rated)))
    for column, (item, choices) in enumerate(rated):
        for chosen in choices:
            winners = [systems.index(name) for option in chosen for name in item.systems[option]]
            votes[winners, column] += 1 / len(winners) / len(choices)
    rows = [as_rows(each, set_level=False) for each in votes]
    pairs = list(combinations(range(len(systems)), 2))
    tests = zip(pairs, paired_p_values(rows, pairs, ratio), strict=True)
    # Each caption is a unit, which a rater picks or does not.
    picks = [[[option in each for each in choices] for option in range(len(item.systems))] for item, choices in rated]
    return {
        "shares": {name: _share(each) for name, each in zip(systems, rows, strict=True)},
        "pairs": _corrected([{"a": systems[a], "b": systems[b], "p_value": p_value} for (a, b), p_value in tests]),
        "agreement": rater_agreement([units for units in picks if len(units) > 1]),
    }


def _share(rows: Floats) -> dict[str, Any]:
    return {"value": float(rows[:, 0].mean()), "interval": bootstrap_interval(rows, ratio)}


def _corrected(pairs: list[dict[str, Any]]) -> list[dict[str, Any]]:
    corrected = holm([each["p_value"] for each in pairs])
    return [each | {"p_corrected": p_value} for each, p_value in zip(pairs, corrected, strict=True)]


def rater_agreement(items: Sequence[Sequence[Sequence[Hashable]]]) -> dict[str, Any] | None:
    """For each item, its units; for each unit, each rater's verdict. None where no unit has two raters."""
    counts = [found for item in items if (found := [Counter(unit) for unit in item if len(unit) > 1])]
    if not counts:
        return None
    verdicts = sorted({verdict for item in counts for unit in item for verdict in unit}, key=repr)
    rows = np.array([np.sum([_coincidences(unit, verdicts) for unit in item], axis=0) for item in counts])
    total = rows.sum(axis=0, keepdims=True)
    varies = len(verdicts) > 1
    return {
        "items": len(rows),
        "observed": float(ratio(total)[0]),
        "alpha": float(_alpha(total)[0]) if varies else None,
        "interval": bootstrap_interval(rows, _alpha) if varies else None,
    }


def _coincidences(unit: Counter[Hashable], verdicts: Sequence[Hashable]) -> list[float]:
    """Agreeing pairs, weighted as Krippendorff does; the number of verdicts; and the number of each."""
    agreeing = sum(count * (count - 1) for count in unit.values()) / (unit.total() - 1)
    return [agreeing, unit.total(), *(unit[verdict] for verdict in verdicts)]


def _alpha(sums: Floats) -> Floats:
    """Krippendorff's, for nominal verdicts: one less the observed disagreement over the expected."""
    agreeing, count = sums[:, 0], sums[:, 1]
    expected = count**2 - (sums[:, 2:] ** 2).sum(axis=1)
    disagreement = np.divide((count - 1) * (count - agreeing), expected, out=np.zeros(len(sums)), where=expected > 0)
    alpha: Floats = 1 - disagreement
    return alpha
