"""Fit a blend of metrics to human ratings."""

import argparse
from dataclasses import asdict
from pathlib import Path
from typing import Any

from capwap_eval._agreement.named_sets import NAMED_SETS
from capwap_eval._base.disk import check_outputs, user_path
from capwap_eval._base.records import check_format
from capwap_eval._base.tables import Table
from capwap_eval._blend.formula import Formula
from capwap_eval._fit.fit import fit_blend
from capwap_eval.bench._correlate import agreement_numbers
from capwap_eval.bench._flags import Once, add_format_flag, add_input_flags, input_files, scoring_arguments
from capwap_eval.bench._output import formatted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ratings", metavar="SET", nargs="+", help=f"{', '.join(NAMED_SETS)}, or your own ratings files")
    parser.add_argument(
        "--out", metavar="OUT.json", type=user_path, required=True, help="the file to name in blend:weights=OUT.json"
    )
    add = parser.add_argument_group("ratings").add_argument
    add("--data", metavar="DIR", action=Once, help="a folder with the named sets' files, or their folders")
    add("--rating", metavar="NAME", help="what was rated, such as a column of your files")
    add_input_flags(parser)
    add_format_flag(parser)


def run(arguments: argparse.Namespace) -> int:
    names = list(dict.fromkeys(arguments.ratings))
    check_outputs({"--out": arguments.out}, [*input_files(arguments), *(("ratings", name) for name in names)])
    check_format(arguments.out, ".json")
    inputs = scoring_arguments(arguments)
    formula, agreements = fit_blend(names, arguments.data, arguments.rating, inputs, arguments.out)
    terms = list(map(asdict, formula.terms))

    def document() -> dict[str, Any]:
        sets = {
            name: agreement_numbers(each) | {"protocol": each.protocol, "inputs": each.inputs}
            for name, each in agreements.items()
        }
        return {"terms": terms, "held_out": sets}

    def tables() -> list[Table]:
        return [*(table for each in agreements.values() for table in each._tables()), _weights(formula, arguments.out)]

    print(formatted(arguments.format, document, lambda: [terms[0].keys(), *(each.values() for each in terms)], tables))
    return 0


def _weights(formula: Formula, out: Path) -> Table:
    rows = [
        [each.metric, f"{each.weight:+.3f}", f"{each.low:.3g} to {each.high:.3g}", "square root" if each.root else ""]
        for each in formula.terms
    ]
    header = ["Metric", "Weight", "Range", "Shape"]
    return Table("The blend, fitted on all the ratings", header, rows, ["Weight"], [f"Name it as blend:weights={out}"])
