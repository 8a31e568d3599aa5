"""Metrics that are learned, and a measure of what they have learned."""

from capwap_eval import Metric, hookimpl
from capwap_eval.toolkit import Resource
from capwap_plugins.learned._compactness import SpacyVectors, compactness
from capwap_plugins.learned.airl import Airl
from capwap_plugins.learned.blend import FittedBlend

__all__ = ["compactness"]


@hookimpl
def capwap_metrics() -> list[type[Metric]]:
    return [FittedBlend, Airl]


@hookimpl
def capwap_resources() -> list[Resource]:
    return [SpacyVectors()]
