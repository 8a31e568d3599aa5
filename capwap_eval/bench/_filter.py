"""Score a dataset of any size, and keep its best rows."""

import argparse
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from capwap_eval._base.disk import user_path
from capwap_eval.bench._flags import (
    SEVERAL,
    add_engine_flags,
    add_format_flag,
    add_input_flags,
    engine_choice,
    scoring_arguments,
)
from capwap_eval.bench._output import formatted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", metavar="FILES", nargs="+", help="Parquet, JSON Lines or WebDataset shards, or folders or patterns")
    add("--out", metavar="DIR", type=user_path, required=True, help="gets a Parquet file for each shard; a run resumes")
    rules = "keep the rows that pass every rule, such as 'length>=4' or 'image_match>=top30%%' (default: every row)"
    add("--keep", metavar="RULE", help=rules, **SEVERAL)
    add_input_flags(parser)
    add_engine_flags(parser)
    add_format_flag(parser)


def run(arguments: argparse.Namespace) -> int:
    from capwap_eval._filter.filtering import filter_shards
    from capwap_eval._filter.summary import summary_tables

    inputs, rules = scoring_arguments(arguments), arguments.keep or ()
    summary = filter_shards(arguments.files, arguments.out, rules, inputs, engine_choice(arguments))

    def rows() -> Iterator[list[Any]]:
        yield ["metric", "low", "high", "rows", "kept"]
        for key, metric in summary["metrics"].items():
            edges, *counts = metric["histogram"].values()
            yield from ([key, *ends, *own] for ends, *own in zip(pairwise(edges), *counts, strict=True))

    print(formatted(arguments.format, lambda: summary, rows, lambda: summary_tables(summary)))
    return 0
