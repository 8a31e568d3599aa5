"""The metric that a blend's file stands for."""

import copy
import hashlib
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from capwap_eval._base.disk import user_path
from capwap_eval._base.errors import InputError, errors_about, show
from capwap_eval._base.specs import parse_spec
from capwap_eval._blend.formula import load_formula
from capwap_eval._core import running
from capwap_eval._core.contract import Corpus, Metric, Rows
from capwap_eval._core.registry import registry
from capwap_eval._core.selection import load_metrics
from capwap_eval._core.signature import settings_of
from capwap_eval._inputs.examples import Example
from capwap_eval._report.statistics import Floats


def term_metric(spec: str) -> Metric:
    target = registry.find(parse_spec(spec)[0]).target
    if not isinstance(target, type) or issubclass(target, Blend) or target.set_level:
        raise InputError(
            f"{show(spec)} cannot be a term of a blend. Name a metric of single captions that is not itself a blend."
        )
    return load_metrics(spec)[spec]


def _released_version(metric: Metric) -> str:
    """What a file without versions was fitted with. That is known only of the built-in metrics."""
    return "1" if type(metric).__module__.startswith("capwap_plugins.") else metric.version


class Blend(Metric):
    """The metric of a file of `weights` from `capwap-bench fit`. Subclass it, with a name, to ship your own.

    >>> term = '{"metric": "length", "weight": 1, "low": 0, "high": 4, "root": false}'
    >>> text = '{"format": "capwap-blend", "format_version": 1, "fitted_on": {}, "terms": [%s]}' % term
    >>> write_atomically(Path("mine.json"), [text])
    >>> class Mine(Blend):
    ...     name = "mine"
    >>> score(["a red sofa"], metrics={"mine": Mine("mine.json")})["mine"]
    0.75
    """

    bounds = (0, 1)

    def __init__(self, weights: str | os.PathLike[str]) -> None:
        self.formula = load_formula(user_path(weights))
        with errors_about(weights):
            self._terms = [(term.metric, term_metric(term.metric)) for term in self.formula.terms]
        self.needs = tuple(dict.fromkeys(need for _, metric in self._terms for need in metric.needs))
        if choices := tuple(dict.fromkeys(name for _, metric in self._terms for name in metric.needs_any)):
            self.needs_any = choices  # only then, so that the first release's pickles equal new objects
        self.optional = tuple(dict.fromkeys(name for _, metric in self._terms for name in metric.optional))

    def prepare(self, corpus: Corpus) -> None:
        self._corpus, self._terms = corpus, [(key, copy.copy(metric)) for key, metric in self._terms]
        for key, metric in self._terms:
            running.prepare(key, metric, corpus)

    def measure(self, examples: Sequence[Example]) -> Floats:
        totals = np.minimum(self.formula.shares(self._values(examples)).sum(axis=1), 1)
        return np.where([each.is_empty for each in examples], 0.0, totals)

    def evidence(self, examples: Sequence[Example]) -> list[list[dict[str, Any]]]:
        values = self._values(examples)
        rows = zip(examples, values.tolist(), self.formula.shares(values).tolist(), strict=True)
        return [
            [
                {"metric": key, "value": value, "share": share}
                for (key, _), value, share in zip(self._terms, own, shares, strict=True)
                if not example.is_empty
            ]
            for example, own, shares in rows
        ]

    def provenance(self) -> dict[str, Any]:
        return {
            "formula": hashlib.sha256(repr(self.formula.terms).encode()).hexdigest()[:16],
            "fitted_on": list(self.formula.sets),
            "terms": [settings_of(key, metric, self._corpus) for key, metric in self._terms],
        }

    def note(self, rows: Rows) -> str:
        versions = getattr(self.formula, "versions", {})  # the first release's pickles have none, like its files
        changed = [
            f"version {fitted} of {key}, which now has version {metric.version}"
            for key, metric in self._terms
            if (fitted := versions.get(key, _released_version(metric))) != metric.version
        ]
        return f"This blend was fitted with {'; and '.join(changed)}. Fit it again." if changed else ""

    def _parts(self) -> list[Metric]:
        return [metric for _, metric in self._terms]

    def _values(self, examples: Sequence[Example]) -> Floats:
        rows = ((key, metric, running.measure(key, metric, examples)) for key, metric in self._terms)
        return np.column_stack([running.caption_values(*each, examples) for each in rows])
