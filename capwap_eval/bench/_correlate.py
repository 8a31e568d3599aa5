"""Measure how well metrics agree with human ratings."""

import argparse
import dataclasses
from collections.abc import Iterator
from typing import Any

from capwap_eval._agreement.correlate import correlate
from capwap_eval._agreement.named_sets import NAMED_SETS
from capwap_eval._agreement.plot import plot_format
from capwap_eval._agreement.result import Agreement
from capwap_eval._base.disk import check_outputs, user_path
from capwap_eval._base.records import RECORDS, check_format
from capwap_eval.bench._flags import SEVERAL, Once, add_format_flag, add_input_flags, input_files, scoring_arguments
from capwap_eval.bench._output import formatted
from capwap_eval.bench._per_caption import add_per_caption_flag, write_ratings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ratings", metavar="SET", help=f"{', '.join(NAMED_SETS)}, or your own ratings file")
    add = parser.add_argument_group("ratings").add_argument
    add("--data", metavar="DIR", action=Once, help="the folder of a named set's files")
    add("--rating", metavar="NAME", help="such as thoroughness (composite), recall (thumb) or a column of your file")
    add(
        "--protocol",
        metavar="NAME",
        default="standard",
        help="standard (the default), rairl (composite), with-human (thumb) or leave-out (your file)",
    )
    add("--group", metavar="NAME", help="only one part of the set, such as flickr8k (composite)")
    add("--average", action="store_true", help="average a caption's ratings; by default each is a row")
    add_input_flags(parser)
    parser.add_argument("--combine", metavar="SUM", help="weighted sums, such as 'spice + 0.1*cider'", **SEVERAL)
    add_format_flag(parser)
    parser.add_argument("--plot", metavar="OUT.png", type=user_path, help="draw a figure: PNG, SVG or PDF")
    add_per_caption_flag(parser, "each caption's ratings and scores")


def run(arguments: argparse.Namespace) -> int:
    check_outputs({"--plot": arguments.plot, "--per-caption": arguments.per_caption}, input_files(arguments, "ratings"))
    check_format(arguments.per_caption, *RECORDS)
    if arguments.plot:
        plot_format(arguments.plot)
    choices = {name: getattr(arguments, name) for name in ("data", "rating", "protocol", "group", "average")}
    agreement = correlate(arguments.ratings, combinations=arguments.combine, **choices, **scoring_arguments(arguments))
    try:
        if arguments.per_caption:
            write_ratings(arguments.per_caption, agreement)
        if arguments.plot:
            agreement.plot(arguments.plot)
    finally:  # a full disk must not lose the figures too
        print(formatted(arguments.format, lambda: _document(agreement), lambda: _rows(agreement), agreement._tables))
    return 0


def _document(agreement: Agreement) -> dict[str, Any]:
    others = {name: agreement_numbers(each) for name, each in agreement.other_ratings.items()}
    rest = {"other_ratings": others, "protocol": agreement.protocol, "signature": agreement.signature}
    return agreement_numbers(agreement) | rest | {"inputs": agreement.inputs}


def agreement_numbers(agreement: Agreement) -> dict[str, Any]:
    return {
        "correlations": dict(agreement),
        "intervals": agreement.intervals,
        "p_values": agreement.p_values,
        "counts": agreement.counts,
        "against_first": {
            key: {name: dataclasses.asdict(each) for name, each in found.items()}
            for key, found in agreement._against_first().items()
        },
    }


def _rows(agreement: Agreement) -> Iterator[list[Any]]:
    yield ["metric", "statistic", "value", "low", "high", "p_value", "rows", "images", "rating"]
    for each in (agreement, *agreement.other_ratings.values()):
        intervals, p_values, counts = each.intervals, each.p_values, each.counts
        for key, values in each.items():
            rest = counts[key]["rows"], counts[key]["images"], each.protocol["rating"]
            for name, value in values.items():
                yield [key, name, value, *(intervals[key][name] or (None, None)), p_values[key][name], *rest]
