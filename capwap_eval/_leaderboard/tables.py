"""The leaderboard as a table for a terminal or Markdown, as LaTeX, and as CSV."""

from collections.abc import Mapping, Sequence
from typing import Any

from capwap_eval._base.tables import Table, as_csv, printable
from capwap_eval._leaderboard.cells import BREAKDOWNS
from capwap_eval._leaderboard.display import ColumnView, agreement_rows, column_views, notes

_LATEX = str.maketrans(
    {each: rf"\{each}" for each in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "`": r"\textasciigrave{}", "†": r"\dag{}", "‡": r"\ddag{}"}
    | {"-": "-{}", "[": "{[}", "*": "{*}"}  # no "--" ligature, and no argument for the row's "\\" before
)
_LATEX_MARKS = str.maketrans({"†": r"\dagger", "‡": r"\ddagger"})
_CSV_HEADER = ["system", "questions", "metric", "score", "low", "high", "rank", "images", "group", "question_type"]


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
