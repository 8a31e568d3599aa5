"""Score the batches of a user's own pipeline: Ray Data's `map_batches`, or `datasets.map`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeVar, cast

import numpy as np

from capwap_eval._base.errors import InputError, show
from capwap_eval._core.contract import Corpus
from capwap_eval._core.evaluator import Evaluator
from capwap_eval._core.selection import Metrics, inputs_of, load_metrics
from capwap_eval._inputs.captions import CUT
from capwap_eval._inputs.frames import from_python
from capwap_eval._streaming.rows import RowReader
from capwap_eval._streaming.scorer import Scorer
from capwap_eval._streaming.shards import Chunk
from capwap_eval._streaming.stream import INPUTS, check_ids, settings_from

PROBLEM = "capwap_problem"

Batch = TypeVar("Batch")

_SETTINGS = ("reader", "judge", "max_requests", "device", "precision", "strict", "columns", "extract")


class BatchScorer:
    """A callable that adds a column for each metric to a batch of rows, as `capwap-bench filter` does.

    A batch is a mapping of columns, a pandas frame or an Arrow table, and comes back as the same kind. A bad row gets
    NaN, and its reason in the column `capwap_problem`, which is "" for the others. It pickles without its models, and
    loads them once in each process. Metrics prepare on the inputs that are given here, as in `reward`, and never on a
    batch: with references in the rows, use `cider:idf=coco`.

    Args:
        metrics: As in `score`. A mapping names the new columns.
        arguments: Those of `score`, by name, but for `limit`. With `strict=True`, a bad row raises `InputError`.

    Example:
        >>> found = BatchScorer("length")({"caption": ["a red sofa", None]})
        >>> found["length"].tolist(), found["capwap_problem"][1]
        ([3.0, nan], 'the caption is None, not text. Give a string ("" if it is empty).')
    """

    def __init__(self, metrics: Metrics, **arguments: object) -> None:
        for name in arguments.keys() - {*INPUTS, *_SETTINGS}:
            raise TypeError(f"BatchScorer() got an unexpected keyword argument {name!r}")
        self._evaluator = Evaluator.load(load_metrics(metrics), arguments, settings_from(arguments)).linked([])[0]
        self._scorer: Scorer | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle  # plain pickle cannot send a metric that was defined in a notebook

        return _unpickled, (cloudpickle.dumps(self._evaluator),)

    def __call__(self, batch: Batch) -> Batch:
        """Return the `batch` with the new columns."""
        return cast(Batch, self._with_columns(batch))

    def _with_columns(self, batch: Any) -> Any:
        names = list(batch.column_names if hasattr(batch, "column_names") else batch)
        for name in {*self._evaluator.metrics, PROBLEM}.intersection(names):
            raise InputError(
                f"The batch has a column {show(name)} already. Drop it, or name the metrics' in a mapping."
            )
        added = self._columns(_records(batch), names)
        if isinstance(batch, Mapping):
            return {name: _as_lists(batch[name]) for name in names} | added
        if hasattr(batch, "assign"):
            return batch.assign(**added)
        for name, column in added.items():
            batch = batch.append_column(name, [column])
        return batch

    def _columns(self, records: list[dict[str, Any]], names: list[str]) -> dict[str, Any]:
        evaluator, reasons = self._evaluator, np.full(len(records), "", dtype=object)
        if not records:
            return {key: np.empty(0) for key in evaluator.metrics} | {PROBLEM: reasons.astype(str)}
        chunk, reading = Chunk(records, range(len(records))), evaluator.settings.reading
        scorer = self._scorer or self._scorer_for(chunk, names)
        values, joined = scorer.values(chunk)
        if len(joined.problems) < len(records):  # or else these rows may not have shown what the columns are
            self._scorer = scorer
        for row, reason in joined.problems.items():
            if reading.strict:
                raise InputError(f"Row {row} of the batch: {reason}")
            reasons[row] = reason
        if joined.cut:
            reading.warn_once(CUT, f'{CUT} were dropped from some captions. To score them too, pass extract="none".')
        return dict(zip(evaluator.metrics, np.ascontiguousarray(values.T), strict=True)) | {PROBLEM: reasons}

    def _scorer_for(self, chunk: Chunk, names: list[str]) -> Scorer:
        reading = self._evaluator.settings.reading
        reader = RowReader(chunk.records, names, "the batch", reading)
        reading.check_columns(inputs_of(self._evaluator.metrics.values()))
        check_ids(self._evaluator, reader)
        scorer = Scorer(self._evaluator, reader, _own_inputs)
        scorer.check_sample(chunk, "the batch")
        return scorer


def _own_inputs(scorer: Scorer) -> Corpus:
    return scorer.evaluator.corpus()


def _records(batch: Any) -> list[dict[str, Any]]:
    if not isinstance(batch, Mapping):
        return list(from_python(batch, "the batch").data)
    columns = {name: batch[name] for name in batch}
    if any(isinstance(each, str | bytes) or not hasattr(each, "__len__") for each in columns.values()):
        raise InputError("the batch is a single row. Use map_batches, or datasets.map with batched=True.")
    cells = (each.tolist() if getattr(each, "ndim", 0) == 1 else each for each in columns.values())
    return [dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True)]


def _as_lists(column: Any) -> Any:
    """Ray gives a column of lists of texts as arrays in an array, and would pickle each if it got them back so."""
    is_ragged = isinstance(column, np.ndarray) and column.dtype == object
    if is_ragged and any(isinstance(each, np.ndarray) and each.dtype == object for each in column):
        return [each.tolist() if isinstance(each, np.ndarray) else each for each in column]
    return column


def _unpickled(evaluator: bytes) -> BatchScorer:
    import pickle

    made = BatchScorer.__new__(BatchScorer)
    made._evaluator, made._scorer = pickle.loads(evaluator), None  # from `__reduce__`, inside the caller's own pickle
    return made
