"""What the leaderboard's page is drawn from."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from capwap_eval._base.images import ImageSource
from capwap_eval._base.pages.rendering import render
from capwap_eval._leaderboard.cells import BREAKDOWNS
from capwap_eval._leaderboard.display import MARKS, ColumnView, agreement_rows, column_views, notes
from capwap_eval._leaderboard.examples import choose_examples
from capwap_eval._leaderboard.measuring import Column
from capwap_eval._report.summary import SHOWN_GROUPS, shown_p


def as_page(document: Mapping[str, Any], measured: Sequence[Column], photographs: Mapping[str, ImageSource]) -> str:
    columns = column_views(document)
    by_name = {each.name: each for each in columns}
    return render(
        "leaderboard",
        title=document["title"],
        data=choose_examples(measured, by_name, document["systems"], photographs),
        folder=Path(__file__).parent,
        board=document,
        columns=columns,
        notes=notes(document, columns),
        agreement=agreement_rows(columns),
        plots=[_plot(each, document) for each in columns],
        breakdowns=[found for each in columns for kind in BREAKDOWNS if (found := _breakdown(each, kind))],
        signatures={each.name: json.dumps(each.data["signature"], indent=2, ensure_ascii=False) for each in columns},
        marks=MARKS,
        shown_p=shown_p,
    )


def _plot(column: ColumnView, document: Mapping[str, Any]) -> dict[str, Any]:
    """Each row's low end, value and high end, in percent of the plot's width."""
    spans = {row: [*(cell["interval"] or [cell["value"]] * 2), cell["value"]] for row, cell in column.cells.items()}
    low, high = min(map(min, spans.values())), max(map(max, spans.values()))
    order = sorted(spans, key=lambda row: column.cells[row]["value"], reverse=column.direction != "lower")
    rows = [
        (row, [round(3 + 94 * ((each - low) / (high - low) if high > low else 0.5), 2) for each in spans[row]])
        for row in sorted(order, key=lambda row: row in document["controls"])
    ]
    return {"column": column, "rows": rows, "ticks": [column.number(each) for each in (low, (low + high) / 2, high)]}


def _breakdown(column: ColumnView, kind: str) -> dict[str, Any] | None:
    sizes = {name: each["images"] for cell in column.cells.values() for name, each in cell[kind].items()}
    largest = sorted(sizes.items(), key=lambda pair: -pair[1])[:SHOWN_GROUPS]
    found = {"column": column, "kind": kind, "noun": BREAKDOWNS[kind], "parts": largest, "count": len(sizes)}
    return found if sizes else None
