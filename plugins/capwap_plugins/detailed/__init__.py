"""The reward for long captions: it pays for true and useful detail, and never charges for length as such."""

from capwap_eval import Metric, hookimpl
from capwap_plugins.detailed.form import Filler, Repeats
from capwap_plugins.detailed.truth import FalseDetail, TrueDetail
from capwap_plugins.detailed.use import UsefulDetail


@hookimpl
def capwap_metrics() -> list[type[Metric]]:
    return [TrueDetail, FalseDetail, UsefulDetail, Repeats, Filler]


@hookimpl
def capwap_presets() -> dict[str, dict[str, float]]:
    return {"detailed": {"true_detail": 1.0, "false_detail": 1.0, "useful_detail": 0.6, "repeats": 0.2, "filler": 0.2}}
