"""The same metrics, weighted, as a reward for reinforcement learning."""

import copy
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from capwap_eval._base.errors import InputError, counted, warn
from capwap_eval._core import running
from capwap_eval._core.contract import Metric, inputs_named, needs_among
from capwap_eval._core.corpus import Corpus
from capwap_eval._core.selection import inputs_of
from capwap_eval._core.weights import weighted, worst_value
from capwap_eval._inputs import assembly
from capwap_eval._inputs.annotations import ByImage, load_train_captions
from capwap_eval._inputs.captions import Captions, load_batch
from capwap_eval._inputs.coverage import check_usable
from capwap_eval._inputs.examples import ANNOTATIONS, Example, has_input
from capwap_eval._models.hardware import checked_device
from capwap_eval._models.reader.cached import CACHED_PAIRS
from capwap_eval._models.reader.loading import reader_for_run


@dataclass(frozen=True)
class _Recipe:
    """All that a reward needs to be made again in another process. It holds no model."""

    metrics: Mapping[str, Metric]
    factors: Mapping[str, float]
    """Each weight, with the sign turned where lower is better."""
    tables: Mapping[str, ByImage]
    train_captions: tuple[str, ...]
    reader: Any
    device: str | None
    precision: str
    strict: bool


class Reward:
    """A callable from a batch of captions to their rewards. It comes from `reward`; the constructor is not public."""

    def __init__(self, recipe: _Recipe) -> None:
        self._recipe = recipe
        self._prepared: dict[str, Metric] = {}

    def __call__(
        self,
        captions: Any,
        image_ids: Any = None,
        *,
        qa_pairs: Any = None,
        references: Any = None,
        objects: Any = None,
        images: Any = None,
        fields: Any = None,
    ) -> list[float]:
        """Each caption's reward; higher is better. An input given here replaces the reward's own for this batch."""
        parts = self.parts(
            captions, image_ids, qa_pairs=qa_pairs, references=references, objects=objects, images=images, fields=fields
        )
        return [math.fsum(values) for values in zip(*parts.values(), strict=True)]

    def parts(
        self,
        captions: Any,
        image_ids: Any = None,
        *,
        qa_pairs: Any = None,
        references: Any = None,
        objects: Any = None,
        images: Any = None,
        fields: Any = None,
    ) -> dict[str, list[float]]:
        """Each metric's share of each reward, weighted and signed, so that a caption's parts add up to its reward."""
        batch = load_batch(captions, image_ids)
        if not batch.items:
            return {key: [] for key in self._recipe.metrics}
        given = {"qa_pairs": qa_pairs, "references": references, "objects": objects, "images": images, "fields": fields}
        examples = self._examples(batch, given)
        return {key: self._part(key, metric, examples) for key, metric in self._prepare().items()}

    def __repr__(self) -> str:
        return f"Reward({' '.join(f'{factor:+g} {key}' for key, factor in self._recipe.factors.items())})"

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle  # plain pickle cannot send a metric that was defined in a notebook

        return _unpickled, (cloudpickle.dumps(self._recipe),)

    def check_images(self, image_ids: Sequence[Any]) -> None:
        """Raise now, without scoring, what a batch of these images would raise for a missing input."""
        batch = load_batch([""] * len(image_ids), image_ids)
        self._examples(batch, dict.fromkeys((*ANNOTATIONS, "images", "fields")))

    def _prepare(self) -> dict[str, Metric]:
        if not self._prepared:
            recipe = self._recipe
            found = [list(recipe.tables[name].values.values()) if name in recipe.tables else [] for name in ANNOTATIONS]
            reader = reader_for_run(recipe.reader, recipe.device, recipe.precision, CACHED_PAIRS)
            corpus = Corpus(
                found[0], found[1], found[2], recipe.train_captions, reader, recipe.device, recipe.precision
            )
            metrics = {key: copy.copy(metric) for key, metric in recipe.metrics.items()}
            for key, metric in metrics.items():
                running.prepare(key, metric, corpus)
            self._prepared = metrics
        return self._prepared

    def _examples(self, batch: Captions, given: Mapping[str, Any]) -> list[Example]:
        recipe = self._recipe
        wanted = inputs_of(recipe.metrics.values())
        sent = assembly.load_tables(given, wanted)
        sent |= assembly.tables_from_columns(batch, [name for name in ANNOTATIONS if name in wanted - sent.keys()])
        by_key, by_position = {}, {}
        for name, table in {**recipe.tables, **sent}.items():
            if name not in wanted:
                continue
            if name in sent and table.skipped:
                check_usable(name, table, recipe.strict)
            if name in sent and table.length == len(batch.items):
                by_position[name] = table  # a trainer's batch has both ids and columns
            elif name in sent and table.length is not None:
                raise InputError(
                    f"There are {counted(len(batch.items), 'caption')}, but {table.label} is a list of {table.length}. "
                    "Give one entry, which may itself be a list, for each caption."
                )
            elif table.length is None and batch.length is not None:
                raise InputError(f"{table.label} is by image id. Call the reward with image_ids, one for each caption.")
            else:
                assembly.check_lines_up(batch, table)
                by_key[name] = table
        examples = assembly.build_examples(batch.items, by_key, by_position, wanted)
        for key, metric in recipe.metrics.items():
            _check_inputs(key, metric, examples, by_key | by_position)
        return examples

    def _part(self, key: str, metric: Metric, examples: Sequence[Example]) -> list[float]:
        factor = self._recipe.factors[key]
        worst = worst_value(metric, factor)
        measured = [example for example in examples if worst is None or not example.is_empty]
        values: dict[Example, Any] = dict.fromkeys(examples, worst)
        if measured:
            rows = running.measure(key, metric, measured)
            values.update(zip(measured, running.caption_values(key, metric, rows, measured), strict=True))
        return [factor * values[example] + 0.0 for example in examples]  # adding 0.0 turns -0.0 into 0.0


def reward(
    metrics: Any,
    qa_pairs: Any = None,
    *,
    references: Any = None,
    objects: Any = None,
    images: Any = None,
    train_captions: Any = None,
    fields: Any = None,
    reader: Any = None,
    device: Any = None,
    precision: str = "fp32",
    strict: bool = False,
) -> Reward:
    """Make a reward from a metric, a preset, a list of them, or a mapping from them to weights.

    It takes the inputs of `score`; those that are left out here can come with each batch. The reward is the weighted
    sum, with the sign of lower-is-better metrics turned. It never depends on the rest of the batch, an empty caption
    gets the worst value of every bounded part, and it pickles without its models.
    """
    device = checked_device(device, precision)
    chosen, factors = weighted(metrics)
    given = {"qa_pairs": qa_pairs, "references": references, "objects": objects, "images": images, "fields": fields}
    tables = assembly.load_tables(given, inputs_of(chosen.values()))
    for name in tables.keys() & {*ANNOTATIONS, "image"}:
        check_usable(name, tables[name], strict)
    training = () if train_captions is None else load_train_captions(train_captions)
    for key, metric in chosen.items():
        if "train_captions" in metric.needs and not training:
            raise assembly.missing_input(key, "train_captions", [])
        if factors[key] < 0 and worst_value(metric, factors[key]) is None:
            warn(
                f"The penalty {key!r} has no upper bound, so an empty caption may escape it. "
                "Declare its bounds, or keep its weight small beside a reward for content."
            )
    made = Reward(_Recipe(chosen, factors, tables, training, reader, device, precision, strict))
    made._prepare()
    return made


def _check_inputs(key: str, metric: Metric, examples: Sequence[Example], tables: Mapping[str, ByImage]) -> None:
    for need in needs_among(metric, tables.keys() | assembly.present(examples, inputs_named(metric))):
        lacking = next((example for example in examples if not has_input(example, need)), None)
        if lacking is None:
            continue
        if need not in tables and not assembly.having(examples, [need]):
            raise assembly.missing_input(key, need, examples)
        where = f" in {tables[need].label}" if need in tables else ""
        raise InputError(
            f"The metric {key!r} cannot reward {running.name_caption(lacking)}: that image has no {need}{where}. "
            "Check the id, or leave the image out of training."
        )


def _unpickled(recipe: bytes) -> Reward:
    import pickle

    return Reward(pickle.loads(recipe))  # the bytes are from `Reward.__reduce__`, inside the caller's own pickle
