"""From ratings to shares, and their tables. Each item has its own image, and weighs the same however many rated it."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from capwap_eval._base.errors import counted, warn
from capwap_eval._base.tables import Table
from capwap_eval._core.contract import as_rows
from capwap_eval._report.statistics import Floats, bootstrap_interval, holm, paired_p_value, paired_p_values, ratio
from capwap_eval._report.summary import FEW_IMAGES, shown_p, with_interval
from capwap_eval._study.copies import copy_warning, find_copies
from capwap_eval._study.design import TASKS
from capwap_eval._study.storage import KeyedItem, load_key, load_ratings

RatedItem = tuple[KeyedItem, list[list[int]]]  # an item, and what each of its raters chose
_NAMED_COPIES = 5
_SHARES = {"a_better": "A > B", "b_better": "B > A", "tie": "Equal", "a_no_worse": "A >= B"}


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
    copies = find_copies(key, ratings)
    for note in _notes_on(copies):
        warn(note)
    raters = {name: len(each) for name, each in ratings.items()}
    return {"study": key.study, "raters": raters, "tasks": tasks, "possible_copies": copies}


def _notes_on(copies: Sequence[Mapping[str, Any]]) -> list[str]:
    notes = list(map(copy_warning, copies[:_NAMED_COPIES]))
    if len(copies) > _NAMED_COPIES:
        notes.append(f"In all, {len(copies):,} pairs of raters may be copies. --format json lists them.")
    return notes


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


def study_tables(results: Mapping[str, Any]) -> list[Table]:
    tasks = results["tasks"]
    tables = [_best_table(each) if name == "best" else _pairwise_table(name, each) for name, each in tasks.items()]
    numbers = ["Items", "Ratings", "Items rated twice", "Raters agree", "Alpha", "First shown wins"]
    rows = [
        [name, f"{each['items']:,}", f"{each['ratings']:,}", *_agreement_cells(each)] for name, each in tasks.items()
    ]
    notes = [
        "Figures are x100, with 95% intervals bootstrapped over images. They hold for these raters.",
        "p is two-sided, by a paired permutation test, and Holm-corrected within each table.",
        "Alpha is Krippendorff's: 0 is chance, and 100 is full agreement.",
    ]
    if any(pair.get("items", each["items"]) < FEW_IMAGES for each in tasks.values() for pair in each["pairs"]):
        notes.append(f"Under {FEW_IMAGES} items an interval is too narrow; one item has none.")
    notes += _notes_on(results["possible_copies"])
    return [*tables, Table(counted(len(results["raters"]), "rater"), ["Task", *numbers], rows, numbers, notes)]


def _pairwise_table(name: str, task: Mapping[str, Any]) -> Table:
    numbers = [*_SHARES.values(), "p", "Items"]
    rows = [
        [
            each["a"],
            each["b"],
            *(_cell(each[share]) for share in _SHARES),
            shown_p(each["p_corrected"]),
            f"{each['items']:,}",
        ]
        for each in task["pairs"]
    ]
    return Table(name.capitalize(), ["A", "B", *numbers], rows, numbers)


def _best_table(task: Mapping[str, Any]) -> Table:
    shares = sorted(task["shares"].items(), key=lambda pair: -pair[1]["value"])
    p_values = {frozenset((each["a"], each["b"])): each["p_corrected"] for each in task["pairs"]}
    rows = [[name, _cell(share), shown_p(p_values.get(frozenset((name, shares[0][0]))))] for name, share in shares]
    numbers = ["Chosen as best", "p against the top"]
    return Table(f"Best of {len(shares)}", ["System", *numbers], rows, numbers)


def _agreement_cells(task: Mapping[str, Any]) -> list[str]:
    found = task["agreement"] or {}
    return [
        f"{found.get('items', 0):,}",
        with_interval(found.get("observed"), None),
        with_interval(found.get("alpha"), found.get("interval")),
        with_interval(task.get("first_shown_wins"), None),
    ]


def _cell(share: Mapping[str, Any]) -> str:
    return with_interval(share["value"], share["interval"])


def study_rows(results: Mapping[str, Any]) -> Iterator[list[Any]]:
    yield ["task", "a", "b", "measure", "value", "low", "high"]
    for name, task in results["tasks"].items():
        for a, b, measure, value, interval in _measures(task):
            yield [name, a, b, measure, value, *(interval or (None, None))]


def _measures(task: Mapping[str, Any]) -> Iterator[tuple[Any, ...]]:
    for name, share in task.get("shares", {}).items():
        yield name, None, "best", share["value"], share["interval"]
    for each in task["pairs"]:
        yield from ((each["a"], each["b"], name, *each[name].values()) for name in _SHARES if name in each)
        yield each["a"], each["b"], "p_corrected", each["p_corrected"], None
    if found := task["agreement"]:
        yield None, None, "alpha", found["alpha"], found["interval"]
