"""Test whether two systems differ, from the reports that `score --save` wrote."""

import argparse
import dataclasses
from collections.abc import Iterator
from typing import Any

from capwap_eval._base.disk import user_path
from capwap_eval._base.errors import errors_about
from capwap_eval._core.comparison import compare
from capwap_eval._report.report import Report
from capwap_eval.bench._flags import add_format_flag, add_plugin_flag
from capwap_eval.bench._output import formatted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("a", metavar="A.json", type=user_path, help="the first system's report")
    parser.add_argument("b", metavar="B.json", type=user_path, help="the second's, whose scores are subtracted")
    add_plugin_flag(parser)
    add_format_flag(parser)


def run(arguments: argparse.Namespace) -> int:
    reports = Report.load(arguments.a), Report.load(arguments.b)
    with errors_about(f"{arguments.a} and {arguments.b}"):
        gaps = compare(*reports)

    def document() -> dict[str, Any]:
        return {"differences": {key: dataclasses.asdict(each) for key, each in gaps.items()}}

    def rows() -> Iterator[list[Any]]:
        yield ["metric", "a", "b", "difference", "low", "high", "p_value"]
        for key, each in gaps.items():
            yield [key, each.a, each.b, each.difference, *(each.interval or (None, None)), each.p_value]

    print(formatted(arguments.format, document, rows, gaps._tables))
    return 0
