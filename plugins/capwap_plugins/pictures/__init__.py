"""Metrics that look at the picture, and need no reference."""

from capwap_eval import Metric, hookimpl
from capwap_plugins.pictures.blend import ImageBlend
from capwap_plugins.pictures.faithfulness import Faithfulness, SupportedClaims
from capwap_plugins.pictures.match import ImageMatch


@hookimpl
def capwap_metrics() -> list[type[Metric]]:
    return [ImageMatch, Faithfulness, SupportedClaims, ImageBlend]
