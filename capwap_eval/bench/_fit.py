"""Fit a blend of metrics to human ratings."""

import argparse
import json
from dataclasses import asdict
from pathlib import Path

from capwap_eval._agreement.named_sets import NAMED_SETS
from capwap_eval._agreement.result import Agreement
from capwap_eval._base.disk import check_outputs, user_path
from capwap_eval._base.tables import Table, as_csv
from capwap_eval._blend.formula import Formula
from capwap_eval._fit.fit import fit_blend
from capwap_eval.bench._correlate import agreement_numbers
from capwap_eval.bench._flags import Once, add_format_flag, add_input_flags, input_files, scoring_arguments
from capwap_eval.bench._output import for_people


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ratings", metavar="SET", nargs="+", help=f"{', '.join(NAMED_SETS)}, or your own ratings files")
    parser.add_argument(
        "--out", metavar="OUT.json", type=user_path, required=True, help="the file to name in blend:weights=OUT.json"
    )
    ratings = parser.add_argument_group("ratings")
    ratings.add_argument(
        "--data", metavar="DIR", action=Once, help="a folder with the named sets' files, or their folders"
    )
    ratings.add_argument("--rating", metavar="NAME", help="what was rated, such as a column of your files")
    add_input_flags(parser)
    add_format_flag(parser)


def run(arguments: argparse.Namespace) -> int:
    names = list(dict.fromkeys(arguments.ratings))
    check_outputs({"--out": arguments.out}, [*input_files(arguments), *(("ratings", name) for name in names)])
    formula, agreements = fit_blend(
        names, arguments.data, arguments.rating, scoring_arguments(arguments), arguments.out
    )
    print(_formatted(formula, agreements, arguments.out, arguments.format))
    return 0


def _formatted(formula: Formula, agreements: dict[str, Agreement], out: Path, form: str) -> str:
    terms = list(map(asdict, formula.terms))
    if form == "json":
        sets = {name: agreement_numbers(each) | {"protocol": each.protocol} for name, each in agreements.items()}
        return json.dumps({"terms": terms, "held_out": sets}, indent=2)
    if form == "csv":
        return as_csv([terms[0].keys(), *(each.values() for each in terms)])
    rows = [
        [each.metric, f"{each.weight:+.3f}", f"{each.low:.3g} to {each.high:.3g}", "square root" if each.root else ""]
        for each in formula.terms
    ]
    notes = [f"Name it as blend:weights={out}"]
    weights = Table(
        "The blend, fitted on all the ratings", ["Metric", "Weight", "Range", "Shape"], rows, ["Weight"], notes
    )
    return for_people([*(table for each in agreements.values() for table in each._tables()), weights], form)
