"""A reward in the shapes that verl, EasyR1 and ms-swift call."""

from collections.abc import Mapping, Sequence
from typing import Any

from capwap_eval._core.reward import Reward
from capwap_eval._core.weights import Weights
from capwap_eval._inputs.extraction import Extract
from capwap_eval.adapters._gathering import Gatherer
from capwap_eval.adapters._samples import Sample, SampleReward
from capwap_eval.adapters._trl import TRLReward


def _with_ground_truth(cell: Any, others: Mapping[str, Any]) -> dict[str, Any]:
    """It is the image's id, or else a record of columns."""
    own = (
        cell if isinstance(cell, Mapping) else {"image_id": cell} if isinstance(cell, str | int) and cell != "" else {}
    )
    return {"ground_truth": cell, **own, **{name: each for name, each in others.items() if each is not None}}


class VerlReward:
    """A `compute_score` for verl, which calls it with one sample from each of many threads. These share batches.

    `metrics`, `columns` and `extract` are as for `TRLReward`. A sample's columns are the keys of its `extra_info`, and
    `ground_truth`, which is the image's id where `extra_info` has no `image_id`.

    >>> compute_score = VerlReward(reward("rouge_l", references={7: ["a dog"]}))
    >>> compute_score(data_source="photos", solution_str="a dog", ground_truth="", extra_info={"image_id": 7})
    {'score': 1.0, 'rouge_l': 1.0}
    """

    def __init__(
        self, metrics: Reward | Weights, *, columns: Mapping[str, str] | None = None, extract: Extract | None = None
    ) -> None:
        self._gatherer = Gatherer(SampleReward(metrics, columns, extract))

    def __call__(
        self,
        data_source: object,
        solution_str: str,
        ground_truth: object = None,
        extra_info: Mapping[str, Any] | None = None,
        **rest: object,
    ) -> dict[str, float]:
        """Give the `score` of `solution_str` and its parts, from `ground_truth` and `extra_info`.

        `data_source` and the `rest` are not used.
        """
        [found] = self._gatherer.submit(
            [Sample(solution_str, _with_ground_truth(ground_truth, extra_info or {}))]
        ).result()
        return {"score": found.total} | {key: each for key, each in found.parts.items() if key != "score"}


class EasyR1Reward:
    """A reward function of the type "batch" for EasyR1.

    `metrics`, `columns` and `extract` are as for `TRLReward`. A sample's `ground_truth` is its image's id, or a record
    of its columns.

    >>> compute_score = EasyR1Reward(reward("rouge_l", references={7: ["a dog"]}))
    >>> compute_score([{"response": "a dog", "response_length": 2, "ground_truth": "7"}])
    [{'overall': 1.0, 'rouge_l': 1.0}]
    """

    def __init__(
        self, metrics: Reward | Weights, *, columns: Mapping[str, str] | None = None, extract: Extract | None = None
    ) -> None:
        self._reward = SampleReward(metrics, columns, extract)

    def __call__(self, reward_inputs: Sequence[Mapping[str, Any]]) -> list[dict[str, float]]:
        """Give each of the `reward_inputs` its `overall` reward and its parts."""
        samples = [Sample(each["response"], _with_ground_truth(each["ground_truth"], {})) for each in reward_inputs]
        return [
            {"overall": found.total} | {key: each for key, each in found.parts.items() if key != "overall"}
            for found in self._reward(samples)
        ]


def swift_reward(
    metrics: Reward | Weights, *, columns: Mapping[str, str] | None = None, extract: Extract | None = None
) -> type:
    """Make a class to register in ms-swift's `swift.rewards.orms`. `metrics`, `columns` and `extract` are TRLReward's.

    >>> function = swift_reward("rouge_l")(args=None)
    >>> function(["a dog"], references=[["a dog"]])
    [1.0]
    """
    function = TRLReward(metrics, columns=columns, extract=extract)

    class SwiftReward:
        def __init__(self, args: object = None) -> None:
            self.args = args

        def __call__(self, completions: Sequence[str], **given: Any) -> list[float | None]:
            if not any(isinstance(each, list) for each in given.get("objects") or ()):
                given.pop("objects", None)  # its own column of boxes
            return function(completions, **given)

    SwiftReward.__name__ = function.__name__  # which names it in the logs
    return SwiftReward
