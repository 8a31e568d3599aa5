"""The blend that sees the picture. It has one formula for captions with references, and one for those without."""

import copy
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from more_itertools import partition

from capwap_eval import Corpus, Example, Rows
from capwap_eval.toolkit import Blend

ALONE = Path(__file__).with_name("blend_alone.json")
WITH_REFERENCES = Path(__file__).with_name("blend_with_references.json")


class ImageBlend(Blend):
    """A weighted sum of `image_match` and other metrics, fitted to human ratings. It uses references where given."""

    name = "image_blend"
    needs: tuple[str, ...] = ("image",)
    optional: tuple[str, ...] = ("references",)
    english_only = True

    def __init__(self, references: bool = True) -> None:
        super().__init__(WITH_REFERENCES if references else ALONE)
        self.needs, self.optional = ("image",), ("references",) * references
        self._alone = Blend(ALONE)

    def prepare(self, corpus: Corpus) -> None:
        self._alone = copy.copy(self._alone)
        self._alone.prepare(corpus)
        self._waiting: Corpus | None = corpus  # a reward's references may come with its batches, or never
        if self.optional and corpus.references:
            self._prepare_for_references()

    def measure(self, examples: Sequence[Example]) -> Rows:
        values = self._by_formula(Blend.measure, examples)
        return np.array([(value, 1, self._has_references(each)) for value, each in zip(values, examples, strict=True)])

    def evidence(self, examples: Sequence[Example]) -> list[list[dict[str, Any]]]:
        return self._by_formula(Blend.evidence, examples)

    def provenance(self) -> dict[str, Any]:
        return (
            self._alone.provenance() if self._waiting else {**super().provenance(), "alone": self._alone.provenance()}
        )

    def note(self, rows: Rows) -> str:
        _, captions, with_references = rows.sum(axis=0)
        if not 0 < with_references < captions - 1e-9:
            return super().note(rows)
        return (
            f"image_blend used references for {with_references / captions:.1%} of the captions, and another formula "
            "for the rest. To compare captions of different images, name image_blend:references=false."
        )

    def _has_references(self, example: Example) -> bool:
        return bool(self.optional and example.references)

    def _prepare_for_references(self) -> None:
        if self._waiting:
            super().prepare(self._waiting)
            self._waiting = None

    def _by_formula(self, step: Callable[[Blend, list[Example]], Any], examples: Sequence[Example]) -> list[Any]:
        without, having = map(list, partition(self._has_references, examples))
        found = dict(zip(without, step(self._alone, without), strict=True)) if without else {}
        if having:
            self._prepare_for_references()
            found |= zip(having, step(self, having), strict=True)
        return [found[each] for each in examples]
