"""Exact order statistics of more numbers than fit in memory."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from capwap_eval._report.statistics import Floats

_BITS = 16
_SIGN = np.uint64(1 << 63)


def at_ranks(blocks: Callable[[], Iterable[Floats]], ranks: Sequence[int]) -> list[float]:
    """The values at these places in ascending order, from 0. Each of four passes finds 16 more bits of each."""
    found, left = [0] * len(ranks), list(ranks)
    for shift in range(64 - _BITS, -1, -_BITS):
        counts = np.zeros((len(ranks), 2**_BITS), np.int64)
        for block in blocks():
            bits = (block + 0.0).view(np.uint64)  # the sum turns -0.0 into 0.0
            digits = np.where(bits & _SIGN, ~bits, bits | _SIGN) >> np.uint64(shift)  # these sort as the numbers do
            for own, start in zip(counts, found, strict=True):
                alike = digits[digits >> np.uint64(_BITS) == start] & np.uint64(2**_BITS - 1)
                own += np.bincount(alike.astype(np.int64), minlength=2**_BITS)
        for index, own in enumerate(counts):
            digit = int(np.searchsorted(own.cumsum(), left[index], side="right"))
            found[index], left[index] = found[index] << _BITS | digit, left[index] - int(own[:digit].sum())
    keys = np.array(found, np.uint64)
    return list(np.where(keys & _SIGN, keys ^ _SIGN, ~keys).view(np.float64).tolist())
