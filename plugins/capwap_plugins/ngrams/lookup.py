"""Find many integers in a sorted array."""

import numpy as np
import numpy.typing as npt

from capwap_plugins._tokens import Ints

SEARCHES_BEFORE_HASHING = 4
_GOLDEN = np.int64(-0x61C8864680B583EB)  # 2**64 over the golden ratio, which spreads regular keys evenly


class Lookup:
    """A score asks once or twice, and bisects. A reward asks at every step, which repays a hash table."""

    def __init__(self, ordered: Ints) -> None:
        self._ordered, self._searches = ordered, 0
        self._bits = (2 * len(ordered)).bit_length()
        self._table: npt.NDArray[np.int32] | None = None

    def __call__(self, wanted: Ints) -> Ints:
        """Where each wanted value stands, or -1."""
        if not len(self._ordered):
            return np.full(len(wanted), -1)
        self._searches += 1
        if self._searches <= SEARCHES_BEFORE_HASHING:
            return self._checked(np.searchsorted(self._ordered, wanted), wanted)
        table = self._table = self._hashed() if self._table is None else self._table
        places = table.take(self._slots(wanted)).astype(np.int64)
        shared = np.flatnonzero(places < 0)
        places[shared] = np.searchsorted(self._ordered, wanted[shared])
        return self._checked(places, wanted)

    def _hashed(self) -> npt.NDArray[np.int32]:
        """Each slot has the place of its one value; or -1 where several share it, which are left to bisection."""
        slots, places = self._slots(self._ordered), np.arange(len(self._ordered))
        table = np.zeros(2**self._bits, np.int32)
        table[slots] = places
        table[slots[table[slots] != places]] = -1
        return table

    def _slots(self, values: Ints) -> Ints:
        slots: Ints = (values * _GOLDEN >> (64 - self._bits)) & (2**self._bits - 1)
        return slots

    def _checked(self, places: Ints, wanted: Ints) -> Ints:
        return np.where(self._ordered.take(places, mode="clip") == wanted, places, -1)
