"""A study's results as the papers' tables, and as rows for CSV."""

from collections.abc import Iterator, Mapping
from typing import Any

from capwap_eval._base.errors import counted
from capwap_eval._base.tables import Table
from capwap_eval._report.summary import FEW_IMAGES, shown_p, with_interval

_SHARES = {"a_better": "A > B", "b_better": "B > A", "tie": "Equal", "a_no_worse": "A >= B"}


def study_tables(results: Mapping[str, Any]) -> list[Table]:
    tasks = results["tasks"]
    tables = [_best(each) if name == "best" else _pairwise(name, each) for name, each in tasks.items()]
    numbers = ["Items", "Ratings", "Items rated twice", "Raters agree", "Alpha", "First shown wins"]
    rows = [[name, f"{each['items']:,}", f"{each['ratings']:,}", *_agreement(each)] for name, each in tasks.items()]
    notes = [
        "Figures are x100, with 95% intervals bootstrapped over images. They hold for these raters.",
        "p is two-sided, by a paired permutation test, and Holm-corrected within each table.",
        "Alpha is Krippendorff's: 0 is chance, and 100 is full agreement.",
    ]
    if any(pair.get("items", each["items"]) < FEW_IMAGES for each in tasks.values() for pair in each["pairs"]):
        notes.append(f"Under {FEW_IMAGES} items an interval is too narrow; one item has none.")
    return [*tables, Table(counted(len(results["raters"]), "rater"), ["Task", *numbers], rows, numbers, notes)]


def _pairwise(name: str, task: Mapping[str, Any]) -> Table:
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


def _best(task: Mapping[str, Any]) -> Table:
    shares = sorted(task["shares"].items(), key=lambda pair: -pair[1]["value"])
    p_values = {frozenset((each["a"], each["b"])): each["p_corrected"] for each in task["pairs"]}
    rows = [[name, _cell(share), shown_p(p_values.get(frozenset((name, shares[0][0]))))] for name, share in shares]
    numbers = ["Chosen as best", "p against the top"]
    return Table(f"Best of {len(shares)}", ["System", *numbers], rows, numbers)


def _agreement(task: Mapping[str, Any]) -> list[str]:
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
