"""Batches and random numbers follow from the seed and the step, so a run resumes exactly on any number of processes."""

import functools
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from capwap_train._loop.distributed import Distributed, Item


def seeded_rng(seed: int, purpose: str, *numbers: int) -> np.random.Generator:
    return np.random.default_rng([seed, zlib.crc32(purpose.encode()), *numbers])


@dataclass(frozen=True)
class Step:
    number: int
    """From 1."""
    seed: int
    dist: Distributed

    def draw(self, items: Sequence[Item], size: int, purpose: str) -> list[tuple[Item, np.random.Generator]]:
        """This process's share of a batch, each item with its own generator. An epoch has every item once."""
        drawn = []
        for position in self.dist.shard(range((self.number - 1) * size, self.number * size)):
            epoch, index = divmod(position, len(items))
            item = items[_order(self.seed, purpose, epoch, len(items))[index]]
            drawn.append((item, seeded_rng(self.seed, f"{purpose} item", position)))
        return drawn


@functools.lru_cache(maxsize=8)
def _order(seed: int, purpose: str, epoch: int, count: int) -> NDArray[np.int64]:
    return seeded_rng(seed, purpose, epoch).permutation(count)
