"""The report that `score` returns."""

import copy
import json
import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from capwap_eval._base.disk import user_path
from capwap_eval._base.parsing import read_document
from capwap_eval._base.records import write_compressible
from capwap_eval._base.specs import find_key
from capwap_eval._base.tables import Table, Tabulated
from capwap_eval._report.results import Results
from capwap_eval._report.storage import from_document, to_document
from capwap_eval._report.summary import summary_tables

MAX_REPORT_BYTES = 32 * 2**30  # with its evidence, a report is many times the size of the files that it was made from


class Report(Tabulated[float]):
    """A mapping from each metric to its score, on the metric's natural scale. Printing it gives a table.

    Reports come from `score` and `Report.load`; the constructor is not public. Intervals and evidence are
    computed when they are first asked for.

    >>> report = score({1: "a dog", 2: "a red sofa"}, metrics="length")
    >>> report["length"]
    2.5
    >>> report.per_caption[0]
    {'image_id': 1, 'caption': 'a dog', 'length': 2.0}
    """

    def __init__(self, results: Results, inputs: Sequence[dict[str, Any]] = ()) -> None:
        self._results, self._inputs = results, inputs

    def __getitem__(self, metric: str) -> float:
        return self._results.columns[find_key(metric, self._results.columns)].value

    def __iter__(self) -> Iterator[str]:
        return iter(self._results.columns)

    @cached_property
    def per_caption(self) -> list[dict[str, Any]]:
        """A row for each caption, in the order given: `image_id`, `caption` and each metric's value, or None."""
        columns = {key: column.per_caption for key, column in self._results.columns.items()}
        return [
            {"image_id": image_id, "caption": caption, **{key: values[position] for key, values in columns.items()}}
            for position, (image_id, caption) in enumerate(self._results.captions)
        ]

    @property
    def intervals(self) -> dict[str, tuple[float, float] | None]:
        """Each metric's 95% bootstrap interval over images. It is None for one image or a set-level metric."""
        return {key: column.interval for key, column in self._results.columns.items()}

    def evidence(self, metric: str) -> list[dict[str, Any]]:
        """List the findings behind one `metric`, such as the reader's answers, each with its image id and caption."""
        column = self._results.columns[find_key(metric, self._results.columns)]
        return [
            {"image_id": image_id, "caption": caption, **finding}
            for (image_id, caption), findings in zip(self._results.captions, column.evidence, strict=True)
            for finding in findings
        ]

    @cached_property
    def groups(self) -> "dict[str, Report]":
        """A report for each `group` of the questions or the captions."""
        return {name: Report(group) for name, group in self._results.groups.items()}

    @property
    def coverage(self) -> dict[str, Any]:
        """How many captions and images there are, and how many of them each input covers."""
        return copy.deepcopy(self._results.coverage)

    @property
    def inputs(self) -> list[dict[str, Any]]:
        """What was read from each input: its `file`, `layout`, `columns` by role, number of `images`, and `notes`."""
        return copy.deepcopy(list(self._inputs))

    @property
    def signature(self) -> dict[str, dict[str, Any]]:
        """Each metric's version, options, models and hashed inputs. Equal signatures mean comparable scores."""
        return {key: copy.deepcopy(column.signature) for key, column in self._results.columns.items()}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole report to `path` as JSON, atomically."""
        text = json.dumps(to_document(self._results, self._inputs), ensure_ascii=False, allow_nan=False)
        write_compressible(user_path(path), [text, "\n"])

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Report":
        """Open the report that was saved at `path`. It needs none of the metrics or models that made it."""
        file = user_path(path)
        return cls(*from_document(read_document(file, MAX_REPORT_BYTES), str(file)))

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (to_document(self._results, self._inputs),)

    def _tables(self) -> list[Table]:
        return summary_tables(self._results, self._inputs)


def _unpickled(document: dict[str, Any]) -> Report:
    return Report(*from_document(document, "The pickled report"))
