"""A reward for samples that each bring their own columns, as most trainers and the server have them."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from more_itertools import map_reduce

from capwap_eval._core.reward import Reward
from capwap_eval._core.weights import Weights
from capwap_eval._inputs.extraction import Extract
from capwap_eval.adapters._trl import TRLReward


class Sample(NamedTuple):
    completion: str
    columns: Mapping[str, Any]


class Rewarded(NamedTuple):
    total: float
    parts: dict[str, float]


class SampleReward:
    def __init__(
        self, metrics: Reward | Weights, columns: Mapping[str, str] | None = None, extract: Extract | None = None
    ) -> None:
        self._function = TRLReward(metrics, columns=columns, extract=extract)

    def __call__(self, samples: list[Sample]) -> list[Rewarded]:
        """A column replaces the reward's own input, so only samples with the same columns can share a batch."""
        found: dict[int, Rewarded] = {}
        given = [frozenset(name for name, cell in each.columns.items() if cell is not None) for each in samples]
        for names, rows in map_reduce(range(len(samples)), given.__getitem__).items():
            columns = {name: [samples[row].columns[name] for row in rows] for name in names}
            _, parts = self._function._parts([samples[row].completion for row in rows], self._inputs(columns))
            for place, row in enumerate(rows):
                own = {key: values[place] for key, values in parts.items()}
                found[row] = Rewarded(math.fsum(own.values()), own)
        return [found[row] for row in range(len(samples))]

    def _inputs(self, columns: Mapping[str, Any]) -> Mapping[str, Any]:
        return self._function._found(columns)


class RequestReward(SampleReward):
    """A request names its inputs as they are. No `columns` applies, which could make a field the path of a picture."""

    def _inputs(self, columns: Mapping[str, Any]) -> Mapping[str, Any]:
        return columns
