"""What the commands print."""

import inspect
import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from capwap_eval._base.tables import Table, as_csv, as_markdown, as_text
from capwap_eval._report.report import Report


def formatted(
    form: str, document: Callable[[], object], rows: Callable[[], Iterable[Any]], tables: Callable[[], list[Table]]
) -> str:
    """A JSON document, CSV rows or tables. Only the one that is asked for is worked out, since some are slow."""
    if form == "json":
        return json.dumps(document(), indent=2)
    if form == "csv":
        return as_csv(rows())
    return as_markdown(tables()) if form == "markdown" else as_text(tables())


def formatted_report(report: Report, form: str) -> str:
    def numbers(part: Report) -> dict[str, Any]:
        return {"scores": dict(part), "intervals": part.intervals, "coverage": part.coverage}

    def document() -> dict[str, Any]:
        groups = {name: numbers(group) for name, group in report.groups.items()}
        return numbers(report) | {"groups": groups, "signature": report.signature, "inputs": report.inputs}

    def rows() -> Iterator[list[Any]]:
        yield ["metric", "score", "low", "high", "images", "group"]
        for name, part in [(None, report), *report.groups.items()]:
            for key, column in part._results.columns.items():
                yield [key, column.value, *(column.interval or (None, None)), column.images, name]

    return formatted(form, document, rows, report._tables)


def print_checks(title: str, rows: list[list[str]], form: str) -> int:
    """Each row is a name, a status and a detail. Returns the exit status."""
    document = {"checks": {name: {"status": status, "detail": text} for name, status, text in rows}}
    table = Table(title, ["Check", "Status", "Detail"], rows)
    print(formatted(form, lambda: document, lambda: [["check", "status", "detail"], *rows], lambda: [table]))
    return int(any(status == "problem" for _, status, _ in rows))


def description_of(kind: type) -> str:
    """The first line of a class's own docstring."""
    return inspect.cleandoc(kind.__doc__ or "").partition("\n")[0]
