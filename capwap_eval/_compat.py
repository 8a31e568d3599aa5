"""Pickles name each class by its module, so those from the first release look for modules that have since moved.

Each old path is kept as an alias that holds whatever a pickle can name: the public objects, and a reward's parts.
"""

import sys
from collections.abc import Mapping
from types import ModuleType
from typing import Any

from capwap_eval import _models, toolkit
from capwap_eval._base import ids, images, tables
from capwap_eval._core import function_metric, reward
from capwap_eval._models.reader import cached, loading

_MOVED = """_attack _contract _dataset _disk _errors _examples _function_metric _inputs.decoding _inputs.ids
    _inputs.images _inputs.json_stream _inputs.text _progress _reader _reader.cached _reader.loading _reader.protocol
    _registry _report.comparison _resource _reward _score _table""".split()


def alias_released_modules(public: Mapping[str, object]) -> None:
    parts: list[Any] = [reward._Recipe, reward._unpickled, function_metric.FunctionMetric, cached.CachedReader]
    parts += [loading._open, loading._itself, ids.Spellings, images.ImageSource, tables.Table]
    members = {each.__name__: each for each in parts} | {name: getattr(toolkit, name) for name in toolkit.__all__}
    for name in (f"capwap_eval.{path}" for path in _MOVED):
        vars(sys.modules.setdefault(name, ModuleType(name))).update(members, **public)
    vars(_models).update(Model=toolkit.Model, load_model=toolkit.load_model)  # it was a module, and is now a package
