"""N-gram metrics: how much of its wording does a caption share with human references?"""

from capwap_eval import Metric, hookimpl
from capwap_eval.toolkit import Resource
from capwap_plugins._programs.java import Java
from capwap_plugins.ngrams.bleu import Bleu1, Bleu2, Bleu3, Bleu4
from capwap_plugins.ngrams.cider import Cider
from capwap_plugins.ngrams.idf import save_idf
from capwap_plugins.ngrams.meteor import Meteor, MeteorJar
from capwap_plugins.ngrams.rouge import RougeL

__all__ = ["save_idf"]


@hookimpl
def capwap_metrics() -> list[type[Metric]]:
    return [Bleu1, Bleu2, Bleu3, Bleu4, RougeL, Cider, Meteor]


@hookimpl
def capwap_presets() -> dict[str, list[str]]:
    return {"coco": ["bleu_1", "bleu_2", "bleu_3", "bleu_4", "meteor", "rouge_l", "cider", "spice"]}


@hookimpl
def capwap_resources() -> list[Resource]:
    return [Java(), MeteorJar()]
