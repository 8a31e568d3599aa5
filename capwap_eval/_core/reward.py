"""The same metrics, weighted, as a reward for reinforcement learning."""

from __future__ import annotations

import math
import pickle
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from capwap_eval._base.errors import InputError, warn
from capwap_eval._base.ids import ImageId
from capwap_eval._core.chat_models import JudgeChoice
from capwap_eval._core.collated import refuse_collated
from capwap_eval._core.contract import Metric
from capwap_eval._core.evaluator import Batch, Evaluator, Settings
from capwap_eval._core.languages import LanguageCheck
from capwap_eval._core.running import name_caption
from capwap_eval._core.selection import as_items, inputs_of
from capwap_eval._core.weights import Weights, name_of, weighted, worst_value
from capwap_eval._inputs.annotations import ByImage
from capwap_eval._inputs.captions import Captions, load_batch
from capwap_eval._inputs.examples import has_input
from capwap_eval._inputs.extraction import Extract
from capwap_eval._inputs.reading import Reading
from capwap_eval._inputs.sources import Input
from capwap_eval._inputs.suspicions import warn_of_markdown
from capwap_eval._inputs.unreadable import PictureCheck
from capwap_eval._models.hardware import Device
from capwap_eval._models.reader.cached import CACHED_PAIRS
from capwap_eval._models.reader.loading import ReaderChoice

Term = tuple[str, float]  # a metric's key, and its weight with the sign turned where lower is better

_ROLES = {"qa_pairs": ("question", "answers", "choices"), "references": ("references",), "objects": ("objects",)}


@dataclass(frozen=True)
class _Recipe:
    """What a reward pickles: all that is needed to make it again, and no model. Its fields are a stored format."""

    metrics: dict[str, Metric]
    factors: Mapping[str, float]
    tables: Mapping[str, ByImage]
    train_captions: tuple[str, ...]
    reader: ReaderChoice | None
    device: str | None
    precision: str
    strict: bool
    # The first release's pickles lack these, and get the defaults.
    columns: Mapping[str, str] | None = None
    columns_found: Collection[str] = ()  # the roles whose column one of the reward's own inputs has
    extract: Extract | None = None
    name: str = ""
    judge: str | None = None
    max_requests: int | None = None


class Reward:
    """A callable from a batch of captions to their rewards. It comes from `reward`; the constructor is not public."""

    def __init__(self, recipe: _Recipe) -> None:
        self._recipe = recipe

    def __call__(
        self,
        captions: Input,
        image_ids: Iterable[ImageId] | None = None,
        *,
        qa_pairs: Input | None = None,
        references: Input | None = None,
        objects: Input | None = None,
        images: Input | None = None,
        fields: Input | None = None,
    ) -> list[float]:
        """Give each of a flat list of `captions` its reward. Higher is better.

        `image_ids` names each caption's image, unless the captions are records that do. `qa_pairs`, `references`,
        `objects`, `images` and `fields` replace the reward's own for this batch, as do columns of the records. Each is
        a list with one entry for each caption, or is by image id.
        """
        parts = self.parts(
            captions, image_ids, qa_pairs=qa_pairs, references=references, objects=objects, images=images, fields=fields
        )
        return summed(parts.values())

    def parts(
        self,
        captions: Input,
        image_ids: Iterable[ImageId] | None = None,
        *,
        qa_pairs: Input | None = None,
        references: Input | None = None,
        objects: Input | None = None,
        images: Input | None = None,
        fields: Input | None = None,
    ) -> dict[str, list[float]]:
        """Split each caption's reward by metric. The parts are weighted and signed, so they add up to the reward.

        `captions`, `image_ids`, `qa_pairs`, `references`, `objects`, `images` and `fields` are as in a call.
        """
        given = {"qa_pairs": qa_pairs, "references": references, "objects": objects, "images": images, "fields": fields}
        parts = self._weigh(self._join(captions, image_ids, given), self._recipe.factors.items())
        return {key: values for (key, _), values in parts.items()}

    def check_images(self, image_ids: Sequence[ImageId]) -> None:
        """Raise `InputError` now, before training starts, if one of these `image_ids` lacks a needed input."""
        batch = self._join([""] * len(image_ids), image_ids)
        if "image" in inputs_of(self._recipe.metrics.values()):
            for picture in PictureCheck().faults([each.picture for each in batch.examples]):
                picture.check()

    def __repr__(self) -> str:
        return f"Reward({' '.join(f'{factor:+g} {key}' for key, factor in self._recipe.factors.items())})"

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle  # plain pickle cannot send a metric that was defined in a notebook

        return _unpickled, (cloudpickle.dumps(self._recipe),)

    @cached_property
    def _evaluator(self) -> Evaluator:
        """Prepared on all the reward's inputs. Only those that a metric names are then joined to a batch."""
        recipe = self._recipe
        reading = Reading.checked(recipe.columns, recipe.extract, recipe.strict)
        reading.found.update(recipe.columns_found)
        choices = recipe.reader, recipe.device, recipe.precision, recipe.strict, CACHED_PAIRS
        settings = Settings.checked(*choices, reading=reading, judge=recipe.judge, max_requests=recipe.max_requests)
        evaluator = Evaluator(recipe.metrics, recipe.tables, recipe.train_captions, settings).copy_for(recipe.metrics)
        evaluator.prepare(evaluator.corpus())
        wanted = inputs_of(recipe.metrics.values())
        return replace(evaluator, tables={name: table for name, table in recipe.tables.items() if name in wanted})

    @cached_property
    def _check_language(self) -> LanguageCheck:
        """Never strict: a policy that strays into another language must not end its run."""
        return LanguageCheck(replace(self._evaluator, settings=replace(self._evaluator.settings, strict=False)))

    def _join(self, captions: Input, image_ids: object, given: Mapping[str, Any] | None = None) -> Batch:
        reading = self._evaluator.settings.reading
        loaded = load_batch(captions, image_ids, reading)
        refuse_collated(len(loaded.items), {"captions": captions, **(given or {})}, reading)
        batch = self._join_loaded(loaded, given)
        if "caption" in loaded.origin.columns:  # records, which are the last place where a column could be
            reading.check_columns(inputs_of(self._recipe.metrics.values()))
        return batch

    def _join_loaded(self, captions: Captions, given: Mapping[str, Any] | None, *, by_key: bool = False) -> Batch:
        """Unlike a score, a reward cannot leave out a caption whose image lacks an input.

        With `by_key`, the captions have been linked with the reward's own inputs already.
        """
        if not captions.items:
            return self._evaluator.batch_of([], {})
        if "references" in self._evaluator.needs and not by_key:
            warn_of_markdown(captions, self._evaluator.settings.reading)
        batch = self._evaluator.join(captions, given, prefer_columns=not by_key)
        for key, needs in batch.needs.items():
            if len(batch.positions(key)) < len(batch.examples):
                batch.check_given(key)
                need, lacking = next((n, each) for n in needs for each in batch.examples if not has_input(each, n))
                what = need.replace("|", " or ") + (f" in {batch.tables[need].label}" if need in batch.tables else "")
                raise InputError(
                    f"The metric {key!r} cannot reward {name_caption(lacking)}: that image has no {what}. "
                    "Check the id, or leave the image out of training."
                )
        return batch

    def _weigh(self, batch: Batch, terms: Iterable[Term]) -> dict[Term, list[float]]:
        """Each term's part of each reward. A metric that is in several terms is measured once."""
        evaluator = self._evaluator
        self._check_language(batch.examples)
        worst = {(key, factor): worst_value(evaluator.metrics[key], factor) for key, factor in terms}
        unbounded = {key for (key, _), bound in worst.items() if bound is None}
        empty = {each for each in batch.examples if not each.caption[:1].isalnum() and each.is_empty}
        written = replace(batch, examples=[each for each in batch.examples if each not in empty]) if empty else batch
        values = {}
        for key in dict.fromkeys(key for key, _ in worst):
            if (part := batch if key in unbounded else written).examples:
                values[key] = evaluator.caption_values(key, part, evaluator.measure(key, part))
        parts = {}
        for (key, factor), bound in worst.items():
            own = values.get(key, [])
            if empty and bound is not None:
                found = dict(zip((batch if key in unbounded else written).examples, own, strict=True))
                own = [bound if each in empty else found[each] for each in batch.examples]
            parts[key, factor] = [factor * each + 0.0 for each in own]  # adding 0.0 turns -0.0 into 0.0
        return parts


def reward(
    metrics: Weights,
    qa_pairs: Input | None = None,
    *,
    references: Input | None = None,
    objects: Input | None = None,
    images: Input | None = None,
    train_captions: Input | None = None,
    fields: Input | None = None,
    reader: ReaderChoice | None = None,
    judge: JudgeChoice | None = None,
    max_requests: int | None = None,
    device: Device | None = None,
    precision: str = "fp32",
    strict: bool = False,
    columns: Mapping[str, str] | None = None,
    extract: Extract | None = "auto",
) -> Reward:
    """Make a reward for reinforcement learning: a weighted sum of metrics, in which higher is always better.

    A caption's reward never depends on the rest of its batch, and an empty caption gets the worst value of every
    bounded metric. Inputs take the forms that `score` takes; those that are left out here can come with each batch.
    The result is a callable from captions and their image ids to a list of numbers. It pickles without its models.
    `images`, `train_captions`, `fields`, `reader`, `judge`, `device` and `precision` mean what they do in `score`, and
    the errors are the same.

    Args:
        metrics: A name, a preset, a function or a `Metric`; a list of those; or a mapping from them to weights.
            The sign of a lower-is-better metric is turned for you.
        qa_pairs: The questions of every training image.
        references: The human captions of every training image. CIDEr takes its IDF from all of them.
        objects: The names of the objects in every training image.
        max_requests: The most requests that the reward may send to a served model, over all its calls in one process.
        strict: Raise, and do not just warn, where an input holds unusable items or is ambiguous.
        columns: Which column plays which role, as in `score`: in the inputs given here, and in batches of records.
        extract: Cuts each output down to its caption, as in `score`. The warning of what "auto" drops comes once.

    Example:
        >>> questions = {"img1": [("What colour is the sofa?", "red")]}
        >>> useful = reward({"answer_present": 1, "dangling_endings": 0.5}, questions)
        >>> useful(["a red sofa", "a red sofa with a", "a sofa"], image_ids=["img1"] * 3)
        [1.0, 0.5, 0.0]
    """
    reading = Reading.checked(columns, extract, strict)
    settings = Settings.checked(
        reader, device, precision, strict, reading=reading, judge=judge, max_requests=max_requests
    )
    metrics = metrics if isinstance(metrics, Mapping) else as_items(metrics)  # an iterator can be read only once
    chosen, factors = weighted(metrics)
    given = {"qa_pairs": qa_pairs, "references": references, "objects": objects, "images": images, "fields": fields}
    loaded = Evaluator.load(chosen, given | {"train_captions": train_captions}, settings)
    # Any other column may be one of the batches'.
    read = [role for name, table in loaded.tables.items() for role in _ROLES.get(name, ()) if table.origin.columns]
    reading.check_columns(inputs_of(chosen.values()), read)
    return reward_from(loaded.linked([])[0], factors, reader, name_of(metrics))


def reward_from(loaded: Evaluator, factors: Mapping[str, float], reader: ReaderChoice | None, name: str = "") -> Reward:
    """From unprepared metrics with their inputs."""
    for key, metric in loaded.metrics.items():
        if factors[key] < 0 and worst_value(metric, factors[key]) is None:
            warn(
                f"The penalty {key!r} has no upper bound, so an empty caption may escape it. "
                "Declare its bounds, or keep its weight small beside a reward for content."
            )
    settings, reading = loaded.settings, loaded.settings.reading
    inputs = loaded.tables, loaded.train_captions, reader, settings.device, settings.precision, settings.strict
    choices = reading.columns, reading.found, reading.extraction.rule, name
    judging = settings.chat_models.judge, settings.chat_models.max_requests
    made = Reward(_Recipe(loaded.metrics, factors, *inputs, *choices, *judging))
    prepared = made._evaluator  # a missing model or program is reported now, not at the first step
    prepared.settings.chat_models.warn_if_unused()
    return made


def summed(parts: Iterable[Sequence[float]]) -> list[float]:
    return list(map(math.fsum, zip(*parts, strict=True)))


def _unpickled(recipe: bytes) -> Reward:
    return Reward(pickle.loads(recipe))  # the bytes are from `Reward.__reduce__`, inside the caller's own pickle
