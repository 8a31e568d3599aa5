"""Ask people which system is better: write a blind rating page, then tabulate the ratings."""

import argparse

from capwap_eval._base.disk import user_path
from capwap_eval._base.errors import counted
from capwap_eval._base.tables import printable
from capwap_eval._inputs.reading import Reading, parse_columns
from capwap_eval._inputs.systems import named_files
from capwap_eval._study.design import TASKS
from capwap_eval.bench._flags import SEVERAL, Once, add_format_flag, add_reading_flags, add_systems_flags
from capwap_eval.bench._output import formatted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    steps = parser.add_subparsers(title="steps", metavar="STEP", dest="step", required=True)
    page = steps.add_parser("page", help="Write the rating page and its key.", allow_abbrev=False)
    add_systems_flags(page, "a file for each of two or more systems")
    page.add_argument("--out", metavar="DIR", type=user_path, action=Once, required=True, help="for the page and key")
    page.add_argument("--questions", metavar="FILE", type=user_path, action=Once, help="for informativeness")
    page.add_argument("--images", metavar="FOLDER", type=user_path, action=Once, help="for fidelity and best")
    add_reading_flags(page)
    page.add_argument("--tasks", choices=TASKS, help="(default: what the inputs allow)", **SEVERAL)
    page.add_argument("--items", metavar="N", type=int, default=100, help="for each task (default: 100)")
    page.add_argument("--seed", metavar="N", type=int, default=0, help="chooses and orders the items (default: 0)")
    results = steps.add_parser("results", help="Turn saved ratings into tables.", allow_abbrev=False)
    results.add_argument("key", metavar="KEY", type=user_path, help="the study's key.json")
    results.add_argument("ratings", metavar="RATINGS", nargs="+", type=user_path, help="the file that each rater saved")
    add_format_flag(results)


def run(arguments: argparse.Namespace) -> int:
    print(_write_page(arguments) if arguments.step == "page" else _results(arguments))
    return 0


def _write_page(arguments: argparse.Namespace) -> str:
    from capwap_eval._study.page import KEY, PAGE, write_study  # imports pydantic

    flags = ("out", "questions", "images", "tasks", "items", "seed", "common_images", "title")
    reading = Reading.checked(parse_columns(arguments.columns), arguments.extract)
    items = write_study(
        named_files(arguments.captions, "system"), reading=reading, **{name: getattr(arguments, name) for name in flags}
    )
    return (
        f"Send raters {printable(str(arguments.out / PAGE))} ({counted(items, 'item')}). "
        f"Keep {printable(str(arguments.out / KEY))} from them: it says who wrote each caption.\n"
        "Then run `capwap-bench ab results` on the key and the files that they save."
    )


def _results(arguments: argparse.Namespace) -> str:
    from capwap_eval._study.results import study_results, study_rows, study_tables  # imports pydantic

    results = study_results(arguments.key, arguments.ratings)
    return formatted(arguments.format, lambda: results, lambda: study_rows(results), lambda: study_tables(results))
