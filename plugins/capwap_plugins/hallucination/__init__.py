"""Hallucination metrics: does a caption name objects that the image does not hold?"""

from capwap_eval import Metric, hookimpl
from capwap_plugins.hallucination.chair import ChairInstances, ChairSentences, ObjectRecall


@hookimpl
def capwap_metrics() -> list[type[Metric]]:
    return [ChairSentences, ChairInstances, ObjectRecall]


@hookimpl
def capwap_presets() -> dict[str, list[str]]:
    return {"chair": ["chair_s", "chair_i", "object_recall", "length"]}
