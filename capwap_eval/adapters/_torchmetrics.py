"""Any metrics as a `torchmetrics.Metric`."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from typing import Any

from capwap_eval._base.errors import InputError, counted
from capwap_eval._base.extras import require
from capwap_eval._base.ids import ImageId
from capwap_eval._core.score import score
from capwap_eval._core.selection import Metrics, load_metrics
from capwap_eval._inputs import assembly
from capwap_eval._inputs.captions import load_batch
from capwap_eval._inputs.examples import ANNOTATIONS
from capwap_eval._inputs.sources import Input
from capwap_eval._report.plain import plain

require("torchmetrics", "TorchMetric")

import torch  # noqa: E402
import torchmetrics  # noqa: E402
from torchmetrics.utilities import dim_zero_cat  # noqa: E402


class TorchMetric(torchmetrics.Metric):  # type: ignore[misc]
    """A `torchmetrics.Metric` whose `compute` gives what `score` gives for the captions of every batch and process.

    It gathers texts, not sums, because CIDEr's IDF and a vocabulary depend on the whole set. `metrics` is as in
    `score`: one is computed as a tensor, and several as a dict of tensors. `inputs` holds keyword arguments of `score`,
    such as references by image id. The `settings` are passed on to torchmetrics.

    >>> overlap = TorchMetric("rouge_l")
    >>> overlap.update(["a dog", "a bird"], references=[["a dog"], ["two cats"]])
    >>> float(overlap.compute())
    0.5
    """

    is_differentiable = False
    full_state_update = False

    def __init__(self, metrics: Metrics, *, inputs: Mapping[str, object] | None = None, **settings: object) -> None:
        super().__init__(**settings)
        chosen = load_metrics(metrics)
        self._arguments: dict[str, Any] = {**(inputs or {}), "metrics": chosen}
        self._is_single = len(chosen) == 1 and not isinstance(metrics, list | tuple | dict)
        direction = next(iter(chosen.values())).direction if self._is_single else "neither"
        # torchmetrics refuses to set this on an instance.
        self.__dict__["higher_is_better"] = {"higher": True, "lower": False}.get(direction)
        self.add_state("records", default=[], dist_reduce_fx="cat")

    def update(
        self,
        captions: Input,
        image_ids: Iterable[ImageId] | None = None,
        *,
        qa_pairs: Input | None = None,
        references: Input | None = None,
        objects: Input | None = None,
        fields: Input | None = None,
    ) -> None:
        """Add a flat list of `captions`. With `image_ids`, an image that a sampler repeats still counts once.

        `qa_pairs`, `references`, `objects` and each of the `fields` are lists with one entry for each caption.
        """
        given = {"qa_pairs": qa_pairs, "references": references, "objects": objects, "fields": fields}
        lines = "".join(json.dumps(record) + "\n" for record in _records(captions, image_ids, given))
        if lines:
            # Bytes as floats: a process that had no batch sends an empty tensor of the metric's own dtype.
            data = torch.frombuffer(bytearray(lines, "ascii"), dtype=torch.uint8)
            self.records.append(data.to(self.device, self.dtype))

    def compute(self) -> torch.Tensor | dict[str, torch.Tensor]:
        data = dim_zero_cat(self.records).to("cpu", torch.uint8).numpy().tobytes() if len(self.records) else b""
        if not data:
            raise InputError("There is no caption to score. Call update() before compute().")
        report = score([json.loads(line) for line in data.splitlines()], **self._arguments)
        dtype = torch.float32 if self.device.type == "mps" else torch.float64
        values = {key: torch.tensor(value, dtype=dtype, device=self.device) for key, value in report.items()}
        return next(iter(values.values())) if self._is_single else values


def _records(captions: Input, image_ids: object, given: dict[str, Any]) -> list[dict[str, Any]]:
    batch = load_batch(captions, image_ids)
    if not batch.items:
        return []
    tables = assembly.load_tables(given, ())
    for name, table in tables.items():
        if table.length != len(batch.items):
            raise InputError(
                f"{table.label} must be a list with one entry for each of the batch's "
                f"{counted(len(batch.items), 'caption')}. Data by image id goes in the constructor's inputs=."
            )
        if name in ANNOTATIONS and table.skipped:
            assembly.check_usable(name, table, strict=False)
    records = []
    for position, item in enumerate(batch.items):
        found = item.columns | {name: table.values.get(str(position)) for name, table in tables.items()}
        ids = {"image_id": item.image_id} if batch.length is None else {}
        records.append({**plain(found), **ids, "caption": item.text})
    return records
