"""From sets of ratings to a blend, and its agreement with the ratings that each fit left out."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from capwap_eval._agreement.correlate import correlate
from capwap_eval._agreement.named_sets import NAMED_SETS
from capwap_eval._agreement.protocol import load_judgements
from capwap_eval._agreement.result import Agreement, Scored
from capwap_eval._base.disk import user_path
from capwap_eval._base.errors import InputError
from capwap_eval._blend.formula import MAX_TERMS, Formula
from capwap_eval._blend.metric import Blend, term_metric
from capwap_eval._core.selection import load_metrics
from capwap_eval._fit.fitting import Measured, fit_all, held_out

HELD_OUT = "blend"


def fit_blend(
    names: Sequence[str], data: str | None, rating: str | None, arguments: Mapping[str, Any], out: Path
) -> tuple[Formula, dict[str, Agreement]]:
    """Write the blend to `out`, and judge it on each set. `arguments` are keywords of `correlate`."""
    terms = _terms(arguments["metrics"] or ["blend"])
    folders = {name: _folder_of(name, data) for name in names}
    with warnings.catch_warnings(action="ignore"):  # a fault in the last set shows before the first is scored
        for name in names[1:]:
            load_judgements(name, folders[name], None, rating, "standard", None, False)
    arguments = {**arguments, "metrics": terms, "rating": rating}
    scored = [correlate(name, data=folders[name], **arguments)._scored for name in names]
    sets = [_measured(each, terms) for each in scored]
    formula = fit_all(terms, sets)
    formula.save(out)
    pairs = zip(scored, sets, strict=True)
    return formula, {own.name: _judged(each, *held_out(terms, sets, own)) for each, own in pairs}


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
