"""The leaderboard's page."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from capwap_eval._base.errors import counted
from capwap_eval._base.images import ImageSource
from capwap_eval._base.pages.rendering import render
from capwap_eval._inspector.evidence import marks_in
from capwap_eval._leaderboard import explaining
from capwap_eval._leaderboard.cells import BREAKDOWNS
from capwap_eval._leaderboard.columns import MARKS, ColumnView, column_views
from capwap_eval._leaderboard.examples import choose_examples
from capwap_eval._leaderboard.measuring import Column
from capwap_eval._leaderboard.plots import plot_of
from capwap_eval._report.summary import SHOWN_GROUPS, shown_p


def as_page(document: Mapping[str, Any], measured: Sequence[Column], photographs: Mapping[str, ImageSource]) -> str:
    columns = column_views(document)
    data = choose_examples(measured, {each.name: each for each in columns}, document["systems"], photographs)
    views = (view for each in data["columns"] for image in each["images"] for own in image["evidence"] for view in own)
    return render(
        "leaderboard",
        title=document["title"],
        data=data,
        folder=Path(__file__).parent,
        verdicts=marks_in(views),
        board=document,
        columns=columns,
        plots=list(map(plot_of, columns)),
        breakdowns=[found for each in columns for kind in BREAKDOWNS if (found := _breakdown(each, kind))],
        signatures={each.name: json.dumps(each.data["signature"], indent=2, ensure_ascii=False) for each in columns},
        explaining=explaining,
        marks=MARKS,
        counted=counted,
        shown_p=shown_p,
        pieces=re.compile(r"(?<=[_/:,=])(?=\w)").split,  # where a long name may wrap
    )


def _breakdown(column: ColumnView, kind: str) -> dict[str, Any] | None:
    sizes = {name: each["images"] for cell in column.cells.values() for name, each in cell[kind].items()}
    largest = sorted(sizes.items(), key=lambda pair: -pair[1])[:SHOWN_GROUPS]
    found = {"column": column, "kind": kind, "noun": BREAKDOWNS[kind], "parts": largest, "count": len(sizes)}
    return found if sizes else None
