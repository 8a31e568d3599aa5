"""Compare systems on question sets and metrics, and write a leaderboard."""

import argparse
import sys

from capwap_eval._base.progress import announce
from capwap_eval._base.tables import printable
from capwap_eval._inputs.reading import parse_columns
from capwap_eval._leaderboard.board import PAGE, Leaderboard
from capwap_eval._leaderboard.plan import make_plan
from capwap_eval.bench._flags import (
    SEVERAL,
    Once,
    add_format_flag,
    add_input_flags,
    add_systems_flags,
    reference_files,
    take_back_captions,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_systems_flags(parser, "a file for each system; or a plan, whose name ends in .toml", required=False)
    parser.add_argument("--out", metavar="DIR", action=Once, help="the folder for the page, the tables and the cache")
    add_input_flags(parser, question_sets=True, scores=True)
    parser.set_defaults(precision=None)  # so that a plan's can stand
    parser.add_argument(
        "--control",
        metavar="SYSTEM",
        help="whose captions to shuffle for a control: names, all or none (default: the references, or the first)",
        **SEVERAL,
    )
    add_format_flag(parser)


def run(arguments: argparse.Namespace) -> int:
    captions = take_back_captions(arguments)
    flags = {"references": reference_files(arguments), "columns": parse_columns(arguments.columns)}
    plan = make_plan(captions, vars(arguments) | flags)
    board = Leaderboard(plan)
    try:
        board.save()
    finally:  # a full disk must not lose the scores too
        print(board.texts[arguments.format])
    announce(f"Wrote {printable(str(plan.out / PAGE))}, with the tables beside it.")
    for each in board.document["errors"]:
        print(printable(f"error: {each['column']}: {each['message']}"), file=sys.stderr)
    return int(bool(board.document["errors"]))
