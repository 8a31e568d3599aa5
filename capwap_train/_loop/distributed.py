"""The device, precision and processes of a run, through Accelerate. A single process is the main one."""

import datetime
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import torch
from accelerate import Accelerator, InitProcessGroupKwargs
from accelerate.utils import broadcast_object_list, gather_object
from more_itertools import sliced

from capwap_eval._base.disk import write_atomically
from capwap_eval._base.errors import InputError, describe
from capwap_eval._base.parsing import read_document
from capwap_eval._base.progress import progress

Item = TypeVar("Item")

CHUNK = 256
TIMEOUT = datetime.timedelta(hours=2)
"""How long a process waits for the others, one of which may be scoring the dev set."""


class Distributed:
    def __init__(self, device: str, precision: str) -> None:
        # "auto" leaves out Apple's MPS, as scoring does: it is untested, and older versions of torch lack operators.
        on_cpu = device == "cpu" or not torch.accelerator.is_available()
        on_cpu = on_cpu or (device == "auto" and torch.backends.mps.is_available())
        has_cuda = not on_cpu and torch.cuda.is_available()
        if precision == "auto":
            precision = ("bf16" if torch.cuda.is_bf16_supported(False) else "fp16") if has_cuda else "fp32"
        if precision == "fp16" and not has_cuda:
            raise InputError('The precision "fp16" needs a CUDA GPU. Choose "auto", "bf16" or "fp32".')
        try:
            self.accelerator = Accelerator(
                cpu=on_cpu,
                mixed_precision="no" if precision == "fp32" else precision,
                kwargs_handlers=[InitProcessGroupKwargs(timeout=TIMEOUT)],
            )
        except ValueError as error:
            raise InputError(
                f"Accelerate cannot start with device {device} and precision {precision} ({describe(error)}). "
                "Change them, or start a new Python process: they are fixed once for each."
            ) from error
        self.device: torch.device = self.accelerator.device
        self.device_name = str(self.device) if self.device.type == "cuda" else self.device.type
        self.rank: int = self.accelerator.process_index
        self.world_size: int = self.accelerator.num_processes
        self.is_main = self.rank == 0

    def shard(self, items: Sequence[Item]) -> Sequence[Item]:
        """This process's slice of the items. In order of rank, the slices make up the whole."""
        start, end = (len(items) * rank // self.world_size for rank in (self.rank, self.rank + 1))
        return items[start:end]

    def gather(self, items: list[Item]) -> list[Item]:
        """Every process's items, in order of rank."""
        return list(gather_object(items))

    def on_main(self, work: Callable[[], Item]) -> Item:
        """The main process does the work, and all get its result."""
        result: list[Any] = [work() if self.is_main else None]
        return broadcast_object_list(result)[0] if self.world_size > 1 else result[0]  # type: ignore[no-any-return]

    def barrier(self) -> None:
        self.accelerator.wait_for_everyone()

    def map(self, work: Callable[[Sequence[Item]], Any], items: Sequence[Item], folder: Path, label: str) -> list[Any]:
        """The JSON-like results of `work`, in order. They are saved by the chunk, so a resumed run does none twice."""
        chunks = {f"{index * CHUNK:09}.json": chunk for index, chunk in enumerate(sliced(items, CHUNK))}
        left = self.shard(self.on_main(lambda: [name for name in chunks if not (folder / name).exists()]))
        with progress(sum(len(chunks[name]) for name in left), label, "item") as bar:
            for name in left:
                write_atomically(folder / name, [json.dumps(work(chunks[name]))])
                bar.update(len(chunks[name]))
        self.barrier()
        return [result for name in chunks for result in read_document(folder / name)]
