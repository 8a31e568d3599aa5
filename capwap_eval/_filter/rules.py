"""The rules of --keep: a metric against a number, or against a share of the rows."""

import math
import operator
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np
import numpy.typing as npt

from capwap_eval._base.errors import InputError, warn
from capwap_eval._base.specs import find_key, shown_spec
from capwap_eval._core.contract import Metric
from capwap_eval._core.selection import load_metrics
from capwap_eval._report.statistics import Floats

_TESTS: dict[str, Callable[[Any, Any], Any]] = {
    ">=": operator.ge,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">": operator.gt,
    "<": operator.lt,
}
_NUMBER = r"(?:[0-9]{1,20}\.?[0-9]{0,20}|\.[0-9]{1,20})"
_RULE = re.compile(
    rf"\s*([^<>\s][^<>]*?)(?<!=)\s*({'|'.join(_TESTS)})\s*(?:([-+]?{_NUMBER}(?:e[-+]?[0-9]{{1,2}})?)|(top|bottom)\s*({_NUMBER})\s*%)\s*",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Rule:
    spec: str
    test: str
    threshold: float | None  # None until a share has been turned into one
    share: Fraction | None = None  # of the rows, from the top with > and from the bottom with <

    def __str__(self) -> str:
        end = "top" if ">" in self.test else "bottom"
        bound = f"{self.threshold:.10g}" if self.share is None else f"{end}{float(self.share * 100):g}%"
        return f"{self.spec}{self.test}{bound}"

    def rank(self, rows: int) -> int:
        """Of the last value in its share, counted from the lowest."""
        size = math.ceil((self.share or 0) * rows)
        return rows - size if ">" in self.test else size - 1

    def passes(self, values: Floats) -> npt.NDArray[np.bool_]:
        return np.asarray(_TESTS[self.test](values, self.threshold))


def parse_rule(text: str) -> Rule:
    if len(text) > 4096 or not (found := _RULE.fullmatch(text)):
        raise InputError(
            f"Cannot read the rule {shown_spec(text)}. Write a metric, one of {' '.join(_TESTS)}, and a number or a "
            "share, in quotes for the shell: 'length>=4', 'image_match>=top30%' or 'chair_i<=bottom50%'."
        )
    spec, test, number, end, percent = found.groups()
    if number:
        return Rule(spec, test, float(number))
    if test[0] != (wanted := ">" if end.lower() == "top" else "<") or not 0 < Fraction(percent) <= 100:
        raise InputError(
            f"The rule {shown_spec(text)} is not clear. Write '>=topN%' for the highest values, or '<=bottomN%' for "
            "the lowest, with N above 0 and up to 100."
        )
    return Rule(spec, wanted + test[1:], None, Fraction(percent) / 100)


def with_metrics(texts: Sequence[str], specs: Sequence[str]) -> tuple[list[Rule], list[str]]:
    """The rules, each under its metric's key; and the specs, with any metric that only a rule names."""
    rules = list(map(parse_rule, texts))
    specs = [*specs, *(rule.spec for rule in rules)]
    metrics = load_metrics(specs) if specs else {}
    return [_checked(rule, metrics) for rule in rules], specs


def _checked(rule: Rule, metrics: Mapping[str, Metric]) -> Rule:
    own, *others = load_metrics(rule.spec)
    if others:
        raise InputError(f"The rule {shown_spec(str(rule))} names a preset. Name one of its metrics, such as {own}.")
    rule = replace(rule, spec=find_key(own, metrics))
    metric = metrics[rule.spec]
    low, high = metric.bounds
    if rule.threshold is not None and not low <= rule.threshold <= high:
        raise InputError(
            f"The rule '{rule}' is outside the range of {rule.spec}, {low:g} to {high:g}. "
            "Give the number on that scale, and not x100 as tables print it."
        )
    if rule.share and metric.direction == ("lower" if ">" in rule.test else "higher"):
        warn(f"The rule '{rule}' keeps the worst rows, since {metric.direction} is better for {rule.spec}.")
    return rule
