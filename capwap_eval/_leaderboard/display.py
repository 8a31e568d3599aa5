"""The document as people read it: texts and notes that every format shares, then the table, LaTeX and CSV."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from more_itertools import map_reduce

from capwap_eval._agreement.coefficients import statistic_name
from capwap_eval._agreement.named_sets import NAMED_SETS
from capwap_eval._base.tables import Table, as_csv, printable
from capwap_eval._leaderboard.cells import BREAKDOWNS
from capwap_eval._report.summary import notes_on, scaled, scaled_interval

MARKS = {"†": "not significantly better than the control", "‡": "significantly worse than another system of its rank"}
_LATEX = str.maketrans(
    {each: rf"\{each}" for each in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "`": r"\textasciigrave{}", "†": r"\dag{}", "‡": r"\ddag{}"}
    | {"-": "-{}", "[": "{[}", "*": "{*}"}  # no "--" ligature, and no argument for the row's "\\" before
)
_LATEX_MARKS = str.maketrans({"†": r"\dagger", "‡": r"\ddagger"})
_CSV_HEADER = ["system", "questions", "metric", "score", "low", "high", "rank", "images", "group", "question_type"]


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


def main_table(document: Mapping[str, Any]) -> Table:
    def text(column: ColumnView, cell: Mapping[str, Any] | None) -> str:
        if cell is None:
            return "failed"
        value = column.number(cell["value"]) + column.marks(cell)
        return " ".join(filter(None, [value, column.interval(cell), cell["rank"] and f"({cell['rank']})"]))

    columns = column_views(document)
    rows = [[row, *(text(each, each.cells.get(row)) for each in columns)] for row in _row_names(document)]
    rows += [[label, *texts] for label, texts in agreement_rows(columns).items()]
    names = [each.name for each in columns]
    key = "A cell is the score, its 95% interval and (the rank)."
    return Table(document["title"], ["System", *names], rows, names, [key, *notes(document, columns)])


def as_latex(document: Mapping[str, Any]) -> str:
    def line(cells: list[str]) -> str:
        return " & ".join(cells) + r" \\"

    def text(column: ColumnView, cell: Mapping[str, Any] | None) -> str:
        if cell is None:
            return "failed"
        value = rf"\mathbf{{{column.number(cell['value'])}}}" if column.is_best(cell) else column.number(cell["value"])
        marks = f"({cell['rank']})" * bool(cell["rank"]) + column.marks(cell).translate(_LATEX_MARKS)
        return rf"${value}_{{{column.interval(cell)}}}^{{{marks}}}$"

    columns = column_views(document)
    blocks = [
        [line([_escaped(row), *(text(each, each.cells.get(row)) for each in columns)]) for row in document[kind]]
        for kind in ("systems", "controls")
    ]
    blocks.append([line([_escaped(label), *texts]) for label, texts in agreement_rows(columns).items()])
    key = "Below a score is its 95% interval, and above it its rank."
    caption = " ".join([f"{document['title']}.", key, *notes(document, columns)])
    return "\n".join(
        [
            r"% Needs \usepackage{booktabs,graphicx}.",
            r"\begin{table*}",
            r"\centering",
            r"\renewcommand{\arraystretch}{1.4}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{'l' * (len(columns) + 1)}}}",
            r"\toprule",
            line(["System", *(_escaped(each.name) for each in columns)]),
            *(each for block in blocks if block for each in (r"\midrule", *block)),
            r"\bottomrule",
            r"\end{tabular}}",
            rf"\caption{{{_escaped(caption)}}}",
            r"\end{table*}",
        ]
    )


def as_long_csv(document: Mapping[str, Any]) -> str:
    rows: list[Sequence[Any]] = [_CSV_HEADER]
    for row in _row_names(document):
        for column in document["columns"].values():
            if cell := column["cells"].get(row):
                parts = [({kind: name}, each) for kind in BREAKDOWNS for name, each in cell[kind].items()]
                for labels, each in [({}, cell), *parts]:
                    numbers = each["value"], *(each["interval"] or (None, None)), each["rank"], each["images"]
                    rows.append([row, column["questions"], column["metric"], *numbers, *map(labels.get, BREAKDOWNS)])
    return as_csv(rows)


def _row_names(document: Mapping[str, Any]) -> list[str]:
    return [*document["systems"], *document["controls"]]


def _escaped(text: str) -> str:
    return printable(text).translate(_LATEX)
