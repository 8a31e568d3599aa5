"""A reward as a reward function for TRL's GRPOTrainer and RLOOTrainer."""

from __future__ import annotations

import math
import re
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeAlias

from capwap_eval._base.errors import InputError, did_you_mean, show
from capwap_eval._core.evaluator import Batch
from capwap_eval._core.reward import Reward, reward, summed
from capwap_eval._core.selection import inputs_of
from capwap_eval._core.weights import Weights
from capwap_eval._inputs.annotations import load_annotations
from capwap_eval._inputs.captions import load_batch
from capwap_eval._inputs.columns import as_list, is_missing
from capwap_eval._inputs.examples import ANNOTATIONS, STANDARD_INPUTS, Example
from capwap_eval._inputs.extraction import Extract, Extraction
from capwap_eval._inputs.reading import ROLES, Reading, checked_columns
from capwap_eval._inputs.unreadable import PictureCheck
from capwap_eval.adapters._completions import RepairingExtraction, text_of
from capwap_eval.adapters._trl_columns import DatasetColumns

Completions: TypeAlias = Sequence[str | Sequence[Mapping[str, object]]]

_NO_ID = "(no image id)"


class TRLReward:
    """A reward function for TRL's GRPOTrainer and RLOOTrainer. Inputs that it lacks come from the dataset's columns.

    A completion with no caption gets the worst reward, and never None. No completion's length or content is an error.

    Args:
        metrics: A `Reward`, or what `reward` takes as its metrics.
        columns: For an input whose column has another name, that name or a dotted path: {"references": "captions"}.
        extract: Cuts a completion down to its caption, as in `score`. The default is a `Reward`'s own, or "auto".
        name: The name in the trainer's logs.
        skip_missing: Give None, and do not raise, for a row that lacks a usable input, as TRL expects of mixed data.

    Example:
        >>> function = TRLReward("rouge_l", extract="<caption>(.*)</caption>", skip_missing=True)
        >>> function(completions=["<caption>a dog</caption>", "a dog", ""], references=[["a dog"], ["a dog"], None])
        [1.0, 0.0, None]
    """

    _skip_missing = False  # for the first release's pickles

    def __init__(
        self,
        metrics: Reward | Weights,
        *,
        columns: Mapping[str, str] | None = None,
        extract: Extract | None = None,
        name: str | None = None,
        skip_missing: bool = False,
    ) -> None:
        self._columns, self._skip_missing = checked_columns(columns), skip_missing
        self._extract = None if extract is None else Extraction.checked(extract).rule
        self._reward = metrics if isinstance(metrics, Reward) else reward(metrics, columns=columns, extract=extract)
        recipe = self._reward._recipe
        self._wanted = inputs_of(recipe.metrics.values()) - {"caption", "reader", "train_captions"}
        known = {*ROLES, *self._wanted}
        for unknown in self._columns.keys() - known:
            raise InputError(
                f"columns names the input {show(unknown)}, which no metric uses.{did_you_mean(unknown, known)} "
                "Write {input: column}."
            )
        self.__name__ = name or re.sub(r"\W+", "_", recipe.name or "_".join(recipe.metrics))

    def __call__(
        self, *texts: object, prompts: object = None, completions: Completions | None = None, **rest: object
    ) -> list[float | None]:
        """Reward the `completions`, which are texts or conversations. The `prompts` are not used.

        By position, the `texts` are the completions alone, or the prompts and then the completions. `rest` holds the
        dataset's columns, with one entry for each completion, and the trainer's own objects.
        """
        written = list(map(text_of, _completions_in(texts, completions, rest)))
        if not written:
            return []
        hint = " To give such rows None, pass skip_missing=True to TRLReward."
        rows, parts = self._parts(written, self._found(rest), hint)
        if len(parts) > 1 and callable(log := rest.get("log_metric")):
            for key, values in parts.items():  # every process logs every name, since TRL gathers them
                log(f"rewards/{self.__name__}/{key}", statistics.fmean(values) if values else math.nan)
        totals = dict(zip(rows, summed(parts.values()), strict=True))
        return [totals.get(row) for row in range(len(written))]

    def _found(self, columns: Mapping[str, Any]) -> dict[str, Any]:
        recipe = self._reward._recipe
        return DatasetColumns(columns, self._columns, recipe.columns or {}).inputs(self._wanted, recipe.tables)

    def _parts(
        self, texts: list[str], found: Mapping[str, Any], hint: str = ""
    ) -> tuple[Sequence[int], dict[str, list[float]]]:
        """The rows that have their inputs, and the parts of their rewards. The `hint` is for a row that has not."""
        recipe = self._reward._recipe
        batch, rows = self._usable_rows(texts, found) if self._skip_missing else self._all_rows(texts, found, hint)
        return rows, {key: values for (key, _), values in self._reward._weigh(batch, recipe.factors.items()).items()}

    @cached_property
    def _reading(self) -> Reading:
        """For the completions. It remembers its warning, so that it is given once."""
        rule = Extraction.checked(self._extract or self._reward._recipe.extract).rule
        return Reading(extraction=RepairingExtraction(rule))

    def _all_rows(self, texts: list[str], found: Mapping[str, Any], hint: str) -> tuple[Batch, Sequence[int]]:
        try:
            captions = load_batch(texts, found.get("image_id"), self._reading)
            return self._reward._join_loaded(captions, _arguments(found)), range(len(texts))
        except InputError as error:
            self._usable_rows(texts, found)  # which raises too, if the fault is not a missing input
            raise InputError(f"{error}{hint}") from None

    def _usable_rows(self, texts: list[str], found: Mapping[str, Any]) -> tuple[Batch, Sequence[int]]:
        evaluator, given = self._reward._evaluator, _arguments(found)
        for name in ANNOTATIONS:
            if (cells := as_list(given[name])) is not None:
                table = load_annotations(name, list(map(_without_gaps, cells)), evaluator.settings.reading)
                given[name] = replace(table.in_order or table, skipped=[])
        ids = as_list(found.get("image_id"))
        ids = ids and [_NO_ID if is_missing(each) else each for each in ids]
        batch = evaluator.join(load_batch(texts, ids, self._reading), given, prefer_columns=True)
        for key in batch.needs:
            batch.check_given(key)  # a column that no row has is a mistake, and not a gap
        if self._skip_missing and "image" in self._wanted:
            self._drop_unreadable(batch.examples)
        rows = sorted(set(range(len(texts))).intersection(*map(batch.positions, batch.needs)))
        return replace(batch, examples=[batch.examples[row] for row in rows]), rows

    def _drop_unreadable(self, examples: Sequence[Example]) -> None:
        faults = PictureCheck().faults([each.picture for each in examples])
        for fault in faults.values():
            self._reading.warn_once("unreadable", f"Rows whose picture cannot be read go without it, such as {fault}.")
        for example in examples:
            example._image = None if example.picture in faults else example.picture


def _completions_in(texts: Sequence[object], completions: object, rest: Mapping[str, object]) -> list[Any]:
    if len(texts) <= (2 if completions is None else 1):
        items = as_list(texts[-1] if texts and completions is None else completions)
        if items is not None:
            return items
    raise InputError(
        "TRLReward takes a list of completions, as f(completions=[...], **columns) or f([...], **columns). "
        f"It was given {len(texts)} arguments by position, and the keywords {show(list(rest))}. "
        "For a trainer that calls in another way, see VerlReward and EasyR1Reward, or wrap a `reward`."
    )


def _arguments(found: Mapping[str, Any]) -> dict[str, Any]:
    fields = {name: cells for name, cells in found.items() if name not in STANDARD_INPUTS}
    return {name: found.get(name) for name in ANNOTATIONS} | {"images": found.get("image"), "fields": fields or None}


def _without_gaps(cell: Any) -> Any:
    """A table pads a short list with None, and fills a record that a row lacks with it."""
    if isinstance(cell, Mapping):
        return None if all(map(is_missing, cell.values())) else cell
    if isinstance(cell, list) and cell:
        return [item for item in map(_without_gaps, cell) if not is_missing(item)] or None
    return cell
