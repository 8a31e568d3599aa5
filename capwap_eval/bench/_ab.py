"""capwap-bench ab"""

import argparse
import json
from pathlib import Path

from capwap_eval._base.disk import check_outputs, user_path, write_atomically
from capwap_eval._base.errors import InputError, counted
from capwap_eval._base.json_values import read_document
from capwap_eval._base.pages.rendering import render
from capwap_eval._base.tables import printable
from capwap_eval._inputs.annotations import load_annotations
from capwap_eval._inputs.assembly import check_lines_up
from capwap_eval._inputs.coverage import check_usable
from capwap_eval._inputs.fields import photographs_in
from capwap_eval._inputs.names import named_files
from capwap_eval._inputs.systems import by_image, load_systems
from capwap_eval._study import storage
from capwap_eval._study.design import MAX_ITEMS, TASKS, Design
from capwap_eval._study.results import results_of
from capwap_eval._study.tables import study_csv, study_tables
from capwap_eval.bench._flags import Once, add_format_flag, add_systems_flags
from capwap_eval.bench._output import for_people

SUMMARY = "Ask people which system is better: write a blind rating page, then tabulate the ratings."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    steps = parser.add_subparsers(title="steps", metavar="STEP", dest="step", required=True)
    page = steps.add_parser("page", help="Write the rating page and its key.", allow_abbrev=False)
    add_systems_flags(page, "a file for each of two or more systems")
    page.add_argument("--out", metavar="DIR", type=user_path, action=Once, required=True, help="for the page and key")
    page.add_argument("--questions", metavar="FILE", type=user_path, action=Once, help="for informativeness")
    page.add_argument("--images", metavar="FOLDER", type=user_path, action=Once, help="for fidelity and best")
    page.add_argument("--tasks", nargs="+", choices=TASKS, action="extend", help="(default: what the inputs allow)")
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
    files = named_files(arguments.captions, "system")
    page, key = arguments.out / "rate.html", arguments.out / "key.json"
    for path in (page, key):
        check_outputs({"--out": path}, [("input", each) for each in (*files.values(), arguments.questions)])
    if len(files) < 2:
        raise InputError("A study compares systems. Give the captions of two or more.")
    if not 0 < arguments.items <= MAX_ITEMS:
        raise InputError(f"--items is {arguments.items:,}. Give a number from 1 to {MAX_ITEMS:,}.")
    systems = load_systems(files, arguments.common_images)
    questions = arguments.questions and load_annotations("qa_pairs", arguments.questions)
    if questions:
        check_usable("qa_pairs", questions, strict=False)
        check_lines_up(next(iter(systems.values())), questions)
    captions = {name: by_image(each) for name, each in systems.items()}
    design = Design(captions, questions.values if questions else {}, photographs_in(arguments.images), arguments.seed)
    given = {None: True, "--questions": questions, "--images": arguments.images}
    for task in dict.fromkeys(arguments.tasks or [name for name, each in TASKS.items() if given[each.needs]]):
        design.add(task, arguments.items)

    data = design.page_data()
    data.update(format=storage.RATINGS_FORMAT, format_version=storage.RATINGS_VERSION)
    document = storage.key_document(design, data["study"])
    if key.exists() and not _is_same_study(read_document(key), document):
        raise InputError(
            f"{key} is the key to another study, whose ratings need it. Choose another --out, or delete it."
        )
    write_atomically(key, [json.dumps(document, indent=1), "\n"])
    write_atomically(
        page, [render("rating", arguments.title or "Rate image captions", data, Path(storage.__file__).parent)]
    )
    return (
        f"Send raters {printable(str(page))} ({counted(len(design.items), 'item')}). "
        f"Keep {printable(str(key))} from them: it says who wrote each caption.\n"
        "Then run `capwap-bench ab results` on the key and the files that they save."
    )


def _is_same_study(old: object, new: dict[str, object]) -> bool:
    return isinstance(old, dict) and all(old.get(part) == new[part] for part in ("study", "items"))


def _results(arguments: argparse.Namespace) -> str:
    key = storage.load_key(arguments.key)
    results = results_of(key, storage.load_ratings(arguments.ratings, key))
    if arguments.format == "json":
        return json.dumps(results, indent=2)
    return study_csv(results) if arguments.format == "csv" else for_people(study_tables(results), arguments.format)
