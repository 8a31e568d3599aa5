"""Pickles name each class by its module, so those from the first release look for modules that have since moved.

Each of those paths is kept as an alias that holds what a pickle can name: the public objects, and a reward's parts.
"""

import sys
from types import ModuleType
from typing import Any

from capwap_eval import toolkit
from capwap_eval._base import errors, ids, images, tables
from capwap_eval._core import comparison, contract, corpus, function_metric, registry, reward, score
from capwap_eval._inputs import examples
from capwap_eval._models.reader import cached, loading, protocol

_RELEASED: dict[str, list[Any]] = {
    "_attack": [toolkit.Attack],
    "_contract": [contract.Metric],
    "_dataset": [toolkit.Dataset],
    "_disk": [toolkit.write_atomically],
    "_errors": [errors.InputError, errors.SetupError, errors.PluginError, errors.CapwapWarning, errors.warn],
    "_examples": [examples.QAPair, examples.Example, corpus.Corpus, corpus.shared],
    "_function_metric": [function_metric.FunctionMetric],
    "_inputs.decoding": [toolkit.read_text],
    "_inputs.ids": [ids.Spellings],
    "_inputs.images": [images.ImageSource],
    "_inputs.json_stream": [toolkit.stream_json],
    "_inputs.text": [toolkit.sentence_form],
    "_models": [toolkit.Model, toolkit.load_model],
    "_progress": [toolkit.progress],
    "_reader": [],
    "_reader.cached": [cached.CachedReader],
    "_reader.loading": [loading.load_reader, loading._open, loading._itself],
    "_reader.protocol": [protocol.Answer, protocol.Reader],
    "_registry": [registry.metric],
    "_report.comparison": [comparison.Comparison, comparison.Difference, comparison.compare],
    "_resource": [toolkit.Resource],
    "_reward": [reward.Reward, reward.reward, reward._Recipe, reward._unpickled],
    "_score": [score.score],
    "_table": [tables.Table],
}


def alias_released_modules() -> None:
    for path, members in _RELEASED.items():
        name = f"capwap_eval.{path}"
        vars(sys.modules.setdefault(name, ModuleType(name))).update({each.__name__: each for each in members})
