"""The flag --per-caption, and the rows that it writes."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from capwap_eval._agreement.result import Agreement
from capwap_eval._base.disk import user_path
from capwap_eval._base.records import TABLES, format_of, write_records
from capwap_eval._report.report import Report


def add_per_caption_flag(parser: argparse.ArgumentParser, content: str) -> None:
    formats = ".jsonl, .json, .csv, .tsv, .parquet or .xlsx"
    parser.add_argument("--per-caption", metavar="OUT", type=user_path, help=f"write {content}, as {formats}")


def write_scores(path: Path, report: Report) -> None:
    def rows() -> Iterator[dict[str, Any]]:
        evidence = {key: column.evidence for key, column in report._results.columns.items()}
        for position, row in enumerate(report.per_caption):
            yield {**row, "evidence": {key: found[position] for key, found in evidence.items() if found[position]}}

    write_records(path, rows())


def write_ratings(path: Path, agreement: Agreement) -> None:
    """In a table, each metric has a column of its own."""
    rows = agreement.per_caption
    for row in rows if format_of(path) in TABLES else ():
        row |= {f"scores.{key}" if key in row else key: value for key, value in row.pop("scores").items()}
    write_records(path, rows)
