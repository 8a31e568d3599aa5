"""capwap-bench fit"""

import argparse
import json
import warnings
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from capwap_eval._agreement.correlate import correlate
from capwap_eval._agreement.named_sets import NAMED_SETS
from capwap_eval._agreement.protocol import load_judgements
from capwap_eval._agreement.result import Agreement, Scored
from capwap_eval._agreement.summary import agreement_tables
from capwap_eval._base.disk import check_outputs, user_path
from capwap_eval._base.errors import InputError
from capwap_eval._base.tables import Table, as_csv
from capwap_eval._blend.formula import MAX_TERMS, Formula
from capwap_eval._blend.metric import Blend, term_metric
from capwap_eval._core.selection import load_metrics
from capwap_eval._fit.fitting import Measured, fit_all, held_out
from capwap_eval.bench._correlate import agreement_numbers
from capwap_eval.bench._flags import Once, add_format_flag, add_input_flags, input_files, scoring_arguments
from capwap_eval.bench._output import for_people

SUMMARY = "Fit a blend of metrics to human ratings."

HELD_OUT = "blend"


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
    inputs = scoring_arguments(arguments)
    inputs["metrics"] = terms = _terms(arguments.metrics or ["blend"])
    folders = {name: _folder_of(name, arguments.data) for name in names}
    with warnings.catch_warnings(action="ignore"):  # a fault in the last set shows before the first is scored
        for name in names[1:]:
            load_judgements(name, folders[name], None, arguments.rating, "standard", None, False)
    scored = [correlate(name, data=folders[name], rating=arguments.rating, **inputs)._scored for name in names]
    sets = [_measured(each, terms) for each in scored]
    formula = fit_all(terms, sets)
    formula.save(arguments.out)
    agreements = {own.name: _judged(each, *held_out(terms, sets, own)) for each, own in zip(scored, sets, strict=True)}
    print(_formatted(formula, agreements, arguments.out, arguments.format))
    return 0


def _terms(metrics: Sequence[str]) -> list[str]:
    """A blend stands for its own terms."""
    terms = []
    for key, metric in load_metrics(metrics).items():
        terms += [term.metric for term in metric.formula.terms] if isinstance(metric, Blend) else [key]
    terms = list(load_metrics(terms))
    if len(terms) > MAX_TERMS:
        raise InputError(f"A blend has at most {MAX_TERMS} terms, and {len(terms)} were named. Name fewer.")
    for term in terms:
        term_metric(term)
    return terms


def _folder_of(name: str, data: str | None) -> Path | None:
    named = NAMED_SETS.get(name.lower())
    if named is None or data is None:
        return None
    return next((path.parent for path in sorted(user_path(data).glob(f"*/{named.files[-1]}*"))), user_path(data))


def _measured(scored: Scored, terms: Sequence[str]) -> Measured:
    values = np.array([scored.columns[term].per_caption for term in terms], np.float64).T
    return Measured(scored.judgements.name, scored.judgements.found, values)


def _judged(scored: Scored, values: np.ndarray, how: str) -> Agreement:
    found = scored.judgements.found
    found.notes.append(f"The figures of {HELD_OUT} are held out: it was fitted {how}.")
    return Agreement(replace(scored, values={HELD_OUT: values, **scored.values}), found.ratings[0])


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
    return for_people([*(table for each in agreements.values() for table in agreement_tables(each)), weights], form)
