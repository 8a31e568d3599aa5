"""The document as people read it: the cells' texts and the notes, the same in every format."""

import statistics
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from more_itertools import map_reduce

from capwap_eval._agreement.coefficients import statistic_name
from capwap_eval._agreement.named_sets import NAMED_SETS
from capwap_eval._report.summary import notes_on, scaled, scaled_interval

MARKS = {"†": "not significantly better than the control", "‡": "significantly worse than another system of its rank"}


@dataclass
class ColumnView:
    """One column of the document, with the formatting of its cells."""

    name: str
    data: Mapping[str, Any]

    def __post_init__(self) -> None:
        self.scale: float = self.data["scale"]
        self.direction: str = self.data["direction"]
        self.cells: Mapping[str, Any] = self.data["cells"]
        self.images: int = self.data["signature"]["images"]
        widths = [(ends[1] - ends[0]) * self.scale for each in self.cells.values() if (ends := each["interval"])]
        typical = statistics.median(widths) if widths else abs(next(iter(self.cells.values()))["value"] * self.scale)
        # As many decimals as it takes to tell an interval's ends apart.
        self.digits = next((digits for digits in (1, 2, 3) if typical >= 3 * 10**-digits or not typical), 4)

    def number(self, value: float, sign: str = "") -> str:
        return scaled(value, self.scale, sign, self.digits)

    def interval(self, figure: Mapping[str, Any]) -> str:
        return scaled_interval(figure["interval"], self.scale, self.digits) if figure["interval"] else ""

    def marks(self, figure: Mapping[str, Any]) -> str:
        return "†" * self._is_guesswork(figure) + "‡" * bool(figure["beaten_in_rank"])

    def is_best(self, figure: Mapping[str, Any]) -> bool:
        return figure["rank"] == 1 and not figure["beaten_in_rank"]

    def _is_guesswork(self, figure: Mapping[str, Any]) -> bool:
        test = figure.get("against_control")
        if not test or self.direction == "neither":
            return False
        return not (test["significant"] and (test["difference"] > 0) == (self.direction == "higher"))


def column_views(document: Mapping[str, Any]) -> list[ColumnView]:
    return [ColumnView(name, data) for name, data in document["columns"].items()]


def agreement_rows(columns: list[ColumnView]) -> dict[str, list[str]]:
    """A row for each set of ratings, with a text for each column."""
    rows: dict[str, list[str]] = {}
    for position, column in enumerate(columns):
        for name, found in column.data["agreement"].items():
            label = f"People: {NAMED_SETS[name].title}, {statistic_name(found['statistic'])}"
            rows.setdefault(label, [""] * len(columns))[position] = scaled(found["value"], 100, digits=1)
    return dict(sorted(rows.items()))


def notes(document: Mapping[str, Any], columns: list[ColumnView]) -> list[str]:
    by_count = map_reduce(columns, lambda column: column.images, lambda column: column.name)
    counts = [f"{count:,}" + f" for {', '.join(names)}" * (len(by_count) > 1) for count, names in by_count.items()]
    found = [f"Images: {'; '.join(counts)}.", *notes_on({each.name: each for each in columns}, min(by_count))]
    cells = [(column, cell) for column in columns for cell in column.cells.values()]
    if any(cell["rank"] for _, cell in cells):
        found.append(
            "Systems that cannot be told apart, or that are linked by a chain of such pairs, share a rank. The tests "
            f"are paired over images, at {document['level']:.0%}, and Holm-corrected within each column."
        )
    if document["controls"]:
        found.append("A control gives each image another image's caption, so it shows what guessing earns.")
    marks = "".join(column.marks(cell) for column, cell in cells)
    found += [f"{mark} is {meaning}." for mark, meaning in MARKS.items() if mark in marks]
    if any(not cell["interval"] and cell["images"] > 1 for _, cell in cells):
        found.append("A metric of the whole set, such as a vocabulary's size, has no interval and no rank.")
    if agreement_rows(columns):
        found.append("People: the metric's correlation x100 with human ratings of single captions, on public sets.")
    systems = [(row, cell) for column in columns for row, cell in column.cells.items() if row in document["systems"]]
    found += dict.fromkeys(f"{row}: {cell['note']}" for row, cell in systems if cell["note"])
    return found + [f"{each['column']} failed: {each['message']}" for each in document["errors"]]
