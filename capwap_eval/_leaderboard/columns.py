"""One column of the document as people read it, in every format: its numbers, its marks and its verdicts."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from capwap_eval._agreement.coefficients import statistic_name
from capwap_eval._agreement.named_sets import NAMED_SETS
from capwap_eval._report.summary import scaled, scaled_interval

MARKS = {"†": "not significantly better than the control", "‡": "significantly worse than another system of its rank"}
_NAMED_LEADERS = 5


@dataclass
class ColumnView:
    name: str
    data: Mapping[str, Any]
    systems: Sequence[str]  # those that have a cell, best first by the main metric
    has_control: bool  # whether the leaderboard has one, even if it failed here

    def __post_init__(self) -> None:
        self.scale: float = self.data["scale"]
        self.direction: str = self.data["direction"]
        self.cells: Mapping[str, Any] = self.data["cells"]
        self.images: int = self.data["signature"]["images"]
        self.control_tests = [test for name in self.systems if (test := self.cells[name]["against_control"])]
        widths = [(ends[1] - ends[0]) * self.scale for each in self.cells.values() if (ends := each["interval"])]
        typical = statistics.median(widths) if widths else abs(next(iter(self.cells.values()))["value"] * self.scale)
        # As many decimals as it takes to tell an interval's ends apart.
        self.digits = next((digits for digits in (1, 2, 3) if typical >= 3 * 10**-digits or not typical), 4)

    def number(self, value: float, sign: str = "") -> str:
        return scaled(value, self.scale, sign, self.digits)

    def interval(self, figure: Mapping[str, Any]) -> str:
        return scaled_interval(figure["interval"], self.scale, self.digits) if figure["interval"] else ""

    def marks(self, figure: Mapping[str, Any]) -> str:
        test = figure["against_control"]
        is_guesswork = bool(test) and self.direction != "neither" and self.outcome(test) != "better"
        return "†" * is_guesswork + "‡" * bool(figure["beaten_in_rank"])

    def is_best(self, figure: Mapping[str, Any]) -> bool:
        """Nothing is shown to beat it, and it is shown to beat the control, where there is one."""
        is_untested = self.has_control and not figure["against_control"]
        return figure["rank"] == 1 and not self.marks(figure) and not is_untested

    def outcome(self, test: Mapping[str, Any]) -> str:
        """How a test's first row compares with its second. Empty where the difference is not significant."""
        words = {"higher": ("worse", "better"), "lower": ("better", "worse"), "neither": ("lower", "higher")}
        return words[self.direction][bool(test["difference"] > 0)] if test["significant"] else ""

    def verdict(self) -> str:
        """What the tests allow one to say. Empty where there are none, or the metric has no direction."""
        beating = [test["a"] for test in self.control_tests if self.outcome(test) == "better"]
        first = [name for name in self.systems if self.cells[name]["rank"] == 1]
        best = [name for name in first if self.is_best(self.cells[name])]
        if self.control_tests and self.direction != "neither" and not beating:
            return "no system is significantly better than the control"
        if not first:
            is_alone = len(self.systems) == len(beating) == 1
            return f"{beating[0]} is significantly better than the control" if is_alone else ""
        if not best:
            return "no winner, because the best score is not shown to be better than its control"
        if len(first) == 1:
            return f"{best[0]} is significantly better than every other system"
        if not any(test["significant"] for test in self.data["comparisons"]):
            return "no two systems differ significantly"
        leaders = " or ".join(best) if len(best) <= _NAMED_LEADERS else f"any of {len(best)} systems"
        return f"no single winner, but nothing is significantly better than {leaders}"

    def meaning(self) -> str:
        """The metric's description, after its own name if the column has another name."""
        settings = self.data["signature"]
        text = self.data["description"] or "It has no description, because it has no docstring."
        is_renamed = self.data["metric"].partition(":")[0] != settings["metric"]
        return f"{settings['metric']}: {text}" if is_renamed else text

    def correlations(self) -> dict[str, str]:
        """With human ratings, by set. They are not scaled, so that they cannot be taken for scores."""
        return {
            f"{NAMED_SETS[name].title}, {statistic_name(found['statistic'])}": scaled(found["value"], 1)
            for name, found in self.data["agreement"].items()
        }


def column_views(document: Mapping[str, Any]) -> list[ColumnView]:
    return [
        ColumnView(
            name, data, [each for each in document["systems"] if each in data["cells"]], bool(document["controls"])
        )
        for name, data in document["columns"].items()
    ]
