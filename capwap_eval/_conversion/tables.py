"""A conversion's counts as tables, and as CSV."""

from collections.abc import Mapping
from typing import Any

from capwap_eval._base.tables import Table, as_csv
from capwap_eval._conversion.conversion import REASONS


def conversion_tables(counts: Mapping[str, Any]) -> list[Table]:
    numbers = ["Images", "Questions"]
    rows = [[name, f"{each['images']:,}", f"{each['questions']:,}"] for name, each in counts["splits"].items()]
    fates = [[REASONS[reason], f"{count:,}"] for reason, count in counts["dropped"].items() if count]
    fates.append([f"Written ({counts['split']})", f"{counts['written']:,}"])
    return [
        Table(f"{counts['dataset']}, converted", ["Split", *numbers], rows, numbers),
        Table(f"What became of the {counts['read']:,} questions", ["Fate", "Questions"], fates, numbers),
    ]


def conversion_csv(counts: Mapping[str, Any]) -> str:
    splits = [["split", name, each["images"], each["questions"]] for name, each in counts["splits"].items()]
    dropped = [["dropped", reason, None, count] for reason, count in counts["dropped"].items()]
    return as_csv([["kind", "name", "images", "questions"], *splits, *dropped])
