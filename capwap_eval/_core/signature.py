"""What fixes a number, apart from the captions. Two numbers with equal signatures can be compared."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from typing import Any

from capwap_eval._core.contract import Corpus, Metric, inputs_named
from capwap_eval._core.options import bound_options
from capwap_eval._core.running import blaming
from capwap_eval._inputs.examples import Example, has_input
from capwap_eval._report.plain import plain

_NOT_HASHED = ("caption", "image_id", "reader", "train_captions")


def settings_of(key: str, metric: Metric, corpus: Corpus) -> dict[str, Any]:
    """The part of a signature that is taken during the run, since a reader or a model may change after it."""
    settings = {"metric": metric.name, "version": metric.version, "options": _signed_options(metric)}
    if "reader" in inputs_named(metric):
        is_choosing = getattr(metric, "reader", None) is corpus.choice_reader
        reader: Any = corpus.choice_reader if is_choosing else corpus.reader
        settings["reader"] = reader.signature
    with blaming(key, "provenance()"):
        if provenance := dict(metric.provenance()):
            settings["provenance"] = provenance
        return dict(plain(settings))


def _signed_options(metric: Metric) -> dict[str, Any]:
    defaults = bound_options(type(metric), (), {}) if metric.added_options else {}
    unchanged = [name for name in metric.added_options if metric._options.get(name) == defaults.get(name)]
    return {name: value for name, value in metric._options.items() if name not in unchanged}


def data_of(metric: Metric, keys: Sequence[str], examples: Sequence[Example], corpus: Corpus) -> dict[str, Any]:
    """Hashes that ignore the order of images and of their annotations, the spelling of ids, and repeated captions."""
    names = inputs_named(metric)
    inputs = {}
    for name in names:
        if name not in _NOT_HASHED:
            pairs = zip(keys, examples, strict=True)
            contents = {
                json.dumps([key, _content(each, name)], sort_keys=True) for key, each in pairs if has_input(each, name)
            }
            if contents:
                inputs[name] = _digest(contents)
    if "train_captions" in names and corpus.train_captions:
        inputs["train_captions"] = _digest(corpus.train_captions)
    return {"images": len(set(keys)), "image_ids": _digest(set(keys)), "inputs": inputs}


def _content(example: Example, name: str) -> Any:
    if name == "qa_pairs":
        return sorted((pair.question, sorted(pair.answers)) for pair in example.qa_pairs or ())
    if name in ("references", "objects"):
        return sorted(getattr(example, name))
    if name == "image" and example._image:
        return example._image.signed_digest()
    return plain(example.fields[name])


def _digest(texts: Iterable[str]) -> str:
    return hashlib.sha256(json.dumps(sorted(texts)).encode()).hexdigest()[:16]
