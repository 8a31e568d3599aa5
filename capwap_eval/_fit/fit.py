"""Fit a blend so that it orders pairs of captions as people do, and judge it on ratings that it has not seen."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PurePath
from statistics import fmean
from typing import Any

import numpy as np
import numpy.typing as npt

from capwap_eval._agreement.correlate import agreement_of
from capwap_eval._agreement.named_sets import NAMED_SETS
from capwap_eval._agreement.protocol import load_judgements
from capwap_eval._agreement.rated import RatedSet
from capwap_eval._agreement.result import Agreement
from capwap_eval._base.disk import user_path
from capwap_eval._base.errors import InputError
from capwap_eval._blend.formula import MAX_TERMS, Formula, Term, fingerprint_sample
from capwap_eval._blend.metric import Blend, term_metric
from capwap_eval._core.contract import Metric
from capwap_eval._core.evaluator import Settings
from capwap_eval._core.selection import load_metrics
from capwap_eval._inputs.reading import Reading
from capwap_eval._report.statistics import Floats

HELD_OUT = "blend"
PAIRS = 20_000
RIDGE = 0.1  # Metrics of captions are much alike. Spreading the weight among them carries over better to other ratings.
NEWTON_STEPS = 25
FOLDS = 5
LONG_TAIL = 1.0  # the skewness above which a term counts by its square root

Mask = npt.NDArray[np.bool_]

# Flickr30k names a photograph by its number, and Flickr8k adds a code.
_FLICKR_CODE = re.compile(r"(?<=[0-9])_[0-9a-f]{10}\Z")


@dataclass
class Measured:
    """A set of ratings, with a column for each term's metric: NaN where a caption lacks its input."""

    found: RatedSet
    values: Floats

    @cached_property
    def images(self) -> npt.NDArray[np.str_]:
        return np.array([_FLICKR_CODE.sub("", item.caption.key) for item in self.found.items])

    def pairs(self, kept: Mask) -> tuple[Floats, Floats]:
        """The values of better captions, and of worse ones to set against them."""
        ratings = np.array([fmean(item.ratings[self.found.ratings[0]]) for item in self.found.items])
        kept = kept & ~np.isnan(self.values).any(axis=1)
        if self.found.in_pairs:
            first = 2 * np.flatnonzero(kept[::2] & kept[1::2])
            second = first + 1
        else:
            first, second = np.random.RandomState(0).choice(np.flatnonzero(kept), (2, PAIRS if kept.any() else 0))
        ahead, behind = ratings[first] > ratings[second], ratings[first] < ratings[second]
        better, worse = np.r_[first[ahead], second[behind]], np.r_[second[ahead], first[behind]]
        return self.values[better], self.values[worse]


def fit_blend(
    names: Sequence[str], data: str | None, rating: str | None, arguments: Mapping[str, Any], out: Path
) -> tuple[Formula, dict[str, Agreement]]:
    """Write the blend to `out`, and judge it on each set. `arguments` are keywords of `correlate`."""
    metrics = _terms(arguments["metrics"] or ["blend"])
    terms = list(metrics)
    reading = Reading.checked(arguments.get("columns"), arguments.get("extract"), arguments["strict"])
    models = {name: arguments.get(name) for name in ("reader", "device", "judge", "max_requests")}
    settings = Settings.checked(**models, precision=arguments["precision"], strict=reading.strict, reading=reading)
    # All before any is scored, so that a fault shows at once, and a chosen column may be in any of them.
    rated = [load_judgements(name, _folder_of(name, data), reading, rating, "standard", None, False) for name in names]
    agreements = [agreement_of(each, arguments, load_metrics(metrics), {}, settings) for each in rated]
    sets = [
        Measured(each._rated, np.array([each._columns[term].per_caption for term in terms], np.float64).T)
        for each in agreements
    ]
    formula = fit_all(terms, sets)
    formula.save(out)
    for agreement, own in zip(agreements, sets, strict=True):
        values, how = held_out(terms, sets, own)
        agreement._values = {HELD_OUT: values, **agreement._values}
        own.found.notes.append(f"The figures of {HELD_OUT} are held out: it was fitted {how}.")
    return formula, {each._rated.name: each for each in agreements}


def _terms(metrics: Sequence[str]) -> dict[str, Metric]:
    """A blend stands for its own terms."""
    found: dict[str, Metric] = {}
    for key, metric in load_metrics(metrics).items():
        found |= (
            load_metrics([each.metric for each in metric.formula.terms]) if isinstance(metric, Blend) else {key: metric}
        )
    terms = load_metrics(found)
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


def fit(metrics: Sequence[str], sets: Sequence[Measured], without: npt.ArrayLike = ()) -> Formula | None:
    """Logistic regression on pairs, each set weighing the same. None if nothing is left to learn from.

    No caption of the images in `without` is used.
    """
    pairs = [pair for each in sets if len((pair := each.pairs(~np.isin(each.images, without)))[0])]
    if not pairs:
        return None
    better, worse = (np.vstack(side) for side in zip(*pairs, strict=True))
    seen = np.vstack([better, worse])
    terms = [_unweighted(metric, column) for metric, column in zip(metrics, seen.T, strict=True)]
    places = np.column_stack([term.place(column) for term, column in zip(terms, seen.T, strict=True)])
    spreads = np.where(places.std(axis=0) > 0, places.std(axis=0), 1)
    importance = np.concatenate([np.full(len(each), 1 / len(each) / len(pairs)) for each, _ in pairs])
    weights = _logistic(np.subtract(*np.split(places / spreads, 2)), importance) / spreads
    if not np.abs(weights).sum() > 1e-9:
        return None
    weights = (weights / np.abs(weights).sum()).round(4) + 0.0
    return Formula([replace(term, weight=weight) for term, weight in zip(terms, weights.tolist(), strict=True)], {})


def fit_all(metrics: Sequence[str], sets: Sequence[Measured]) -> Formula:
    formula = fit(metrics, sets)
    if formula is None:
        raise InputError(
            f"Nothing can be learned from {', '.join(each.found.name for each in sets)}: the ratings, or all the "
            "metrics, are the same for every caption that has the metrics' inputs. Add ratings, or name other metrics."
        )
    samples: dict[str, str] = {}
    for each in sets:  # a blend is shared, so its file names no folder
        name = PurePath(each.found.name).name
        name += f" ({len(samples) + 1})" * (name in samples)
        samples[name] = fingerprint_sample(each.found.captions.items)
    return replace(formula, sets=samples)


def held_out(metrics: Sequence[str], sets: Sequence[Measured], target: Measured) -> tuple[Floats, str]:
    """Each caption's value from a fit that saw nothing of its image, and how that was arranged."""
    if formula := fit(metrics, sets, without=target.images):
        return formula.shares(target.values).sum(axis=1), "on the other sets, without any image of this one"
    folds = np.array([hashlib.sha256(each.encode()).digest()[-1] % FOLDS for each in target.images])
    values = np.full(len(folds), np.nan)
    for fold in (folds == each for each in range(FOLDS)):
        if formula := fit(metrics, sets, without=target.images[fold]):
            values[fold] = formula.shares(target.values[fold]).sum(axis=1)
    return values, f"{FOLDS} times, each time without the images that it then scored"


def _unweighted(metric: str, values: Floats) -> Term:
    low, high = float(values.min()), float(values.max())
    if low == high:
        return Term(metric, 0.0, low, low + max(abs(low), 1), False)
    centred = (values - values.mean()) / (high - low)
    return Term(metric, 0.0, low, high, bool((centred**3).mean() > LONG_TAIL * centred.std() ** 3))


def _logistic(leads: Floats, importance: Floats) -> Floats:
    weights = np.zeros(leads.shape[1])
    for _ in range(NEWTON_STEPS):
        wrong = np.exp(-np.logaddexp(0, leads @ weights))
        curvature = (leads.T * (importance * wrong * (1 - wrong))) @ leads + RIDGE * np.eye(len(weights))
        weights += np.linalg.solve(curvature, leads.T @ (importance * wrong) - RIDGE * weights)
    return weights
