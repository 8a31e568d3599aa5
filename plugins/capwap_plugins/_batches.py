"""What the metrics that run a model share: batches without padding, progress, and a cache of texts."""

import os
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence, Sized
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

from more_itertools import constrained_batches

from capwap_eval import Example, Metric
from capwap_eval.toolkit import Model, cached_results, equal_length_batches, progress

BATCH_TOKENS = 1024
CHUNK_CHARACTERS = 200_000

Batch = TypeVar("Batch", bound=Sized)
Tokens = TypeVar("Tokens", bound=tuple[Any, ...])
Item = TypeVar("Item", bound=Hashable)
Result = TypeVar("Result")
Compute = Callable[[list[str]], Iterable[Result]]


class ModelMetric(Metric):
    """A metric whose `prepare` loads a pretrained model, which its signature names."""

    bounds = (0, 1)
    model: Model

    def provenance(self) -> dict[str, str]:
        return self.model.signature


def with_progress(batches: Iterable[Batch], total: int, label: str, unit: str = "caption") -> Iterator[Batch]:
    with progress(total, label, unit) as bar:
        for batch in batches:
            yield batch
            bar.update(len(batch))


def in_chunks(examples: Sequence[Example], label: str) -> Iterator[Sequence[Example]]:
    """Chunks with a bounded amount of text, so that memory stays flat."""

    def characters(example: Example) -> int:
        return len(example.caption) + sum(map(len, example.references or ()))

    chunks = constrained_batches(examples, CHUNK_CHARACTERS, get_len=characters, strict=False)
    return with_progress(chunks, len(examples), label)


@contextmanager
def fp32_inference(model: Model) -> Iterator[None]:
    """A trainer may call its reward under autocast, which would change the numbers."""
    import torch

    with torch.inference_mode(), torch.autocast(model.network.device.type, enabled=False):
        yield


def run_by_length(
    model: Model, texts: Iterable[Tokens], forward: Callable[[Any], Sequence[Any]], label: str = ""
) -> Iterator[tuple[Tokens, Any]]:
    """`forward` takes a tensor of texts of one length, and gives a result for each. With a label, progress shows."""
    import torch

    distinct = sorted(set(texts))
    batches = equal_length_batches(distinct, BATCH_TOKENS)
    for batch in with_progress(batches, len(distinct), label, "text") if label else batches:
        with fp32_inference(model):
            results = forward(torch.tensor(batch, device=model.network.device))
        yield from zip(batch, results, strict=True)


def cached_step(
    step: str, model: Model, items: Iterable[Item], compute: Callable[[list[Item]], Iterable[tuple[Item, Any]]]
) -> dict[Item, Any]:
    """As `cached_results`. The name of the `step` ends in a version, which is raised whenever its results change."""
    return cached_results([step, model.signature, model.network.device.type], items, compute)


def window_of(model: Model, most: int) -> int:
    """The tokens that the model can read at once. RoBERTa and its kin reserve two positions."""
    return int(min(most, getattr(model.network.config, "max_position_embeddings", most + 2) - 2))


class TextCache(Generic[Result]):
    """A least-recently-used cache for a function of a list of texts. The sizes of its results add up to `capacity`.

    A call may bring the function, where that holds more than the cache should keep alive.
    """

    def __init__(self, compute: Compute[Result] | None, capacity: int, size: Callable[[Result], int]) -> None:
        self._compute, self._room, self._size = compute, capacity, size
        self._kept: OrderedDict[str, Result] = OrderedDict()
        self._locks: dict[int, threading.Lock] = {}  # by process: a forked child inherits a held lock for ever

    def __call__(self, texts: Iterable[str], compute: Compute[Result] | None = None) -> dict[str, Result]:
        wanted, compute = dict.fromkeys(texts), compute or self._compute
        assert compute
        with self._locks.setdefault(os.getpid(), threading.Lock()):
            if missing := [text for text in wanted if text not in self._kept]:
                fresh = dict(zip(missing, compute(missing), strict=True))
                self._kept |= fresh
                self._room -= sum(map(self._size, fresh.values()))
            for text in wanted:
                self._kept.move_to_end(text)
            found = {text: self._kept[text] for text in wanted}
            while self._room < 0:
                self._room += self._size(self._kept.popitem(last=False)[1])
        return found
