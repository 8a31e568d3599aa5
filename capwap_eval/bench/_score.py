"""Score one system's captions."""

import argparse

from capwap_eval._base.disk import check_outputs, user_path
from capwap_eval._base.errors import InputError
from capwap_eval._base.progress import announce
from capwap_eval._base.records import RECORDS, check_format
from capwap_eval._core.score import score
from capwap_eval._inspector.page import write_page
from capwap_eval._inspector.scoring import score_with_pictures
from capwap_eval._report.report import Report
from capwap_eval.bench._flags import (
    add_engine_flags,
    add_format_flag,
    add_input_flags,
    engine_choice,
    input_files,
    scoring_arguments,
    take_back_captions,
)
from capwap_eval.bench._output import formatted_report
from capwap_eval.bench._per_caption import add_per_caption_flag, write_scores


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("captions", metavar="CAPTIONS", nargs="?", help="the captions to score")
    add_input_flags(parser, scores=True)
    add_format_flag(parser)
    add_per_caption_flag(parser, "each caption's scores and evidence")
    add("--save", metavar="OUT.json", type=user_path, help="write the whole report, for Report.load and compare")
    page = "write a page with each picture beside its caption, and the evidence marked in place"
    add("--html", metavar="OUT.html", type=user_path, help=page)
    meaning = "read shards a batch at a time, in flat memory (default: for large ones, with no other input or output)"
    add_engine_flags(parser).add_argument("--stream", action=argparse.BooleanOptionalAction, help=meaning)


def run(arguments: argparse.Namespace) -> int:
    *others, arguments.captions = take_back_captions(arguments)
    if report := _streamed(arguments, [*others, arguments.captions]):
        print(formatted_report(report, arguments.format))
        return 0
    if others:
        raise InputError(
            f"Both {others[0]} and {arguments.captions} could be the captions. Name them before the flags."
        )
    outputs = {"--save": arguments.save, "--per-caption": arguments.per_caption, "--html": arguments.html}
    check_outputs(outputs, input_files(arguments, "captions", "images"))
    check_format(arguments.per_caption, *RECORDS)
    check_format(arguments.save, ".json")
    if arguments.html and arguments.html.suffix.lower() not in ("", ".html", ".htm"):
        raise InputError(f"--html {arguments.html} would not open as a page. End its name with .html.")
    scorer = score_with_pictures if arguments.html else score
    report = scorer(arguments.captions, limit=arguments.limit, **scoring_arguments(arguments))
    try:
        if arguments.save:
            report.save(arguments.save)
        if arguments.per_caption:
            write_scores(arguments.per_caption, report)
        if arguments.html:
            write_page(arguments.html, report)
    finally:  # a full disk must not lose the scores too
        print(formatted_report(report, arguments.format))
    return 0


def _streamed(arguments: argparse.Namespace, names: list[str]) -> Report | None:
    """None where the captions are to be held in memory."""
    is_asked = arguments.stream or arguments.engine == "ray" or arguments.address or arguments.workers is not None
    whole = [name for name in ("save", "per_caption", "html", "limit") if getattr(arguments, name) is not None]
    if is_asked and (whole or arguments.stream is False):
        flag = f"--{whole[0].replace('_', '-')}" if whole else "--no-stream"
        raise InputError(f"{flag} holds every row in memory, and a stream does not. `filter` writes each row's scores.")
    has_others = any(getattr(arguments, name) for name in ("questions", "references", "objects", "fields", "images"))
    if not is_asked and (whole or has_others or arguments.stream is False or len(names) > 1):
        return None
    from capwap_eval._streaming.scoring import NotStreamableError, score_shards
    from capwap_eval._streaming.shards import find_shards
    from capwap_eval._streaming.stream import large_shards

    if not (shards := find_shards(names) if is_asked else large_shards(names)):
        return None
    try:
        return score_shards(shards, ", ".join(names), scoring_arguments(arguments), engine_choice(arguments), is_asked)
    except NotStreamableError as error:
        if is_asked:
            raise
        announce(f"{error} The captions are read into memory instead.")
        return None
