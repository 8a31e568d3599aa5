"""Score rated captions, to see how well each metric agrees with the people who rated them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from capwap_eval._agreement.combinations import metric_of, parse_combinations
from capwap_eval._agreement.protocol import Judgements, load_judgements
from capwap_eval._agreement.result import Agreement, Scored
from capwap_eval._base.errors import InputError, show, warn
from capwap_eval._base.specs import find_key
from capwap_eval._blend.metric import Blend
from capwap_eval._core.contract import Metric
from capwap_eval._core.scoring import Inputs, Scoring, Settings, available_inputs
from capwap_eval._core.selection import load_metrics, select_defaults
from capwap_eval._inputs.annotations import load_annotations
from capwap_eval._inputs.coverage import check_usable


def correlate(
    ratings: Any,
    qa_pairs: Any = None,
    *,
    data: Any = None,
    references: Any = None,
    objects: Any = None,
    images: Any = None,
    train_captions: Any = None,
    fields: Any = None,
    metrics: Any = None,
    combinations: Any = None,
    rating: str | None = None,
    protocol: str = "standard",
    group: str | None = None,
    average: bool = False,
    reader: Any = None,
    device: Any = None,
    precision: str = "fp32",
    strict: bool = False,
) -> Agreement:
    """Correlate metrics with human ratings.

    `ratings` is the name of a public set whose files are in the folder `data`; or a path or records of your own, each
    with an image_id, a caption, a rating and perhaps references. `combinations` adds weighted sums of metrics, such as
    "spice + 0.1*cider". `rating` names what was rated, `group` keeps one part of the set, and `average` takes the mean
    of a caption's ratings where they would be separate rows. The other arguments, and the errors, are those of `score`.
    """
    settings = Settings.checked(reader, device, precision, strict)
    named = {} if metrics is None else load_metrics(metrics)
    sums = {name: _with_keys(weights, named) for name, weights in parse_combinations(combinations).items()}
    if taken := sums.keys() & named.keys():
        raise InputError(f"{show(min(taken))} names both a metric and a combination. Rename the combination.")
    table = None if references is None else load_annotations("references", references)
    if table:
        check_usable("references", table, strict)
    judgements = load_judgements(ratings, data, table, rating, protocol, group, average)

    captions = judgements.captions
    given = {"qa_pairs": qa_pairs, "references": None, "objects": objects, "images": images, "fields": fields}
    given["train_captions"] = train_captions
    available = available_inputs(captions, given)
    chosen = named or select_defaults(available)
    _say_where_fitted(chosen, judgements)
    scoring = Scoring(captions, Inputs(given, chosen, available, settings))
    scoring.corpus.references = _references_by_row(judgements, scoring)
    columns = {key: scoring.measure(key, each) for key, each in scoring.prepare(chosen, bool(named)).items()}

    # As in a reward, the sign of a lower-is-better metric is turned, so more is always more agreement.
    signs = {key: -1 if column.direction == "lower" else 1 for key, column in columns.items()}
    values = {key: signs[key] * np.array(column.per_caption, dtype=np.float64) for key, column in columns.items()}
    values |= {name: np.sum([values[key] * each for key, each in terms], axis=0) for name, terms in sums.items()}
    return Agreement(Scored(judgements, columns, values), judgements.found.ratings[0])


def _say_where_fitted(metrics: Mapping[str, Metric], judgements: Judgements) -> None:
    for key, metric in metrics.items():
        if isinstance(metric, Blend) and (sets := metric.formula.fitted_on(judgements.found.items, judgements.name)):
            note = (
                f"{key} was fitted on these ratings, or on some of them ({', '.join(sets)}), which flatters it here. "
                "`capwap-bench fit` gives the figure of a fit that leaves them out."
            )
            judgements.found.notes.append(note)
            warn(note)


def _with_keys(weights: Mapping[str, float], metrics: dict[str, Metric]) -> list[tuple[str, float]]:
    """Each term under its metric's key. A term that is not among the metrics is added to them."""
    terms = []
    for term, weight in weights.items():
        try:
            key = find_key(term, metrics)
        except KeyError:
            key, metrics[term] = term, metric_of(term)
        terms.append((key, weight))
    return terms


def _references_by_row(judgements: Judgements, scoring: Scoring) -> list[tuple[str, ...]]:
    """Published figures treat each row as an image of its own, which sets CIDEr's weights."""
    pairs = zip(judgements.found.items, scoring.examples, strict=True)
    return [
        each.references for item, each in pairs if each.references for _ in item.ratings[judgements.found.ratings[0]]
    ]
