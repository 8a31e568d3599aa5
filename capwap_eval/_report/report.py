"""The report that `score` returns, and its file, which holds results and so opens without plugins or models."""

import copy
import json
import os
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from capwap_eval._base.disk import user_path, write_atomically
from capwap_eval._base.parsing import read_document
from capwap_eval._base.specs import find_key
from capwap_eval._base.tables import Table, Tabulated
from capwap_eval._base.version import __version__
from capwap_eval._report.results import Column, Results
from capwap_eval._report.statistics import ratio
from capwap_eval._report.summary import summary_tables

FORMAT = "capwap-report"
FORMAT_VERSION = 1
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

    def __init__(self, results: Results) -> None:
        self._results = results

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
    def signature(self) -> dict[str, dict[str, Any]]:
        """Each metric's version, options, models and hashed inputs. Equal signatures mean comparable scores."""
        return {key: copy.deepcopy(column.signature) for key, column in self._results.columns.items()}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole report to `path` as JSON, atomically."""
        text = json.dumps(to_document(self._results), ensure_ascii=False, allow_nan=False)
        write_atomically(user_path(path), [text, "\n"])

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Report":
        """Open the report that was saved at `path`. It needs none of the metrics or models that made it."""
        file = user_path(path)
        return cls(from_document(read_document(file, MAX_REPORT_BYTES), str(file)))

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (to_document(self._results),)

    def _tables(self) -> list[Table]:
        return summary_tables(self._results)


def _unpickled(document: dict[str, Any]) -> Report:
    return Report(from_document(document, "The pickled report"))


def to_document(results: Results) -> dict[str, Any]:
    return {"format": FORMAT, "format_version": FORMAT_VERSION, "written_by": __version__, **_body(results)}


def _body(results: Results) -> dict[str, Any]:
    return {
        "scores": {key: column.value for key, column in results.columns.items()},
        "coverage": results.coverage,
        "captions": [{"image_id": image_id, "caption": caption} for image_id, caption in results.captions],
        "metrics": {key: _column_body(column) for key, column in results.columns.items()},
        "groups": {name: _body(group) for name, group in results.groups.items()},
    }


def _column_body(column: Column) -> dict[str, Any]:
    totals = column.totals
    return {
        "scale": column.scale,
        "direction": column.direction,
        "interval": column.interval and list(column.interval),
        **({"note": column.note} if column.note else {}),
        "signature": column.signature,
        "per_caption": column.per_caption,
        "evidence": column.evidence,
        "pooling": "ratio" if column.pooling is ratio else "metric",
        "by_image": totals and dict(zip(totals.keys, totals.rows.tolist(), strict=True)),
    }


def from_document(document: Any, label: str) -> Results:
    from capwap_eval._base.documents import read_versioned
    from capwap_eval._report.schema import StoredResults

    other = "is not a saved report. Write one with report.save(PATH) or `--save PATH`."
    fix = "Restore it from a copy, or score the captions again."
    return read_versioned(document, label, FORMAT, FORMAT_VERSION, StoredResults, other, fix)
