"""Any metrics as a `torchmetrics.Metric`."""

import json
from typing import Any

from capwap_eval._base.errors import InputError, SetupError, counted
from capwap_eval._core.score import score
from capwap_eval._core.selection import load_metrics
from capwap_eval._inputs import assembly
from capwap_eval._inputs.captions import load_batch
from capwap_eval._inputs.coverage import check_usable
from capwap_eval._inputs.examples import ANNOTATIONS
from capwap_eval._report.plain import plain

try:
    import torch
    import torchmetrics
    from torchmetrics.utilities import dim_zero_cat
except ImportError as error:
    raise SetupError('TorchMetric needs the package torchmetrics. Run `pip install "capwap[torchmetrics]"`.') from error


class TorchMetric(torchmetrics.Metric):  # type: ignore[misc]
    """Collects captions from every batch and process; `compute` gives what `score` gives for all of them.

    Texts are gathered, not sums, because CIDEr's weights and a vocabulary depend on the whole set. `inputs` holds
    keyword arguments of `score`, and other keywords go to torchmetrics. One metric gives a tensor, and several a dict.
    """

    is_differentiable = False
    full_state_update = False

    def __init__(self, metrics: Any, *, inputs: dict[str, Any] | None = None, **settings: Any) -> None:
        super().__init__(**settings)
        chosen = load_metrics(metrics)
        self._arguments = {**(inputs or {}), "metrics": chosen}
        self._is_single = len(chosen) == 1 and not isinstance(metrics, list | tuple | dict)
        direction = next(iter(chosen.values())).direction if self._is_single else "neither"
        # torchmetrics refuses to set this on an instance.
        self.__dict__["higher_is_better"] = {"higher": True, "lower": False}.get(direction)
        self.add_state("records", default=[], dist_reduce_fx="cat")

    def update(
        self,
        captions: Any,
        image_ids: Any = None,
        *,
        qa_pairs: Any = None,
        references: Any = None,
        objects: Any = None,
        fields: Any = None,
    ) -> None:
        """Add a batch, given as to a reward. With ids, an image that a sampler repeats is still counted once."""
        given = {"qa_pairs": qa_pairs, "references": references, "objects": objects, "fields": fields}
        lines = "".join(json.dumps(record) + "\n" for record in _records(captions, image_ids, given))
        if lines:
            # Bytes as floats: a process that had no batch sends an empty tensor of the metric's own dtype.
            data = torch.frombuffer(bytearray(lines, "ascii"), dtype=torch.uint8)
            self.records.append(data.to(self.device, self.dtype))

    def compute(self) -> Any:
        data = dim_zero_cat(self.records).to("cpu", torch.uint8).numpy().tobytes() if len(self.records) else b""
        if not data:
            raise InputError("There is no caption to score. Call update() before compute().")
        report = score([json.loads(line) for line in data.splitlines()], **self._arguments)
        dtype = torch.float32 if self.device.type == "mps" else torch.float64
        values = {key: torch.tensor(value, dtype=dtype, device=self.device) for key, value in report.items()}
        return next(iter(values.values())) if self._is_single else values


def _records(captions: Any, image_ids: Any, given: dict[str, Any]) -> list[dict[str, Any]]:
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
            check_usable(name, table, strict=False)
    records = []
    for position, item in enumerate(batch.items):
        found = item.columns | {name: table.values.get(str(position)) for name, table in tables.items()}
        ids = {"image_id": item.image_id} if batch.length is None else {}
        records.append({**plain(found), **ids, "caption": item.text})
    return records
