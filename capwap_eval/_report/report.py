"""The report that `score` returns."""

import copy
import json
import os
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from capwap_eval._base.disk import user_path, write_atomically
from capwap_eval._base.specs import find_key
from capwap_eval._base.tables import as_html, as_text
from capwap_eval._report.results import Results
from capwap_eval._report.storage import from_document, read_report, to_document
from capwap_eval._report.summary import summary_tables


class Report(Mapping[str, float]):
    """Each metric's score on its natural scale. Everything else is worked out when it is first asked for.

    Reports come from `score` and `Report.load`; the constructor is not public.
    """

    def __init__(self, results: Results) -> None:
        self._results = results

    def __getitem__(self, metric: str) -> float:
        return self._results.columns[find_key(metric, self._results.columns)].value

    def __iter__(self) -> Iterator[str]:
        return iter(self._results.columns)

    def __len__(self) -> int:
        return len(self._results.columns)

    @cached_property
    def per_caption(self) -> list[dict[str, Any]]:
        """In the caller's order: `image_id`, `caption` and each metric's value, None where its input is lacking."""
        columns = {key: column.per_caption for key, column in self._results.columns.items()}
        return [
            {"image_id": image_id, "caption": caption, **{key: values[position] for key, values in columns.items()}}
            for position, (image_id, caption) in enumerate(self._results.captions)
        ]

    @property
    def intervals(self) -> dict[str, tuple[float, float] | None]:
        """95% bootstrap intervals, resampled by image. None for a single image and for a set-level metric."""
        return {key: column.interval for key, column in self._results.columns.items()}

    def evidence(self, metric: str) -> list[dict[str, Any]]:
        """The findings behind a metric's score, each with its `image_id` and `caption`."""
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
        """For each metric, whatever fixes its number apart from the captions."""
        return {key: copy.deepcopy(column.signature) for key, column in self._results.columns.items()}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole report as JSON, atomically."""
        text = json.dumps(to_document(self._results), ensure_ascii=False, allow_nan=False)
        write_atomically(user_path(path), [text, "\n"])

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Report":
        """Open a saved report. It needs none of the metrics or models that made it."""
        return cls(read_report(user_path(path)))

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (to_document(self._results),)

    def __repr__(self) -> str:
        return f"Report({dict(self)})"

    def __str__(self) -> str:
        return as_text(summary_tables(self._results))

    def _repr_html_(self) -> str:
        return as_html(summary_tables(self._results))


def _unpickled(document: dict[str, Any]) -> Report:
    return Report(from_document(document, "The pickled report"))
