"""What the commands print, and a report's per-caption results for a file."""

import inspect
import json
from collections.abc import Iterable, Iterator
from typing import Any

from capwap_eval._base.tables import Table, as_csv, as_markdown, as_text
from capwap_eval._report.report import Report
from capwap_eval._report.summary import summary_tables


def formatted(report: Report, form: str) -> str:
    if form == "json":
        groups = {name: _numbers(group) for name, group in report.groups.items()}
        return json.dumps({**_numbers(report), "groups": groups, "signature": report.signature}, indent=2)
    if form == "csv":
        rows = [
            [key, column.value, *(column.interval or (None, None)), column.images, name]
            for name, part in [(None, report), *report.groups.items()]
            for key, column in part._results.columns.items()
        ]
        return as_csv([["metric", "score", "low", "high", "images", "group"], *rows])
    return for_people(summary_tables(report._results), form)


def for_people(tables: Iterable[Table], form: str) -> str:
    return as_markdown(tables) if form == "markdown" else as_text(tables)


def description_of(kind: type) -> str:
    """The first line of a class's own docstring."""
    return inspect.cleandoc(kind.__doc__ or "").partition("\n")[0]


def formatted_checks(title: str, rows: list[list[str]], form: str) -> str:
    """Each row is a name, a status and a detail."""
    if form == "json":
        return json.dumps(
            {"checks": {name: {"status": status, "detail": text} for name, status, text in rows}}, indent=2
        )
    if form == "csv":
        return as_csv([["check", "status", "detail"], *rows])
    return for_people([Table(title, ["Check", "Status", "Detail"], rows)], form)


def per_caption_lines(report: Report) -> Iterator[str]:
    evidence = {key: column.evidence for key, column in report._results.columns.items()}
    for position, row in enumerate(report.per_caption):
        found = {key: findings[position] for key, findings in evidence.items() if findings[position]}
        # ASCII, because some readers of JSON Lines also break lines at U+2028.
        yield json.dumps({**row, "evidence": found}) + "\n"


def _numbers(report: Report) -> dict[str, Any]:
    return {"scores": dict(report), "intervals": report.intervals, "coverage": report.coverage}
