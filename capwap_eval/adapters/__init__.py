"""The metrics and rewards in the shapes that trainers, torchmetrics and code written for pycocoevalcap expect."""

from typing import TYPE_CHECKING, Any

from capwap_eval.adapters._batches import BatchScorer
from capwap_eval.adapters._pycocoevalcap import Bleu, Cider, COCOEvalCap, Meteor, PTBTokenizer, Rouge, Scorer, Spice
from capwap_eval.adapters._trainers import EasyR1Reward, VerlReward, swift_reward
from capwap_eval.adapters._trl import TRLReward

if TYPE_CHECKING:
    from capwap_eval.adapters._torchmetrics import TorchMetric

__all__ = [
    "BatchScorer",
    "Bleu",
    "COCOEvalCap",
    "Cider",
    "EasyR1Reward",
    "Meteor",
    "PTBTokenizer",
    "Rouge",
    "Scorer",
    "Spice",
    "TRLReward",
    "TorchMetric",
    "VerlReward",
    "swift_reward",
]


def __getattr__(name: str) -> Any:
    if name != "TorchMetric":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from capwap_eval.adapters._torchmetrics import TorchMetric  # it imports torch

    return TorchMetric
