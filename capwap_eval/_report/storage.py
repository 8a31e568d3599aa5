"""A report's file, which holds results and so opens without plugins or models."""

from collections.abc import Sequence
from typing import Any

from capwap_eval._base.version import __version__
from capwap_eval._report.results import Column, Results
from capwap_eval._report.statistics import ratio

FORMAT = "capwap-report"
FORMAT_VERSION = 1


def to_document(results: Results, inputs: Sequence[dict[str, Any]] = ()) -> dict[str, Any]:
    header = {"format": FORMAT, "format_version": FORMAT_VERSION, "written_by": __version__}
    return header | _body(results) | ({"inputs": list(inputs)} if inputs else {})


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


def from_document(document: Any, label: str) -> tuple[Results, list[dict[str, Any]]]:
    from capwap_eval._base.documents import read_versioned
    from capwap_eval._report.schema import StoredResults

    other = "is not a saved report. Write one with report.save(PATH) or `--save PATH`."
    fix = "Restore it from a copy, or score the captions again."
    stored = read_versioned(document, label, FORMAT, FORMAT_VERSION, StoredResults, other, fix)
    return stored, stored.inputs
