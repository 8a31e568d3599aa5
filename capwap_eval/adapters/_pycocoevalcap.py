"""Classes with the names, arguments and results of pycocoevalcap's, so that switching is a change of import."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from capwap_eval._base.errors import InputError, show
from capwap_eval._base.text import clean_text
from capwap_eval._core.contract import Metric, Rows
from capwap_eval._core.evaluator import Evaluator, Settings
from capwap_eval._core.languages import LanguageCheck
from capwap_eval._core.running import pooled_value
from capwap_eval._core.selection import Metrics, load_metrics
from capwap_eval._inputs import assembly
from capwap_eval._inputs.columns import as_list
from capwap_eval._inputs.examples import Example
from capwap_eval._tokenizer.tokenize import tokenize

Texts = Mapping[Any, Sequence[str]]

_ROUGE_BETA = 1.2
_SPICE_PARTS = {
    "All": "all",
    "Object": "object",
    "Attribute": "attribute",
    "Relation": "relation",
    "Color": "colour",
    "Cardinality": "count",
    "Size": "size",
}


class COCO(Protocol):
    """What is used of pycocotools' class."""

    imgToAnns: Any

    def getImgIds(self) -> Sequence[Hashable]: ...


class PTBTokenizer:
    """The Penn Treebank tokenizer of pycocoevalcap, without Java. Nothing is printed, whatever `verbose` is.

    >>> PTBTokenizer().tokenize({1: [{"caption": "A dog's ball."}]})
    {1: ["a dog 's ball"]}
    """

    def __init__(self, verbose: bool = True) -> None:
        self.verbose = verbose

    def tokenize(self, captions_for_image: Mapping[Any, Sequence[Mapping[str, Any]]]) -> dict[Any, list[str]]:
        """Turn `captions_for_image`, which is {id: [{"caption": text}]}, into {id: [tokens joined by spaces]}."""
        tokenized = {}
        for key, records in captions_for_image.items():
            if not all(isinstance(each, Mapping) and "caption" in each for each in _listed(records, key)):
                raise InputError(f'Image {show(key)} has {show(records)}. Give a list of {{"caption": text}}.')
            if records:
                tokenized[key] = [" ".join(tokenize(_cleaned(each["caption"], key))) for each in records]
        return tokenized


class Scorer:
    """Any one `metric` that needs no more than references, with the interface of pycocoevalcap's scorers.

    >>> Scorer("length").compute_score({1: ["a dog"]}, {1: ["a black dog"]})
    (3.0, array([3.]))
    """

    def __init__(self, metric: Metrics) -> None:
        self._metrics = load_metrics(metric)
        if len(self._metrics) > 1 and type(self) is Scorer:
            raise InputError(f"A Scorer takes one metric, not {show(metric)}. Make one for each.")

    def method(self) -> str:
        return next(iter(self._metrics))

    def compute_score(self, gts: Texts, res: Texts) -> tuple[Any, Any]:
        """Score the captions `res` against the references `gts`. Both map image ids to lists of texts.

        Returns the corpus score, and each image's score in the order of `gts`.
        """
        (value,), (per_image,), _ = _measure(self._metrics, gts, res)
        return value, np.array(per_image)


class Bleu(Scorer):
    """BLEU of tokenised text, for each order up to `n`.

    >>> totals, per_image = Bleu(1).compute_score({1: ["a dog"]}, {1: ["a cat"]})
    >>> round(totals[0], 6)
    0.5
    """

    def __init__(self, n: int = 4) -> None:
        if n not in (1, 2, 3, 4):
            raise InputError(f"BLEU is defined here for n from 1 to 4, not {show(n)}. Choose one of those.")
        super().__init__([f"bleu_{order}:tokenizer=none" for order in range(1, n + 1)])

    def method(self) -> str:
        return "Bleu"

    def compute_score(self, gts: Texts, res: Texts, verbose: int = 1) -> tuple[list[float], list[list[float]]]:
        """Score `res` against `gts`, with a result for each order. Nothing is printed, whatever `verbose` is."""
        values, per_image, _ = _measure(self._metrics, gts, res)
        return values, per_image


class Rouge(Scorer):
    """ROUGE-L of tokenised text.

    >>> Rouge().calc_score(["a cat"], ["a dog"])
    0.5
    """

    beta = _ROUGE_BETA

    def __init__(self) -> None:
        super().__init__("rouge_l:tokenizer=none")

    def method(self) -> str:
        return "Rouge"

    def compute_score(self, gts: Texts, res: Texts) -> tuple[Any, Any]:
        if self.beta != _ROUGE_BETA:
            raise InputError(f"ROUGE-L is defined here for beta={_ROUGE_BETA}, not {show(self.beta)}. Leave it unset.")
        return super().compute_score(gts, res)

    def calc_score(self, candidate: Sequence[str], refs: Sequence[str]) -> float:
        """Score a `candidate`, which is a list of one caption, against its references `refs`."""
        return float(self.compute_score({0: refs}, {0: candidate})[0])


class Cider(Scorer):
    """CIDEr-D of tokenised text. The order `n` must be 4 and `sigma` 6; `test` and `refs` are not used.

    >>> texts = {n: [f"a dog with {n} spots"] for n in range(100)}
    >>> round(Cider().compute_score(texts, texts)[0], 6)
    10.0
    """

    def __init__(self, test: None = None, refs: None = None, n: int = 4, sigma: float = 6.0) -> None:
        if (n, sigma) != (4, 6):
            raise InputError(f"CIDEr is defined for n=4 and sigma=6, not {show(n)} and {show(sigma)}. Leave them out.")
        super().__init__("cider:tokenizer=none")

    def method(self) -> str:
        return "CIDEr"


class Meteor(Scorer):
    """METEOR 1.5 of tokenised text. It runs the Java original, and is called as any `Scorer` is."""

    def __init__(self) -> None:
        super().__init__("meteor:tokenizer=none")

    def method(self) -> str:
        return "METEOR"

    def compute_score(self, gts: Texts, res: Texts) -> tuple[float, list[float]]:
        value, scores = super().compute_score(gts, res)
        return value, scores.tolist()


class Spice(Scorer):
    """SPICE of tokenised text. It runs the Java original, and is called as any `Scorer` is."""

    def __init__(self) -> None:
        super().__init__([f"spice:part={part},tokenizer=none" for part in _SPICE_PARTS.values()])

    def method(self) -> str:
        return "SPICE"

    def compute_score(self, gts: Texts, res: Texts) -> tuple[float, list[dict[str, dict[str, float]]]]:
        """Score `res` against `gts`. Each image's scores are by part, and in the order of the sorted ids."""
        values, _, rows = _measure(self._metrics, {key: gts[key] for key in sorted(gts)}, res)
        by_part = [map(_spice_details, each.tolist()) for each in rows]
        return values[0], [dict(zip(_SPICE_PARTS, each, strict=True)) for each in zip(*by_part, strict=True)]


class COCOEvalCap:
    """Score the captions of `cocoRes` against the references of `coco`. Both are pycocotools `COCO` objects.

    `scorers` replaces the usual five, such as where there is no Java.

    >>> from types import SimpleNamespace
    >>> coco = SimpleNamespace(getImgIds=lambda: [1], imgToAnns={1: [{"caption": "A dog runs."}]})
    >>> COCOEvalCap(coco, coco, scorers=[Rouge()]).evaluate()
    ROUGE_L: 1.000
    """

    _scorers: Sequence[Scorer] | None = None  # for a subclass that sets the original's attributes itself

    def __init__(self, coco: COCO, cocoRes: COCO, *, scorers: Sequence[Scorer] | None = None) -> None:
        self.coco, self.cocoRes = coco, cocoRes
        self.params = {"image_id": coco.getImgIds()}
        self.eval: dict[str, float] = {}
        self.evalImgs: list[dict[str, Any]] = []
        self.imgToEval: dict[Any, dict[str, Any]] = {}
        self._scorers = scorers

    def evaluate(self) -> None:
        """Fill `eval`, `imgToEval` and `evalImgs`, and print each score."""
        ids = list(self.params["image_id"])
        gts, res = (
            PTBTokenizer().tokenize({key: each.imgToAnns.get(key, []) for key in ids})
            for each in (self.coco, self.cocoRes)
        )
        self.imgToEval = {key: self.imgToEval.get(key, {"image_id": key}) for key in gts}
        # By name and not by class, since pycocoevalcap's own scorers may be among them.
        for scorer in self._scorers or [Bleu(), Meteor(), Rouge(), Cider(), Spice()]:
            method, (value, values) = scorer.method(), scorer.compute_score(gts, res)
            if method == "Bleu":
                named = {f"Bleu_{order}": pair for order, pair in enumerate(zip(value, values, strict=True), start=1)}
            else:
                named = {"ROUGE_L" if method == "Rouge" else method: (value, values)}
            for name, (total, per_image) in named.items():
                self.setEval(total, name)
                self.setImgToEvalImgs(per_image, sorted(gts) if method == "SPICE" else gts.keys(), name)
                print(f"{name}: {total:.3f}")
        self.setEvalImgs()

    def setEval(self, score: float, method: str) -> None:
        """Keep the corpus `score` in `eval`, under the name `method`."""
        self.eval[method] = score

    def setImgToEvalImgs(self, scores: Iterable[Any], imgIds: Iterable[Hashable], method: str) -> None:
        """Keep the `scores` of the images `imgIds` in `imgToEval`, under the name `method`."""
        for key, each in zip(imgIds, scores, strict=False):
            self.imgToEval.setdefault(key, {"image_id": key})[method] = each

    def setEvalImgs(self) -> None:
        """List the entries of `imgToEval` in `evalImgs`."""
        self.evalImgs = list(self.imgToEval.values())


def _measure(metrics: Mapping[str, Metric], gts: Texts, res: Texts) -> tuple[list[float], list[Any], list[Rows]]:
    """Each metric's value, its values by image, and its rows."""
    # Not through `score`, which would split "2 1/2" and leave out an empty reference. The original does neither.
    examples = _examples(gts, res)
    evaluator = Evaluator(dict(metrics), {}, (), Settings.checked()).copy_for(metrics)  # a scorer keeps nothing
    batch = evaluator.batch_of(examples, {})
    for key, needs in batch.needs.items():
        if others := [need for need in needs if need not in ("caption", "image_id", "references")]:
            raise InputError(f"{assembly.missing_input(key, others[0], examples)} That takes score(), not a Scorer.")
    LanguageCheck(evaluator)(examples)
    evaluator.prepare(evaluator.corpus(references=[example.references for example in examples]))
    rows = {key: evaluator.measure(key, batch) for key in metrics}
    values = [pooled_value(key, evaluator.metrics[key], rows[key]) for key in metrics]
    return values, [evaluator.caption_values(key, batch, rows[key]) for key in metrics], list(rows.values())


def _examples(gts: Texts, res: Texts) -> list[Example]:
    if not gts:
        raise InputError("There is no image to score. Give at least one.")
    for key in (*gts, *res):
        if key not in gts or key not in res:
            raise InputError(
                f"Image {show(key)} has {'no caption' if key in gts else 'no references'}. "
                "Give both the same ids; for COCOEvalCap, set params['image_id'] = cocoRes.getImgIds()."
            )
    examples = []
    for key in gts:
        captions, references = _listed(res[key], key), _listed(gts[key], key)
        if len(captions) != 1 or not references:
            raise InputError(
                f"Image {show(key)} has {len(captions)} captions and {len(references)} references. "
                "Give one caption and at least one reference."
            )
        texts = tuple(_cleaned(text, key) for text in references)
        examples.append(Example(_cleaned(captions[0], key), key, references=texts))
    return examples


def _listed(value: Any, key: Hashable) -> list[Any]:
    items = as_list(value)
    if items is None:
        raise InputError(f"Image {show(key)} has {show(value)}. Put it in a list.")
    return items


def _cleaned(text: Any, key: Hashable) -> str:
    """A no-break space stays, since it joins a token."""
    try:
        cleaned = clean_text(text, "text")
    except InputError as error:
        raise InputError(f"Image {show(key)}: {error}") from None
    return "\xa0".join(clean_text(part, "text") for part in text.split("\xa0")) if "\xa0" in text else cleaned


def _spice_details(row: Sequence[float]) -> dict[str, float]:
    score, is_defined, right, wrong, missed = row
    shares = {"f": score, "pr": right / (right + wrong or 1), "re": right / (right + missed or 1)}
    counts = {"tp": right, "fp": wrong, "fn": missed, "numImages": 1.0}
    return (shares if is_defined else dict.fromkeys(shares, math.nan)) | counts
