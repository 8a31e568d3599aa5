"""Write multiple-choice questions about pictures, with a model. Run it again to resume."""

import argparse
from collections.abc import Mapping
from typing import Any

from capwap_eval._base.disk import check_outputs, user_path
from capwap_eval._base.errors import InputError
from capwap_eval._base.records import RECORDS, check_format
from capwap_eval._base.tables import Table
from capwap_eval._base.text import clean_text
from capwap_eval._core.chat_models import DEFAULT_JUDGE
from capwap_eval._core.evaluator import Settings
from capwap_eval._inputs.reading import Reading, parse_columns
from capwap_eval._inputs.sampling import check_limit
from capwap_eval._models.asking import DEFAULT_GENERATOR
from capwap_eval._models.reader.loading import DEFAULT_CHOICE_READER
from capwap_eval._questions.drafting import Steering
from capwap_eval._questions.inputs import check_replaceable, load_examples, load_subjects
from capwap_eval._questions.writing import STEPS, Writing
from capwap_eval.bench import _flags
from capwap_eval.bench._flags import Once
from capwap_eval.bench._output import formatted

MOST_PER_IMAGE = 50


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("images", metavar="IMAGES", nargs="?", help="a folder of pictures, or Parquet; not needed with --references")
    add("--out", metavar="OUT.jsonl", type=user_path, action=Once, required=True, help="the questions")
    add("--references", metavar="FILE", action=Once, help="write from these captions, and not from the pictures")
    writer = f"the chat model that writes (default: {DEFAULT_JUDGE}; from references, {DEFAULT_GENERATOR})"
    add("--model", metavar="MODEL", action=Once, help=writer)
    add("--purpose", metavar="TEXT", action=Once, help='whom the questions serve, as in "what a shopper asks"')
    add("--examples", metavar="FILE", type=user_path, action=Once, help="questions of the kind that you want")
    add("--per-image", metavar="N", type=int, default=6, help="how many to draft for an image (default: %(default)s)")
    add("--limit", metavar="N", type=int, help="use a sample of N images, the same as `score --limit` takes")
    add("--judge", metavar="MODEL", action=Once, help="checks each answer against the picture (default: the writer)")
    add("--reader", metavar="MODEL", help=f"tries each question with no caption (default: {DEFAULT_CHOICE_READER})")
    add("--columns", metavar="ROLE=COLUMN", help="which column of --references plays which role", **_flags.SEVERAL)
    add("--strict", action="store_true", help="refuse a picture that cannot be read, and ambiguous references")
    _flags.add_plugin_flag(parser)
    _flags.add_device_flag(parser)
    _flags.add_max_requests_flag(parser)
    _flags.add_format_flag(parser)


def run(arguments: argparse.Namespace) -> int:
    if not 1 <= arguments.per_image <= MOST_PER_IMAGE:
        raise InputError(f"--per-image is {arguments.per_image}. Give a number from 1 to {MOST_PER_IMAGE}.")
    check_limit(arguments.limit)
    check_outputs({"--out": arguments.out}, [(x, getattr(arguments, x)) for x in ("images", "references", "examples")])
    check_format(arguments.out, *RECORDS)
    check_replaceable(arguments.out)
    examples = load_examples(arguments.examples) if arguments.examples else ()
    steering = Steering(arguments.per_image, clean_text(arguments.purpose or "", "purpose"), examples)
    reading = Reading.checked(parse_columns(arguments.columns), strict=arguments.strict)
    subjects = load_subjects(arguments.images, arguments.references, arguments.limit, reading)
    reading.check_columns(())
    counts = _writing(arguments, steering).write(subjects, arguments.out)
    rows = [["fate", "questions"], *counts["dropped"].items(), ["written", counts["written"]]]
    print(formatted(arguments.format, lambda: counts, lambda: rows, lambda: [_table(counts)]))
    return 0


def _writing(arguments: argparse.Namespace, steering: Steering) -> Writing:
    settings = Settings.checked(arguments.reader, arguments.device, max_requests=arguments.max_requests)
    is_from_text = arguments.references is not None
    if is_from_text and not arguments.model and (steering.purpose or steering.examples):
        raise InputError("The default writer for references cannot follow a purpose or examples. Name a chat --model.")
    if arguments.judge and arguments.images is None:
        raise InputError("--judge checks answers against the pictures. Name their folder, or leave it out.")
    name = arguments.model or (DEFAULT_GENERATOR if is_from_text else DEFAULT_JUDGE)
    model, judge = settings.chat_models.named(name), None
    if not is_from_text:
        model.check_sees_pictures()
    if arguments.images is not None:
        judge = settings.chat_models.named(arguments.judge or (DEFAULT_JUDGE if is_from_text else name))
        judge.check_sees_pictures()
    return Writing(model, judge, settings.choice_reader, steering)


def _table(counts: Mapping[str, Any]) -> Table:
    rows = [[STEPS[step], f"{count:,}"] for step, count in counts["dropped"].items()]
    notes = [
        f"{counts['images_with_questions']:,} of the {counts['images']:,} images have a question.",
        "These questions are model-written. Read some beside their pictures before you trust a score.",
    ]
    title = f"What became of the {counts['drafted']:,} drafts"
    return Table(title, ["Fate", "Questions"], [*rows, ["Written", f"{counts['written']:,}"]], ["Questions"], notes)
