"""Score rated captions, to see how well each metric agrees with the people who rated them."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from capwap_eval._agreement.protocol import load_judgements, settle_references
from capwap_eval._agreement.rated import RatedSet
from capwap_eval._agreement.result import Agreement
from capwap_eval._base.errors import InputError, counted, show, warn
from capwap_eval._base.specs import find_key
from capwap_eval._blend.metric import Blend
from capwap_eval._core.caption_set import CaptionSet
from capwap_eval._core.chat_models import JudgeChoice
from capwap_eval._core.contract import Metric
from capwap_eval._core.evaluator import Evaluator, Settings
from capwap_eval._core.selection import Metrics, default_metrics, inputs_of, load_metrics, spec_key, with_questions_read
from capwap_eval._core.weights import Combinations, parse_combinations
from capwap_eval._inputs.examples import Example
from capwap_eval._inputs.extraction import Extract
from capwap_eval._inputs.reading import Reading
from capwap_eval._inputs.sources import Input
from capwap_eval._inputs.suspicions import warn_of_mix_ups
from capwap_eval._models.hardware import Device
from capwap_eval._models.reader.loading import ReaderChoice


def correlate(
    ratings: Input,
    qa_pairs: Input | None = None,
    *,
    data: str | os.PathLike[str] | None = None,
    references: Input | None = None,
    objects: Input | None = None,
    images: Input | None = None,
    train_captions: Input | None = None,
    fields: Input | None = None,
    metrics: Metrics | None = None,
    combinations: Combinations | None = None,
    rating: str | None = None,
    protocol: str = "standard",
    group: str | None = None,
    average: bool = False,
    reader: ReaderChoice | None = None,
    judge: JudgeChoice | None = None,
    max_requests: int | None = None,
    device: Device | None = None,
    precision: str = "fp32",
    strict: bool = False,
    columns: Mapping[str, str] | None = None,
    extract: Extract | None = "auto",
) -> Agreement:
    """Measure how well metrics agree with human ratings of captions, by Pearson, Spearman and Kendall coefficients.

    `qa_pairs`, `objects`, `images`, `train_captions`, `fields`, `reader`, `judge`, `max_requests`, `device`,
    `precision` and `strict` mean what they do in `score`, and the errors are the same.

    Args:
        ratings: The name of a public set ("flickr8k-expert", "flickr8k-cf", "composite", "pascal-50s", "thumb", "iiw"
            or "context-matters"); or a path or records of your own, each with an `image_id`, a `caption`, a `rating`
            and perhaps `references`.
        data: The folder that holds a public set's files.
        references: Each image's human captions, in place of those that come with the ratings.
        metrics: The metrics to judge, as in `score`.
        combinations: Weighted sums to judge too, such as "spice + 0.1*cider"; a list of them; or a mapping by name.
        rating: What was rated, where there is a choice: a public set's aspect, or a column of your own.
        protocol: "standard"; or "rairl" for COMPOSITE, "with-human" for THumB, and "leave-out" for your own ratings,
            which removes a caption from its own references.
        group: The one part of the set to keep.
        average: Use the mean of a caption's ratings. By default, each rating is a row of its own.
        columns: Which column plays which role, as in `score`. Ratings have the further role `rating`.
        extract: Cuts each of your own rated outputs down to its caption, as in `score`. A public set is never cut.

    Example:
        >>> texts = ["a dog", "a dog runs", "a black dog runs on grass"]
        >>> rated = [{"image_id": n, "caption": text, "rating": n} for n, text in enumerate(texts)]
        >>> round(correlate(rated, metrics="length")["length"]["spearman"], 2)
        1.0
    """
    reading = Reading.checked(columns, extract, strict)
    settings = Settings.checked(
        reader, device, precision, strict, reading=reading, judge=judge, max_requests=max_requests
    )
    named = {} if metrics is None else load_metrics(metrics)
    sums = {name: _with_keys(weights, named) for name, weights in parse_combinations(combinations).items()}
    if taken := sums.keys() & named.keys():
        raise InputError(f"{show(min(taken))} names both a metric and a combination. Rename the combination.")
    judgements = load_judgements(ratings, data, reading, rating, protocol, group, average)
    given = {"qa_pairs": qa_pairs, "references": references, "objects": objects, "images": images, "fields": fields}
    return agreement_of(judgements, given | {"train_captions": train_captions}, named, sums, settings)


def agreement_of(
    judgements: RatedSet,
    given: Mapping[str, Any],
    named: dict[str, Metric],
    sums: Mapping[str, Sequence[tuple[str, float]]],
    settings: Settings,
) -> Agreement:
    """`given` holds the other inputs. With no `named` metric, they are the defaults."""
    reading = settings.reading
    own = {"references": True} if any(item.references for item in judgements.items) else {}
    wanted = {"images" if name == "image" else name for name in inputs_of(named.values())}
    supplied = {name: each for name, each in judgements.inputs.items() if name in wanted or not named}
    given = with_questions_read(supplied | {name: each for name, each in given.items() if each is not None}, reading)
    metrics = named or default_metrics({**given, **own}, judgements.captions, reading, settings.chat_models.judge)
    evaluator = Evaluator.load(metrics, given, settings)
    reading.check_columns(inputs_of(evaluator.metrics.values()))
    _say_where_fitted(evaluator.metrics, judgements)
    evaluator = _linked(evaluator, judgements)
    whole = CaptionSet(evaluator, judgements.captions)
    if unreadable := whole.coverage["inputs"].get("image", {}).get("images_unreadable"):
        judgements.notes.append(f"{counted(unreadable, 'picture')} could not be read.")
    if not judgements.is_named:  # with no examples, since the protocol has dealt with captions among their references
        warn_of_mix_ups(judgements.captions, [], evaluator.needs, reading)
    whole.corpus.references = _references_by_row(judgements, whole.examples)
    evaluator.prepare(whole.corpus, drop_refusing=not named)
    measured = whole.measure(evaluator).columns
    settings.chat_models.warn_if_unused()

    # As in a reward, the sign of a lower-is-better metric is turned, so more is always more agreement.
    signs = {key: -1 if column.direction == "lower" else 1 for key, column in measured.items()}
    values = {key: signs[key] * np.array(column.per_caption, dtype=np.float64) for key, column in measured.items()}
    values |= {name: np.sum([values[key] * each for key, each in terms], axis=0) for name, terms in sums.items()}
    return Agreement(judgements, measured, values, judgements.ratings[0])


def _linked(evaluator: Evaluator, judgements: RatedSet) -> Evaluator:
    """The references leave the evaluator for the captions, because two captions of an image may keep different ones."""
    evaluator, [captions] = evaluator.linked([judgements.captions])
    for item, caption in zip(judgements.items, captions.items, strict=True):
        item.caption = caption
    judgements.read = [evaluator.read[0] | {"input": "ratings"}, *evaluator.read[1:]]
    tables = dict(evaluator.tables)
    settle_references(judgements, tables.pop("references", None))
    return replace(evaluator, tables=tables)


def _say_where_fitted(metrics: Mapping[str, Metric], judgements: RatedSet) -> None:
    name = judgements.name if judgements.is_named else ""  # many a user's file is called ratings.jsonl
    for key, metric in metrics.items():
        if isinstance(metric, Blend) and (sets := metric.formula.fitted_on(judgements.captions.items, name)):
            note = (
                f"{key} was fitted on these ratings, or on some of them ({', '.join(sets)}), which flatters it here. "
                "`capwap-bench fit` gives the figure of a fit that leaves them out."
            )
            judgements.notes.append(note)
            warn(note)


def _with_keys(weights: Mapping[str, float], metrics: dict[str, Metric]) -> list[tuple[str, float]]:
    """Each term under its metric's key. A term that is not among the metrics is added to them."""
    terms = []
    for term, weight in weights.items():
        try:
            key = find_key(term if term in metrics else spec_key(term), metrics)
        except KeyError:
            [(key, metrics[key])] = load_metrics({term: term}).items()  # as an alias, which refuses a preset
        terms.append((key, weight))
    return terms


def _references_by_row(judgements: RatedSet, examples: Sequence[Example]) -> list[tuple[str, ...]]:
    """Published figures treat each row as an image of its own, which sets CIDEr's weights."""
    pairs = zip(judgements.items, examples, strict=True)
    return [each.references for item, each in pairs if each.references for _ in item.ratings[judgements.ratings[0]]]
