"""From ratings to shares. Each item weighs the same, however many people rated it; each has its own image."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from capwap_eval._core.contract import as_rows
from capwap_eval._report.statistics import Floats, bootstrap_interval, holm, paired_p_value, paired_p_values, ratio
from capwap_eval._study.design import TASKS
from capwap_eval._study.reliability import rater_agreement
from capwap_eval._study.storage import Choices, Key, KeyedItem

Judged = tuple[KeyedItem, list[list[int]]]
"""An item, and what each of its raters chose."""


def results_of(key: Key, ratings: Mapping[str, Choices]) -> dict[str, Any]:
    by_task: dict[str, list[Judged]] = {}
    for position, item in enumerate(key.items):
        if choices := [each[position] for each in ratings.values() if position in each]:
            by_task.setdefault(item.task, []).append((item, choices))
    tasks = {
        task: {"items": len(judged), "ratings": sum(len(choices) for _, choices in judged)}
        | (_best_of_all(judged, key.systems) if task == "best" else _pairwise(judged, key.systems))
        for task in TASKS
        if (judged := by_task.get(task))
    }
    return {"study": key.study, "raters": {name: len(each) for name, each in ratings.items()}, "tasks": tasks}


def _pairwise(judged: Sequence[Judged], systems: Sequence[str]) -> dict[str, Any]:
    verdicts: dict[tuple[str, ...], list[list[str]]] = {}
    for item, choices in judged:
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
    decided = [each[0] for _, choices in judged for each in choices if len(each) == 1]
    return {
        "pairs": _corrected(pairs),
        "first_shown_wins": decided.count(0) / len(decided) if decided else None,
        "agreement": rater_agreement([[unit] for units in verdicts.values() for unit in units]),
    }


def _best_of_all(judged: Sequence[Judged], systems: Sequence[str]) -> dict[str, Any]:
    """A rater's vote is split between the systems that they chose, so the shares add up to 1."""
    votes = np.zeros((len(systems), len(judged)))
    for column, (item, choices) in enumerate(judged):
        for chosen in choices:
            winners = [systems.index(name) for option in chosen for name in item.systems[option]]
            votes[winners, column] += 1 / len(winners) / len(choices)
    rows = [as_rows(each, set_level=False) for each in votes]
    pairs = list(combinations(range(len(systems)), 2))
    tests = zip(pairs, paired_p_values(rows, pairs, ratio), strict=True)
    # Each caption is a unit, which a rater picks or does not.
    picks = [[[option in each for each in choices] for option in range(len(item.systems))] for item, choices in judged]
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
