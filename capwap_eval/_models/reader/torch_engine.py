"""Run any question-answering model with torch: on a GPU, in half precision, or where it will not export."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch

from capwap_eval._base.errors import SetupError, warn
from capwap_eval._models.forks import running_batch
from capwap_eval._models.hardware import cpu_has_bf16
from capwap_eval._models.reader.extractive import Logits
from capwap_eval._models.reader.pretrained import Pretrained
from capwap_eval._models.reader.windows import Window

CPU_BATCH_TOKENS = 1024
GPU_BATCH_TOKENS = 32_768

_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


class TorchEngine:
    def __init__(self, pretrained: Pretrained, device: str, precision: str) -> None:
        self.description = f"torch, {device}, {precision}"
        self.batch_tokens = CPU_BATCH_TOKENS if device == "cpu" else GPU_BATCH_TOKENS
        self._pretrained = pretrained
        self._device = device
        try:
            self._model = pretrained.model.to(device=device, dtype=_DTYPES[precision])
        except torch.OutOfMemoryError as error:
            raise self._no_room() from error
        if device == "cpu" and precision == "bf16" and not cpu_has_bf16():
            warn("This CPU has no bf16 instructions, so bf16 is emulated, which is slow. Leave precision at fp32.")
            _emulate_bf16_products(self._model)

    def run(self, windows: Sequence[Window]) -> Iterator[tuple[Window, Logits]]:
        # Longest first, so that running out of memory happens at once.
        ordered = sorted(windows, key=lambda window: len(window.ids), reverse=True)
        done = 0
        while done < len(ordered):
            width = len(ordered[done].ids)
            batch = ordered[done : done + max(1, self.batch_tokens // width)]
            logits = self._forward_if_it_fits(batch, width)
            if logits is None:
                self.batch_tokens = len(batch) * width // 2
                torch.cuda.empty_cache()
                continue
            for window, rows in zip(batch, logits, strict=True):
                yield window, rows[[0, *window.caption]]
            done += len(batch)

    @running_batch()
    def _forward_if_it_fits(self, batch: Sequence[Window], width: int) -> Any:
        def padded(rows: list[list[int]], filler: int) -> Any:
            return torch.tensor([row + [filler] * (width - len(row)) for row in rows], device=self._device)

        try:
            # A trainer may call its reward under autocast, which would change the precision behind the signature.
            with torch.inference_mode(), torch.autocast(torch.device(self._device).type, enabled=False):
                inputs = {
                    "input_ids": padded([window.ids for window in batch], self._pretrained.pad_id),
                    "attention_mask": padded([[1] * len(window.ids) for window in batch], 0),
                }
                if self._pretrained.tokenization.uses_type_ids:
                    inputs["token_type_ids"] = padded([window.type_ids for window in batch], 0)
                output = self._model(**inputs)
                return torch.stack([output.start_logits, output.end_logits], dim=-1).float().cpu().numpy()
        except torch.OutOfMemoryError as error:
            if len(batch) == 1:
                raise self._no_room() from error
            return None

    def _no_room(self) -> SetupError:
        return SetupError(
            f"The reader does not fit in the free memory of {self._device}. Free some, or use device='cpu'."
        )


def _emulate_bf16_products(model: Any) -> None:
    """Multiply bf16 values with fp32 kernels and round the sum, as the hardware does. torch's own way is far slower."""
    for layer in model.modules():
        if isinstance(layer, torch.nn.Linear):
            layer.float()
            layer.register_forward_pre_hook(lambda _, inputs: (inputs[0].float(),))
            layer.register_forward_hook(lambda _, inputs, output: output.bfloat16())
