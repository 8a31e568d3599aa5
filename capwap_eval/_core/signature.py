"""What fixes a number, apart from the captions. Two numbers with equal signatures can be compared."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from typing import Any

from more_itertools import chunked

from capwap_eval._core.contract import Corpus, Metric, inputs_named
from capwap_eval._core.options import bound_options
from capwap_eval._core.running import blaming
from capwap_eval._inputs.examples import Example, has_input
from capwap_eval._report.plain import plain

_NOT_HASHED = ("caption", "image_id", "reader", "train_captions")
_as_json = json.JSONEncoder(sort_keys=True).encode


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
    contents = {name: contents_of(name, keys, examples) for name in hashed_inputs(metric)}
    digests = {name: digest_of_sorted(sorted(each)) for name, each in contents.items() if each}
    return signed_data(metric, corpus, len(set(keys)), digest_of_sorted(sorted(set(keys))), digests)


def signed_data(metric: Metric, corpus: Corpus, images: int, ids: str, inputs: dict[str, str]) -> dict[str, Any]:
    if "train_captions" in inputs_named(metric) and corpus.train_captions:
        inputs = inputs | {"train_captions": digest_of_sorted(sorted(corpus.train_captions))}
    return {"images": images, "image_ids": ids, "inputs": inputs}


def hashed_inputs(metric: Metric) -> list[str]:
    return [name for name in inputs_named(metric) if name not in _NOT_HASHED]


def contents_of(name: str, keys: Sequence[str], examples: Sequence[Example]) -> set[str]:
    pairs = zip(keys, examples, strict=True)
    return {_as_json([key, _content(each, name)]) for key, each in pairs if has_input(each, name)}


def _content(example: Example, name: str) -> Any:
    if name == "qa_pairs":
        return sorted((pair.question, sorted(pair.answers)) for pair in example.qa_pairs or ())
    if name in ("references", "objects"):
        return sorted(getattr(example, name))
    if name == "image" and example._image:
        return example._image.signed_digest()
    return plain(example.fields[name])


class Digest:
    """That of a JSON list of texts, which come a few at a time."""

    def __init__(self) -> None:
        self._hash, self._separator = hashlib.sha256(b"["), ""

    def add(self, texts: Sequence[str]) -> None:
        self._hash.update((self._separator + json.dumps(texts)[1:-1]).encode())
        self._separator = ", "

    def __str__(self) -> str:
        whole = self._hash.copy()
        whole.update(b"]")
        return whole.hexdigest()[:16]


def digest_of_sorted(texts: Iterable[str]) -> str:
    digest = Digest()
    for some in chunked(texts, 1000):
        digest.add(some)
    return str(digest)
