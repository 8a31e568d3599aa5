"""The file format of a saved report. It holds results, not recipes, so it opens without its plugins or models."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from capwap_eval._base.documents import Node, read_versioned
from capwap_eval._base.ids import ImageId
from capwap_eval._base.json_values import read_document
from capwap_eval._base.version import __version__
from capwap_eval._report.results import Column, Results
from capwap_eval._report.statistics import ImageTotals, Interval, Pooling, ratio

FORMAT = "capwap-report"
FORMAT_VERSION = 1
# With its evidence, a report is many times the size of the files that it was made from.
MAX_REPORT_BYTES = 32 * 2**30


@dataclass
class StoredColumn:
    value: float
    images: int
    scale: float
    direction: str
    interval: Interval | None
    note: str
    signature: dict[str, Any]
    per_caption: Sequence[float | None]
    evidence: Sequence[Sequence[Mapping[str, Any]]]
    totals: ImageTotals | None
    pooling: Pooling | None

    @property
    def settings(self) -> dict[str, Any]:
        return self.signature


@dataclass
class Stored:
    captions: Sequence[tuple[ImageId, str]]
    columns: Mapping[str, StoredColumn]
    coverage: dict[str, Any]
    groups: "Mapping[str, Stored]"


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


def read_report(path: Path) -> Stored:
    return from_document(read_document(path, MAX_REPORT_BYTES), str(path))


def from_document(document: Any, label: str) -> Stored:
    other = "is not a saved report. Write one with report.save(PATH) or `--save PATH`."
    fix = "Restore it from a copy, or score the captions again."
    return read_versioned(document, label, FORMAT, FORMAT_VERSION, _stored, other, fix)


def _stored(node: Node) -> Stored:
    captions = [(each["image_id"].of(int, str), each["caption"].of(str)) for each in node["captions"].items()]
    keys = node["scores"].checked(node["scores"].of(dict))
    columns = {key: _stored_column(node["scores"][key].number(), node["metrics"][key], len(captions)) for key in keys}
    for count in ("captions", "images", "empty_captions"):
        node["coverage"][count].of(int)
    groups = {name: _stored(node["groups"][name]) for name in node["groups"].of(dict)}
    return Stored(captions, columns, node["coverage"].value, groups)


def _stored_column(value: float, node: Node, captions: int) -> StoredColumn:
    ends = None if node["interval"].value is None else node["interval"].items(2)
    signature = node["signature"]
    for name, kind in {"metric": str, "version": str, "options": dict, "inputs": dict, "image_ids": str}.items():
        signature[name].of(kind)
    is_ratio = node["pooling"].checked(node["pooling"].value in ("ratio", "metric")) == "ratio"
    images = signature["images"].of(int)
    return StoredColumn(
        value=value,
        images=images,
        scale=node["scale"].number(),
        direction=node["direction"].checked(node["direction"].value in ("higher", "lower", "neither")),
        interval=(ends[0].number(), ends[1].number()) if ends else None,
        note=node["note"].of(str) if "note" in node.value else "",
        signature=signature.value,
        per_caption=[None if each.value is None else each.number() for each in node["per_caption"].items(captions)],
        evidence=[[each.of(dict) for each in found.items()] for found in node["evidence"].items(captions)],
        totals=None if node["by_image"].value is None else _totals(node["by_image"], images, 2 if is_ratio else 1),
        pooling=ratio if is_ratio else None,
    )


def _totals(node: Node, images: int, least_width: int) -> ImageTotals:
    keys = sorted(node.checked(0 < len(node.of(dict)) == images))
    width = max(least_width, len(node[keys[0]].of(list)))
    return ImageTotals(keys, np.array([[each.number() for each in node[key].items(width)] for key in keys]))
