"""Scene-graph metrics: does a caption state the objects, attributes and relations that the references state?"""

from capwap_eval import Metric, hookimpl
from capwap_eval.toolkit import Resource
from capwap_plugins._programs.java import Java
from capwap_plugins._programs.nltk_data import NltkData
from capwap_plugins.scene_graphs.parser import SpacyModel
from capwap_plugins.scene_graphs.spice import CoreNlp, Spice
from capwap_plugins.scene_graphs.spice_fast import SpiceFast


@hookimpl
def capwap_metrics() -> list[type[Metric]]:
    return [Spice, SpiceFast]


@hookimpl
def capwap_resources() -> list[Resource]:
    return [Java(), CoreNlp(), SpacyModel(), NltkData()]
