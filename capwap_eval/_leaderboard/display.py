"""The document as tables: for a terminal or Markdown, in LaTeX and as CSV."""

from collections.abc import Mapping, Sequence
from typing import Any

from capwap_eval._base.tables import Table, as_csv, printable
from capwap_eval._leaderboard.cells import BREAKDOWNS
from capwap_eval._leaderboard.columns import ColumnView, column_views
from capwap_eval._leaderboard.explaining import (
    CORRELATION,
    bold_key,
    cautions,
    failures,
    inputs,
    notes,
    terms,
    verdicts,
)

_LATEX = str.maketrans(
    {each: rf"\{each}" for each in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "`": r"\textasciigrave{}", "†": r"\dag{}", "‡": r"\ddag{}"}
    | {"-": "-{}", "[": "{[}", "*": "{*}"}  # no "--" ligature, and no argument for the row's "\\" before
)
_LATEX_MARKS = str.maketrans({"†": r"\dagger", "‡": r"\ddagger"})
_CSV_HEADER = ["system", "questions", "metric", "score", "low", "high", "rank", "images", "group", "question_type"]


def as_tables(document: Mapping[str, Any]) -> list[Table]:
    columns = column_views(document)
    return [_scores(document, columns), _meanings(columns)]


def _scores(document: Mapping[str, Any], columns: list[ColumnView]) -> Table:
    def text(column: ColumnView, cell: Mapping[str, Any] | None) -> str:
        if cell is None:
            return "failed"
        value = column.number(cell["value"]) + column.marks(cell)
        return " ".join(filter(None, [value, column.interval(cell), cell["rank"] and f"({cell['rank']})"]))

    rows = [[row, *(text(each, each.cells.get(row)) for each in columns)] for row in _row_names(document)]
    names = [each.name for each in columns]
    key = "A cell is the score, its 95% interval and (the rank)."
    return Table(
        document["title"], ["System", *names], rows, names, [key, *_all_notes(document, columns), *inputs(document)]
    )


def _meanings(columns: list[ColumnView]) -> Table:
    correlations = [
        f"{column.name}: {' and '.join(f'{value} ({name})' for name, value in found.items())}"
        for column in columns
        if (found := column.correlations())
    ]
    agreement = [f"Correlation with human ratings. {'; '.join(correlations)}.", CORRELATION] if correlations else []
    rows = [[column.name, column.meaning()] for column in columns]
    return Table("What the metrics mean", ["Metric", "Meaning"], rows, notes=[*terms(columns), *agreement])


def _all_notes(document: Mapping[str, Any], columns: list[ColumnView]) -> list[str]:
    found = [f"{names}: {verdict}." for names, verdict in verdicts(columns)]
    return [*notes(document, columns), *found, *cautions(columns), *failures(document)]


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
    key = "Below a score is its 95% interval, and above it its rank."
    caption = " ".join([f"{document['title']}.", key, bold_key(document)])
    meanings = _meanings(columns)
    definitions = [f"{name}: {meaning}" for name, meaning in meanings.rows]
    legend = " ".join([*_all_notes(document, columns), *definitions, *meanings.notes])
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
            rf"\par\smallskip\parbox{{\linewidth}}{{\scriptsize {_escaped(legend)}}}",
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
