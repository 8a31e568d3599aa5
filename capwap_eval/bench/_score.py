"""Score one system's captions."""

import argparse
import json
from collections.abc import Iterator

from capwap_eval._base.disk import check_outputs, user_path, write_atomically
from capwap_eval._core.score import score
from capwap_eval._report.report import Report
from capwap_eval.bench._flags import add_format_flag, add_input_flags, input_files, scoring_arguments
from capwap_eval.bench._output import formatted_report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("captions", metavar="CAPTIONS", help="the captions to score")
    add_input_flags(parser)
    add_format_flag(parser)
    add("--per-caption", metavar="OUT.jsonl", type=user_path, help="write each caption's scores and evidence")
    add("--save", metavar="OUT.json", type=user_path, help="write the whole report, for Report.load and compare")


def run(arguments: argparse.Namespace) -> int:
    outputs = {"--save": arguments.save, "--per-caption": arguments.per_caption}
    check_outputs(outputs, input_files(arguments, "captions"))
    report = score(arguments.captions, **scoring_arguments(arguments))
    try:
        if arguments.save:
            report.save(arguments.save)
        if arguments.per_caption:
            write_atomically(arguments.per_caption, _per_caption_lines(report))
    finally:  # a full disk must not lose the scores too
        print(formatted_report(report, arguments.format))
    return 0


def _per_caption_lines(report: Report) -> Iterator[str]:
    evidence = {key: column.evidence for key, column in report._results.columns.items()}
    for position, row in enumerate(report.per_caption):
        found = {key: findings[position] for key, findings in evidence.items() if findings[position]}
        # ASCII, because some readers of JSON Lines also break lines at U+2028.
        yield json.dumps({**row, "evidence": found}) + "\n"
