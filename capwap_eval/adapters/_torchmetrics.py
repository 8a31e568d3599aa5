"""Any metrics as a `torchmetrics.Metric`."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

from capwap_eval._base.errors import InputError, counted
from capwap_eval._base.extras import require
from capwap_eval._base.ids import ImageId
from capwap_eval._core.collated import refuse_collated
from capwap_eval._core.score import score
from capwap_eval._core.selection import Metrics, inputs_of, load_metrics
from capwap_eval._inputs import assembly
from capwap_eval._inputs.captions import load_batch
from capwap_eval._inputs.examples import ANNOTATIONS
from capwap_eval._inputs.extraction import Extract
from capwap_eval._inputs.pairing import paired
from capwap_eval._inputs.reading import Reading
from capwap_eval._inputs.sources import Input
from capwap_eval._report.plain import plain

require("torchmetrics", "TorchMetric")

import torch  # noqa: E402
import torchmetrics  # noqa: E402
from torchmetrics.utilities import dim_zero_cat  # noqa: E402

_OF_A_QUESTION = ("question", "answers", "choices", "question_id")


class TorchMetric(torchmetrics.Metric):  # type: ignore[misc]
    """A `torchmetrics.Metric` whose `compute` gives what `score` gives for the captions of every batch and process.

    It gathers texts, not sums, because CIDEr's IDF and a vocabulary depend on the whole set. `metrics` is as in
    `score`: one is computed as a tensor, and several as a dict of tensors. `inputs` holds keyword arguments of `score`,
    such as references by image id. `columns` and `extract` are as in `score`, for those inputs and for each batch. The
    `settings` are passed on to torchmetrics.

    >>> overlap = TorchMetric("rouge_l")
    >>> overlap.update(["a dog", "a bird"], references=[["a dog"], ["two cats"]])
    >>> float(overlap.compute())
    0.5
    """

    is_differentiable = False
    full_state_update = False

    def __init__(
        self,
        metrics: Metrics,
        *,
        inputs: Mapping[str, object] | None = None,
        columns: Mapping[str, str] | None = None,
        extract: Extract | None = None,
        **settings: object,
    ) -> None:
        super().__init__(**settings)
        chosen = load_metrics(metrics)
        self._arguments: dict[str, Any] = {**(inputs or {}), "metrics": chosen}
        self._arguments |= {
            name: each for name, each in (("columns", columns), ("extract", extract)) if each is not None
        }
        self._reading.check_columns(inputs_of(chosen.values()), roles=())
        self._is_single = len(chosen) == 1 and not isinstance(metrics, list | tuple | dict)
        direction = next(iter(chosen.values())).direction if self._is_single else "neither"
        # torchmetrics refuses to set this on an instance.
        self.__dict__["higher_is_better"] = {"higher": True, "lower": False}.get(direction)
        self.add_state("records", default=[], dist_reduce_fx="cat")

    @cached_property
    def _reading(self) -> Reading:
        given = self._arguments
        return Reading.checked(given.get("columns"), given.get("extract"), given.get("strict", False))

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
        lines = "".join(json.dumps(record) + "\n" for record in _records(captions, image_ids, given, self._reading))
        if lines:
            # Bytes as floats: a process that had no batch sends an empty tensor of the metric's own dtype.
            data = torch.frombuffer(bytearray(lines, "ascii"), dtype=torch.uint8)
            self.records.append(data.to(self.device, self.dtype))

    def compute(self) -> torch.Tensor | dict[str, torch.Tensor]:
        data = dim_zero_cat(self.records).to("cpu", torch.uint8).numpy().tobytes() if len(self.records) else b""
        if not data:
            raise InputError("There is no caption to score. Call update() before compute().")
        records = [json.loads(line) for line in data.splitlines()]
        columns = {role: name for role, name in self._reading.columns.items() if self._is_left_for_score(role)}
        # The captions have been cut already, and a pattern would find nothing in them.
        extract = "auto" if self._reading.extraction.drops_tokens else "none"
        arguments: dict[str, Any] = {**self._arguments, "columns": columns, "extract": extract}
        report = score(records, **arguments)
        dtype = torch.float32 if self.device.type == "mps" else torch.float64
        values = {key: torch.tensor(value, dtype=dtype, device=self.device) for key, value in report.items()}
        return next(iter(values.values())) if self._is_single else values

    def _is_left_for_score(self, role: str) -> bool:
        """A batch's questions are stored under the usual names."""
        return role not in _OF_A_QUESTION or self._arguments.get("qa_pairs") is not None


def _records(captions: Input, image_ids: object, given: dict[str, Any], reading: Reading) -> list[dict[str, Any]]:
    batch = load_batch(captions, image_ids, reading)
    if not batch.items:
        return []
    refuse_collated(len(batch.items), {"captions": captions, **given})
    tables = {name: each.in_order or each for name, each in assembly.load_tables(given, (), reading).items()}
    for name, table in tables.items():
        if table.length != len(batch.items):
            raise InputError(
                f"{table.label} must be a list with one entry for each of the batch's "
                f"{counted(len(batch.items), 'caption')}. Data by image id goes in the constructor's inputs=."
            )
        if name in ANNOTATIONS and table.skipped:
            assembly.check_usable(name, table, strict=False)
    keys = list(map(str, range(len(batch.items))))
    if batch.origin.other_names and (rows := batch.in_order or batch).length:  # a key, such as a question_id
        joined: list[Any] = paired([rows, *tables.values()], reading)
        keys, tables = [item.key for item in joined[0].items], dict(zip(tables, joined[1:], strict=True))
    records = []
    for key, item in zip(keys, batch.items, strict=True):
        found = item.columns | {name: table.values.get(key) for name, table in tables.items()}
        ids = {"image_id": item.image_id} if batch.length is None else {}
        record = {**plain(found), **ids, "caption": item.text}
        # Under the names that the user chose, since `score` gets the same `columns` for the other inputs.
        records.append(record | {reading.columns[role]: record[role] for role in reading.found & record.keys()})
    return records
