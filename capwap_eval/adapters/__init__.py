"""The metrics and rewards in the shapes that TRL, torchmetrics and code written for pycocoevalcap expect."""

from typing import TYPE_CHECKING, Any

from capwap_eval.adapters._pycocoevalcap import Bleu, Cider, COCOEvalCap, Meteor, PTBTokenizer, Rouge, Scorer, Spice
from capwap_eval.adapters._trl import TRLReward

if TYPE_CHECKING:
    from capwap_eval.adapters._torchmetrics import TorchMetric

__all__ = [
    "Bleu",
    "COCOEvalCap",
    "Cider",
    "Meteor",
    "PTBTokenizer",
    "Rouge",
    "Scorer",
    "Spice",
    "TRLReward",
    "TorchMetric",
]


def __getattr__(name: str) -> Any:
    if name != "TorchMetric":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from capwap_eval.adapters._torchmetrics import TorchMetric  # it imports torch

    return TorchMetric
