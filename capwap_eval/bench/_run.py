"""capwap-bench run"""

import argparse
import json
import sys
from dataclasses import replace

from capwap_eval._base.disk import check_outputs, write_atomically
from capwap_eval._base.progress import announce
from capwap_eval._base.tables import as_markdown, as_text, printable
from capwap_eval._core.evaluator import Settings
from capwap_eval._core.selection import load_metrics
from capwap_eval._inputs.fields import photographs_in
from capwap_eval._leaderboard.cache import SavedReader
from capwap_eval._leaderboard.document import make_document
from capwap_eval._leaderboard.measuring import measure
from capwap_eval._leaderboard.page import as_page
from capwap_eval._leaderboard.plan import make_plan
from capwap_eval._leaderboard.tables import as_latex, as_long_csv, main_table
from capwap_eval._leaderboard.tasks import make_tasks
from capwap_eval.bench._flags import Once, add_format_flag, add_input_flags, add_systems_flags

SUMMARY = "Compare systems on question sets and metrics, and write a leaderboard."

PAGE = "index.html"
_FILES = {
    "json": "leaderboard.json",
    "csv": "leaderboard.csv",
    "markdown": "leaderboard.md",
    "latex": "leaderboard.tex",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_systems_flags(parser, "a file for each system; or a plan, whose name ends in .toml")
    parser.add_argument("--out", metavar="DIR", action=Once, help="the folder for the page, the tables and the cache")
    add_input_flags(parser, question_sets=True)
    parser.set_defaults(precision=None)  # so that a plan's can stand
    parser.add_argument(
        "--control",
        metavar="SYSTEM",
        nargs="+",
        action="extend",
        help="whose captions to shuffle for a control: names, all or none (default: the references, or the first)",
    )
    add_format_flag(parser)


def run(arguments: argparse.Namespace) -> int:
    plan = make_plan(arguments)
    for name in (PAGE, *_FILES.values()):
        check_outputs({"--out": plan.out / name}, plan.files())
    settings = Settings.checked(plan.reader, plan.device, plan.precision, plan.strict)
    settings = replace(settings, reader=SavedReader(settings.reader, plan.out / "cache" / "answers"))
    named = None if plan.metrics is None else load_metrics(plan.metrics)
    photographs = photographs_in(plan.inputs["images"])
    columns = measure(make_tasks(plan, named, settings), plan.out / "cache" / "scores", were_named=named is not None)

    document = make_document(plan.title, list(plan.systems), columns)
    table = main_table(document)
    texts = {
        "json": json.dumps(document, indent=2),
        "csv": as_long_csv(document),
        "markdown": as_markdown([table]),
        "latex": as_latex(document),
        "table": as_text([table]),
    }
    try:
        for form, name in _FILES.items():
            write_atomically(plan.out / name, [texts[form], "\n"])
        write_atomically(plan.out / PAGE, [as_page(document, columns, photographs)])
    finally:  # a full disk must not lose the scores too
        print(texts[arguments.format])
    announce(f"Wrote {printable(str(plan.out / PAGE))}, with the tables beside it.")
    for each in document["errors"]:
        print(printable(f"error: {each['column']}: {each['message']}"), file=sys.stderr)
    return int(bool(document["errors"]))
